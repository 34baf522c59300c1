//! A source that gives what it is told to, in batches of random sizes and with pauses.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};
use std::task::Waker;
use std::time::{Duration, Instant};

use fastrand::Rng;
use jobflow::connector::{ConnectorError, Emitter, Reader, Source, Status, Subtask};

use super::feed::Event;

#[derive(Clone)]
pub(super) struct Script {
    splits: Arc<[Vec<Event>]>,
    most_per_poll: usize,
    tap: Option<Arc<Tap>>,
}

/// Holds back the scripts of a run that is to be broken off.
pub(super) struct Tap {
    /// How many more events they may give.
    pub(super) left: AtomicI64,
    /// Once set, their next poll fails the flow.
    pub(super) is_broken: AtomicBool,
}

thread_local! {
    /// For the scripts that are made on this thread.
    pub(super) static TAP: RefCell<Option<Arc<Tap>>> = const { RefCell::new(None) };
}

impl Script {
    pub(super) fn new(splits: &[Vec<Event>], most_per_poll: usize) -> Self {
        Script {
            splits: splits.into(),
            most_per_poll,
            tap: TAP.with_borrow(Clone::clone),
        }
    }
}

pub(super) struct ScriptReader {
    script: Script,
    split: usize,
    next: usize,
    has_paused: bool,
    waker: Waker,
}

impl Source for Script {
    type Record = Event;
    /// Which split, and how many of its events have been read.
    type Split = (usize, usize);
    type Reader = ScriptReader;

    fn describe(&self) -> String {
        "a script".to_owned()
    }

    fn is_bounded(&self) -> bool {
        true
    }

    fn splits(&self, _: usize) -> Result<Vec<Self::Split>, ConnectorError> {
        Ok((0..self.splits.len()).map(|split| (split, 0)).collect())
    }

    fn open(
        &self,
        position: Self::Split,
        subtask: &Subtask,
    ) -> Result<ScriptReader, ConnectorError> {
        Ok(ScriptReader {
            script: self.clone(),
            split: position.0,
            next: position.1,
            has_paused: false,
            waker: subtask.waker.clone(),
        })
    }
}

impl Reader for ScriptReader {
    type Record = Event;
    type Split = (usize, usize);

    fn poll(&mut self, out: &mut Emitter<'_, Event>) -> Result<Status, ConnectorError> {
        let rest = &self.script.splits[self.split][self.next..];
        let Some(first) = rest.first() else {
            return Ok(Status::Ended);
        };
        let mut random = Rng::with_seed(first.weight);
        // Otherwise a small input would cross a shuffle in one piece, ahead of all its watermarks.
        self.has_paused = random.bool() && !self.has_paused;
        if self.has_paused {
            self.waker.wake_by_ref();
            return Ok(Status::Pending);
        }
        let mut count = random.usize(1..=self.script.most_per_poll).min(out.room());
        if let Some(tap) = &self.script.tap {
            if tap.is_broken.load(SeqCst) {
                return Err("the tap is broken".into());
            }
            let left = tap.left.fetch_sub(count.min(rest.len()) as i64, SeqCst);
            if left <= 0 {
                let soon = Instant::now() + Duration::from_micros(500);
                return Ok(Status::PendingUntil(soon));
            }
            count = count.min(left as usize);
        }
        for event in rest.iter().take(count) {
            out.push(*event);
            self.next += 1;
        }
        Ok(Status::Ready)
    }

    fn position(&self) -> Self::Split {
        (self.split, self.next)
    }
}
