//! The set of different values.

use std::collections::HashSet;
use std::hash::Hash;
use std::mem;

use foldhash::fast::RandomState;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Aggregate;
use crate::record::Record;
use crate::shell::Failure;

/// The different values seen, exactly. It serializes as a list, in no particular order.
#[derive(Clone, Debug)]
pub struct Distinct<T> {
    /// Held apart, so that lifting a record allocates nothing. It is not in `others`.
    first: Option<T>,
    others: HashSet<T, RandomState>,
}

impl<T: Hash + Eq> Distinct<T> {
    /// The set of one value.
    pub fn of(value: T) -> Self {
        Distinct::from_iter([value])
    }

    /// How many different values there are.
    pub fn count(&self) -> u64 {
        u64::from(self.first.is_some()) + self.others.len() as u64
    }

    /// The values, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.first.iter().chain(&self.others)
    }

    fn add(&mut self, values: impl IntoIterator<Item = T>) {
        for value in values {
            match &self.first {
                None => self.first = Some(value),
                Some(first) if *first == value => {}
                Some(_) => drop(self.others.insert(value)),
            }
        }
    }
}

impl<T: Hash + Eq> FromIterator<T> for Distinct<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        let mut set = Distinct {
            first: None,
            others: HashSet::default(),
        };
        set.add(values);
        set
    }
}

impl<T: Record + Clone + Hash + Eq> Aggregate for Distinct<T> {
    const GROWS: bool = true;

    fn merge(&mut self, mut other: Self) -> Result<(), Failure> {
        if other.count() > self.count() {
            mem::swap(self, &mut other);
        }
        self.add(other.first.into_iter().chain(other.others));
        Ok(())
    }
}

impl<T: Serialize + Hash + Eq> Serialize for Distinct<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de, T: Deserialize<'de> + Hash + Eq> Deserialize<'de> for Distinct<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(Distinct::from_iter)
    }
}
