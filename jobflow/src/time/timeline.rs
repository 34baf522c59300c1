//! One key's values in order of time: its panes, its sessions or its timers.

use std::ops::Range;

use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::sorted::Sorted;
use crate::record::prefetch;

/// An ordered map that holds its first entry inline, as most keys have only one.
pub(crate) struct Timeline<V> {
    first: Option<(i64, V)>,
    rest: Option<Box<Sorted<V>>>,
}

impl<V> Default for Timeline<V> {
    fn default() -> Self {
        Timeline {
            first: None,
            rest: None,
        }
    }
}

impl<V> Timeline<V> {
    #[inline]
    pub(crate) fn first(&self) -> Option<(i64, &V)> {
        self.first.as_ref().map(|(time, value)| (*time, value))
    }

    /// Starts loading what lies `depth` pointers away, from 1 to 2.
    #[inline(always)]
    pub(crate) fn prefetch(&self, depth: usize) {
        match (&self.rest, depth) {
            (None, _) => {}
            (Some(rest), 1) => prefetch(&**rest),
            (Some(rest), _) => rest.prefetch_ends(),
        }
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self, time: i64) -> Option<&mut V> {
        match &mut self.first {
            Some((first, value)) if *first == time => Some(value),
            _ => self.rest.as_mut()?.get_mut(time),
        }
    }

    #[inline(always)]
    pub(crate) fn insert(&mut self, time: i64, value: V) {
        let later = match &self.first {
            Some((first, _)) if *first < time => Some((time, value)),
            _ => self
                .first
                .replace((time, value))
                .filter(|old| old.0 != time),
        };
        if let Some((time, value)) = later {
            self.rest.get_or_insert_default().insert(time, value);
        }
    }

    pub(crate) fn remove(&mut self, time: i64) -> Option<V> {
        if self.first()?.0 == time {
            return self.pop_first();
        }
        self.rest.as_mut()?.remove(time)
    }

    #[inline]
    pub(crate) fn pop_first(&mut self) -> Option<V> {
        let second = self.rest.as_mut().and_then(|rest| rest.pop_first());
        std::mem::replace(&mut self.first, second).map(|(_, value)| value)
    }

    #[inline(always)]
    pub(crate) fn range(&self, times: Range<i64>) -> impl DoubleEndedIterator<Item = (i64, &V)> {
        let first = self.first().filter(|(time, _)| times.contains(time));
        let rest = self.rest.as_ref().map(|rest| rest.range(times));
        first.into_iter().chain(rest.unwrap_or_default())
    }

    /// The last entry before `time`.
    #[inline(always)]
    pub(crate) fn last_before(&self, time: i64) -> Option<(i64, &V)> {
        let first = self.first().filter(|first| first.0 < time)?;
        let later = self.rest.as_ref().and_then(|rest| rest.last_before(time));
        Some(later.unwrap_or(first))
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
        let rest = self.rest.as_ref().map_or(0, |rest| rest.len());
        let length = usize::from(self.first.is_some()) + rest;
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
