//! A merged value for each key. Both halves of an aggregate keep one.

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use serde::{Deserialize, Serialize};

use super::Context;
use crate::aggregate::Aggregate;
use crate::record::{BATCH, Batch, Key, key_group};
use crate::shell::{Description, Directive, Failure, Kind, guard};

/// Why a key has no result. It crosses the shuffle in place of a value, so that a key gets one
/// letter however many subtasks saw its merge fail.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Spoiled {
    failure: Description,
    directive: Option<Directive>,
}

impl Spoiled {
    #[cold]
    pub(super) fn by(failure: Failure) -> Box<Self> {
        let failure = failure.during(Kind::Merge);
        Box::new(Spoiled {
            failure: failure.describe(),
            directive: failure.directive(),
        })
    }

    pub(super) fn into_failure(self) -> Failure {
        Failure::recall(self.failure, self.directive)
    }
}

/// What one subtask has merged for one key.
pub(super) type Partial<A> = Result<A, Box<Spoiled>>;

pub(super) struct Totals<K, A> {
    values: HashMap<K, A>,
    /// Apart from the values, so that the common case carries no tag. A key in here may also have
    /// a value, which means nothing.
    spoiled: HashMap<K, Box<Spoiled>>,
}

impl<K, A> Default for Totals<K, A> {
    fn default() -> Self {
        Totals {
            values: HashMap::new(),
            spoiled: HashMap::new(),
        }
    }
}

impl<K: Key, A: Aggregate> Totals<K, A> {
    pub(super) fn len(&self) -> usize {
        self.values.len()
    }

    /// The key is cloned only if it is new.
    #[inline(always)]
    pub(super) fn add(&mut self, key: &K, value: A) {
        match self.values.get_mut(key) {
            Some(total) => {
                if let Err(failure) = guard(|| total.merge(value)) {
                    self.spoil(key.clone(), Spoiled::by(failure));
                }
            }
            None => self.insert(key, value),
        }
    }

    #[inline(never)]
    fn insert(&mut self, key: &K, value: A) {
        self.values.insert(key.clone(), value);
    }

    #[inline]
    pub(super) fn add_partial(&mut self, key: K, partial: Partial<A>) {
        let value = match partial {
            Ok(value) => value,
            Err(spoiled) => return self.spoil(key, spoiled),
        };
        match self.values.entry(key) {
            Entry::Vacant(entry) => drop(entry.insert(value)),
            Entry::Occupied(mut entry) => {
                if let Err(failure) = guard(|| entry.get_mut().merge(value)) {
                    let (key, _) = entry.remove_entry();
                    self.spoil(key, Spoiled::by(failure));
                }
            }
        }
    }

    #[cold]
    fn spoil(&mut self, key: K, spoiled: Box<Spoiled>) {
        self.spoiled.entry(key).or_insert(spoiled);
    }

    /// Empties the table, which keeps its memory.
    pub(super) fn drain(&mut self) -> impl Iterator<Item = (K, Partial<A>)> {
        self.drop_spoiled_values();
        partials(self.values.drain(), self.spoiled.drain())
    }

    pub(super) fn into_partials(mut self) -> impl Iterator<Item = (K, Partial<A>)> {
        self.drop_spoiled_values();
        partials(self.values.into_iter(), self.spoiled.into_iter())
    }

    fn drop_spoiled_values(&mut self) {
        for key in self.spoiled.keys() {
            self.values.remove(key);
        }
    }

    /// Empties the table into batches for the shuffle.
    pub(super) fn send(&mut self, cx: &mut Context) {
        let mut partials = self.drain();
        loop {
            let (keys, values): (Vec<K>, Vec<Partial<A>>) = partials.by_ref().take(BATCH).unzip();
            if keys.is_empty() {
                return;
            }
            let groups = if cx.routes_by_key {
                keys.iter().map(key_group).collect()
            } else {
                Vec::new()
            };
            cx.emit(Batch::new(values).with_keys(keys).with_groups(groups));
        }
    }
}

fn partials<K, A>(
    values: impl Iterator<Item = (K, A)>,
    spoiled: impl Iterator<Item = (K, Box<Spoiled>)>,
) -> impl Iterator<Item = (K, Partial<A>)> {
    let spoiled = spoiled.map(|(key, spoiled)| (key, Err(spoiled)));
    spoiled.chain(values.map(|(key, value)| (key, Ok(value))))
}
