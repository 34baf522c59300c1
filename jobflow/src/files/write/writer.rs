//! One subtask's parts. Each `prepare` ends one, and the next record starts another.

use std::fs::{self, File};
use std::io::{self, Write};
use std::sync::Arc;

use super::folder::Folder;
use crate::Record;
use crate::connector::{ConnectorError, Intake, Writer};
use crate::files::format::{Encode, Encoder};

/// Nobody sees a part before it is published, so it is written in large steps and never flushed.
const BUFFER_BYTES: usize = 256 << 10;

/// Writes one subtask's records.
pub struct PartWriter<T, F> {
    folder: Arc<Folder>,
    format: F,
    subtask: usize,
    /// How many parts have been prepared.
    prepared: u64,
    encoder: Encoder<T>,
    buffer: Vec<u8>,
    /// Made with the first bytes, so that no part is empty.
    part: Option<Part>,
}

struct Part {
    name: String,
    file: File,
}

impl<T, F: Encode<T>> PartWriter<T, F> {
    pub(super) fn new(folder: Arc<Folder>, format: F, subtask: usize) -> Self {
        PartWriter {
            folder,
            encoder: format.encoder(),
            format,
            subtask,
            prepared: 0,
            buffer: Vec::new(),
            part: None,
        }
    }

    fn write_buffer(&mut self) -> io::Result<()> {
        if self.part.is_none() && !self.buffer.is_empty() {
            let name = self
                .folder
                .part_name(self.subtask, self.prepared, F::EXTENSION);
            let file = File::create_new(self.folder.hidden(&name))?;
            self.part = Some(Part { name, file });
        }
        if let Some(part) = &mut self.part {
            part.file.write_all(&self.buffer)?;
            self.buffer.clear();
        }
        Ok(())
    }

    fn end_part(&mut self) -> io::Result<Option<String>> {
        self.write_buffer()?;
        if let Some(part) = &self.part {
            part.file.sync_all()?;
            self.folder.sync()?;
            self.prepared += 1;
            self.encoder = self.format.encoder();
        }
        Ok(self.part.take().map(|part| part.name))
    }
}

impl<T: Record, F: Encode<T>> Writer<T> for PartWriter<T, F> {
    type Commit = String;

    fn write(&mut self, records: &mut Intake<'_, T>) -> Result<(), ConnectorError> {
        records.encode(&mut self.buffer, &mut self.encoder);
        if self.buffer.len() < BUFFER_BYTES {
            return Ok(());
        }
        self.write_buffer()
            .map_err(|error| self.folder.error(error))
    }

    fn prepare(&mut self) -> Result<Option<String>, ConnectorError> {
        self.end_part().map_err(|error| self.folder.error(error))
    }
}

impl<T, F> Drop for PartWriter<T, F> {
    fn drop(&mut self) {
        if let Some(Part { name, file }) = self.part.take() {
            drop(file);
            // If it stays, the next run's first commit removes it.
            let _ = fs::remove_file(self.folder.hidden(&name));
        }
    }
}
