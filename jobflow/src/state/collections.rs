//! Collections whose clones share structure: cloning one is constant time, and changing the clone
//! copies only the path to what changed.

use std::borrow::Borrow;
use std::fmt;
use std::ops::RangeBounds;

use serde::{Deserialize, Serialize};

use super::State;
use crate::record::Record;

/// A sequence for [`State`], quick at both ends.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct List<T: Clone>(imbl::Vector<T>);

/// A map for [`State`], ordered by key.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Map<K: Ord + Clone, V: Clone>(imbl::OrdMap<K, V>);

/// A set for [`State`], in order.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Set<T: Ord + Clone>(imbl::OrdSet<T>);

macro_rules! collection {
    ($name:ident<$($part:ident: ($($bound:tt)+)),+> of $item:ty) => {
        impl<$($part: $($bound)+),+> $name<$($part),+> {
            /// An empty one.
            pub fn new() -> Self {
                Self(Default::default())
            }

            /// How many items it has.
            pub fn len(&self) -> usize {
                self.0.len()
            }

            /// Whether it has no items.
            pub fn is_empty(&self) -> bool {
                self.0.is_empty()
            }

            /// Removes all items.
            pub fn clear(&mut self) {
                *self = Self::new();
            }
        }

        impl<$($part: $($bound)+),+> Default for $name<$($part),+> {
            fn default() -> Self {
                Self::new()
            }
        }

        impl<$($part: $($bound)+),+> FromIterator<$item> for $name<$($part),+> {
            fn from_iter<I: IntoIterator<Item = $item>>(items: I) -> Self {
                Self(items.into_iter().collect())
            }
        }

        impl<$($part: $($bound)+),+> Extend<$item> for $name<$($part),+> {
            fn extend<I: IntoIterator<Item = $item>>(&mut self, items: I) {
                self.0.extend(items);
            }
        }

        impl<$($part: $($bound)+ + fmt::Debug),+> fmt::Debug for $name<$($part),+> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($part: $($bound)+ + Record + Sync),+> State for $name<$($part),+> {}
    };
}

collection!(List<T: (Clone)> of T);
collection!(Map<K: (Ord + Clone), V: (Clone)> of (K, V));
collection!(Set<T: (Ord + Clone)> of T);

impl<T: Clone> List<T> {
    /// Adds an item at the end.
    pub fn push(&mut self, item: T) {
        self.0.push_back(item);
    }

    /// Adds an item at the start.
    pub fn push_front(&mut self, item: T) {
        self.0.push_front(item);
    }

    /// Removes the last item.
    pub fn pop(&mut self) -> Option<T> {
        self.0.pop_back()
    }

    /// Removes the first item.
    pub fn pop_front(&mut self) -> Option<T> {
        self.0.pop_front()
    }

    /// The first item.
    pub fn first(&self) -> Option<&T> {
        self.0.front()
    }

    /// The last item.
    pub fn last(&self) -> Option<&T> {
        self.0.back()
    }

    /// The item at `index`.
    pub fn get(&self, index: usize) -> Option<&T> {
        self.0.get(index)
    }

    /// The item at `index`, to change it.
    pub fn get_mut(&mut self, index: usize) -> Option<&mut T> {
        self.0.get_mut(index)
    }

    /// Keeps only the items for which `keep` holds.
    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        // imbl 7.1's own `retain` keeps the wrong items of some vectors.
        self.0 = self.iter().filter(|item| keep(item)).cloned().collect();
    }

    /// The items, first to last.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> + ExactSizeIterator {
        self.0.iter()
    }
}

impl<K: Ord + Clone, V: Clone> Map<K, V> {
    /// Sets a key's value, and returns the one it had.
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        self.0.insert(key, value)
    }

    /// Removes a key, and returns its value.
    pub fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.0.remove(key)
    }

    /// A key's value.
    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.0.get(key)
    }

    /// A key's value, to change it.
    pub fn get_mut<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        self.0.get_mut(key)
    }

    /// A key's value, to change it. A key that has none gets the default.
    pub fn get_or_default(&mut self, key: K) -> &mut V
    where
        V: Default,
    {
        self.0.entry(key).or_default()
    }

    /// Whether the key has a value.
    pub fn contains_key<Q: Ord + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.0.contains_key(key)
    }

    /// The least key, and its value.
    pub fn first(&self) -> Option<(&K, &V)> {
        self.0.get_min().map(|(key, value)| (key, value))
    }

    /// The greatest key, and its value.
    pub fn last(&self) -> Option<(&K, &V)> {
        self.0.get_max().map(|(key, value)| (key, value))
    }

    /// Removes the least key, and returns it with its value.
    pub fn pop_first(&mut self) -> Option<(K, V)> {
        let key = self.first()?.0.clone();
        self.0.remove_with_key(&key)
    }

    /// The keys and their values, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.0.iter()
    }

    /// The keys within `keys` and their values, in order.
    pub fn range(&self, keys: impl RangeBounds<K>) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.0.range(keys)
    }

    /// The keys, in order.
    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &K> {
        self.0.keys()
    }

    /// The values, in the order of their keys.
    pub fn values(&self) -> impl DoubleEndedIterator<Item = &V> {
        self.0.values()
    }
}

impl<T: Ord + Clone> Set<T> {
    /// Adds an item, and returns whether it is new.
    pub fn insert(&mut self, item: T) -> bool {
        !self.0.contains(&item) && self.0.insert(item).is_none()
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
        self.0.contains(item)
    }

    /// The least item.
    pub fn first(&self) -> Option<&T> {
        self.0.get_min()
    }

    /// The greatest item.
    pub fn last(&self) -> Option<&T> {
        self.0.get_max()
    }

    /// The items, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> {
        self.0.iter()
    }
}
