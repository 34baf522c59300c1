//! Reading a file that is being written.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::bookmark::remember;
use super::identity::{Patience, Stage, Stamp, is_deleted};
use super::table::Table;
use super::tail::Message;
use crate::files::read::feed::Outbox;
use crate::files::read::open::Packing;
use crate::sync::lock;
use crate::time::{millis, secs};

/// How soon it looks again at the end of the file.
const PAUSE: Duration = millis(50);

/// A writer goes on with a file that has been deleted until it is told to open the new one.
const LINGER: Duration = secs(1);

/// One open file, and what its readers have found.
pub(super) struct Watch<D> {
    pub(super) file: File,
    pub(super) path: PathBuf,
    pub(super) patience: Patience,
    pub(super) table: Arc<Mutex<Table>>,
    pub(super) outbox: Outbox<Message<D>>,
    pub(super) findings: Mutex<Findings>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Findings {
    /// The most that the file has had of this text.
    pub(super) length: u64,
    pub(super) stop: Option<Stop>,
}

/// Why reading has ended, with or without an error.
#[derive(Clone, Copy)]
pub(super) enum Stop {
    AtEnd(Stamp, Stage),
    /// The bytes that were read last are no longer there.
    Rewritten,
}

/// It waits at the end of the file. When it gives up, that is an error, unless the text is known to
/// be complete, so that half a line is never taken for a last line.
pub(super) struct Growing<D> {
    watch: Arc<Watch<D>>,
    offset: u64,
    /// What is before `offset`.
    recent: Vec<u8>,
}

impl<D> Growing<D> {
    pub(super) fn new(watch: &Arc<Watch<D>>, offset: u64, recent: Vec<u8>) -> Self {
        lock(&watch.findings).stop = None;
        Growing {
            watch: watch.clone(),
            offset,
            recent,
        }
    }

    /// Checks afterwards, so that it never hands over what was written after a truncation.
    fn read_checked(&mut self, buffer: &mut [u8], stamp: Stamp) -> io::Result<usize> {
        let mut file = &self.watch.file;
        file.seek(SeekFrom::Start(self.offset))?;
        let read = file.read(buffer)?;
        let length = self.recent.len() as u64;
        if self.watch.bytes(self.offset - length, length)? != self.recent {
            return Err(self.stop(Stop::Rewritten));
        }
        remember(&mut self.recent, &buffer[..read]);
        self.offset += read as u64;
        lock(&self.watch.findings).length = stamp.length.max(self.offset);
        Ok(read)
    }

    fn stop(&self, stop: Stop) -> io::Error {
        lock(&self.watch.findings).stop = Some(stop);
        io::ErrorKind::WouldBlock.into()
    }
}

impl<D> Watch<D> {
    fn bytes(&self, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        let (mut file, mut bytes) = (&self.file, Vec::with_capacity(length as usize));
        file.seek(SeekFrom::Start(offset))?;
        file.take(length).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

impl<D> Read for Growing<D> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut waits_since = None;
        loop {
            // Taken first, so that whatever comes after the read changes it.
            let metadata = self.watch.file.metadata()?;
            let stamp = Stamp::of(&metadata);
            let read = self.read_checked(buffer, stamp)?;
            if read > 0 || buffer.is_empty() {
                return Ok(read);
            }
            let watch = &self.watch;
            if waits_since.is_none() {
                watch.outbox.send(Message::Reached(self.offset))?;
            }
            let waited = waits_since.get_or_insert_with(Instant::now).elapsed();
            let stage = watch.patience.stage(stamp.age().max(waited));
            if stage > Stage::Active
                || is_deleted(&metadata) && waited >= LINGER
                || lock(&watch.table).is_crowded()
            {
                let stopped = self.stop(Stop::AtEnd(stamp, stage));
                // A compressed file says for itself whether it is complete.
                let is_packed = Packing::of(&watch.bytes(0, 4)?, &watch.path).is_some();
                return match stage == Stage::Finished || is_packed {
                    true => Ok(0),
                    false => Err(stopped),
                };
            }
            watch.outbox.pause(PAUSE)?;
        }
    }
}
