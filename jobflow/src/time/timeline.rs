//! One key's values in order of time: its panes, its sessions or its timers.

use std::ops::Range;

use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::sorted::{Entries, Sorted};

/// An ordered map that holds a single entry inline, as most keys have only one.
pub(crate) struct Timeline<V>(Form<V>);

enum Form<V> {
    Single(Option<(i64, V)>),
    Several(Sorted<V>),
}

impl<V> Default for Timeline<V> {
    fn default() -> Self {
        Timeline(Form::Single(None))
    }
}

impl<V> Timeline<V> {
    #[inline(always)]
    pub(crate) fn first(&self) -> Option<(i64, &V)> {
        match &self.0 {
            Form::Single(entry) => entry.as_ref().map(|(time, value)| (*time, value)),
            Form::Several(entries) => entries.first(),
        }
    }

    /// Starts loading what is one pointer away. `of_value` does so for a value that is inline.
    #[inline(always)]
    pub(crate) fn prefetch(&self, of_value: impl Fn(&V)) {
        match &self.0 {
            Form::Single(entry) => entry.iter().for_each(|(_, value)| of_value(value)),
            Form::Several(entries) => entries.prefetch_ends(),
        }
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self, time: i64) -> Option<&mut V> {
        match &mut self.0 {
            Form::Single(Some((only, value))) if *only == time => Some(value),
            Form::Single(_) => None,
            Form::Several(entries) => entries.get_mut(time),
        }
    }

    #[inline(always)]
    pub(crate) fn insert(&mut self, time: i64, value: V) {
        match &mut self.0 {
            Form::Single(Some((only, _))) if *only != time => self.insert_second(time, value),
            Form::Single(entry) => *entry = Some((time, value)),
            Form::Several(entries) => entries.insert(time, value),
        }
    }

    #[inline(never)]
    fn insert_second(&mut self, time: i64, value: V) {
        let mut entries = Sorted::default();
        if let Form::Single(entry) = &mut self.0
            && let Some((time, value)) = entry.take()
        {
            entries.insert(time, value);
        }
        entries.insert(time, value);
        self.0 = Form::Several(entries);
    }

    #[inline]
    pub(crate) fn remove(&mut self, time: i64) -> Option<V> {
        match &mut self.0 {
            Form::Single(entry) => Some(entry.take_if(|entry| entry.0 == time)?.1),
            Form::Several(entries) => entries.remove(time),
        }
    }

    #[inline(always)]
    pub(crate) fn pop_first(&mut self) -> Option<V> {
        let first = match &mut self.0 {
            Form::Single(entry) => entry.take(),
            Form::Several(entries) => {
                let first = entries.pop_first();
                if entries.len() <= 1 {
                    self.become_single();
                }
                first
            }
        };
        first.map(|(_, value)| value)
    }

    #[inline(never)]
    fn become_single(&mut self) {
        if let Form::Several(entries) = &mut self.0 {
            self.0 = Form::Single(entries.pop_first());
        }
    }

    #[inline(always)]
    pub(crate) fn range(&self, times: Range<i64>) -> impl DoubleEndedIterator<Item = (i64, &V)> {
        match &self.0 {
            Form::Single(_) => Entries::Single(self.first().filter(|only| times.contains(&only.0))),
            Form::Several(entries) => entries.range(times),
        }
    }

    /// The last entry before `time`.
    #[inline(always)]
    pub(crate) fn last_before(&self, time: i64) -> Option<(i64, &V)> {
        match &self.0 {
            Form::Single(_) => self.first().filter(|only| only.0 < time),
            Form::Several(entries) => entries.last_before(time),
        }
    }

    /// The first entry at or after `time`.
    #[inline]
    pub(crate) fn first_from(&self, time: i64) -> Option<(i64, &V)> {
        match self.first() {
            Some(first) if first.0 < time => self.range(time..i64::MAX).next(),
            first => first,
        }
    }
}

impl<V: Serialize> Serialize for Timeline<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let length = match &self.0 {
            Form::Single(entry) => usize::from(entry.is_some()),
            Form::Several(entries) => entries.len(),
        };
        let mut entries = serializer.serialize_seq(Some(length))?;
        for entry in self.range(i64::MIN..i64::MAX) {
            entries.serialize_element(&entry)?;
        }
        entries.end()
    }
}

impl<'de, V: Deserialize<'de>> Deserialize<'de> for Timeline<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut timeline = Timeline::default();
        for (time, value) in Vec::deserialize(deserializer)? {
            timeline.insert(time, value);
        }
        Ok(timeline)
    }
}
