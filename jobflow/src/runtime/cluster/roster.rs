//! Who is missing. Many links and flows notice the same absence, and it is one event.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::Cluster;
use crate::logs::FLOW;
use crate::runtime::{ClusterReport, PeerChange, PeerEvent};
use crate::sync::lock;
use crate::time::{Now, show};

const MOST_EVENTS: usize = 20;

pub(super) struct Roster {
    cluster: Cluster,
    entries: Mutex<Entries>,
}

struct Entries {
    report: ClusterReport,
    /// By process, the last that was said of it.
    missing: BTreeMap<usize, (PeerChange, String)>,
    last_tick: Instant,
    /// When this process last thawed, and for how long it had been frozen.
    thaw: Option<(Instant, Duration)>,
}

impl Roster {
    pub(super) fn new(cluster: &Cluster) -> Self {
        let entries = Entries {
            report: ClusterReport {
                process: cluster.process,
                losses: 0,
                events: Vec::new(),
            },
            missing: BTreeMap::new(),
            last_tick: Instant::now(),
            thaw: None,
        };
        Roster {
            cluster: cluster.clone(),
            entries: Mutex::new(entries),
        }
    }

    pub(super) fn report(&self) -> ClusterReport {
        lock(&self.entries).report.clone()
    }

    /// A gap between two calls shows that this process was frozen. Returns when to call again.
    pub(super) fn tick(&self) -> Duration {
        let (entries, now) = (&mut *lock(&self.entries), Instant::now());
        let gap = now - std::mem::replace(&mut entries.last_tick, now);
        let pause = self.cluster.timeout / 8;
        if gap + pause >= self.cluster.timeout {
            entries.thaw = Some((now, gap));
        }
        pause
    }

    /// To a process that thaws it looks as if the others had gone, and they are not to blame.
    pub(super) fn lose(&self, process: usize, message: String) {
        self.tick();
        let thaw = lock(&self.entries).thaw;
        match thaw.filter(|(when, _)| when.elapsed() < self.cluster.timeout / 2) {
            Some((_, gap)) => {
                let seconds = gap.as_secs_f64();
                let message = format!(
                    "this process was frozen for about {seconds:.1}s, so the others have given it up"
                );
                self.note(self.cluster.process, PeerChange::Lost, message);
            }
            None => self.note(process, PeerChange::Lost, message),
        }
    }

    /// This process has reached another.
    pub(super) fn find(&self, process: usize) {
        let last = lock(&self.entries).missing.get(&process).map(|last| last.0);
        let verb = match last {
            Some(PeerChange::Lost) => "is back",
            Some(_) => "has joined",
            None => return,
        };
        let message = format!("{} {verb}", self.cluster.name(process));
        self.note(process, PeerChange::Joined, message);
    }

    /// Makes an event of it if it is news.
    pub(super) fn note(&self, process: usize, change: PeerChange, message: String) {
        let Entries {
            report, missing, ..
        } = &mut *lock(&self.entries);
        let entry = (change, message.clone());
        let is_news = match change {
            PeerChange::Joined => missing.remove(&process).is_some(),
            PeerChange::Refused => missing.insert(process, entry.clone()) != Some(entry),
            _ if missing.contains_key(&process) => false,
            _ => missing.insert(process, entry).is_none(),
        };
        if !is_news {
            return;
        }
        match change {
            PeerChange::Joined => tracing::info!(target: FLOW, peer = process, "{message}"),
            _ => tracing::warn!(target: FLOW, peer = process, "{message}"),
        }
        report.losses += u64::from(change == PeerChange::Lost);
        if report.events.len() == MOST_EVENTS {
            report.events.remove(0);
        }
        report.events.push(PeerEvent {
            number: report.events.last().map_or(1, |last| last.number + 1),
            time: show(Now::read().wall),
            process,
            change,
            message,
        });
    }
}
