//! Keys, and the key groups by which they are spread over subtasks.

use std::hash::Hash;

use super::key_hash::stable_hash;
use super::{Record, vectorized};

/// What a stream can be keyed by: a [`Record`] that is also `Hash + Eq + Clone + Sync`.
///
/// A key finds its subtask by its serialized form, so keys that are equal must serialize alike.
/// That holds wherever both traits are derived.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a key",
    label = "not an owned `Hash + Eq + Clone + Serialize + DeserializeOwned` type",
    note = "a float has no exact equality: round it to an integer, or use `to_bits()`",
    note = "to key by a `String` field without copying it, write `key_by_ref(|r| &r.field)`",
    note = "for a type of your own, add `#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]`"
)]
pub trait Key: Record + Hash + Eq + Clone + Sync {}

#[diagnostic::do_not_recommend]
impl<K: Record + Hash + Eq + Clone + Sync> Key for K {}

/// Fixed for good, as it decides where a key's state lives. No operator can have more subtasks.
pub(crate) const KEY_GROUPS: usize = 1024;

pub(crate) type KeyGroup = u16;

#[inline]
pub(crate) fn key_group<K: Key>(key: &K) -> KeyGroup {
    (stable_hash(key) >> (u64::BITS - KEY_GROUPS.ilog2())) as KeyGroup
}

pub(crate) fn key_groups<K: Key>(keys: &[K]) -> Vec<KeyGroup> {
    let mut groups = vec![0; keys.len()];
    vectorized(
        #[inline(always)]
        |_| {
            for (group, key) in groups.iter_mut().zip(keys) {
                *group = key_group(key);
            }
        },
    );
    groups
}

/// Each subtask owns one range of groups.
#[inline]
pub(crate) fn owner_of(group: KeyGroup, subtasks: usize) -> u16 {
    (u32::from(group) * u32::from(subtasks as u16) / KEY_GROUPS as u32) as u16
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_never_change() {
        let groups = [
            key_group(&0_u64),
            key_group(&-1_i64),
            key_group(&u128::MAX),
            key_group(&String::new()),
            key_group(&"N14228".to_owned()),
            key_group(&(7_u32, "é".to_owned())),
            key_group(&Some(true)),
            key_group(&vec![1_u8, 2]),
            key_group(&Ok::<u8, ()>(1)),
        ];
        assert_eq!(groups, [904, 915, 741, 358, 604, 608, 580, 279, 990]);
    }

    #[test]
    fn an_integers_width_does_not_matter() {
        assert_eq!(key_group(&200_u8), key_group(&200_i64));
        assert_eq!(key_group(&-3_i16), key_group(&-3_i128));
    }

    #[test]
    fn regular_keys_spread_evenly() {
        for stride in [1_u64, 2, 1000, 1 << 32] {
            let mut sizes = [0; 5];
            for key in 0..10_000 {
                sizes[usize::from(owner_of(key_group(&(key * stride)), 5))] += 1;
            }
            assert!(
                sizes.iter().all(|size| (1800..2200).contains(size)),
                "{sizes:?}"
            );
        }
    }
}
