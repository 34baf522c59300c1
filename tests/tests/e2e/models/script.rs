//! A source that gives what it is told to, in batches of random sizes and with pauses.

use std::sync::Arc;
use std::task::Waker;

use fastrand::Rng;
use jobflow::connector::{ConnectorError, Emitter, Reader, Source, Status, Subtask};

use super::feed::Event;

#[derive(Clone)]
pub(super) struct Script {
    pub(super) splits: Arc<[Vec<Event>]>,
    pub(super) most_per_poll: usize,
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
        let count = random.usize(1..=self.script.most_per_poll);
        for event in rest.iter().take(count.min(out.room())) {
            out.push(*event);
            self.next += 1;
        }
        Ok(Status::Ready)
    }

    fn position(&self) -> Self::Split {
        (self.split, self.next)
    }
}
