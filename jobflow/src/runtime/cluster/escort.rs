//! The leader's side of an attempt: for each follower, one thread that listens and one that tells.

use std::collections::BTreeMap;
use std::collections::hash_map::{Entry, HashMap};
use std::io;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use super::Door;
use super::door::Purpose;
use super::link::Link;
use super::mesh::Mesh;
use super::protocol::{Briefing, Course, Dispatch, GOSSIP_EVERY, Order, Status};
use crate::checkpoint::Stage;
use crate::connector::{ConnectorError, Waiter};
use crate::letters::{Append, LetterStore};
use crate::operator::Gossip;
use crate::operator::Spread;
use crate::runtime::redrive::Desk;
use crate::runtime::worker::{Parking, Worker};
use crate::runtime::{Attempt, History, PeerChange, Run};
use crate::shell::Judge;
use crate::sync::lock;
use crate::task::{Ending, FlowRun, Notice, Sequel};

impl Attempt {
    /// Runs the flow with the other processes. Returns how it ended, unless it finished.
    pub(in crate::runtime) fn lead(
        &mut self,
        run: &Run,
        door: &Arc<Door>,
        workers: Vec<Worker>,
    ) -> Option<Ending> {
        let (flow, processes) = (self.flow.clone(), run.spread.processes);
        // There is nothing left to do, and followers that know it may have gone.
        if self.coordinator.last.stage == Stage::Finished
            && flow.splits.iter().flatten().all(|split| split.has_ended)
        {
            return None;
        }
        let mesh = &Mesh::new(door.clone(), flow.clone(), crate::runtime::new_id());
        (flow.spending.iter()).for_each(|spending| spending.defer_to(Judge::Patient));
        let (own, others): (Vec<_>, Vec<_>) =
            (workers.into_iter()).partition(|worker| run.spread.is_local(worker.index));
        let mut desk = Desk::new(LetterStore::new(&run.state, run.info.name));
        thread::scope(|scope| {
            let mut running = 0;
            let spawn = |name: &str, work: Box<dyn FnOnce() + Send>| {
                let spawned = thread::Builder::new()
                    .name(name.to_owned())
                    .spawn_scoped(scope, work);
                spawned
                    .map_err(|error| flow.abort(Ending::no_thread(&error)))
                    .is_ok()
            };
            for worker in others.into_iter().take(processes - 1) {
                let (briefing, mesh) = (self.briefing(mesh, worker.index), mesh.clone());
                let history = self.coordinator.history.clone();
                let work = move || escort(&mesh, &worker, briefing, &history);
                running += usize::from(spawn("escort", Box::new(work)));
            }
            let (count, host) = (own.len(), mesh.clone());
            running += count * usize::from(spawn("mesh", Box::new(move || host.host(own))));
            self.coordinate(run, running, &mut desk);
            mesh.dismiss();
        });
        let ending = self.conclude(&mut desk).0;
        if matches!(&ending, Some(Ending::Failed(cause)) if matches!(cause.sequel, Sequel::Rejoin(_)))
            && !self.coordinator.last.replays
        {
            let note = "its input cannot be read again, so a lost process takes with it what was read \
                        since the last checkpoint";
            for note in (self.coordinator.history).note_start(None, vec![note.to_owned()]) {
                crate::runtime::events::noted(&flow, &note);
            }
        }
        ending
    }

    fn briefing(&self, mesh: &Mesh, process: usize) -> Briefing {
        let (flow, last) = (&self.flow, &self.coordinator.last);
        let spread = Spread {
            process,
            ..flow.plan.spread
        };
        let states = flow.states();
        let share = |(operator, parts): (usize, &Vec<Arc<crate::state::Saved>>)| {
            let subtasks =
                (flow.plan.holder_of(operator)).map_or(1, |it| flow.plan.parallelism_of(it));
            let share = |part: &Arc<_>| {
                Arc::new(crate::state::Saved::share(part, subtasks, |it| {
                    spread.is_local(it)
                }))
            };
            parts.iter().map(share).collect()
        };
        Briefing {
            attempt: mesh.attempt.clone(),
            run: last.run.clone(),
            lineage: last.lineage.clone(),
            splits: flow.splits.clone(),
            states: states.iter().enumerate().map(share).collect(),
            counts: flow.earlier_counts.clone(),
            sinks: self.sink_starts.clone(),
        }
    }
}

/// `stand_in` is that of the follower's first subtask, and is woken whenever the tasks would be.
fn escort(mesh: &Mesh, stand_in: &Worker, briefing: Briefing, history: &History) {
    let (flow, process) = (&mesh.flow, stand_in.index);
    let mut departure = Some(Departure(flow));
    let Some(link) = mesh.call(process, &Purpose::Attempt(flow.plan.flow.clone())) else {
        return;
    };
    let gossip = Mutex::new(Gossip::new(&flow.board));
    let mut listener = Listener {
        mesh,
        process,
        link: &link,
        history,
        gossip: &gossip,
        segments: HashMap::new(),
        outages: BTreeMap::new(),
    };
    thread::scope(|scope| {
        let thread = thread::Builder::new().name("escort".to_owned());
        // If it cannot send, the listener finds out why.
        let tell = || drop(tell(mesh, &link, stand_in, briefing, &gossip));
        if let Err(error) = thread.spawn_scoped(scope, tell) {
            flow.abort(Ending::no_thread(&error));
            return drop(departure.take());
        }
        let error = loop {
            match link.receive() {
                Ok(Dispatch::Done) => drop(departure.take()),
                Ok(dispatch) => listener.hear(dispatch),
                Err(error) => break error,
            }
        };
        mesh.lose(process, &error);
        listener.show_outages(BTreeMap::new());
        history.events().stalls.remove(&process);
        drop(departure.take());
    });
}

