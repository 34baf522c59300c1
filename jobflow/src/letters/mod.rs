//! Dead letters: what users see of them, and the files that keep them.
//!
//! Each subtask of each chain appends to a segment of its own,
//! `STATE/JOB/FLOW/letters/RUN/SEGMENT.letters`, so failing records never contend for a lock.

mod extents;
mod format;
mod letter;
mod store;
mod writer;

pub(crate) use extents::Extents;
pub(crate) use format::{Header, OperatorLabel};
pub use letter::{DeadLetter, Payload};
pub use store::{LetterRun, LetterStore, StoreError};
pub(crate) use writer::{LetterWriter, new_run_name, start_run};
