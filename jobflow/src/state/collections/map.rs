//! An ordered map that notes the new values of a few keys.

use std::borrow::Borrow;
use std::ops::{Bound, RangeBounds};

use imbl::OrdMap;
use serde::{Deserialize, Deserializer};

use super::MOST_NOTED;

/// A map for [`State`](crate::State), ordered by key.
#[derive(Clone)]
pub struct Map<K: Ord + Clone, V: Clone> {
    shared: OrdMap<K, V>,
    /// In order. They take the place of what `shared` has for their keys.
    noted: Vec<(K, Option<V>)>,
    length: usize,
}

collection!(
    Map<K: (Ord + Clone), V: (Clone)> of (K, V),
    |map: &mut Self, (key, value)| map.insert(key, value),
    debug_map,
    collect_map
);

impl<K: Ord + Clone, V: Clone> Map<K, V> {
    /// An empty one.
    pub fn new() -> Self {
        Map::of(OrdMap::new())
    }

    fn of(shared: OrdMap<K, V>) -> Self {
        Map {
            length: shared.len(),
            shared,
            noted: Vec::new(),
        }
    }

    /// How many keys it has.
    pub fn len(&self) -> usize {
        self.length
    }

    /// A `Clone` or an `Ord` that panics on the way loses nothing.
    pub(super) fn take_in(&mut self) {
        while let Some((key, value)) = self.noted.last() {
            match value {
                Some(value) => self.shared.insert(key.clone(), value.clone()),
                None => self.shared.remove(key),
            };
            self.noted.pop();
        }
        self.noted = Vec::new();
    }

    fn find_noted<Q: Ord + ?Sized>(&self, key: &Q) -> Result<usize, usize>
    where
        K: Borrow<Q>,
    {
        self.noted
            .binary_search_by(|noted| noted.0.borrow().cmp(key))
    }

    /// The place in `noted` of a key, with the value that it has. `owned` gives the key if it is new.
    fn note<Q: Ord + ?Sized>(&mut self, key: &Q, owned: impl FnOnce() -> Option<K>) -> Option<usize>
    where
        K: Borrow<Q>,
    {
        if self.noted.len() >= MOST_NOTED {
            self.take_in();
        }
        self.find_noted(key).map_or_else(
            |place| {
                let entry = match self.shared.get_key_value(key) {
                    Some((key, value)) => (key.clone(), Some(value.clone())),
                    None => (owned()?, None),
                };
                self.noted.insert(place, entry);
                Some(place)
            },
            Some,
        )
    }

    /// The value of a key that is about to be given one.
    fn fill(&mut self, key: &K) -> &mut Option<V> {
        let place = self.note(key, || Some(key.clone()));
        let value = &mut self.noted[place.expect("it has been given the key")].1;
        self.length += usize::from(value.is_none());
        value
    }

    /// Sets a key's value, and returns the one it had.
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        self.fill(&key).replace(value)
    }

    /// Removes a key, and returns its value.
    pub fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let place = self.note(key, || None)?;
        self.noted[place].1.take().inspect(|_| self.length -= 1)
    }

    /// A key's value.
    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        match self.find_noted(key) {
            Ok(place) => self.noted[place].1.as_ref(),
            Err(_) => self.shared.get(key),
        }
    }

    /// A key's value, to change it.
    pub fn get_mut<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        let place = self.note(key, || None)?;
        self.noted[place].1.as_mut()
    }

    /// A key's value, to change it. A key that has none gets the default.
    pub fn get_or_default(&mut self, key: K) -> &mut V
    where
        V: Default,
    {
        self.fill(&key).get_or_insert_default()
    }

    /// Whether the key has a value.
    pub fn contains_key<Q: Ord + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.get(key).is_some()
    }

    /// The least key, and its value.
    pub fn first(&self) -> Option<(&K, &V)> {
        self.iter().next()
    }

    /// The greatest key, and its value.
    pub fn last(&self) -> Option<(&K, &V)> {
        self.iter().next_back()
    }

    /// Removes the least key, and returns it with its value.
    pub fn pop_first(&mut self) -> Option<(K, V)> {
        let key = self.first()?.0.clone();
        self.remove(&key).map(|value| (key, value))
    }

    /// The keys and their values, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.range(..)
    }

    /// The keys within `keys` and their values, in order.
    pub fn range(&self, keys: impl RangeBounds<K>) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        let first = self.noted.iter().position(|noted| keys.contains(&noted.0));
        let noted = &self.noted[first.unwrap_or(self.noted.len())..];
        let noted = &noted[..noted.partition_point(|noted| keys.contains(&noted.0))];
        // What is shared up to each noted key, and then that key.
        (0..=noted.len()).flat_map(move |place| {
            let (before, next) = (noted[..place].last(), noted.get(place));
            let start = before.map_or(keys.start_bound(), |noted| Bound::Excluded(&noted.0));
            let end = next.map_or(keys.end_bound(), |noted| Bound::Excluded(&noted.0));
            let next = next.and_then(|(key, value)| Some((key, value.as_ref()?)));
            self.shared
                .range((start.cloned(), end.cloned()))
                .chain(next)
        })
    }

    /// The keys, in order.
    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &K> {
        self.iter().map(|(key, _)| key)
    }

    /// The values, in the order of their keys.
    pub fn values(&self) -> impl DoubleEndedIterator<Item = &V> {
        self.iter().map(|(_, value)| value)
    }
}

impl<'de, K: Ord + Clone + Deserialize<'de>, V: Clone + Deserialize<'de>> Deserialize<'de>
    for Map<K, V>
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        OrdMap::deserialize(deserializer).map(Map::of)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn ranges_have_what_is_noted_and_what_is_shared() {
        let mut random = fastrand::Rng::with_seed(1);
        for span in [6, 40, 400] {
            let (mut map, mut model) = (Map::new(), BTreeMap::new());
            for step in 0..3000 {
                let key = random.u32(..span);
                match random.u8(..20) {
                    0 => map.take_in(),
                    1..8 => assert_eq!(map.remove(&key), model.remove(&key)),
                    8..11 => {
                        let raise = |value: &mut u32| std::mem::replace(value, step);
                        assert_eq!(map.get_mut(&key).map(raise), model.get_mut(&key).map(raise));
                    }
                    _ => assert_eq!(map.insert(key, step), model.insert(key, step)),
                }
                let mut bound = || {
                    let key = random.u32(..span);
                    [Bound::Included(key), Bound::Excluded(key), Bound::Unbounded]
                        [random.usize(..3)]
                };
                let keys = (bound(), bound());
                let expected = || model.iter().filter(|(key, _)| keys.contains(*key));
                assert!(map.range(keys).eq(expected()), "{keys:?}");
                assert!(map.range(keys).rev().eq(expected().rev()), "{keys:?}");
                assert_eq!(map.len(), model.len());
            }
        }
    }
}
