//! Running a [`Sink`]: one subtask's writer.

use std::marker::PhantomData;
use std::sync::Arc;

use super::{Context, Operator, Outcome, Signal, Step};
use crate::connector::{
    Boundary, ConnectorError, Intake, Outbox, Sink, SinkStart, Subtask, Writer,
};
use crate::record::{Batch, Record, RecordType, codec};

/// A sink's commit, in the codec.
pub(crate) type Prepared = serde_bytes::ByteBuf;

fn decode<C: Record>(prepared: &[Prepared]) -> Result<Vec<C>, ConnectorError> {
    let commits = prepared.iter().map(|bytes| codec::decode(bytes));
    Ok((commits.collect::<Result<_, _>>()).map_err(|_| "it was another kind of sink")?)
}

/// A sink with its types erased.
pub(crate) trait AnySink: Send + Sync {
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "for `plan`"))]
    fn describe(&self) -> String;
    fn record_type(&self) -> RecordType;
    fn max_parallelism(&self) -> usize;
    fn start(&self, start: &SinkStart) -> Result<(), ConnectorError>;
    fn operator(&self, subtask: &Subtask) -> Result<Box<dyn Operator>, ConnectorError>;
    fn recover(&self, start: &SinkStart, prepared: &[Prepared]) -> Result<(), ConnectorError>;
    #[cfg_attr(not(feature = "cluster"), expect(dead_code, reason = "for clusters"))]
    fn join(&self, start: &SinkStart) -> Result<(), ConnectorError>;
    fn notices_later_commits(&self) -> bool;
    fn sync(&self, prepared: &[Prepared]) -> Result<(), ConnectorError>;
    fn commit(&self, checkpoint: u64, prepared: &[Prepared]) -> Result<(), ConnectorError>;
    fn close(&self);
}

pub(crate) fn erase<T: Record>(sink: impl Sink<T>) -> Arc<dyn AnySink> {
    Arc::new(Typed(sink, PhantomData))
}

/// A sink, with the one record type that it serves here.
struct Typed<S, T>(S, PhantomData<fn(T)>);

impl<T: Record, S: Sink<T>> AnySink for Typed<S, T> {
    fn describe(&self) -> String {
        self.0.describe()
    }

    fn record_type(&self) -> RecordType {
        RecordType::of::<T>()
    }

    fn max_parallelism(&self) -> usize {
        self.0.max_parallelism()
    }

    fn start(&self, start: &SinkStart) -> Result<(), ConnectorError> {
        self.0.start(start)
    }

    fn operator(&self, subtask: &Subtask) -> Result<Box<dyn Operator>, ConnectorError> {
        Ok(Box::new(Writing {
            writer: self.0.open(subtask)?,
            outbox: Outbox::default(),
            record: PhantomData,
        }))
    }

    fn recover(&self, start: &SinkStart, prepared: &[Prepared]) -> Result<(), ConnectorError> {
        self.0.recover(start, decode(prepared)?)
    }

    fn join(&self, start: &SinkStart) -> Result<(), ConnectorError> {
        self.0.join(start)
    }

    fn notices_later_commits(&self) -> bool {
        self.0.notices_later_commits()
    }

    fn sync(&self, prepared: &[Prepared]) -> Result<(), ConnectorError> {
        self.0.sync(&decode(prepared)?)
    }

    fn commit(&self, checkpoint: u64, prepared: &[Prepared]) -> Result<(), ConnectorError> {
        self.0.commit(checkpoint, decode(prepared)?)
    }

    fn close(&self) {
        self.0.close();
    }
}

struct Writing<W, T> {
    writer: W,
    outbox: Outbox,
    record: PhantomData<fn(T)>,
}

impl<T: Record, W: Writer<T, Commit: Record>> Operator for Writing<W, T> {
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Outcome {
        if let Some(hold) = self.outbox.settle::<T>(&mut cx.shell)? {
            return Ok(Step::Hold(hold));
        }
        let bell = cx.bell();
        let mut intake = Intake::new(batch, &mut cx.shell, &mut self.outbox, &bell);
        self.writer.write(&mut intake)?;
        Ok(match intake.finish() {
            Some(hold) => {
                // Nothing reaches this writer while the record holds it up, not even a flush.
                self.writer.flush()?;
                Step::Hold(hold)
            }
            None if batch.is_empty() => Step::Done,
            None => Step::Blocked,
        })
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Outcome {
        if signal == Signal::Flush || signal.precedes_save() {
            self.writer.flush()?;
        }
        if let Some(hold) = self.outbox.settle::<T>(&mut cx.shell)? {
            return Ok(Step::Hold(hold));
        }
        if signal.precedes_save() && !self.outbox.is_empty() {
            return Ok(Step::Blocked);
        }
        let at = Boundary {
            checkpoint: match signal {
                Signal::Barrier(checkpoint) => Some(checkpoint),
                _ => None,
            },
            now: cx.shell.now.instant,
        };
        if signal.precedes_save()
            && let Some(commit) = self.writer.prepare(at)?
        {
            let commit = codec::encode(&commit).map_err(ConnectorError::from)?;
            cx.commits.push(commit.into());
        }
        cx.forward(signal)
    }
}
