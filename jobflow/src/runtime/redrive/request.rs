//! How a command talks to a running flow: by files in the flow's state folder.
//!
//! The command writes `NAME.request` and keeps it locked for as long as it waits, so a request whose
//! command has been killed is never served. The flow renames it to `NAME.taken` before any record
//! flows, so a request that brings the process down is not served twice, and writes `NAME.answer`.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::{Order, RedriveReport};
use crate::letters::{LetterStore, Signature, StoreError, new_run_name, read_whole, stage};

const REQUEST: &str = "request";
const TAKEN: &str = "taken";
const ANSWER: &str = "answer";

const MESSAGE: Signature = Signature {
    magic: *b"JFRQ",
    version: 1,
    name: "request or answer",
};

/// The command's end. Dropping it withdraws the request.
pub(super) struct Request {
    path: PathBuf,
    _lock: File,
}

impl Request {
    pub(super) fn leave(
        store: &LetterStore,
        flow: &str,
        order: &Order,
    ) -> Result<Self, StoreError> {
        let folder = store.folder_of(flow);
        // The oldest is served first.
        let name = format!("{}-{:08x}.{REQUEST}", new_run_name(), fastrand::u32(..));
        let path = folder.join(name);
        let leave = || -> io::Result<File> {
            let staged = stage(&folder, &MESSAGE, order)?;
            staged.as_file().lock()?;
            Ok(staged.persist(&path)?)
        };
        let _lock = leave().map_err(StoreError::writing(&path))?;
        Ok(Request { path, _lock })
    }

    pub(super) fn answer(&self) -> Result<Option<RedriveReport>, StoreError> {
        let path = self.path.with_extension(ANSWER);
        read_whole(&path, &MESSAGE).map_err(StoreError::reading(&path))
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        for extension in [REQUEST, TAKEN, ANSWER] {
            // The flow clears away what is left.
            let _ = fs::remove_file(self.path.with_extension(extension));
        }
    }
}

/// The flow's end.
pub(super) struct Caller(PathBuf);

impl Caller {
    /// The first that waits, with its order or the reason why that cannot be carried out.
    pub(super) fn first_in(folder: &Path) -> Option<(Caller, Result<Order, String>)> {
        let paths = fs::read_dir(folder).ok()?.flatten().map(|file| file.path());
        let is_open = |path: &PathBuf| path.extension().is_some_and(|e| e == REQUEST || e == TAKEN);
        let caller = Caller(paths.filter(is_open).min()?);
        let order = match caller.0.extension()? == TAKEN {
            true => {
                Err("the job died in the middle of it; what is still listed can be redriven".into())
            }
            false => (read_whole(&caller.0, &MESSAGE).transpose()?)
                .map_err(|error| format!("the running job cannot read the request: {error}")),
        };
        Some((caller, order))
    }

    pub(super) fn is_waiting(&self) -> bool {
        match File::open(&self.0) {
            Ok(file) => file.try_lock_shared().is_err(),
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        }
    }

    pub(super) fn take(&mut self) -> Result<(), StoreError> {
        let taken = self.0.with_extension(TAKEN);
        fs::rename(&self.0, &taken).map_err(StoreError::writing(&taken))?;
        self.0 = taken;
        Ok(())
    }

    /// If the answer cannot be written, the request stays, and is answered later.
    pub(super) fn answer(self, report: &RedriveReport) {
        let answer = || -> io::Result<()> {
            if let Some(folder) = self.0.parent().filter(|_| self.is_waiting()) {
                stage(folder, &MESSAGE, report)?.persist(self.0.with_extension(ANSWER))?;
            }
            fs::remove_file(&self.0)
        };
        let _ = answer();
    }
}
