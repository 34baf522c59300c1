//! A source that calls a closure on a schedule.

mod reader;
mod schedule;

use std::sync::Arc;
use std::time::Duration;

use crate::connector::{ConnectorError, Source, Subtask};
use crate::record::Record;
use crate::shell::Failure;
use reader::Polling;
use schedule::{Schedule, Timing};

type Fetch<T> = dyn Fn(usize, usize) -> Result<Vec<T>, Failure> + Send + Sync;

/// A source that calls a closure on a schedule, and gives the records that it returns.
///
/// The closure runs in the shell, on a thread of its own, so it may block. It gets its shard's
/// number, from 0, and the number of shards: one, unless the source is given a `parallelism`.
///
/// A tick ends only when all its records have an outcome, so ticks never overlap and a task that is
/// slow is not fetched twice. Ticks that are missed meanwhile are left out and counted.
///
/// It never replays: after a crash, only the closure can find the records again.
///
/// ```
/// use jobflow::prelude::*;
/// use jobflow::testing::TestJob;
///
/// let test = TestJob::with_flow(|env| {
///     env.source(Poll::every(secs(10), |_shard, _shards| ["due".to_owned()])).print();
/// });
/// let printed = test.sink::<String>("print");
/// test.advance_clock(secs(25));
/// assert_eq!(printed.take().len(), 3);
/// ```
pub struct Poll<T> {
    timing: Timing,
    zone: Option<String>,
    fetch: Arc<Fetch<T>>,
}

impl<T: Record> Poll<T> {
    /// Ticks at the start, and then every `period`.
    pub fn every<I: IntoIterator<Item = T>>(
        period: Duration,
        fetch: impl Fn(usize, usize) -> I + Send + Sync + 'static,
    ) -> Self {
        Poll::try_every(period, move |shard, shards| Ok(fetch(shard, shards)))
    }

    /// [`every`](Self::every) with a closure that returns a `Result`.
    pub fn try_every<I: IntoIterator<Item = T>>(
        period: Duration,
        fetch: impl Fn(usize, usize) -> Result<I, Failure> + Send + Sync + 'static,
    ) -> Self {
        Poll::new(Timing::Every(period), fetch)
    }

    /// Ticks at the times of a cron pattern, such as `"0 9 * * MON-FRI"`, in UTC. A sixth field in
    /// front gives the seconds.
    pub fn cron<I: IntoIterator<Item = T>>(
        pattern: impl Into<String>,
        fetch: impl Fn(usize, usize) -> I + Send + Sync + 'static,
    ) -> Self {
        Poll::try_cron(pattern, move |shard, shards| Ok(fetch(shard, shards)))
    }

    /// [`cron`](Self::cron) with a closure that returns a `Result`.
    pub fn try_cron<I: IntoIterator<Item = T>>(
        pattern: impl Into<String>,
        fetch: impl Fn(usize, usize) -> Result<I, Failure> + Send + Sync + 'static,
    ) -> Self {
        Poll::new(Timing::Cron(pattern.into()), fetch)
    }

    /// Reads the cron pattern on the clock of a time zone such as `"Europe/Paris"`.
    pub fn in_zone(mut self, zone: impl Into<String>) -> Self {
        self.zone = Some(zone.into());
        self
    }

    fn new<I: IntoIterator<Item = T>>(
        timing: Timing,
        fetch: impl Fn(usize, usize) -> Result<I, Failure> + Send + Sync + 'static,
    ) -> Self {
        Poll {
            timing,
            zone: None,
            fetch: Arc::new(move |shard, shards| Ok(fetch(shard, shards)?.into_iter().collect())),
        }
    }

    fn schedule(&self) -> Result<Schedule, ConnectorError> {
        Schedule::new(&self.timing, self.zone.as_deref())
            .map_err(|reason| ConnectorError::Lasting(reason.into()))
    }
}

impl<T: Record> Source for Poll<T> {
    type Record = T;
    type Split = ();
    type Reader = Polling<T>;

    fn describe(&self) -> String {
        match &self.timing {
            Timing::Every(period) => {
                format!("a poll every {}", humantime::format_duration(*period))
            }
            Timing::Cron(pattern) => format!("a poll at {pattern}"),
        }
    }

    fn is_bounded(&self) -> bool {
        false
    }

    /// A closure that ignores its shard would otherwise fetch everything once for each core.
    fn prefers_one_subtask(&self) -> bool {
        true
    }

    fn follows_the_clock(&self) -> bool {
        true
    }

    fn splits(&self, parallelism: usize) -> Result<Vec<()>, ConnectorError> {
        self.schedule().map(|_| vec![(); parallelism])
    }

    fn replays(&self, (): &()) -> bool {
        false
    }

    fn open(&self, (): (), subtask: &Subtask) -> Result<Polling<T>, ConnectorError> {
        Ok(Polling::new(
            self.schedule()?,
            self.fetch.clone(),
            subtask.clone(),
        ))
    }
}
