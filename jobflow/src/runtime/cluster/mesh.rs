//! One process's part in one attempt: a link to every other process, and timely's workers on those.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use timely::WorkerConfig;
use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::allocator::TcpBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::{Allocator, Hooks};

use super::Door;
use super::bridge::Bridge;
use super::door::{Purpose, Rebuff, WORTH_TELLING};
use super::ends::Ends;
use super::frames::Frames;
use super::link::Link;
use crate::runtime::wiring::wire_across;
use crate::runtime::worker::{Host, Worker};
use crate::shell::{CapturePanics, Failure, Kind, guard};
use crate::sync::lock;
use crate::task::{Cause, Ending, FlowRun, Notice, Sequel, Wiring};
use crate::time::millis;

pub(super) struct Mesh {
    pub(super) door: Arc<Door>,
    pub(super) flow: Arc<FlowRun>,
    pub(super) attempt: String,
    /// All that the attempt has, until it is dismissed.
    links: Mutex<Option<Vec<Arc<Link>>>>,
    is_dismissed: AtomicBool,
}

impl Mesh {
    pub(super) fn new(door: Arc<Door>, flow: Arc<FlowRun>, attempt: String) -> Arc<Self> {
        Arc::new(Mesh {
            door,
            flow,
            attempt,
            links: Mutex::new(Some(Vec::new())),
            is_dismissed: AtomicBool::new(false),
        })
    }

    /// Ends the attempt in this process. Until then, even workers that have no task left carry on.
    pub(super) fn dismiss(&self) {
        self.is_dismissed.store(true, SeqCst);
        (lock(&self.links).take().into_iter().flatten()).for_each(|link| link.close());
        self.flow.wake();
    }

    pub(super) fn is_dismissed(&self) -> bool {
        self.is_dismissed.load(SeqCst)
    }

    /// Has the link closed with the attempt.
    pub(super) fn adopt(&self, link: &Arc<Link>) {
        match &mut *lock(&self.links) {
            Some(links) => links.push(link.clone()),
            None => link.close(),
        }
    }

    pub(super) fn lose(&self, process: usize, reason: &io::Error) {
        if !self.is_dismissed() {
            let failure = Failure::of_kind(Kind::Infrastructure, self.door.loss(process, reason));
            self.abort(Cause::new(failure.describe(), Sequel::Rejoin(process)).at(None, None));
        }
    }

    /// Only the leader can tell a loss from its consequences, as it hears of all.
    pub(super) fn abort(&self, ending: Ending) {
        if let Ending::Failed(cause) = &ending
            && let Sequel::Rejoin(process) = cause.sequel
            && self.flow.plan.spread.process == 0
            && !self.flow.has_failed()
        {
            self.door.roster.lose(process, cause.failure.error.clone());
        }
        self.flow.abort(ending);
    }

    /// Calls a peer for as long as the attempt has a use for it.
    pub(super) fn call(&self, process: usize, purpose: &Purpose) -> Option<Arc<Link>> {
        let (alerts, waiter, since) = (&self.flow.alerts, (None, Some(process)), Instant::now());
        let mut has_differed = false;
        let link = self.door.call(process, purpose, |rebuff| {
            if matches!(rebuff, Rebuff::Differs(_)) && !std::mem::replace(&mut has_differed, true) {
                alerts.end_outage(waiter);
            }
            let waits = self.waits();
            if waits && (since.elapsed() >= WORTH_TELLING || has_differed) {
                alerts.report_outage(waiter, self.door.miss(process, &rebuff));
            }
            waits
        });
        alerts.end_outage(waiter);
        link.inspect(|link| self.adopt(link))
    }

    /// A flow that is to stop does not wait for a peer that is missing.
    fn waits(&self) -> bool {
        let flow = &self.flow;
        if (flow.halted_at.get()).is_some_and(|since| since.elapsed() >= WORTH_TELLING)
            && !flow.is_aborted()
        {
            flow.abort(Ending::Stopped);
        }
        !flow.is_aborted() && !self.is_dismissed()
    }

