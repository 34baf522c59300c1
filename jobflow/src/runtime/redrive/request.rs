//! How a command talks to a running flow: by files in the flow's state folder.
//!
//! The command writes `NAME.request` and attends it for as long as it waits, so a request whose
//! command has been killed is not served. The flow renames it to `NAME.taken` before any record
//! flows, so a request that brings the process down is not served twice, and writes `NAME.answer`.

use std::io;
use std::path::{Path, PathBuf};

use super::{Order, RedriveReport};
use crate::letters::{LetterStore, Signature, StoreError, encode_whole, new_run_name, read_whole};
use crate::place::{self, Place, Presence};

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
    presence: Box<dyn Presence>,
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
        let leave = || place::of(&path)?.post(&path, encode_whole(&MESSAGE, order)?);
        let presence = leave().map_err(StoreError::writing(&path))?;
        Ok(Request { path, presence })
    }

    /// Call it every few seconds.
    pub(super) fn answer(&self) -> Result<Option<RedriveReport>, StoreError> {
        (self.presence.renew()).map_err(StoreError::writing(&self.path))?;
        let path = self.path.with_extension(ANSWER);
        read_whole(&path, &MESSAGE).map_err(StoreError::reading(&path))
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        for extension in [REQUEST, TAKEN, ANSWER] {
            // The flow clears away what is left.
            let path = self.path.with_extension(extension);
            let _ = place::of(&path).and_then(|place| place.remove(&path));
        }
    }
}

/// The flow's end.
pub(super) struct Caller {
    place: &'static dyn Place,
    path: PathBuf,
}

impl Caller {
    /// The first that waits, with its order or the reason why that cannot be carried out.
    pub(super) fn first_in(folder: &Path) -> Option<(Caller, Result<Order, String>)> {
        let place = place::of(folder).ok()?;
        let paths = (place.names(folder).ok()?.into_iter()).map(|name| folder.join(name));
        let is_open = |path: &PathBuf| path.extension().is_some_and(|e| e == REQUEST || e == TAKEN);
        let path = paths.filter(is_open).min()?;
        let order = match path.extension()? == TAKEN {
            true => {
                Err("the job died in the middle of it; what is still listed can be redriven".into())
            }
            false => (read_whole(&path, &MESSAGE).transpose()?)
                .map_err(|error| format!("the running job cannot read the request: {error}")),
        };
        Some((Caller { place, path }, order))
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.place.is_attended(&self.path)
    }

    pub(super) fn take(&mut self) -> Result<(), StoreError> {
        let taken = self.path.with_extension(TAKEN);
        (self.place.rename(&self.path, &taken)).map_err(StoreError::writing(&taken))?;
        self.path = taken;
        Ok(())
    }

    /// If the answer cannot be written, the request stays, and is answered later.
    pub(super) fn answer(self, report: &RedriveReport) {
        let Caller { place, path } = &self;
        let answer = || -> io::Result<()> {
            if self.is_waiting() {
                place.replace(
                    &path.with_extension(ANSWER),
                    encode_whole(&MESSAGE, report)?,
                )?;
            }
            place.remove(&path.with_extension(REQUEST))?;
            place.remove(&path.with_extension(TAKEN))
        };
        let _ = answer();
    }
}
