//! The file by which a sink holds its folder. It says whose output is there and how much of that has
//! been published, which the parts cannot, as readers may take them away.

use std::io;

use serde::{Deserialize, Serialize};

use crate::version;

/// It is never removed, or two runs could each lock a file of this name.
pub(super) const NAME: &str = ".jobflow-lock";
const VERSION: u32 = 1;

/// It is padded to this length, so that a change is one write within a sector and needs no room.
const LENGTH: usize = 160;

pub(super) const IS_HELD: &str = "another sink or another run is writing to it";

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Mark {
    pub(super) lineage: String,
    pub(super) sink: String,
    #[serde(flatten)]
    pub(super) published: Published,
    /// Whether a run has partitioned its output here. If not, subfolders are none of its business.
    #[serde(default)]
    pub(super) subfolders: bool,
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

impl Mark {
    /// `None` if no run has left one that can be read.
    pub(super) fn parse(text: &str) -> io::Result<Option<Mark>> {
        if let Ok(found) = serde_json::from_str::<Versioned<()>>(text) {
            (version::check(found.version, VERSION))
                .map_err(|other| io::Error::other(format!("{NAME} {other}")))?;
        }
        Ok(serde_json::from_str(text).ok())
    }

    pub(super) fn to_text(&self) -> io::Result<String> {
        let text = serde_json::to_string(&Versioned {
            version: VERSION,
            content: self,
        })?;
        Ok(format!("{text:LENGTH$}"))
    }
}
