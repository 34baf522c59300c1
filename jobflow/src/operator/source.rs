//! Running a [`Source`]: one subtask's splits, polled in turn.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Context, Fatal, Operator, Outcome, Signal, Step};
use crate::connector::{ConnectorError, Emitter, Reader, Source, Status};
use crate::record::{Batch, codec};

/// A source with its types erased.
pub(crate) trait AnySource: Send + Sync {
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "for `plan`"))]
    fn describe(&self) -> String;
    fn is_bounded(&self) -> bool;
    fn max_parallelism(&self) -> usize;
    fn splits(&self, parallelism: usize) -> Result<Vec<Split>, ConnectorError>;
    fn operator(self: Arc<Self>, splits: Vec<Split>) -> Box<dyn Operator>;
    fn close(&self);
}

#[derive(Clone)]
pub(crate) struct Split {
    /// In the codec.
    position: Vec<u8>,
    pub(crate) size: Option<u64>,
}

impl<S: Source> AnySource for S {
    fn describe(&self) -> String {
        Source::describe(self)
    }

    fn is_bounded(&self) -> bool {
        Source::is_bounded(self)
    }

    fn max_parallelism(&self) -> usize {
        Source::max_parallelism(self)
    }

    fn splits(&self, parallelism: usize) -> Result<Vec<Split>, ConnectorError> {
        let erase = |split: &S::Split| {
            Ok(Split {
                position: codec::encode(split)?,
                size: self.size(split),
            })
        };
        Source::splits(self, parallelism)?
            .iter()
            .map(erase)
            .collect()
    }

    fn operator(self: Arc<Self>, splits: Vec<Split>) -> Box<dyn Operator> {
        Box::new(Reading {
            source: self,
            unopened: splits.into(),
            readers: VecDeque::new(),
        })
    }

    fn close(&self) {
        Source::close(self);
    }
}

struct Reading<S: Source> {
    source: Arc<S>,
    unopened: VecDeque<Split>,
    /// The next to be polled is in front.
    readers: VecDeque<S::Reader>,
}

impl<S: Source> Reading<S> {
    /// Splits that end are read one after the other, so that ten thousand files need one handle.
    fn open_due(&mut self, cx: &Context) -> Result<(), ConnectorError> {
        while (self.readers.is_empty() || !self.source.is_bounded())
            && let Some(split) = self.unopened.pop_front()
        {
            let reader = self
                .source
                .open(codec::decode(&split.position)?, &cx.subtask)?;
            self.readers.push_back(reader);
        }
        Ok(())
    }

    fn pull(&mut self, room: usize, cx: &mut Context) -> Result<Step, Fatal> {
        self.open_due(cx)?;
        if self.readers.is_empty() {
            return cx.forward(Signal::End);
        }
        cx.wake_at = None;
        for _ in 0..self.readers.len() {
            let Some(mut reader) = self.readers.pop_front() else {
                break;
            };
            let mut out = Emitter::new(&mut cx.shell, room);
            let status = reader.poll(&mut out);
            let has_read = out.room() < room;
            let (batch, hold) = out.finish();
            cx.emit(batch);
            if let Some(hold) = hold {
                return Ok(Step::Hold(hold));
            }
            let status = status?;
            if status != Status::Ended {
                self.readers.push_back(reader);
            }
            match status {
                Status::Ready | Status::Ended => return Ok(Step::Done),
                _ if has_read => return Ok(Step::Done),
                Status::PendingUntil(time) => cx.wake_by(time),
                Status::Pending => {}
            }
        }
        Ok(Step::Idle)
    }
}

impl<S: Source> Operator for Reading<S> {
    fn process(&mut self, _: &mut Batch, _: &mut Context) -> Outcome {
        unreachable!("a source has no input")
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Outcome {
        match signal {
            Signal::Pull(room) => self.pull(room, cx),
            _ => cx.forward(signal),
        }
    }
}
