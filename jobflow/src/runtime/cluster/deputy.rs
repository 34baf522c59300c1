//! A follower's side of an attempt.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::io;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

use super::Door;
use super::link::Link;
use super::mesh::Mesh;
use super::protocol::{Briefing, Course, Dispatch, GOSSIP_EVERY, Order, Status};
use crate::connector::Waiter;
use crate::letters::{Append, LetterStore};
use crate::operator::{Gossip, Spread};
use crate::plan::Plan;
use crate::runtime::connectors::ask;
use crate::runtime::supervisor::cause_of;
use crate::runtime::worker::Worker;
use crate::runtime::{Connectors, History, Run, StallReport, watchdog};
use crate::shell::{CapturePanics, Failure, Judge, Kind, Tally};
use crate::sync::lock;
use crate::task::{Cause, Ending, FlowRun, Inputs, Notice, Sequel};

/// Runs this process's share of one attempt, and returns when the leader hangs up. `is_leaving` is
/// asked often, and has the flow stop in order.
pub(super) fn serve(
    run: &Run,
    door: &Arc<Door>,
    flow: &str,
    link: &Arc<Link>,
    is_leaving: &dyn Fn() -> bool,
) {
    let _quiet = CapturePanics::start();
    let Ok(briefing) = link.receive::<Briefing>() else {
        return;
    };
    let plan = run
        .plan_of(flow, run.spread)
        .map_err(|error| cause_of(error).at(None, None));
    let mut connectors = plan.as_ref().ok().map(Connectors::of);
    match plan.and_then(|plan| join_sinks(&plan, &briefing).map(|()| plan)) {
        Ok(plan) => work(run, door, plan, briefing, link, is_leaving),
        Err(ending) => {
            let _ = (link.send(&Dispatch::Ending(ending, true)))
                .and_then(|()| link.send(&Dispatch::Done));
            while link.receive::<Order>().is_ok() {}
        }
    }
    connectors.iter_mut().for_each(Connectors::hand_over);
}

fn join_sinks(plan: &Plan, briefing: &Briefing) -> Result<(), Ending> {
    (plan.sinks().zip(&briefing.sinks)).try_for_each(|((operator, sink), start)| {
        ask(|| sink.join(start)).map_err(|fatal| Ending::of(fatal, Some(operator), None))
    })
}

fn work(
    run: &Run,
    door: &Arc<Door>,
    mut plan: Plan,
    briefing: Briefing,
    link: &Arc<Link>,
    is_leaving: &dyn Fn() -> bool,
) {
    plan.belongs_to(&briefing.lineage);
    let (mut workers, wakers) = Worker::team(plan.threads());
    workers.retain(|worker| plan.spread.is_local(worker.index));
    let letters = LetterStore::new(&run.state, run.info.name).run(&plan.flow, briefing.run);
    let forward = link.clone();
    let inputs = Inputs {
        splits: briefing.splits,
        tallies: vec![Tally::default(); briefing.counts.len()],
        counts: briefing.counts,
        states: briefing.states,
        inquiry: None,
        sla: Arc::default(),
        latencies: Arc::default(),
        segments: Arc::new(move |name| Ok(Box::new(Forwarded(forward.clone(), name.to_owned())))),
    };
    let (notify, notices) = unbounded();
    let flow = Arc::new(FlowRun::new(
        run.info.name,
        plan,
        inputs,
        letters,
        wakers,
        notify,
    ));
    let mesh = &Mesh::new(door.clone(), flow.clone(), briefing.attempt);
    mesh.adopt(link);
    let (history, gossip) = (&History::default(), Mutex::new(Gossip::new(&flow.board)));
    let reporter = &Arc::new(Reporter {
        link: link.clone(),
        history: history.clone(),
        told: Mutex::default(),
        gossip,
    });
    let (answer, answers) = bounded(1);
    (flow.spending.iter())
        .for_each(|it| it.defer_to(judge(&flow, reporter.clone(), answers.clone())));
    let (_alive, over) = bounded::<Infallible>(0);
    let (flow, count) = (&flow, workers.len());
    thread::scope(|scope| {
        let start = || -> io::Result<()> {
            let thread = |name: &str| thread::Builder::new().name(name.to_owned());
            let watch =
                move || watchdog::watch(run, &|| vec![(flow.clone(), history.clone())], &over);
            thread("watchdog").spawn_scoped(scope, watch)?;
            thread("deputy").spawn_scoped(scope, move || obey(mesh, reporter, &answer))?;
            thread("mesh")
                .spawn_scoped(scope, move || mesh.host(workers))
                .map(drop)
        };
        let _alive = _alive;
        match start() {
            // If it cannot send, `obey` finds the link broken too.
            Ok(()) => drop(reporter.run(flow, &notices, count, is_leaving)),
            Err(_) => mesh.dismiss(),
        }
    });
}

