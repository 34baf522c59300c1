//! The traits of a sink.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::{ConnectorError, Intake, Subtask};
use crate::record::Record;

/// Where records of type `T` leave a flow.
///
/// Output can be published in two phases, which makes it exactly-once. At each checkpoint every
/// subtask's [`Writer`] *prepares* what it has written, and once the checkpoint is stored, the sink
/// *commits* that. A sink that publishes at once has `()` as its `Commit` and nothing to do in
/// either; after a crash it gets the records since the last checkpoint again.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a sink for records of type `{T}`",
    note = "use `Files` or `Collect`; to call a closure on each record, use `for_each`"
)]
pub trait Sink<T: Record>: Send + Sync + 'static {
    /// Names prepared output. It is plain data, as it may be stored and committed by another process.
    type Commit: Record;
    /// Writes one subtask's records.
    type Writer: Writer<T, Commit = Self::Commit>;

    /// A few words for the plan, such as the format and the path. They must hold no secret.
    fn describe(&self) -> String;

    /// The most subtasks that can share the writing. The first always runs in the process that commits.
    fn max_parallelism(&self) -> usize {
        usize::MAX
    }

    /// Called once, before any record of the job flows, and may block. This is the place to refuse
    /// a destination. It must destroy nothing, as the run may yet be refused for another reason.
    fn start(&self, _start: &SinkStart) -> Result<(), ConnectorError> {
        Ok(())
    }

    /// Called once every sink of the job has started, before any writer is opened, and may block.
    ///
    /// `prepared` is what the checkpoint that the flow goes on from holds, if there is one. It may
    /// or may not have been committed, and must be now. What was written later must be discarded.
    fn recover(
        &self,
        start: &SinkStart,
        prepared: Vec<Self::Commit>,
    ) -> Result<(), ConnectorError> {
        match start.checkpoint {
            Some(checkpoint) if !prepared.is_empty() => self.commit(checkpoint, prepared),
            _ => Ok(()),
        }
    }

    /// In a cluster, the first process starts, recovers, syncs and commits the sink. Each other one
    /// calls this in their place, after that has recovered and before any writer is opened. It may
    /// block.
    fn join(&self, _start: &SinkStart) -> Result<(), ConnectorError> {
        Ok(())
    }

    /// Whether `recover` notices output that was committed after the checkpoint which it is given,
    /// and then refuses or takes it back. If not, a damaged checkpoint that holds commits of this
    /// sink cannot be replaced by the one before it.
    fn notices_later_commits(&self) -> bool {
        false
    }

    /// Makes a subtask's writer, on the thread that will call it.
    fn open(&self, subtask: &Subtask) -> Result<Self::Writer, ConnectorError>;

    /// Makes what the writers have prepared durable, before the checkpoint that names it is stored.
    /// It may block: no records wait for it.
    fn sync(&self, _prepared: &[Self::Commit]) -> Result<(), ConnectorError> {
        Ok(())
    }

    /// Publishes what the writers have prepared for a checkpoint, which may be nothing. Checkpoints'
    /// numbers rise, and one is committed before the next begins.
    ///
    /// It may block, and must be safe to repeat, also in another process.
    fn commit(&self, _checkpoint: u64, _prepared: Vec<Self::Commit>) -> Result<(), ConnectorError> {
        Ok(())
    }

    /// Called once when the flow is over or is to be restarted, after all writers have been dropped.
    /// It is also called if `start` failed or was never reached.
    fn close(&self) {}
}

/// What a sink is told about the run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SinkStart {
    /// Whether the user allows an earlier run's output to be replaced.
    pub overwrite: bool,
    /// Twelve hexadecimal digits that name this flow's output. They stay the same when it is
    /// restarted, resumed or started from a savepoint, and change when it starts anew.
    pub lineage: String,
    /// Twelve more that tell this sink from the flow's others, for as long as it keeps its state.
    pub id: String,
    /// Twelve more that are new each time that the flow is started or restarted.
    pub attempt: String,
    /// Whether it starts with nothing: the flow does, or the sink has been added or renamed.
    pub is_new: bool,
    /// The checkpoint that the flow goes on from, unless it starts with nothing.
    pub checkpoint: Option<u64>,
    /// The number of the next one. After a savepoint or a damaged checkpoint, some are left out.
    pub next_checkpoint: u64,
    /// Whether the user chose that checkpoint, and so may have chosen another destination too.
    pub is_savepoint: bool,
}

/// Where in its input a writer is asked to prepare.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Boundary {
    /// The checkpoint that begins, or `None` if the writer gets no more records: the input has
    /// ended, or the flow stops.
    pub checkpoint: Option<u64>,
    /// The present. In a test it is the test's clock.
    pub now: Instant,
}

/// Writes the records of one subtask. If the flow fails, it is dropped unprepared.
pub trait Writer<T: Record>: 'static {
    /// Its sink's commit.
    type Commit;

    /// Takes records from `records`. Any that it leaves there push back on the flow, and are offered
    /// again once the writer has woken the subtask.
    fn write(&mut self, records: &mut Intake<'_, T>) -> Result<(), ConnectorError>;

    /// Passes on what is buffered and that someone may be waiting to see. It is called when the flow
    /// has nothing to do, and every few milliseconds otherwise.
    fn flush(&mut self) -> Result<(), ConnectorError> {
        Ok(())
    }

    /// Hands over what has been written since the last call, without publishing it. It is called
    /// after `flush`, once every [`Receipt`](super::Receipt) has been answered.
    fn prepare(&mut self, _at: Boundary) -> Result<Option<Self::Commit>, ConnectorError> {
        Ok(None)
    }
}
