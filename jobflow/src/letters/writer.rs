//! Appending letters to a segment.

use std::io;

use super::archive::{Append, Segments};
use super::format::{self, Header};
use super::{LetterRun, StoreError};
use crate::shell::Entry;

/// Letters gather in memory up to this size, unless the task goes idle first.
const BUFFER_BYTES: usize = 64 * 1024;

/// A name for a run that starts now. Later runs sort after it.
pub(crate) fn new_run_name() -> String {
    let now = jiff::Timestamp::now();
    now.strftime("%Y%m%dT%H%M%S%.6fZ").to_string()
}

/// One task's segment. It is begun when the first letter is written.
pub(crate) struct LetterWriter {
    run: LetterRun,
    segments: Segments,
    header: Header,
    end: Option<Box<dyn Append>>,
    buffer: Vec<u8>,
    letters: u64,
    /// Bytes in the segment.
    length: u64,
}

impl LetterWriter {
    pub(crate) fn new(run: &LetterRun, segments: Segments, header: Header) -> Self {
        LetterWriter {
            run: run.clone(),
            segments,
            header,
            end: None,
            buffer: Vec::new(),
            letters: 0,
            length: 0,
        }
    }

    pub(crate) fn header(&self) -> &Header {
        &self.header
    }

    /// Adds a letter and returns its number.
    pub(crate) fn append(&mut self, entry: &Entry) -> Result<u64, StoreError> {
        self.attempt(|writer| {
            if writer.letters == 0 {
                format::write_start(&mut writer.buffer, &format::SEGMENT, &writer.header)?;
            }
            format::write_frame(&mut writer.buffer, entry)
        })?;
        self.letters += 1;
        // The first is written at once, so that a folder that cannot be written stops the flow there.
        if self.letters == 1 || self.buffer.len() >= BUFFER_BYTES {
            self.flush()?;
        }
        Ok(self.letters)
    }

    /// Hands the letters to the segment.
    pub(crate) fn flush(&mut self) -> Result<(), StoreError> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        self.attempt(|writer| {
            let end = match &mut writer.end {
                Some(end) => end,
                None => (writer.end).insert((writer.segments)(&writer.header.segment)?),
            };
            writer.length += writer.buffer.len() as u64;
            // Cleared even on failure: writing part of it twice would damage the segment.
            end.append(writer.buffer.drain(..).as_slice())
        })
    }

    /// Flushes, and gives the segment's name and length if it has any letters.
    pub(crate) fn extent(&mut self) -> Result<Option<(String, u64)>, StoreError> {
        self.flush()?;
        Ok((self.length > 0).then(|| (self.header.segment.clone(), self.length)))
    }

    fn attempt(
        &mut self,
        step: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> Result<(), StoreError> {
        step(self).map_err(|error| self.run.cannot_write(error))
    }
}
