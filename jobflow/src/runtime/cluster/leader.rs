//! The leader's side of the job as a whole: telling the followers how it goes, and when it is over.

use std::convert::Infallible;
use std::io;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use serde::{Deserialize, Serialize};

use super::Door;
use super::door::Arrival;
use crate::runtime::running::Steering;
use crate::runtime::supervisor::JobRun;
use crate::runtime::{Home, Outcome};
use crate::sync::lock;

const REPORT_EVERY: Duration = Duration::from_millis(250);

/// From a follower.
#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    Pause(String, bool),
    /// It knows that the job is over, or is leaving.
    Goodbye,
    /// The whole job is to stop.
    Stop,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Presence {
    Away,
    /// With the thread that serves its latest call.
    Here(ThreadId),
    Gone,
}

/// What it returns disconnects once the flows are `over` and the followers know it.
pub(in crate::runtime) fn lead(
    job: Arc<JobRun>,
    door: &Arc<Door>,
    over: Receiver<Infallible>,
) -> io::Result<Receiver<Infallible>> {
    let (alive, told) = crossbeam_channel::bounded(0);
    let presences = Arc::new(Mutex::new(vec![Presence::Away; job.run.spread.processes]));
    let porter = {
        let (job, over, presences) = (job.clone(), over.clone(), presences.clone());
        door.attend(move |_, arrival| inform(&job, arrival, &over, &presences))?
    };
    let linger = move || {
        let Err(_) = over.recv();
        let since = Instant::now();
        // One that has missed the end of the job would wait for ever. It may be back soon.
        let is_awaited = |presence: &Presence| match presence {
            Presence::Away => !*lock(&job.is_stopping),
            Presence::Here(_) => true,
            Presence::Gone => false,
        };
        while lock(&presences)[1..].iter().any(is_awaited)
            && since.elapsed() < job.run.stop_deadline
        {
            thread::sleep(Duration::from_millis(2));
        }
        let report = job.report();
        // After a failure the run stays open anyway, and the state may be out of reach.
        if report.outcome != Outcome::Failed {
            (report.flows.iter()).for_each(|flow| Home::note_told(&job.run, &flow.name));
        }
        drop((porter, alive));
    };
    thread::Builder::new()
        .name("leader".to_owned())
        .spawn(linger)
        .map(|_| told)
}

fn inform(
    job: &JobRun,
    (process, link): Arrival,
    over: &Receiver<Infallible>,
    presences: &Mutex<Vec<Presence>>,
) {
    let here = Presence::Here(thread::current().id());
    lock(presences)[process] = here;
    let tell = || {
        let mut report = job.report();
        while link.send(&report).is_ok() && report.outcome == Outcome::Running {
            let Err(_) = over.recv_timeout(REPORT_EVERY);
            report = job.report();
        }
    };
    thread::scope(|scope| {
        if thread::Builder::new().spawn_scoped(scope, tell).is_err() {
            link.close();
        }
        let presence = loop {
            match link.receive() {
                Ok(Request::Pause(flow, is_paused)) => drop(job.set_paused(&flow, is_paused)),
                Ok(Request::Stop) => job.stop(),
                Ok(Request::Goodbye) => break Presence::Gone,
                Err(_) => break Presence::Away,
            }
        };
        let known = &mut lock(presences)[process];
        if *known == here {
            *known = presence;
        }
        link.close();
    });
}
