//! Failures of a connector that are no record's fault.

use std::error::Error;

/// A connector cannot go on. A bad record is not this: it goes to the [`Emitter`](super::Emitter)
/// or the [`Intake`](super::Intake), and costs only itself.
///
/// `?` turns any error into [`Failed`](Self::Failed). Its message should name what failed, such as
/// the path, and what the user can do.
#[derive(Debug)]
#[non_exhaustive]
pub enum ConnectorError {
    /// The flow fails and may be restarted, or does not start.
    Failed(Box<dyn Error + Send + Sync>),
    /// The same, where a restart cannot help, as with a damaged file.
    Lasting(Box<dyn Error + Send + Sync>),
    /// A server is away, which passes. [`Sink::sync`](super::Sink::sync) and
    /// [`commit`](super::Sink::commit) are called again, with pauses, for as long as it takes. After
    /// any other call the flow is restarted, or does not start. A reader or a writer does better to
    /// wait, and to [say so](super::Subtask::report_outage).
    Unavailable(Box<dyn Error + Send + Sync>),
    /// Whoever read the output wants no more of it, as when a pipe closes. The run ends quietly.
    Closed,
}

impl<E: Into<Box<dyn Error + Send + Sync>>> From<E> for ConnectorError {
    fn from(error: E) -> Self {
        ConnectorError::Failed(error.into())
    }
}
