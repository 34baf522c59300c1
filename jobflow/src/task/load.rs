//! How a task spends its time. It goes by the times that its host hands it, and reads no clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::shell::Figure;

/// Only its task writes it, and any thread may read it.
#[repr(align(128))] // Subtasks must not share a cache line.
pub(crate) struct Load {
    epoch: Instant,
    busy: Stopwatch,
    blocked: Stopwatch,
    polls: Figure,
    holdup: Figure,
}

/// What a chain cannot get past.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holdup {
    /// The channel to the next chain is full.
    Exchange,
    Node(usize),
}

impl Load {
    pub(super) fn new(epoch: Instant) -> Self {
        Load {
            epoch,
            busy: Stopwatch::default(),
            blocked: Stopwatch::default(),
            polls: Figure::default(),
            holdup: Figure::default(),
        }
    }

    #[inline]
    fn nanos_at(&self, time: Instant) -> i64 {
        time.saturating_duration_since(self.epoch).as_nanos() as i64
    }

    /// For how long it has been busy, and blocked, with the spell that it is in.
    pub(crate) fn times(&self, now: Instant) -> [Duration; 2] {
        [&self.busy, &self.blocked].map(|it| Duration::from_nanos(it.read(self.nanos_at(now))))
    }

    /// For the leader's copy of one in another process.
    #[cfg(feature = "cluster")]
    pub(crate) fn set_times(&self, [busy, blocked]: [Duration; 2]) {
        self.busy.shown.store(busy.as_nanos() as i64, Relaxed);
        self.blocked.shown.store(blocked.as_nanos() as i64, Relaxed);
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.busy.state.load(Relaxed) & 1 == 1
    }

    pub(crate) fn polls(&self) -> u64 {
        self.polls.get()
    }

    /// As of its last poll.
    pub(crate) fn holdup(&self) -> Option<Holdup> {
        match self.holdup.get() {
            0 => None,
            1 => Some(Holdup::Exchange),
            code => Some(Holdup::Node(code as usize - 2)),
        }
    }
}

/// A task's hold on its [`Load`]. When it is dropped, time no longer counts.
pub(super) struct Timesheet {
    load: Arc<Load>,
    /// When the last poll began.
    now: i64,
}

impl Timesheet {
    pub(super) fn new(load: Arc<Load>) -> Self {
        Timesheet { load, now: 0 }
    }

    #[inline]
    pub(super) fn begin_poll(&mut self, now: Instant) {
        self.now = self.load.nanos_at(now);
        self.load.polls.add(1);
        self.load.blocked.turn(false, self.now);
        self.load.busy.turn(true, self.now);
    }

    #[inline]
    pub(super) fn end_poll(&mut self, took: Duration, holdup: Option<Holdup>) {
        self.now += took.as_nanos() as i64;
        self.load.busy.turn(false, self.now);
        self.load.blocked.turn(holdup.is_some(), self.now);
        self.load.holdup.set(match holdup {
            None => 0,
            Some(Holdup::Exchange) => 1,
            Some(Holdup::Node(node)) => node as u64 + 2,
        });
    }
}

impl Drop for Timesheet {
    fn drop(&mut self) {
        self.end_poll(Duration::ZERO, None);
    }
}

/// In nanoseconds. It can be read while it runs, as a spell may last for minutes.
#[derive(Default)]
struct Stopwatch {
    /// The lowest bit says whether it runs. The others have its total, less the time of its start
    /// if it does.
    state: AtomicI64,
    /// The most that has been read. A reader's clock may be ahead of the time at which it is
    /// stopped, and it must not seem to go back.
    shown: AtomicI64,
}

impl Stopwatch {
    #[inline]
    fn turn(&self, is_on: bool, now: i64) {
        let state = self.state.load(Relaxed);
        match (state & 1 == 1, is_on) {
            (false, true) => self.state.store(state - 2 * now + 1, Relaxed),
            (true, false) => self.state.store(state + 2 * now - 1, Relaxed),
            _ => {}
        }
    }

    fn read(&self, now: i64) -> u64 {
        let state = self.state.load(Relaxed);
        let total = (state >> 1) + (state & 1) * now;
        self.shown.fetch_max(total, Relaxed).max(total) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::secs;

    #[test]
    fn spells_count_while_they_last_and_never_go_back() {
        let epoch = Instant::now();
        let load = Arc::new(Load::new(epoch));
        let times = |at| load.times(epoch + secs(at)).map(|time| time.as_secs());
        let mut sheet = Timesheet::new(load.clone());
        sheet.begin_poll(epoch + secs(10));
        assert_eq!(times(12), [2, 0]);
        sheet.end_poll(secs(3), Some(Holdup::Exchange));
        assert_eq!(times(20), [3, 7]);
        sheet.begin_poll(epoch + secs(19));
        sheet.end_poll(secs(1), None);
        assert_eq!(times(30), [4, 7]);
        sheet.begin_poll(epoch + secs(40));
        sheet.end_poll(secs(1), Some(Holdup::Node(0)));
        drop(sheet);
        assert_eq!(times(99), [5, 7]);
    }
}
