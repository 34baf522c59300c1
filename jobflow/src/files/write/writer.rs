//! One subtask's parts. A part stays open across checkpoints, until it is large or old enough.

use std::fs::{self, File};
use std::io::{self, Write};
use std::mem;
use std::sync::Arc;
use std::time::Instant;

use super::Rolling;
use super::folder::Folder;
use super::part::{Part, PreparedParts};
use crate::Record;
use crate::connector::{Boundary, ConnectorError, Intake, Writer};
use crate::files::format::{Encode, Encoder};

/// Nobody sees a part before it is published, so it is written in large steps and never flushed.
const BUFFER_BYTES: u64 = 256 << 10;

/// Writes one subtask's records.
pub struct PartWriter<T, F> {
    folder: Arc<Folder>,
    format: F,
    rolling: Rolling,
    subtask: usize,
    /// The last checkpoint, and how many parts have been started since.
    epoch: (u64, u64),
    encoder: Encoder<T>,
    buffer: Vec<u8>,
    /// Made with the first bytes, so that no part is empty.
    open: Option<OpenPart>,
    /// Since the last checkpoint.
    complete: Vec<Part>,
}

struct OpenPart {
    part: Part,
    file: File,
    /// When a checkpoint first held it.
    since: Option<Instant>,
}

impl<T, F: Encode<T>> PartWriter<T, F> {
    pub(super) fn new(folder: Arc<Folder>, format: F, rolling: Rolling, subtask: usize) -> Self {
        PartWriter {
            epoch: (folder.first_epoch, 0),
            folder,
            encoder: format.encoder(),
            format,
            rolling,
            subtask,
            buffer: Vec::new(),
            open: None,
            complete: Vec::new(),
        }
    }

    fn write_buffer(&mut self) -> io::Result<()> {
        if self.open.is_none() && !self.buffer.is_empty() {
            let part = Part::new(&self.folder.lineage, self.epoch, self.subtask, F::EXTENSION);
            let file = File::create_new(self.folder.hidden(&part))?;
            self.epoch.1 += 1;
            self.open = Some(OpenPart {
                part,
                file,
                since: None,
            });
        }
        if let Some(open) = &mut self.open {
            open.file.write_all(&self.buffer)?;
            open.part.length += self.buffer.len() as u64;
            self.buffer.clear();
        }
        Ok(())
    }

    fn roll_if(&mut self, is_due: impl FnOnce(&mut OpenPart) -> bool) {
        let most = self.rolling.bytes;
        if let Some(open) = self
            .open
            .take_if(|open| open.part.length >= most || is_due(open))
        {
            self.complete.push(open.part);
            self.encoder = self.format.encoder();
        }
    }
}

impl<T: Record, F: Encode<T>> Writer<T> for PartWriter<T, F> {
    type Commit = PreparedParts;

    fn write(&mut self, records: &mut Intake<'_, T>) -> Result<(), ConnectorError> {
        records.encode(&mut self.buffer, &mut self.encoder);
        if self.buffer.len() as u64 >= BUFFER_BYTES.min(self.rolling.bytes) {
            self.write_buffer()
                .map_err(|error| self.folder.error(error))?;
            self.roll_if(|_| false);
        }
        Ok(())
    }

    fn prepare(&mut self, at: Boundary) -> Result<Option<PreparedParts>, ConnectorError> {
        self.write_buffer()
            .map_err(|error| self.folder.error(error))?;
        let (is_last, age) = (at.checkpoint.is_none(), self.rolling.age);
        self.roll_if(|open| is_last || at.now - *open.since.get_or_insert(at.now) >= age);
        self.epoch = (at.checkpoint.unwrap_or(0), 0);
        let prepared = PreparedParts {
            complete: mem::take(&mut self.complete),
            open: self.open.as_ref().map(|open| open.part.clone()),
        };
        // Even with no output, the end of a run replaces that of an earlier one.
        let has_news = is_last || prepared.parts().next().is_some();
        Ok(has_news.then_some(prepared))
    }
}

impl<T, F> Drop for PartWriter<T, F> {
    /// Removes what no checkpoint holds. If that fails, the next run does it.
    fn drop(&mut self) {
        let open = self.open.take().map(|open| open.part);
        for part in self.complete.iter().chain(&open) {
            if self.epoch.1 > 0 && part.epoch() == Some(self.epoch.0) {
                let _ = fs::remove_file(self.folder.hidden(part));
            }
        }
    }
}
