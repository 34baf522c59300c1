//! Calling a flow's sources and sinks from outside its tasks.

use crate::connector::ConnectorError;
use crate::operator::Fatal;
use crate::plan::{Plan, Work};
use crate::shell::guard;

/// Makes a call in which a panic is an error.
pub(super) fn ask<R>(call: impl FnOnce() -> Result<R, ConnectorError>) -> Result<R, Fatal> {
    guard(|| Ok(call().map_err(Fatal::from))).unwrap_or_else(|panic| Err(Fatal::Failed(panic)))
}

/// Closes a flow's sources and sinks for good when it is dropped.
pub(crate) struct Connectors {
    works: Vec<Work>,
    is_closed: bool,
}

impl Connectors {
    pub(super) fn of(plan: &Plan) -> Self {
        Connectors {
            works: plan.nodes.iter().map(|node| node.work.clone()).collect(),
            is_closed: false,
        }
    }

    /// Closes them, so that those of a new attempt can start.
    pub(crate) fn close(&mut self) {
        if !std::mem::replace(&mut self.is_closed, true) {
            self.each(|work| match work {
                Work::Source(source) => source.close(),
                Work::Sink(sink) => sink.close(),
                Work::Step(_) => {}
            });
        }
    }

    /// Lets go of them without retiring them, as another attempt has taken or may take their place.
    pub(crate) fn hand_over(&mut self) {
        self.close();
        self.works.clear();
    }

    fn each(&self, call: impl Fn(&Work)) {
        for work in &self.works {
            // The flow's outcome stands, and the other connectors must still be called.
            let _ = guard(|| {
                call(work);
                Ok(())
            });
        }
    }
}

impl Drop for Connectors {
    fn drop(&mut self) {
        self.close();
        self.each(|work| {
            if let Work::Source(source) = work {
                source.retire();
            }
        });
    }
}
