//! The file by which a sink holds its folder. It says whose output is there and how much of that has
//! been published, which the parts cannot, as readers may take them away.

use std::fs::{File, TryLockError};
use std::io::{self, Seek, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

/// It is never removed, or two runs could each lock a file of this name.
const NAME: &str = ".jobflow-lock";
const VERSION: u32 = 1;

/// It is padded to this length, so that a change is one write within a sector and needs no room.
const LENGTH: usize = 160;

pub(super) struct Marker(File);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Mark {
    pub(super) lineage: String,
    pub(super) sink: String,
    #[serde(flatten)]
    pub(super) published: Published,
}

/// The last checkpoint that has had parts published, or is about to.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Published {
    pub(super) checkpoint: u64,
    /// A run that goes on from it also publishes those that were still open.
    pub(super) with_open_parts: bool,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

impl Marker {
    pub(super) fn lock(folder: &Path) -> io::Result<Self> {
        let mut options = File::options();
        let options = options.create(true).truncate(false).read(true).write(true);
        let file = options.open(folder.join(NAME))?;
        match file.try_lock() {
            Ok(()) => Ok(Marker(file)),
            Err(TryLockError::Error(error)) => Err(error),
            Err(TryLockError::WouldBlock) => Err(io::Error::other(
                "another sink or another run is writing to it",
            )),
        }
    }

    /// `None` if no run has left one that can be read.
    pub(super) fn read(&self) -> io::Result<Option<Mark>> {
        (&self.0).rewind()?;
        let text = io::read_to_string(&self.0)?;
        match serde_json::from_str::<Versioned<()>>(&text) {
            Ok(Versioned { version, .. }) if version != VERSION => Err(io::Error::other(format!(
                "{NAME} has format version {version}, and this program reads version {VERSION}; \
                 build the job with a newer jobflow"
            ))),
            _ => Ok(serde_json::from_str(&text).ok()),
        }
    }

    pub(super) fn write(&self, mark: &Mark) -> io::Result<()> {
        let text = serde_json::to_string(&Versioned {
            version: VERSION,
            content: mark,
        })?;
        (&self.0).rewind()?;
        (&self.0).write_all(format!("{text:LENGTH$}").as_bytes())?;
        self.0.sync_data()
    }
}
