//! One subtask's share of a plain file: blocks `i`, `i + n`, `i + 2n` and so on, so that all
//! subtasks move through the file together. A record belongs to the block that it starts in.
//!
//! Only a reader of the block before can tell where a block's first record starts, and on which
//! line. Each notes that for the next as soon as it has loaded its own block. A subtask that gets
//! ahead of the notes scans the blocks between for itself, so none ever waits for another.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Take};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::cutter::{Chunk, Cutter, Framing, Place};
use super::fingerprint::Fingerprint;
use super::split::changed;
use crate::sync::lock;

/// A subtask that is further behind than this many blocks scans for itself.
const MOST_STARTS: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Share {
    pub(super) index: u64,
    pub(super) count: u64,
    pub(super) block_bytes: u64,
}

impl Share {
    /// How many of these bytes lie in its blocks.
    pub(super) fn bytes_in(&self, range: Range<u64>) -> u64 {
        let round = self.count * self.block_bytes;
        let before = |offset: u64| {
            let in_last_round = (offset % round).saturating_sub(self.index * self.block_bytes);
            offset / round * self.block_bytes + in_last_round.min(self.block_bytes)
        };
        before(range.end).saturating_sub(before(range.start))
    }

    /// Its first block from `block` on.
    fn next_block(&self, block: u64) -> u64 {
        block + (self.index + self.count - block % self.count) % self.count
    }
}

/// By block, the first record that does not start before it.
type Starts = Mutex<BTreeMap<u64, Place>>;

/// The starts of each file that a source's subtasks share.
#[derive(Default)]
pub(super) struct SharedStarts(Mutex<HashMap<(PathBuf, Fingerprint), Arc<Starts>>>);

impl SharedStarts {
    pub(super) fn of(&self, path: &Path, file: Fingerprint, share: Share) -> Arc<Starts> {
        if share.count == 1 {
            return Arc::default();
        }
        let mut files = lock(&self.0);
        files.entry((path.to_owned(), file)).or_default().clone()
    }
}

pub(super) struct Stripe {
    cutter: Cutter<Take<File>>,
    length: u64,
    share: Share,
    starts: Arc<Starts>,
}

impl Stripe {
    pub(super) fn new(
        file: File,
        length: u64,
        share: Share,
        place: Place,
        framing: Framing,
        starts: Arc<Starts>,
    ) -> io::Result<Self> {
        let mut stripe = Stripe {
            cutter: Cutter::new(file.take(0), place, framing),
            length,
            share,
            starts,
        };
        stripe.jump(place)?;
        Ok(stripe)
    }

    pub(super) fn next(&mut self) -> io::Result<Option<Chunk>> {
        loop {
            let offset = self.cutter.place().offset;
            let block = offset / self.share.block_bytes;
            let own = self.share.next_block(block);
            if offset.max(own * self.share.block_bytes) >= self.length {
                return Ok(None);
            }
            if own == block {
                return self.cut(block).map(Some);
            }
            let starts = lock(&self.starts);
            let nearest = starts.range(block + 1..=own).next_back();
            let nearest = nearest.map(|(_, place)| *place);
            drop(starts);
            match nearest {
                Some(place) => self.jump(place)?,
                None => drop(self.cut(block)?),
            }
        }
    }

    fn cut(&mut self, block: u64) -> io::Result<Chunk> {
        if self.share.count == 1 {
            return self.cutter.next(u64::MAX)?.ok_or_else(changed);
        }
        let end = (block + 1) * self.share.block_bytes;
        let chunk = self.cutter.next(end)?.ok_or_else(changed)?;
        if chunk.end.offset >= end {
            let mut starts = lock(&self.starts);
            starts.insert(block + 1, chunk.end);
            if starts.len() > MOST_STARTS {
                starts.pop_first();
            }
        }
        Ok(chunk)
    }

    fn jump(&mut self, place: Place) -> io::Result<()> {
        let input = self.cutter.restart_at(place);
        input.get_mut().seek(SeekFrom::Start(place.offset))?;
        input.set_limit(self.length.saturating_sub(place.offset));
        Ok(())
    }
}
