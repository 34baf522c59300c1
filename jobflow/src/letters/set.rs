//! Sets of letters, and the files that say which of a run's letters are resolved.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::format::{self, Signature};
use super::{LetterRun, StoreError};
use crate::place;

const RESOLVED: Signature = Signature {
    magic: *b"JFRS",
    version: 1,
    name: "list of resolved letters",
};

/// For each segment, a bit for each letter: a million take 125 kB.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct LetterSet(BTreeMap<String, ByteBuf>);

impl LetterSet {
    pub(crate) fn insert(&mut self, segment: &str, number: u64) {
        let byte = (number / 8) as usize;
        self.bits_of(segment, byte + 1)[byte] |= 1 << (number % 8);
    }

    pub(crate) fn contains(&self, segment: &str, number: u64) -> bool {
        let byte = (self.0.get(segment)).and_then(|bits| bits.get((number / 8) as usize));
        byte.is_some_and(|byte| byte & (1 << (number % 8)) != 0)
    }

    #[cfg(feature = "ui")]
    pub(super) fn numbers_in(&self, segment: &str) -> impl Iterator<Item = u64> {
        let bytes = (0..).zip(self.0.get(segment).into_iter().flatten());
        bytes
            .filter(|(_, byte)| **byte != 0)
            .flat_map(|(at, byte)| {
                let bits = (0..8).filter(move |bit| byte & (1 << bit) != 0);
                bits.map(move |bit| at * 8 + bit)
            })
    }

    pub(crate) fn add_all(&mut self, other: &LetterSet) {
        for (segment, more) in &other.0 {
            let bits = self.bits_of(segment, more.len()).iter_mut();
            bits.zip(more).for_each(|(byte, more)| *byte |= more);
        }
    }

    pub(crate) fn len(&self) -> u64 {
        let bytes = self.0.values().flatten();
        bytes.map(|byte| u64::from(byte.count_ones())).sum()
    }

    /// Those that are in these segments.
    pub(crate) fn within(&self, has_segment: impl Fn(&str) -> bool) -> LetterSet {
        let mut set = self.clone();
        set.0.retain(|segment, _| has_segment(segment));
        set
    }

    fn bits_of(&mut self, segment: &str, least: usize) -> &mut [u8] {
        let bits = self.0.entry(segment.to_owned()).or_default();
        if bits.len() < least {
            bits.resize(least, 0);
        }
        bits
    }
}

/// How a letter has been dealt with. Each way has a file in the run's folder.
#[derive(Clone, Copy)]
pub(crate) enum Resolution {
    /// This file only repeats what the flow's checkpoint says.
    Redriven,
    Discarded,
}

impl Resolution {
    fn file(self) -> &'static str {
        match self {
            Resolution::Redriven => "redriven",
            Resolution::Discarded => "discarded",
        }
    }
}

impl LetterRun {
    pub(crate) fn resolved_as(&self, resolution: Resolution) -> Result<LetterSet, StoreError> {
        let path = self.folder.join(resolution.file());
        let set = format::read_whole(&path, &RESOLVED).map_err(StoreError::reading(&path))?;
        Ok(set.unwrap_or_default())
    }

    pub(super) fn resolved(&self) -> Result<LetterSet, StoreError> {
        let mut set = self.resolved_as(Resolution::Redriven)?;
        set.add_all(&self.resolved_as(Resolution::Discarded)?);
        Ok(set)
    }

    /// Replaces the file at one stroke. Only the holder of the flow's lock may call it.
    pub(crate) fn resolve(
        &self,
        resolution: Resolution,
        set: &LetterSet,
    ) -> Result<(), StoreError> {
        let path = self.folder.join(resolution.file());
        let replace = || -> io::Result<()> {
            let place = place::of(&path)?;
            match set.0.is_empty() {
                true => place.remove(&path),
                false => place.replace(&path, format::encode_whole(&RESOLVED, set)?),
            }
        };
        match replace() {
            // The run's letters have been deleted.
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome.map_err(StoreError::writing(&path)),
        }
    }
}