/// The budget is for the whole flow, so the leader keeps it.
fn judge(flow: &Arc<FlowRun>, reporter: Arc<Reporter>, answers: Receiver<bool>) -> Judge {
    let (flow, answers) = (Arc::downgrade(flow), Mutex::new(answers));
    Judge::Remote(Box::new(move |uncounted| {
        let answers = lock(&answers);
        let ask = |flow: Arc<FlowRun>| {
            reporter.send_status(&flow).ok()?;
            reporter.link.send(&Dispatch::Spend(uncounted)).ok()?;
            answers.recv().ok()
        };
        // With no leader, nothing of this attempt counts.
        flow.upgrade().and_then(ask).unwrap_or(true)
    }))
}

/// A segment of letters that the leader keeps.
struct Forwarded(Arc<Link>, String);

impl Append for Forwarded {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        // If it is lost, so is every later snapshot of this attempt.
        let _ = self
            .0
            .send(&Dispatch::Letters(self.1.clone(), bytes.to_vec().into()));
        Ok(())
    }
}

fn obey(mesh: &Mesh, reporter: &Reporter, answer: &Sender<bool>) {
    let flow = &mesh.flow;
    while let Ok(order) = reporter.link.receive() {
        match order {
            Order::Steer(course) => steer(flow, course),
            Order::Board(cells) => lock(&reporter.gossip).hear(&flow.board, &cells),
            Order::Spent(is_left) => drop(answer.send(is_left)),
        }
    }
    flow.abort(elsewhere(flow));
    mesh.dismiss();
}

fn steer(flow: &FlowRun, course: Course) {
    flow.request_checkpoint(course.checkpoint);
    flow.set_paused(course.is_paused);
    let ending = match course.has_failed {
        true => elsewhere(flow),
        false => Ending::Stopped,
    };
    if course.is_aborted {
        flow.abort(ending);
    } else if course.is_halting {
        flow.halt(ending);
    }
}

/// A failure whose cause the leader knows.
fn elsewhere(flow: &FlowRun) -> Ending {
    let failure = Failure::of_kind(
        Kind::Infrastructure,
        "the flow has failed in another process",
    );
    let cause = Cause {
        consequence_of: Some(flow.plan.flow.clone()),
        ..Cause::new(failure.describe(), Sequel::None)
    };
    cause.at(None, None)
}

/// Keeps the leader up to date.
struct Reporter {
    link: Arc<Link>,
    history: History,
    gossip: Mutex<Gossip>,
    told: Mutex<Told>,
}

#[derive(Default)]
struct Told {
    meters: Grid<Vec<u64>>,
    tallies: Grid<Tally>,
    loads: Grid<[Duration; 2]>,
    stalls: Vec<StallReport>,
    outages: BTreeMap<Waiter, String>,
    examples: Vec<usize>,
    overdue: usize,
}

