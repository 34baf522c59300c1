//! Appending letters to a segment.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::PathBuf;

use super::format::{self, EXTENSION, Header};
use super::{LetterRun, LetterStore, StoreError};
use crate::disk::{Access, create_folder, sync_folder};
use crate::shell::Entry;

/// Letters gather in memory up to this size, unless the task goes idle first.
const BUFFER_BYTES: usize = 64 * 1024;

/// A name for a run that starts now. Later runs sort after it.
pub(crate) fn new_run_name() -> String {
    let now = jiff::Timestamp::now();
    now.strftime("%Y%m%dT%H%M%S%.6fZ").to_string()
}

/// Makes the folder for one run of a flow, which marks it as the latest.
pub(crate) fn start_run(
    store: &LetterStore,
    flow: &str,
    name: &str,
) -> Result<LetterRun, StoreError> {
    for earlier in store.runs_of(flow)? {
        // This removes only the folders of runs that left no letters.
        let _ = fs::remove_dir(&earlier.folder);
    }
    let run = store.run(flow, name.to_owned());
    create_folder(&run.folder, Access::Private).map_err(StoreError::writing(&run.folder))?;
    Ok(run)
}

/// One task's segment. The file is made when the first letter is written.
pub(crate) struct LetterWriter {
    folder: PathBuf,
    header: Header,
    file: Option<File>,
    buffer: Vec<u8>,
    letters: u64,
    /// Bytes in the file.
    length: u64,
}

impl LetterWriter {
    pub(crate) fn new(run: &LetterRun, header: Header) -> Self {
        LetterWriter {
            folder: run.folder.clone(),
            header,
            file: None,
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

    /// Hands the letters to the operating system, where they outlive this process.
    pub(crate) fn flush(&mut self) -> Result<(), StoreError> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        self.attempt(|writer| {
            let file = match &mut writer.file {
                Some(file) => file,
                None => writer.file.insert(writer.create()?),
            };
            writer.length += writer.buffer.len() as u64;
            // Cleared even on failure: writing part of it twice would damage the segment.
            file.write_all(writer.buffer.drain(..).as_slice())
        })
    }

    /// Flushes, and gives the segment's name and length if it has any letters.
    pub(crate) fn extent(&mut self) -> Result<Option<(String, u64)>, StoreError> {
        self.flush()?;
        Ok((self.length > 0).then(|| (self.header.segment.clone(), self.length)))
    }

    /// Waits until the letters are on the disk.
    pub(crate) fn sync(&mut self) -> Result<(), StoreError> {
        self.flush()?;
        self.attempt(|writer| match &writer.file {
            Some(file) => file.sync_data().and_then(|()| sync_folder(&writer.folder)),
            None => Ok(()),
        })
    }

    fn attempt(
        &mut self,
        step: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> Result<(), StoreError> {
        step(self).map_err(|error| StoreError::writing(&self.folder)(error))
    }

    fn create(&self) -> io::Result<File> {
        // Another run may have cleared the folder away while it was empty.
        create_folder(&self.folder, Access::Private)?;
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let path = self
            .folder
            .join(&self.header.segment)
            .with_extension(EXTENSION);
        options.append(true).create_new(true).open(path)
    }
}
