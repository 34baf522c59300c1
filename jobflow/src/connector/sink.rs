//! The traits of a sink.

use super::{ConnectorError, Intake, Subtask};
use crate::record::Record;

/// Where records of type `T` leave a flow.
///
/// Output can be published in two phases. Each subtask's [`Writer`] *prepares* what it has written,
/// and once the whole flow has got that far, the sink *commits* it. A sink that publishes at once
/// has `()` as its `Commit` and nothing to do in either.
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

    /// Called once, before any record of the job flows, and may block. This is the place to refuse
    /// a destination. It must destroy nothing, as the run may yet be refused for another reason.
    fn start(&self, _start: &SinkStart) -> Result<(), ConnectorError> {
        Ok(())
    }

    /// Makes a subtask's writer, on the thread that will call it.
    fn open(&self, subtask: &Subtask) -> Result<Self::Writer, ConnectorError>;

    /// Publishes what the writers have prepared, which may be nothing. It may block, and must be
    /// safe to repeat. It is called only once the dead letters up to that point are on the disk.
    fn commit(&self, _prepared: Vec<Self::Commit>) -> Result<(), ConnectorError> {
        Ok(())
    }

    /// Called once when the flow is over, however it ended, after all writers have been dropped.
    /// It is also called if `start` failed or was never reached.
    fn close(&self) {}
}

/// What a sink is told about the run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SinkStart {
    /// Whether the user allows an earlier run's output to be replaced.
    pub overwrite: bool,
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

    /// Makes all that has been written durable, without publishing it. It is called at the end of
    /// the input, after `flush`.
    fn prepare(&mut self) -> Result<Option<Self::Commit>, ConnectorError> {
        Ok(None)
    }
}