    /// Each process calls those before it, and the leader last. So once the leader has all its links,
    /// all have.
    fn connect(&self) -> Option<Vec<Option<Arc<Link>>>> {
        let spread = self.flow.plan.spread;
        let (expected, arrivals) = crossbeam_channel::unbounded();
        lock(&self.door.expected).insert(self.attempt.clone(), expected);
        let mut links: Vec<Option<Arc<Link>>> = vec![None; spread.processes];
        for (process, link) in links.iter_mut().enumerate().take(spread.process).rev() {
            *link = self.call(process, &Purpose::Data(self.attempt.clone()));
        }
        let is_whole = |links: &[Option<_>]| links.iter().flatten().count() + 1 == links.len();
        while !is_whole(&links) && self.waits() {
            if let Ok((process, link)) = arrivals.recv_timeout(millis(20)) {
                self.adopt(&link);
                links[process] = Some(link);
            }
        }
        lock(&self.door.expected).remove(&self.attempt);
        let links = is_whole(&links).then_some(links)?;
        (0..spread.processes).for_each(|process| self.door.roster.find(process));
        Some(links)
    }

    /// Runs this process's workers, and returns once the attempt is aborted or dismissed. Each worker
    /// gives notice when its tasks are over, also if it never starts.
    pub(super) fn host(self: &Arc<Self>, workers: Vec<Worker>) {
        let (count, _quiet) = (workers.len(), CapturePanics::start());
        let mut started = 0;
        let outcome = guard(|| match self.connect() {
            Some(links) => Ok(self.run(links, workers, &mut started)?),
            None => Ok(()),
        });
        if let Err(failure) = outcome {
            (self.flow).abort(Cause::new(failure.describe(), Sequel::Restart).at(None, None));
        }
        (started..count).for_each(|_| self.flow.notify(Notice::WorkerLeft));
    }

    fn run(
        self: &Arc<Self>,
        links: Vec<Option<Arc<Link>>>,
        workers: Vec<Worker>,
        started: &mut usize,
    ) -> io::Result<()> {
        let (flow, threads, hooks) = (&self.flow, workers.len(), Hooks::default());
        let socket = |(process, link): (usize, Option<Arc<Link>>)| {
            let mesh = self.clone();
            Some(Frames::new(
                link?,
                Arc::new(move |error| mesh.lose(process, &error)),
            ))
        };
        let (allocators, _threads) = initialize_networking_from_sockets(
            ProcessBuilder::new_typed_vector(threads, hooks.refill.clone(), None),
            links.into_iter().enumerate().map(socket).collect(),
            flow.plan.spread.process,
            threads,
            hooks,
        )?;
        let ends_of = |worker: &Worker| Ends::new(worker.index, flow.wakers[worker.index].clone());
        let mut ends: Vec<Ends> = workers.iter().map(ends_of).collect();
        let mut wirings = wire_across(flow, Some(&mut ends));
        thread::scope(|scope| {
            for ((worker, ends), allocator) in workers.into_iter().zip(ends).zip(allocators) {
                let wirings = wirings.get_mut(worker.index).map(std::mem::take);
                worker.thread(flow).spawn_scoped(scope, move || {
                    self.work(worker, wirings.unwrap_or_default(), ends, allocator);
                })?;
                *started += 1;
            }
            Ok(())
        })
    }

    fn work(&self, worker: Worker, wirings: Vec<Wiring>, ends: Ends, allocator: TcpBuilder) {
        let allocator = Allocator::Tcp(allocator.build());
        let timely = timely::worker::Worker::new(WorkerConfig::default(), allocator, None);
        let mut bridge = Bridge::new(timely, ends, self.flow.plan.spread);
        // It catches any panic, which would poison timely's queues if it dropped them.
        worker.run(&self.flow, wirings, &mut bridge);
        while !self.is_dismissed() && !self.flow.is_aborted() {
            worker.sleep(&mut bridge, None);
            bridge.turn();
        }
    }
}
