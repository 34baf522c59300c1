//! An operator's state as a checkpoint holds it.

use std::any::type_name;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::record::codec::{self, DecodeError, EncodeError};
use crate::record::{KEY_GROUPS, Key, KeyGroup, key_group, owner_of};
use crate::time::BEFORE_TIME;

/// A type that cannot be read back must fail when it is saved, while the state still exists. So
/// this many entries are read back at the start of each save, and a share of the rest.
const CHECKED_AT_FIRST: usize = 1024;
const CHECKED_ONE_IN: usize = 127;

/// One subtask's state.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Saved {
    /// What belongs to no key, in the codec. Empty if there is none.
    #[serde(with = "serde_bytes")]
    local: Vec<u8>,
    groups: Vec<Group>,
}

/// The entries of one key group, each a pair of key and value in the codec.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Group {
    number: KeyGroup,
    keys: usize,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum StateError {
    #[error("its state cannot be saved: {0}")]
    Encode(#[from] EncodeError),
    #[error("its state can be saved but not read back, as `{0}`: {1}")]
    OneWay(&'static str, DecodeError),
    #[error("its saved state does not fit the key and state types that it has now: {0}")]
    Decode(#[from] DecodeError),
    #[error("a key of type `{0}` is read back as another, as `Some(None)` is as `None`")]
    OtherKey(&'static str),
    #[error("its key type has changed")]
    KeyType,
}

impl Saved {
    /// State that has no keys.
    pub(crate) fn of<T: Serialize + DeserializeOwned>(local: &T) -> Result<Self, StateError> {
        let local = codec::encode(local)?;
        read_back::<T>(&local)?;
        let groups = Vec::new();
        Ok(Saved { local, groups })
    }

    pub(crate) fn local<T: DeserializeOwned>(&self) -> Result<Option<T>, StateError> {
        let has_local = !self.local.is_empty();
        Ok(has_local.then(|| codec::decode(&self.local)).transpose()?)
    }

    /// A copy with only the keys of some subtasks, of an operator that has this many.
    #[cfg(feature = "cluster")]
    pub(crate) fn share(&self, subtasks: usize, is_wanted: impl Fn(usize) -> bool) -> Saved {
        let is_wanted = |group: &&Group| is_wanted(owner_of(group.number, subtasks).into());
        Saved {
            local: self.local.clone(),
            groups: self.groups.iter().filter(is_wanted).cloned().collect(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.local.is_empty() && self.groups.is_empty()
    }

    pub(crate) fn keys(&self) -> usize {
        self.groups.iter().map(|group| group.keys).sum()
    }

    pub(crate) fn bytes(&self) -> usize {
        let keyed = self.groups.iter().map(|group| group.bytes.len());
        self.local.len() + keyed.sum::<usize>()
    }
}

fn read_back<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, StateError> {
    codec::decode(bytes).map_err(|error| StateError::OneWay(type_name::<T>(), error))
}

/// Keyed state while it is being saved.
pub(crate) struct Saving {
    saved: Saved,
    entries: usize,
}

impl Saving {
    pub(crate) fn new<L: Serialize + DeserializeOwned>(local: &L) -> Result<Self, StateError> {
        let mut saved = Saved::of(local)?;
        let group = |number| Group {
            number,
            ..Group::default()
        };
        saved.groups = (0..KEY_GROUPS as KeyGroup).map(group).collect();
        Ok(Saving { saved, entries: 0 })
    }

    /// `V` is the type that `value` is read back as.
    #[inline]
    pub(crate) fn add<K: Key, V: DeserializeOwned>(
        &mut self,
        key: &K,
        value: &impl Serialize,
    ) -> Result<(), StateError> {
        let group = &mut self.saved.groups[usize::from(key_group(key))];
        let start = group.bytes.len();
        codec::append(&mut group.bytes, &(key, value))?;
        group.keys += 1;
        self.entries += 1;
        if (self.entries <= CHECKED_AT_FIRST || self.entries.is_multiple_of(CHECKED_ONE_IN))
            && read_back::<(K, V)>(&group.bytes[start..])?.0 != *key
        {
            return Err(StateError::OtherKey(type_name::<K>()));
        }
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Saved {
        self.saved.groups.retain(|group| group.keys > 0);
        self.saved
    }
}

/// The state that all of an operator's subtasks saved, for one of those that it has now.
pub(crate) struct Restore<'a> {
    pub(crate) parts: &'a [Arc<Saved>],
    pub(crate) subtask: usize,
    pub(crate) subtasks: usize,
    /// Fewer than all, to find out quickly whether the types fit.
    pub(crate) most_per_group: usize,
}

impl Restore<'_> {
    /// What each subtask saved apart from its keys.
    pub(crate) fn locals<L: DeserializeOwned>(&self) -> Result<Vec<L>, StateError> {
        let local = |part: &Arc<Saved>| part.local().transpose();
        self.parts.iter().filter_map(local).collect()
    }

    /// The furthest that any subtask had come, where each saved an event time apart from its keys.
    pub(crate) fn latest_time(&self) -> Result<i64, StateError> {
        Ok(self.locals()?.into_iter().fold(BEFORE_TIME, i64::max))
    }

    /// How many keys this subtask gets.
    pub(crate) fn keys(&self) -> usize {
        let groups = self.parts.iter().flat_map(|part| self.own_groups(part));
        groups
            .map(|group| group.keys.min(self.most_per_group))
            .sum()
    }

    /// Hands over each of this subtask's entries, with the local state that it was saved beside.
    pub(crate) fn entries<L: DeserializeOwned, K: Key, V: DeserializeOwned>(
        &self,
        mut take: impl FnMut(&L, K, V),
    ) -> Result<(), StateError> {
        for part in self.parts {
            let Some(local) = part.local()? else {
                continue;
            };
            for group in self.own_groups(part) {
                let entries = codec::decode_each::<(K, V)>(&group.bytes);
                for entry in entries.take(group.keys.min(self.most_per_group)) {
                    let (key, value) = entry?;
                    // Records with this key would go to a subtask that does not have its state.
                    if key_group(&key) != group.number {
                        return Err(StateError::KeyType);
                    }
                    take(&local, key, value);
                }
            }
        }
        Ok(())
    }

    fn own_groups<'a>(&self, part: &'a Saved) -> impl Iterator<Item = &'a Group> {
        let is_own =
            |group: &&Group| usize::from(owner_of(group.number, self.subtasks)) == self.subtask;
        part.groups.iter().filter(is_own)
    }
}
