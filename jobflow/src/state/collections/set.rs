//! An ordered set.

use std::borrow::Borrow;

use serde::{Deserialize, Deserializer};

use super::Map;

/// A set for [`State`](crate::State), in order.
#[derive(Clone)]
pub struct Set<T: Ord + Clone>(Map<T, ()>);

collection!(Set<T: (Ord + Clone)> of T, Set::insert, debug_set, collect_seq);

impl<T: Ord + Clone> Set<T> {
    /// An empty one.
    pub fn new() -> Self {
        Set(Map::new())
    }

    /// How many items it has.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    fn take_in(&mut self) {
        self.0.take_in();
    }

    /// Adds an item, and returns whether it is new.
    pub fn insert(&mut self, item: T) -> bool {
        !self.contains(&item) && self.0.insert(item, ()).is_none()
    }

    /// Removes an item, and returns whether it was there.
    pub fn remove<Q: Ord + ?Sized>(&mut self, item: &Q) -> bool
    where
        T: Borrow<Q>,
    {
        self.0.remove(item).is_some()
    }

    /// Whether the item is there.
    pub fn contains<Q: Ord + ?Sized>(&self, item: &Q) -> bool
    where
        T: Borrow<Q>,
    {
        self.0.contains_key(item)
    }

    /// The least item.
    pub fn first(&self) -> Option<&T> {
        self.iter().next()
    }

    /// The greatest item.
    pub fn last(&self) -> Option<&T> {
        self.iter().next_back()
    }

    /// The items, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> {
        self.0.keys()
    }
}

impl<'de, T: Ord + Clone + Deserialize<'de>> Deserialize<'de> for Set<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(Set::from_iter)
    }
}
