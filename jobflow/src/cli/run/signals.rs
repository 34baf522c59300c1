//! SIGTERM and Ctrl-C. The first stops the job in order; another, or the deadline, ends the process.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};
use std::{io, process, thread};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::cli::diagnostic::Diagnostic;
use crate::cli::{Exit, output};
use crate::connector::claim_terminal;
use crate::runtime::{Outcome, Running};

/// A handler can only set a flag, which a thread looks at this often. Each look costs an idle job.
const POLL: Duration = Duration::from_millis(100);
/// Signals this close are one request: `timeout` signals both its child and its process group.
const ECHO: Duration = Duration::from_millis(200);
/// At the deadline the flows give up by themselves, unless their code does not return.
const GRACE: Duration = Duration::from_secs(1);

/// Once this is dropped, the signals have their usual effect again.
pub(super) struct Signals {
    shared: Arc<Shared>,
    _alive: Sender<Infallible>,
}

#[derive(Default)]
struct Shared {
    has_signal: Arc<AtomicBool>,
    is_released: Arc<AtomicBool>,
    is_stopping: AtomicBool,
    job: OnceLock<Weak<Running>>,
}

impl Signals {
    /// Call it before the job starts, or a signal could kill a job that has read records.
    pub(super) fn catch(deadline: Duration) -> io::Result<Self> {
        let shared = Arc::new(Shared::default());
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, shared.is_released.clone())?;
            flag::register(signal, shared.has_signal.clone())?;
        }
        let (_alive, dropped) = bounded(0);
        let watcher = shared.clone();
        let thread = thread::Builder::new().name("signals".to_owned());
        thread.spawn(move || watcher.watch(&dropped, deadline))?;
        Ok(Signals { shared, _alive })
    }

    /// Says which job a signal stops, even one that has come already.
    pub(super) fn stop_this(&self, job: &Arc<Running>) {
        self.shared.job.get_or_init(|| Arc::downgrade(job));
    }

    /// Whether the job is stopping, and another signal would end the process.
    pub(super) fn is_stopping(&self) -> bool {
        self.shared.is_stopping.load(SeqCst)
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        self.shared.is_released.store(true, SeqCst);
    }
}

impl Shared {
    fn watch(&self, dropped: &Receiver<Infallible>, deadline: Duration) {
        let (mut first_signal, mut has_told_job, mut asked) = (None, false, None);
        while dropped.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
            if self.has_signal.swap(false, SeqCst) {
                if self.is_stopping.load(SeqCst) {
                    self.quit("a second signal came before the job had stopped");
                }
                first_signal.get_or_insert_with(Instant::now);
            }
            if let Some(time) = first_signal {
                if !has_told_job && let Some(job) = self.job() {
                    job.stop();
                    has_told_job = true;
                }
                self.is_stopping.store(time.elapsed() >= ECHO, SeqCst);
            }
            // A stop that came through the API has the same deadline.
            let is_stopping = || self.job().is_some_and(|job| job.is_stopping());
            asked = (asked.or(first_signal)).or_else(|| is_stopping().then(Instant::now));
            if asked.is_some_and(|time| time.elapsed() >= deadline.saturating_add(GRACE)) {
                let deadline = humantime::format_duration(deadline);
                self.quit(&format!("the job did not stop within {deadline}"));
            }
        }
    }

    fn job(&self) -> Option<Arc<Running>> {
        self.job.get()?.upgrade()
    }

    fn quit(&self, why: &str) -> ! {
        let mut diagnostic = Diagnostic::error(format!("{why}, so the process ends here"));
        let flows = self.job().map(|job| job.report().flows).unwrap_or_default();
        for flow in flows.iter().filter(|flow| flow.outcome == Outcome::Running) {
            let sequel = match flow.can_resume {
                true => "the next run goes on from the one before",
                false => "its input cannot be read again",
            };
            let name = &flow.name;
            let busy = format!(
                "flow `{name}` is still busy, as in a closure that has not returned, so it has no \
                 last checkpoint; {sequel}"
            );
            diagnostic = diagnostic.note("note", busy);
        }
        claim_terminal();
        output::tell(&diagnostic.render());
        process::exit(Exit::Failed as i32)
    }
}
