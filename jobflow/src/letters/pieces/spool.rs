//! The bytes of a segment that have yet to be uploaded.

use std::fs::File;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use crate::letters::archive::Append;
use crate::sync::lock;

/// A temporary file with no name, so that memory stays flat in an outage and a kill leaves nothing.
#[derive(Clone, Default)]
pub(super) struct Spool(Arc<Mutex<Option<File>>>);

impl Spool {
    /// All that has been appended since the last time.
    pub(super) fn take(&self) -> Option<File> {
        lock(&self.0).take()
    }
}

impl Append for Spool {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let append = || match &mut *lock(&self.0) {
            Some(file) => file.write_all(bytes),
            none => none.insert(tempfile::tempfile()?).write_all(bytes),
        };
        append().map_err(|error| {
            let folder = std::env::temp_dir();
            let reason = format!("they wait in {} (TMPDIR): {error}", folder.display());
            io::Error::new(error.kind(), reason)
        })
    }
}
