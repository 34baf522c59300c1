//! Turning spools into few pieces.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::mem;

use super::index::{Folder, Index, Segment};
use super::spool::Spool;
use crate::letters::Extents;
use crate::letters::archive::length_to_keep;
use crate::s3::{Fenced, S3Error};

/// A piece of this size is final. A segment's bytes since the last such are also kept in memory.
const FULL: u64 = 4 << 20;
/// Up to this size a piece is replaced by a longer one, as a request costs more than its bytes.
const SMALL: u64 = 64 << 10;

pub(super) struct Uploader {
    folder: Folder,
    index: Fenced<Index>,
    /// Whether the index has changes that are not stored.
    is_behind: bool,
    open: BTreeMap<String, Open>,
    /// The keys of pieces to delete once the stored index no longer names them.
    replaced: Vec<String>,
}

/// A segment that is still written.
struct Open {
    spool: Spool,
    /// What has been taken from it, and how much of that has been uploaded.
    taken: Option<(File, u64)>,
    /// What has been uploaded since the last full piece.
    tail: Vec<u8>,
}

impl Uploader {
    /// From here on, no earlier holder of the flow can add a letter to the run.
    pub(super) fn take_over(folder: Folder, epoch: u64) -> Result<Self, S3Error> {
        loop {
            let mut index = folder.index()?;
            if index.take(epoch)? {
                return Ok(Uploader {
                    folder,
                    index,
                    is_behind: false,
                    open: BTreeMap::new(),
                    replaced: Vec::new(),
                });
            }
        }
    }

    pub(super) fn adopt(&mut self, segment: String, spool: Spool) {
        let (taken, tail) = (None, Vec::new());
        self.open.insert(segment, Open { spool, taken, tail });
    }

    /// All that had been appended when it was called.
    pub(super) fn upload(&mut self) -> io::Result<()> {
        let mut open = mem::take(&mut self.open);
        let sent = open.iter_mut().try_for_each(|(name, open)| {
            // What an outage has left comes first.
            self.send_taken(name, open)?;
            open.taken = open.spool.take().map(|file| (file, 0));
            self.send_taken(name, open)
        });
        self.open = open;
        sent?;
        Ok(self.publish()?)
    }

    fn send_taken(&mut self, name: &str, open: &mut Open) -> io::Result<()> {
        while let Some((file, sent)) = &mut open.taken {
            let before = open.tail.len();
            let mut send = || -> io::Result<u64> {
                file.seek(SeekFrom::Start(*sent))?;
                let count = file
                    .take(FULL - before as u64)
                    .read_to_end(&mut open.tail)?;
                if count > 0 {
                    self.send_piece(name, &open.tail, count as u64)?;
                }
                Ok(count as u64)
            };
            match send().inspect_err(|_| open.tail.truncate(before))? {
                0 => open.taken = None,
                count => *sent += count,
            }
            if open.tail.len() as u64 == FULL {
                open.tail = Vec::new();
            }
        }
        Ok(())
    }

    /// The last `new` bytes of `tail` are not in a piece yet.
    fn send_piece(&mut self, name: &str, tail: &[u8], new: u64) -> Result<(), S3Error> {
        let (epoch, segments) = (self.index.epoch(), &mut self.index.content.segments);
        let before = segments.get(name).cloned().unwrap_or_default();
        let after = Segment {
            epoch,
            ..with_more(&before, new)
        };
        let piece = after.pieces().last().unwrap_or_default();
        let bytes = tail[tail.len() - (piece.end - piece.start) as usize..].to_vec();
        let key_of = |piece| self.folder.key_of(name, epoch, &piece);
        self.folder.bucket.put(&key_of(piece), bytes)?;
        (self.replaced).extend(before.pieces().skip(after.ends.len() - 1).map(key_of));
        segments.insert(name.to_owned(), after);
        self.is_behind = true;
        Ok(())
    }

    fn publish(&mut self) -> Result<(), S3Error> {
        if self.is_behind {
            self.index.store()?;
            self.is_behind = false;
        }
        self.folder.bucket.delete(&self.replaced)?;
        self.replaced.clear();
        Ok(())
    }

    /// The writers are gone by now. It downloads no letter.
    pub(super) fn rewind(&mut self, checkpoint: Option<&Extents>) -> io::Result<Extents> {
        self.upload()?;
        self.open.clear();
        let mut left = BTreeMap::new();
        for (name, mut segment) in self.index.content.segments.clone() {
            if let Some(length) = length_to_keep(checkpoint, &name, segment.length)? {
                segment.cut(length);
                left.insert(name, segment);
            }
        }
        self.is_behind = left != self.index.content.segments;
        self.index.content.segments = left.clone();

        let mut unnamed = BTreeSet::from_iter(self.folder.pieces_up_to(self.index.epoch())?);
        for (name, segment) in &left {
            for piece in segment.pieces() {
                unnamed.remove(&self.folder.key_of(name, segment.epoch, &piece));
            }
        }
        self.replaced.extend(unnamed);
        self.publish()?;
        Ok(left
            .into_iter()
            .map(|(name, it)| (name, it.length))
            .collect())
    }
}

/// The new last piece takes in those before it that are up to twice its size, as a carry runs through
/// a binary number. So a few pieces follow the last full one, and a byte is uploaded only a few times once it
/// is out of the small piece. `new` does not go beyond a multiple of [`FULL`].
fn with_more(before: &Segment, new: u64) -> Segment {
    let (mut after, length) = (before.clone(), before.length + new);
    let mut start = before.length;
    while !start.is_multiple_of(FULL) {
        let earlier = after.ends.iter().nth_back(1).copied().unwrap_or(0);
        let size = start - earlier;
        if size > 2 * (length - start) && size >= SMALL && !length.is_multiple_of(FULL) {
            break;
        }
        after.ends.pop();
        start = earlier;
    }
    after.ends.push(length);
    after.length = length;
    after
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_of_a_letter_a_second_makes_few_pieces() {
        let (mut random, mut segment) = (fastrand::Rng::with_seed(1), Segment::default());
        let mut uploaded = 0;
        for _ in 0..86_400 {
            let new = random.u64(100..900).min(FULL - segment.length % FULL);
            segment = with_more(&segment, new);
            let piece = segment.pieces().last().unwrap();
            assert_eq!(piece.start / FULL, (piece.end - 1) / FULL);
            assert!(segment.ends.len() as u64 <= segment.length / FULL + 8);
            uploaded += piece.end - piece.start;
        }
        assert!(segment.length > 10 * FULL);
        assert!(uploaded / 86_400 < SMALL);
    }
}