/// To the coordinator, a follower is one more worker.
struct Departure<'a>(&'a FlowRun);

impl Drop for Departure<'_> {
    fn drop(&mut self) {
        self.0.notify(Notice::WorkerLeft);
    }
}

fn tell(
    mesh: &Mesh,
    link: &Link,
    stand_in: &Worker,
    briefing: Briefing,
    gossip: &Mutex<Gossip>,
) -> io::Result<()> {
    link.send(&briefing)?;
    drop(briefing);
    let (flow, mut told) = (&mesh.flow, Course::default());
    while !mesh.is_dismissed() {
        let is_aborted = flow.is_aborted();
        let course = Course {
            checkpoint: flow.requested_checkpoint(),
            is_paused: flow.is_paused(),
            is_halting: flow.is_halting(),
            has_failed: flow.has_failed(),
            is_aborted,
        };
        if std::mem::replace(&mut told, course) != course {
            link.send(&Order::Steer(course))?;
        }
        let cells = lock(gossip).news(&flow.board);
        if !cells.is_empty() {
            link.send(&Order::Board(cells))?;
        }
        stand_in.sleep(&mut Parking, Some(Instant::now() + GOSSIP_EVERY));
    }
    Ok(())
}

struct Listener<'a> {
    mesh: &'a Mesh,
    process: usize,
    link: &'a Link,
    history: &'a History,
    gossip: &'a Mutex<Gossip>,
    segments: HashMap<String, Box<dyn Append>>,
    outages: BTreeMap<Waiter, String>,
}

impl Listener<'_> {
    fn hear(&mut self, dispatch: Dispatch) {
        let flow = &self.mesh.flow;
        match dispatch {
            Dispatch::Letters(segment, bytes) => {
                if let Err(error) = self.append(segment, &bytes) {
                    let error = ConnectorError::from(flow.letters.cannot_write(error));
                    flow.abort(Ending::of(error, None, None));
                }
            }
            Dispatch::Snapshot(snapshot, saving) => {
                flow.add_saving_times(saving);
                flow.notify(Notice::Snapshot(snapshot));
            }
            Dispatch::Status(status) => self.note(status),
            Dispatch::Ending(mut ending, true) => {
                if let Ending::Failed(cause) = &mut ending
                    && matches!(cause.sequel, Sequel::Rejoin(_))
                {
                    let witness = format!("process {} ", self.process);
                    cause.failure.error.insert_str(0, &witness);
                }
                self.mesh.abort(ending);
            }
            Dispatch::Ending(ending, false) => flow.halt(ending),
            Dispatch::Spend(uncounted) => {
                let spends = |it: &Arc<crate::shell::Spending>| it.spend(Instant::now(), uncounted);
                // If the link is broken, the next read says so.
                let _ = self
                    .link
                    .send(&Order::Spent(flow.spending.iter().all(spends)));
            }
            Dispatch::Done => {}
        }
    }

    fn append(&mut self, segment: String, bytes: &[u8]) -> io::Result<()> {
        match self.segments.entry(segment) {
            Entry::Occupied(end) => end.into_mut().append(bytes),
            Entry::Vacant(place) => {
                let end = self.mesh.flow.letters.create_segment(place.key())?;
                place.insert(end).append(bytes)
            }
        }
    }

    fn note(&mut self, status: Status) {
        let flow = &self.mesh.flow;
        for (node, subtask, values) in &status.meters {
            flow.meters[*node][*subtask].set(values);
        }
        for (node, subtask, tally) in status.tallies {
            flow.meters[node][subtask].counters.set(tally);
        }
        for (chain, subtask, times) in status.loads {
            flow.loads[chain][subtask].set_times(times);
        }
        if let Some(stalls) = status.stalls {
            self.history.events().stalls.insert(self.process, stalls);
        }
        lock(self.gossip).hear(&flow.board, &status.board);
        if let Some(outages) = status.outages {
            self.show_outages(outages);
        }
        if status.wants_checkpoint {
            flow.alerts.request_checkpoint();
        }
        flow.sla.merge(status.sla);
        if let Some(latencies) = status.latencies {
            *lock(&flow.latencies) += *latencies;
        }
        for (operator, letter) in status.examples {
            flow.examples[operator].get_or_init(|| letter);
        }
        for overdue in status.overdue {
            self.history.note_overdue(overdue);
        }
    }

    fn show_outages(&mut self, outages: BTreeMap<Waiter, String>) {
        let alerts = &self.mesh.flow.alerts;
        let over = self.outages.keys().filter(|it| !outages.contains_key(it));
        over.for_each(|&waiter| alerts.end_outage(waiter));
        for (&waiter, reason) in &outages {
            alerts.report_outage(waiter, reason);
            if let (None, Some(process @ 1..)) = waiter
                && !self.outages.contains_key(&waiter)
            {
                (self.mesh.door.roster).note(process, PeerChange::Awaited, reason.clone());
            }
        }
        self.outages = outages;
    }
}
