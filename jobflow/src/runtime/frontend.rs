//! Something that shows a job to the outside for as long as it runs.

use std::net::SocketAddr;
use std::sync::Arc;

use super::{Run, Running, StartError, Steering};

/// It is opened before the job starts, so that it can refuse before any record flows.
pub(super) type Opener = Box<dyn FnOnce() -> Result<Box<dyn Frontend>, StartError> + Send + Sync>;

/// Dropping it closes it.
pub(crate) trait Frontend: Send + Sync {
    fn address(&self) -> SocketAddr;

    /// Called once, when the job has started.
    fn show(&mut self, job: Arc<dyn Steering>);
}

impl Run {
    pub(super) fn start_behind(self, open: Opener) -> Result<Running, StartError> {
        let mut frontend = open()?;
        let mut running = self.start()?;
        frontend.show(running.job.clone());
        running.frontend = Some(frontend);
        Ok(running)
    }
}

impl Running {
    /// Where its [page](crate::Runner::ui) is served, with the port that was chosen for a port of 0.
    pub fn ui_address(&self) -> Option<SocketAddr> {
        self.frontend.as_ref().map(|frontend| frontend.address())
    }
}
