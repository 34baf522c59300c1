//! Dead letters: what users see of them, and the files that keep them.
//!
//! Each subtask of each chain appends to a segment of its own, so failing records never contend for a
//! lock. An [`archive`] keeps the segments: as files, or as pieces on S3.

mod archive;
mod files;
mod format;
#[cfg(all(test, feature = "ui"))]
mod fuzz;
#[cfg(any(feature = "cli", feature = "ui"))]
#[cfg_attr(not(all(feature = "cli", feature = "ui")), allow(dead_code))]
pub(crate) mod groups;
#[cfg(feature = "ui")]
pub(crate) mod index;
mod letter;
#[cfg(feature = "s3")]
mod pieces;
mod segment;
mod selection;
mod set;
mod store;
mod writer;

#[cfg(feature = "cluster")]
pub(crate) use archive::Append;
pub(crate) use archive::{Extents, Segments};
pub(crate) use format::{Header, OperatorLabel, Signature, encode_whole, id_of, read_whole};
pub use letter::{DeadLetter, Payload};
pub(crate) use segment::Filed;
pub use selection::Selection;
pub(crate) use set::{LetterSet, Resolution};
pub use store::{LetterRun, LetterStore, StoreError};
pub(crate) use writer::{LetterWriter, new_run_name};
