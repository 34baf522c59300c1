//! A process other than the first. It serves the leader's attempts, and shows the leader's report.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use crossbeam_channel::Sender;

use super::door::{Purpose, Rebuff, WORTH_TELLING};
use super::leader::Request;
use super::link::Link;
use super::{Door, deputy};
use crate::letters::LetterStore;
use crate::logs;
use crate::plan::Plan;
use crate::runtime::running::Steering;
use crate::runtime::{
    FlowFailure, FlowReport, Health, OutageReport, Outcome, PeerChange, PeerEvent, Report, Run,
    StallCause, StallReport,
};
use crate::sync::lock;

pub(in crate::runtime) struct Follower {
    run: Run,
    door: Arc<Door>,
    report: Mutex<Report>,
    leader: Mutex<Option<Arc<Link>>>,
    /// When the leader was last heard from, or this process started.
    heard_at: Mutex<Instant>,
    /// By flow.
    turns: HashMap<String, Turn>,
    is_leaving: AtomicBool,
}

/// One attempt at a flow runs at a time.
#[derive(Default)]
struct Turn {
    latest: Mutex<Option<Arc<Link>>>,
    running: Mutex<()>,
}

impl Follower {
    /// Holds `alive` until the job is over, or this process has left it.
    pub(in crate::runtime) fn start(
        run: Run,
        plans: &[Plan],
        door: Arc<Door>,
        alive: Sender<Infallible>,
    ) -> io::Result<Arc<Self>> {
        let flows = plans.iter().map(FlowReport::planned).collect();
        let follower = Arc::new(Follower {
            report: Mutex::new(Report::new(run.info.name, flows)),
            run,
            door,
            leader: Mutex::default(),
            heard_at: Mutex::new(Instant::now()),
            turns: plans
                .iter()
                .map(|plan| (plan.flow.clone(), Turn::default()))
                .collect(),
            is_leaving: AtomicBool::new(false),
        });
        let (server, member) = (follower.clone(), follower.clone());
        let porter = follower.door.attend(move |purpose, (_, link)| {
            if let Purpose::Attempt(flow) = purpose {
                server.serve(&flow, &link);
            }
        })?;
        let follow = move || {
            member.follow();
            member.is_leaving.store(true, SeqCst);
            member.door.shut();
            for turn in member.turns.values() {
                lock(&turn.latest).take().inspect(|link| link.close());
                drop(lock(&turn.running));
            }
            drop((porter, alive));
        };
        thread::Builder::new()
            .name("follower".to_owned())
            .spawn(follow)?;
        Ok(follower)
    }

    fn serve(&self, flow: &str, link: &Arc<Link>) {
        let Some(turn) = self.turns.get(flow) else {
            return;
        };
        // The leader has given that one up, though word may not have come.
        lock(&turn.latest)
            .replace(link.clone())
            .inspect(|earlier| earlier.close());
        let _running = lock(&turn.running);
        deputy::serve(&self.run, &self.door, flow, link, &|| {
            self.is_leaving.load(SeqCst)
        });
        lock(&turn.latest).take_if(|latest| Arc::ptr_eq(latest, link));
    }

    /// Returns whether it is on its way to the leader.
    fn ask(&self, request: &Request) -> bool {
        let leader = lock(&self.leader).clone();
        leader.is_some_and(|link| link.send(request).is_ok())
    }

    fn is_idle(&self) -> bool {
        self.turns.values().all(|turn| lock(&turn.latest).is_none())
    }

    /// Returns once the report is final.
    fn follow(&self) {
        let mut has_joined = false;
        while let Some(link) = self.find_leader(has_joined) {
            // The attempts may have outlived this link, and so have no new start to say it.
            self.door.roster.find(0);
            self.door.roster.find(self.run.spread.process);
            *lock(&self.leader) = Some(link.clone());
            let outcome = self.listen(&link, !std::mem::replace(&mut has_joined, true));
            lock(&self.leader).take();
            match outcome {
                Ok(()) => break,
                Err(error) => {
                    let loss = self.door.loss(0, &error);
                    self.door.roster.lose(0, loss.clone());
                    self.wait_because(loss, true);
                }
            }
        }
        self.conclude(Outcome::Stopped, None);
    }

    fn find_leader(&self, has_joined: bool) -> Option<Arc<Link>> {
        let since = Instant::now();
        self.door.call(0, &Purpose::Join, |rebuff| {
            let differs = matches!(rebuff, Rebuff::Differs(_));
            if differs || since.elapsed() >= WORTH_TELLING {
                let reason = self.door.miss(0, &rebuff);
                // Once it has been a member, it is the leader that has changed, and may change back.
                if differs && !has_joined {
                    self.conclude(Outcome::Refused, Some(FlowFailure::of(reason)));
                    return false;
                }
                self.wait_because(reason, differs);
            }
            !self.is_leaving.load(SeqCst)
        })
    }

