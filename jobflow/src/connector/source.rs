//! The traits of a source.

use std::time::Instant;

use super::{ConnectorError, Emitter, Origin, Subtask};
use crate::record::Record;
use crate::shell::Failure;

/// Makes a record of the bytes and the origin in a dead letter. See [`Source::decode_again`].
pub type DecodeAgain<'a, T> = Box<dyn FnMut(&[u8], Option<&Origin>) -> Result<T, Failure> + 'a>;

/// Where a flow's records come from.
///
/// A source divides its input into splits. The runtime deals them to the subtasks in turn, split
/// `i` to subtask `i % parallelism`, and opens a [`Reader`] for each when it gets to it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a source",
    note = "use `Files`, `Stdin`, `Generator` or `Channel`; for an iterator, call `env.from_iter(..)`"
)]
pub trait Source: Send + Sync + 'static {
    /// What it reads.
    type Record: Record;
    /// A part of the input, and the position from which to read it. It is plain data, as it may be
    /// stored and opened by another process.
    type Split: Record;
    /// Reads one split.
    type Reader: Reader<Record = Self::Record, Split = Self::Split>;

    /// A few words for the plan, such as the format and the path. They must hold no secret.
    fn describe(&self) -> String;

    /// Whether the input has an end. Operators that wait for the end need one.
    fn is_bounded(&self) -> bool;

    /// The most subtasks that can share the reading.
    fn max_parallelism(&self) -> usize {
        usize::MAX
    }

    /// Whether the input has an order of its own that sharing it among subtasks would lose, as the
    /// lines of a file do. One subtask then reads it wherever an operator depends on that order.
    fn has_order(&self) -> bool {
        false
    }

    /// Whether one subtask reads it unless its own `parallelism` says otherwise.
    fn prefers_one_subtask(&self) -> bool {
        false
    }

    /// Whether it waits for nothing but [`Emitter::now`] and [`Subtask::run_aside`]. A test can then
    /// run it as it is, though it never ends.
    fn follows_the_clock(&self) -> bool {
        false
    }

    /// Divides the input for `parallelism` subtasks. It is called once, before any record of the job
    /// flows, and may block. This is the place to find out that the input is missing or unfit.
    fn splits(&self, parallelism: usize) -> Result<Vec<Self::Split>, ConnectorError>;

    /// Called in place of [`splits`](Self::splits) when the flow goes on from a checkpoint, with the
    /// position of every split, ended or not, unless none [replays](Self::replays). It may block. This is the place to refuse an input
    /// that is no longer the one which those positions are in.
    fn resume(&self, _positions: &[Self::Split]) -> Result<(), ConnectorError> {
        Ok(())
    }

    /// Whether opening an earlier position of this split gives the same records again.
    ///
    /// If not, what was read after the last checkpoint is lost in a crash. A bounded input is then
    /// never resumed, since its result would be wrong; an endless one goes on with its state.
    fn replays(&self, _split: &Self::Split) -> bool {
        true
    }

    /// What to call a split when it holds the watermark back, if its number says too little.
    fn name(&self, _split: &Self::Split) -> Option<String> {
        None
    }

    /// How much is left to read of a split, in the unit of [`Emitter::advance`], for showing progress.
    fn size(&self, _split: &Self::Split) -> Option<u64> {
        None
    }

    /// Starts reading a split at its position, on the thread that will poll the reader.
    fn open(&self, split: Self::Split, subtask: &Subtask) -> Result<Self::Reader, ConnectorError>;

    /// Lets input that a reader has rejected be redriven, for when the record's type has been fixed.
    ///
    /// It gets the position of every split, ended or not, and may be called without `splits` or
    /// `resume`. It and its result may block. With `None`, such letters stay.
    fn decode_again(&self, _positions: Vec<Self::Split>) -> Option<DecodeAgain<'_, Self::Record>> {
        None
    }

    /// Called when a checkpoint is complete, with the position of every split in it. A restart never
    /// goes back before these, unless that checkpoint is damaged. It must not wait for long.
    fn checkpointed(&self, _positions: &mut dyn Iterator<Item = Self::Split>) {}

    /// Called once when the flow is over or is to be restarted, after all readers have been dropped.
    /// For a restart the flow's function is called again, and makes a new source.
    fn close(&self) {}

    /// Called after `close` if the flow is not restarted.
    fn retire(&self) {}
}

/// Reads one split.
pub trait Reader: 'static {
    /// What it reads.
    type Record: Record;
    /// Its source's split.
    type Split;

    /// Hands over the next records, while `out` has room and they are at hand, and at most about a
    /// mebibyte of them. It is not called while the flow pushes back, nor after [`Status::Ended`].
    fn poll(&mut self, out: &mut Emitter<'_, Self::Record>) -> Result<Status, ConnectorError>;

    /// Asked when a split without an end has nothing at hand: whether it has given all that existed
    /// when it was opened. Lookups in a table that it feeds wait until then.
    fn has_caught_up(&self) -> bool {
        true
    }

    /// Splits that the last poll has found, such as new files. This subtask reads them, and they enter
    /// a checkpoint together with this reader's position, which should say that they were found.
    fn take_new_splits(&mut self) -> Vec<Self::Split> {
        Vec::new()
    }

    /// The split with its position just after the last record that was handed over or rejected.
    /// Opening it must give the rest. It is called between polls, and after the last.
    fn position(&self) -> Self::Split;
}

/// What follows the records that a poll has handed over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// There may be more at once.
    Ready,
    /// There is no more for now. The reader will wake the subtask when there is.
    Pending,
    /// There is no more before this time, unless the reader wakes the subtask.
    PendingUntil(Instant),
    /// The split has been read to its end.
    Ended,
    /// The same, and its position is of no more use, so checkpoints leave it out.
    Withdrawn,
}
