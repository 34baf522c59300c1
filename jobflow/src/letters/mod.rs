//! Dead letters: what users see of them, and the files that keep them.
//!
//! Each subtask of each chain appends to a segment of its own,
//! `STATE/JOB/FLOW/letters/RUN/SEGMENT.letters`, so failing records never contend for a lock.

mod extents;
mod format;
mod letter;
mod segment;
mod selection;
mod set;
mod store;
mod writer;

pub(crate) use extents::Extents;
pub(crate) use format::{Header, OperatorLabel, Signature, id_of, read_whole, stage};
pub use letter::{DeadLetter, Payload};
pub(crate) use segment::Filed;
pub use selection::Selection;
pub(crate) use set::{LetterSet, Resolution};
pub use store::{LetterRun, LetterStore, StoreError};
pub(crate) use writer::{LetterWriter, new_run_name, start_run};
