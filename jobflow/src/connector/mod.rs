//! What a source or a sink is written on. The built-in connectors use nothing else.
//!
//! The runtime calls a connector and never the other way round: it polls readers, hands records to
//! writers, and says when to commit. Calls on a [`Reader`] or a [`Writer`] share a thread with the
//! flow's operators. They may use a local disk, but must not wait for input or for a server:
//! that belongs on a thread of the connector's own, behind a bounded queue, which wakes the
//! subtask through [`Subtask::waker`].

mod alerts;
mod emitter;
mod error;
mod intake;
pub(crate) mod overlay;
mod receipt;
mod sink;
mod source;

use std::fmt::Display;
use std::sync::Arc;
use std::task::Waker;

pub(crate) use alerts::{Alerts, Waiter};
pub use emitter::Emitter;
pub use error::ConnectorError;
pub use intake::Intake;
pub use overlay::claim_terminal;
pub(crate) use receipt::Outbox;
pub use receipt::Receipt;
pub use sink::{Boundary, Sink, SinkStart, Writer};
pub use source::{DecodeAgain, Reader, Source, Status};

pub use crate::record::{Locator, Origin};
use crate::shell::{CapturePanics, Meter};

/// The subtask that a reader or a writer belongs to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Subtask {
    /// Which of its operator's subtasks this is, from 0.
    pub index: usize,
    /// How many subtasks the operator has.
    pub count: usize,
    /// Has the subtask polled again soon. It may be called from any thread.
    pub waker: Waker,
    /// Whether it runs in another process than the one that syncs and commits its sink.
    pub is_remote: bool,
    pub(crate) is_in_test: bool,
    pub(crate) operator: usize,
    pub(crate) alerts: Arc<Alerts>,
    pub(crate) meter: Arc<Meter>,
}

impl Subtask {
    /// Says that it waits for a server, and why. The job shows that until
    /// [`end_outage`](Self::end_outage). The reason must hold no secret.
    pub fn report_outage(&self, reason: impl Display) {
        self.alerts.report_outage(self.waiter(), reason);
    }

    /// Says that it waits no longer, if it did.
    pub fn end_outage(&self) {
        self.alerts.end_outage(self.waiter());
    }

    /// Asks for a checkpoint before its time, as when a transaction has grown large.
    pub fn request_checkpoint(&self) {
        self.alerts.request_checkpoint();
    }

    /// Says that a reader's position may have moved with no record. The next checkpoint that is due is
    /// then taken, though nothing else has changed.
    pub fn note_move(&self) {
        self.alerts.note_move();
    }

    fn waiter(&self) -> Waiter {
        (Some(self.operator), Some(self.index))
    }

    /// Runs `work` on a thread of its own, and then wakes the subtask. Panics are not printed there.
    /// Under a [`TestJob`](crate::testing::TestJob), which has one thread, it runs at once.
    pub fn run_aside(&self, work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
        let (waker, meter) = (self.waker.clone(), self.meter.clone());
        let span = tracing::Span::current();
        let work = move || {
            let _entered = span.enter();
            let _quiet = CapturePanics::start();
            work();
            meter.counters.collect();
            waker.wake();
        };
        if self.is_in_test {
            work();
            return Ok(());
        }
        std::thread::Builder::new().spawn(work).map(drop)
    }
}
