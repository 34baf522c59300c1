//! The supervisor: one child after another, for as long as the restart strategy allows.

use std::fs::{self, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use annotate_snippets::Level;

use super::LOCK;
use super::child::Launcher;
use super::inquest::{Death, Finding, Inquest};
use crate::cli::diagnostic::Diagnostic;
use crate::cli::{Abort, output};
use crate::disk::{Access, create_folder};
use crate::runtime::{Restarts, Run, Setback, StartError};
use crate::s3::Address;
use crate::shell::crash::{Orders, Slip, Status, Trace};

/// Returns the exit code of the child that ended by itself.
pub(super) fn supervise(run: &Run) -> Result<i32, Abort> {
    let cannot = |error: io::Error| Diagnostic::error("cannot supervise the job").cause(error);
    let flow = run.first_flow()?;
    let folder = &folder_for(run, flow).map_err(cannot)?;
    let mut launcher = Launcher::new(folder).map_err(cannot)?;
    let mut desk = Desk::claim(folder).map_err(|error| match error {
        TryLockError::Error(error) => cannot(error).note("in", folder.display()).into(),
        TryLockError::WouldBlock => {
            let (flow, state) = (flow.to_owned(), run.state.clone());
            Abort::from(StartError::InUse { flow, state })
        }
    })?;
    let mut restarts = Restarts::new(run.restart.unwrap_or_default());
    let mut inquest = Inquest::default();
    loop {
        let exit = desk.lay_out(&inquest.orders).and_then(|()| launcher.run());
        let exit = exit.map_err(|error| Abort::Failed(cannot(error)))?;
        let mut status = desk.status.read().unwrap_or_default();
        let (death, call) = match (status.hang.take(), exit.signal()) {
            (Some(hang), _) => (Death::Hang(hang.limit), Some(hang.call)),
            (None, Some(signal)) => (Death::Signal(signal), desk.trace.read().flatten()),
            (None, None) => return Ok(exit.code().unwrap_or(1)),
        };
        let say = |level| describe(level, death, call.as_ref());
        let give_up = |why: &str| Err(Abort::Failed(say(Level::ERROR).note("note", why)));
        if let Some((name, _)) = status.flows.iter().find(|(_, flow)| !flow.can_resume) {
            return give_up(&format!(
                "it cannot be restarted: flow `{name}` reads an input that cannot be read again, such as a pipe"
            ));
        }
        if launcher.is_stopping() {
            return give_up(STOPPING);
        }
        let finding = inquest.examine(death, &status, call.as_ref());
        let delay = match finding {
            // Like any bad record, it is no failure of the job.
            Finding::Suspect => Some(Duration::ZERO),
            Finding::Culprit => {
                restarts.note_progress();
                Some(Duration::ZERO)
            }
            Finding::Nothing { has_progressed } => restarts.after(Setback {
                time: Instant::now(),
                has_progressed,
                is_patient: status.flows.values().any(|flow| !flow.is_bounded),
            }),
        };
        let Some(delay) = delay else {
            return give_up("no record was found to blame, and the restart strategy has given up");
        };
        let sequel = sequel(finding, delay, !inquest.orders.cases.is_empty());
        output::tell(&(say(Level::WARNING).note("note", sequel).render() + "\n"));
        launcher.pause(delay);
        if launcher.is_stopping() {
            return give_up(STOPPING);
        }
    }
}

/// It is this supervisor's alone, as no other process can run the flow, and it is on this machine.
fn folder_for(run: &Run, flow: &str) -> io::Result<PathBuf> {
    if Address::is_meant(&run.state) {
        let private = Permissions::from_mode(0o700);
        let mut folder = tempfile::Builder::new();
        return Ok(folder
            .prefix("jobflow-")
            .permissions(private)
            .tempdir()?
            .keep());
    }
    Ok(run.state.join(run.info.name).join(flow).join("supervisor"))
}

const STOPPING: &str =
    "it is not restarted, as it was asked to stop; the next run goes on from the last checkpoint";

fn describe(level: Level<'static>, death: Death, call: Option<&Trace>) -> Diagnostic {
    let diagnostic = Diagnostic::new(level, death);
    match call {
        Some(call) => {
            let (operator, flow, site) = (&call.operator, &call.flow, &call.site);
            diagnostic.note("in", format!("`{operator}` of flow `{flow}`, at {site}"))
        }
        None => diagnostic,
    }
}

fn sequel(finding: Finding, delay: Duration, is_careful: bool) -> String {
    let delay = humantime::format_duration(Duration::from_millis(delay.as_millis() as u64));
    match finding {
        Finding::Culprit => "found the record that does it; restarting to go on without it".into(),
        Finding::Suspect => "restarting to see whether the same record does it again".into(),
        Finding::Nothing { .. } if is_careful => {
            format!("restarting in {delay} from the last checkpoint, one record at a time")
        }
        Finding::Nothing { .. } => format!("restarting in {delay} from the last checkpoint"),
    }
}

/// The folder that a supervisor shares with its children.
struct Desk {
    folder: PathBuf,
    orders: Slip<Orders>,
    status: Slip<Status>,
    trace: Slip<Option<Trace>>,
    _lock: File,
}

impl Desk {
    fn claim(folder: &Path) -> Result<Self, TryLockError> {
        let lock = create_folder(folder, Access::Private)
            .and_then(|()| File::create(folder.join(LOCK)))
            .map_err(TryLockError::Error)?;
        lock.try_lock()?;
        let open = || {
            Ok(Desk {
                folder: folder.to_owned(),
                orders: Slip::open(folder)?,
                status: Slip::open(folder)?,
                trace: Slip::open(folder)?,
                _lock: lock,
            })
        };
        open().map_err(TryLockError::Error)
    }

    fn lay_out(&mut self, orders: &Orders) -> io::Result<()> {
        self.status.clear()?;
        self.trace.clear()?;
        self.orders.write(orders)
    }
}

impl Drop for Desk {
    fn drop(&mut self) {
        // The next supervisor overwrites whatever is left.
        let _ = fs::remove_dir_all(&self.folder);
    }
}