    fn listen(&self, link: &Link, is_newcomer: bool) -> io::Result<()> {
        let letters = LetterStore::new(&self.run.state, self.run.info.name);
        let (mut was_idle, mut heard) = (false, None);
        loop {
            let mut report: Report = link.receive()?;
            report.find_letters_in(&letters);
            let events = report.cluster.take().map(|cluster| cluster.events);
            self.pass_on(&events.unwrap_or_default(), &mut heard, is_newcomer);
            let is_over = report.outcome != Outcome::Running;
            *lock(&self.report) = report;
            *lock(&self.heard_at) = Instant::now();
            // The report after this process's last attempt has all that it did.
            if is_over || was_idle {
                let _ = link.send(&Request::Goodbye);
                // If this side closed first, that could discard the goodbye.
                while link.receive::<Report>().is_ok() {}
                return Ok(());
            }
            was_idle = self.is_leaving.load(SeqCst) && self.is_idle();
        }
    }

    /// Takes over what the leader has seen of other followers since the event that was last `heard`.
    /// A newcomer also wants to know who is still missing.
    fn pass_on(&self, events: &[PeerEvent], heard: &mut Option<u64>, is_newcomer: bool) {
        let is_open = |event: &PeerEvent| {
            events.iter().rfind(|last| last.process == event.process) == Some(event)
        };
        for event in events {
            let is_news = heard.map_or(is_newcomer && is_open(event), |it| event.number > it);
            if is_news && ![0, self.run.spread.process].contains(&event.process) {
                let change = match event.change {
                    PeerChange::Lost if heard.is_none() => PeerChange::Awaited,
                    change => change,
                };
                (self.door.roster).note(event.process, change, event.message.clone());
            }
        }
        *heard = Some(events.last().map_or(0, |last| last.number));
    }

    fn wait_because(&self, reason: String, is_news: bool) {
        for flow in &mut lock(&self.report).flows {
            if flow.outcome == Outcome::Running && (is_news || flow.outages.is_empty()) {
                if flow
                    .outages
                    .first()
                    .is_none_or(|told| told.reason != reason)
                {
                    let span = logs::flow_span(self.run.info.name, &flow.name);
                    tracing::warn!(target: logs::FLOW, parent: &span, reason, "waits");
                }
                let reason = reason.clone();
                flow.outages = vec![OutageReport {
                    operator: None,
                    process: Some(0),
                    reason,
                }];
            }
        }
    }

    fn conclude(&self, outcome: Outcome, failure: Option<FlowFailure>) {
        let report = &mut *lock(&self.report);
        let mut flows = std::mem::take(&mut report.flows);
        for flow in flows
            .iter_mut()
            .filter(|flow| flow.outcome == Outcome::Running)
        {
            flow.failure = failure.clone();
            flow.end(outcome);
        }
        *report = Report::new(self.run.info.name, flows);
    }
}

impl Steering for Follower {
    fn run(&self) -> &Run {
        &self.run
    }

    fn report(&self) -> Report {
        let (mut report, silence) = (lock(&self.report).clone(), lock(&self.heard_at).elapsed());
        if silence >= self.run.time_limit && lock(&self.leader).is_none() {
            for flow in report
                .flows
                .iter_mut()
                .filter(|it| it.outcome == Outcome::Running)
            {
                flow.stalls = vec![StallReport {
                    cause: StallCause::Outage,
                    operator: None,
                    subtask: None,
                    seconds: silence.as_secs_f64(),
                }];
                flow.health = Health::of(flow);
            }
        }
        Report {
            cluster: Some(self.door.report()),
            ..report
        }
    }

    /// Only this process leaves, after a checkpoint. The others wait for it.
    fn stop(&self) {
        self.door.shut();
        self.is_leaving.store(true, SeqCst);
    }

    #[cfg(feature = "cli")]
    fn is_stopping(&self) -> bool {
        self.is_leaving.load(SeqCst)
    }

    fn set_paused(&self, flow: &str, is_paused: bool) -> bool {
        self.turns.contains_key(flow) && self.ask(&Request::Pause(flow.to_owned(), is_paused))
    }

    #[cfg(feature = "ui")]
    fn stop_everywhere(&self) -> bool {
        self.ask(&Request::Stop)
    }
}