/// What was last told of each subtask of each node or chain.
#[derive(Default)]
struct Grid<V>(HashMap<(usize, usize), V>);

impl<V: Clone + Default + PartialEq> Grid<V> {
    /// Reads this process's subtasks, and returns those that have changed.
    fn news<M>(
        &mut self,
        rows: &[Vec<M>],
        spread: Spread,
        read: impl Fn(&M) -> V,
    ) -> Vec<(usize, usize, V)> {
        let mut news = Vec::new();
        for (row, meters) in rows.iter().enumerate() {
            for (subtask, meter) in meters.iter().enumerate().filter(|it| spread.is_local(it.0)) {
                let (value, last) = (read(meter), self.0.entry((row, subtask)).or_default());
                if value != *last {
                    last.clone_from(&value);
                    news.push((row, subtask, value));
                }
            }
        }
        news
    }
}

impl Reporter {
    /// Returns when the workers' tasks are over.
    fn run(
        &self,
        flow: &FlowRun,
        notices: &Receiver<Notice>,
        mut workers: usize,
        is_leaving: &dyn Fn() -> bool,
    ) -> io::Result<()> {
        let mut told = (false, false, false);
        while workers > 0 {
            let notice = notices.recv_timeout(GOSSIP_EVERY).ok();
            if is_leaving() && !flow.is_halting() {
                flow.halt(Ending::Stopped);
            }
            self.send_status(flow)?;
            // A failure goes before any snapshot that has missed a record.
            let now = (flow.is_aborted(), flow.has_failed(), flow.is_halting());
            match flow
                .ending()
                .filter(|_| std::mem::replace(&mut told, now) != now)
            {
                Some(Ending::Failed(cause)) if cause.consequence_of.is_some() && !now.0 => {}
                Some(ending) => self.link.send(&Dispatch::Ending(ending, now.0))?,
                None => {}
            }
            match notice {
                Some(Notice::Snapshot(snapshot)) => {
                    (self.link).send(&Dispatch::Snapshot(snapshot, flow.take_saving_times()))?;
                }
                Some(Notice::WorkerLeft) => workers -= 1,
                Some(Notice::Halting) | None => {}
            }
        }
        self.link.send(&Dispatch::Done)
    }

    fn send_status(&self, flow: &FlowRun) -> io::Result<()> {
        let told = &mut *lock(&self.told);
        let (spread, now) = (flow.plan.spread, Instant::now());
        let stalls = self.history.events().stalls.get(&spread.process).cloned();
        let mut status = Status {
            meters: told.meters.news(&flow.meters, spread, |it| it.values()),
            tallies: told
                .tallies
                .news(&flow.meters, spread, |it| it.counters.read()),
            loads: told.loads.news(&flow.loads, spread, |it| it.times(now)),
            stalls: stalls.filter(|stalls| *stalls != told.stalls),
            board: lock(&self.gossip).news(&flow.board),
            outages: Some(flow.alerts.outages()).filter(|outages| *outages != told.outages),
            wants_checkpoint: flow.alerts.take_checkpoint_request(),
            sla: flow.sla.take(),
            latencies: Some(std::mem::take(&mut *lock(&flow.latencies)))
                .filter(|it| it.count() > 0)
                .map(Box::new),
            overdue: self.history.events().overdue[told.overdue..].to_vec(),
            ..Status::default()
        };
        told.overdue += status.overdue.len();
        if let Some(stalls) = &status.stalls {
            told.stalls = stalls.clone();
        }
        if let Some(outages) = &status.outages {
            told.outages = outages.clone();
        }
        for (operator, example) in flow.examples.iter().enumerate() {
            if let Some(letter) = example.get().filter(|_| !told.examples.contains(&operator)) {
                told.examples.push(operator);
                status.examples.push((operator, letter.clone()));
            }
        }
        match status == Status::default() {
            true => Ok(()),
            false => self.link.send(&Dispatch::Status(status)),
        }
    }
}
