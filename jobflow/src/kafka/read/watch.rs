//! What a source's readers share, and the thread that keeps an eye on the cluster for them.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, unbounded};

use super::feed::Feed;
use super::group;
use super::survey::Survey;
use crate::connector::{ConnectorError, Subtask};
use crate::kafka::cluster::{Listing, Offsets};
use crate::sync::lock;

/// How long the end of a flow waits for the last commit to the group, and for connections to close.
const FAREWELL: Duration = Duration::from_secs(2);

pub(super) struct Watch {
    pub(super) survey: Survey,
    listing: Mutex<Arc<Listing>>,
    /// Rises when the listing changes.
    edition: AtomicU64,
    subtasks: Mutex<BTreeMap<usize, Subtask>>,
    feeds: Mutex<BTreeMap<usize, Arc<Feed>>>,
}

/// The threads end when this is dropped.
pub(super) struct Threads {
    stop: Sender<()>,
    commits: Sender<Offsets>,
    ended: Receiver<()>,
}

impl Watch {
    pub(super) fn start(survey: Survey) -> Result<(Arc<Self>, Threads), ConnectorError> {
        let watch = Arc::new(Watch {
            listing: Mutex::new(Arc::new(survey.listing.clone())),
            survey,
            edition: AtomicU64::new(1),
            subtasks: Mutex::default(),
            feeds: Mutex::default(),
        });
        let (stop, stopped) = bounded(0);
        let (commits, offsets) = unbounded();
        let (alive, ended) = bounded(0);
        watch.spawn("kafka watch", &alive, move |watch| watch.run(&stopped))?;
        if let Some(name) = watch.survey.options.group.clone() {
            watch.spawn("kafka group", &alive, move |watch| {
                group::commit_all(&watch.survey.cluster, &name, &offsets);
            })?;
        }
        let threads = Threads {
            stop,
            commits,
            ended,
        };
        Ok((watch, threads))
    }

    fn spawn(
        self: &Arc<Self>,
        name: &str,
        alive: &Sender<()>,
        work: impl FnOnce(&Watch) + Send + 'static,
    ) -> std::io::Result<()> {
        let (watch, alive) = (self.clone(), alive.clone());
        let builder = thread::Builder::new().name(name.to_owned());
        let work = move || {
            work(&watch);
            drop(watch);
            drop(alive);
        };
        builder.spawn(work).map(drop)
    }

    /// Has this subtask told of outages and woken for news.
    pub(super) fn enlist(&self, subtask: &Subtask) {
        lock(&self.subtasks).insert(subtask.index, subtask.clone());
    }

    pub(super) fn feed(&self, subtask: &Subtask) -> Result<Arc<Feed>, ConnectorError> {
        if let Some(feed) = lock(&self.feeds).get(&subtask.index) {
            return Ok(feed.clone());
        }
        let partitions = self.survey.highs.len().div_ceil(subtask.count);
        let is_bounded = self.survey.options.end.is_some();
        let feed = Feed::new(&self.survey.cluster.brokers, partitions, is_bounded)?;
        let feed = Arc::new(feed);
        lock(&self.feeds).insert(subtask.index, feed.clone());
        Ok(feed)
    }

    /// The listing, unless `seen` says that the caller has had it. That starts at 0.
    #[inline]
    pub(super) fn news(&self, seen: &mut u64) -> Option<Arc<Listing>> {
        let edition = self.edition.load(Relaxed);
        (std::mem::replace(seen, edition) != edition).then(|| lock(&self.listing).clone())
    }

    fn run(&self, stopped: &Receiver<()>) {
        let mut was_out = false;
        let interval = self.survey.options.discover_every;
        while stopped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
            let outage = self.look();
            for subtask in lock(&self.subtasks).values() {
                match &outage {
                    Some(reason) => subtask.report_outage(reason),
                    None if was_out => subtask.end_outage(),
                    None => {}
                }
            }
            was_out = outage.is_some();
            let feeds = Vec::from_iter(lock(&self.feeds).values().cloned());
            feeds.iter().for_each(|feed| feed.cluster.take_events());
        }
    }

    /// Renews the listing, and says what is amiss.
    fn look(&self) -> Option<String> {
        let Survey {
            cluster, topics, ..
        } = &self.survey;
        cluster.take_events();
        let listing = match topics.list(cluster) {
            Ok(listing) => listing,
            Err(
                ConnectorError::Unavailable(error)
                | ConnectorError::Failed(error)
                | ConnectorError::Lasting(error),
            ) => return Some(error.to_string()),
            Err(ConnectorError::Closed) => return None,
        };
        let missing = topics.missing_from(&listing);
        let mut latest = lock(&self.listing);
        if **latest != listing {
            *latest = Arc::new(listing);
            self.edition.fetch_add(1, Relaxed);
            (lock(&self.subtasks).values()).for_each(|subtask| subtask.waker.wake_by_ref());
        }
        missing.map(|name| cluster.no_topic(name))
    }
}

impl Threads {
    pub(super) fn commit(&self, offsets: Offsets) {
        let _ = self.commits.send(offsets);
    }

    /// Threads that are waiting for a broker are left to end by themselves.
    pub(super) fn end(self) {
        drop((self.stop, self.commits));
        let _ = self.ended.recv_timeout(FAREWELL);
    }
}
