//! Records that have been sent to a server, and wait for its answer.

use std::collections::VecDeque;
use std::task::Waker;

use crossbeam_channel::{Receiver, Sender, TryRecvError, bounded};

use super::ConnectorError;
use crate::record::{Batch, Record};
use crate::shell::{Failure, Hold, Kind, Shell, Subject};

type Answer = Result<Vec<(usize, Failure)>, ConnectorError>;

/// Stands for the records of one [`Intake::send`](super::Intake::send). They are pending, and hold up
/// the next checkpoint, until it is answered. Any thread may do that. Dropping it fails the flow.
#[must_use = "the records are pending until this is answered"]
pub struct Receipt {
    answer: Option<Sender<Answer>>,
    waker: Waker,
}

impl Receipt {
    /// The records have arrived, except for these, which are known by their places among the records
    /// that were encoded. Each of them costs only itself.
    pub fn answer(self, rejected: Vec<(usize, Failure)>) {
        self.send(Ok(rejected));
    }

    /// The writer cannot go on.
    pub fn fail(self, error: ConnectorError) {
        self.send(Err(error));
    }

    fn send(self, answer: Answer) {
        // With nobody to hear it, the flow is over.
        let _ = self.answer.as_ref().map(|sender| sender.send(answer));
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        self.answer.take();
        self.waker.wake_by_ref();
    }
}

/// The batches of one writer that wait for their answers, the oldest first.
#[derive(Default)]
pub(crate) struct Outbox(VecDeque<(Batch, Receiver<Answer>)>);

impl Outbox {
    pub(super) fn add(&mut self, batch: Batch, waker: Waker) -> Receipt {
        let (sender, receiver) = bounded(1);
        self.0.push_back((batch, receiver));
        let answer = Some(sender);
        Receipt { answer, waker }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Gives the records that have been answered their outcomes, unless one stops the flow.
    pub(crate) fn settle<T: Record>(
        &mut self,
        shell: &mut Shell,
    ) -> Result<Option<Hold>, ConnectorError> {
        while let Some((batch, answer)) = self.0.front() {
            let mut rejected = match answer.try_recv() {
                Ok(answer) => answer?,
                Err(TryRecvError::Empty) => break,
                Err(TryRecvError::Disconnected) => {
                    return Err("the sink has dropped a receipt without an answer".into());
                }
            };
            rejected.sort_by_key(|(row, _)| *row);
            rejected.dedup_by_key(|(row, _)| *row);
            if rejected.last().is_some_and(|(row, _)| *row >= batch.len()) {
                return Err("the sink has rejected a record that it was not given".into());
            }
            shell.meter.ok.add(batch.len() - rejected.len());
            for (row, failure) in rejected {
                let failure = failure.during(Kind::Encode);
                let subject = || Subject::row::<T>(batch, row);
                if let Err(hold) = shell.conclude(shell.decide(&failure, 1), &failure, 1, &subject)
                {
                    self.0.clear();
                    return Ok(Some(hold));
                }
            }
            self.0.pop_front();
        }
        Ok(None)
    }
}
