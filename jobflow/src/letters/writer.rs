//! Appending letters to a segment.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::format::{self, EXTENSION, Header};
use super::{LetterRun, LetterStore, StoreError};
use crate::shell::Entry;

/// Letters gather in memory up to this size, unless the task goes idle first.
const BUFFER_BYTES: usize = 64 * 1024;

/// Makes the folder for one run of a flow, which marks it as the latest.
pub(crate) fn start_run(store: &LetterStore, flow: &str) -> Result<LetterRun, StoreError> {
    for earlier in store.runs_of(flow)? {
        // This removes only the folders of runs that left no letters.
        let _ = fs::remove_dir(&earlier.folder);
    }
    let name = jiff::Timestamp::now()
        .strftime("%Y%m%dT%H%M%S%.6fZ")
        .to_string();
    let run = store.run(flow, name);
    create_private_folder(&run.folder).map_err(StoreError::writing(&run.folder))?;
    Ok(run)
}

/// One task's segment. The file is made when the first letter is written.
pub(crate) struct LetterWriter {
    folder: PathBuf,
    header: Header,
    file: Option<File>,
    buffer: Vec<u8>,
    letters: u64,
}

impl LetterWriter {
    pub(crate) fn new(run: &LetterRun, header: Header) -> Self {
        LetterWriter {
            folder: run.folder.clone(),
            header,
            file: None,
            buffer: Vec::new(),
            letters: 0,
        }
    }

    pub(crate) fn header(&self) -> &Header {
        &self.header
    }

    /// Adds a letter and returns its number.
    pub(crate) fn append(&mut self, entry: &Entry) -> Result<u64, StoreError> {
        self.attempt(|writer| {
            if writer.letters == 0 {
                format::write_start(&mut writer.buffer, &writer.header)?;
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
            // Cleared even on failure: writing part of it twice would damage the segment.
            file.write_all(writer.buffer.drain(..).as_slice())
        })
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
        create_private_folder(&self.folder)?;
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

/// Letters hold users' data, so only the user who runs the job may read them.
fn create_private_folder(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// A new file lasts only once the folder that names it is on the disk too.
fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) {
        File::open(folder)?.sync_all()?;
    }
    Ok(())
}
