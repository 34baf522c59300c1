//! Running a [`Sink`]: one subtask's writer.

use std::marker::PhantomData;
use std::sync::Arc;

use super::{Context, Operator, Outcome, Signal, Step};
use crate::connector::{Boundary, ConnectorError, Intake, Sink, SinkStart, Subtask, Writer};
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
    fn start(&self, start: &SinkStart) -> Result<(), ConnectorError>;
    fn operator(&self, subtask: &Subtask) -> Result<Box<dyn Operator>, ConnectorError>;
    fn recover(&self, start: &SinkStart, prepared: &[Prepared]) -> Result<(), ConnectorError>;
    fn notices_later_commits(&self) -> bool;
    fn sync(&self, prepared: &[Prepared]) -> Result<(), ConnectorError>;
    fn commit(&self, checkpoint: u64, prepared: &[Prepared]) -> Result<(), ConnectorError>;
    fn close(&self);
}

pub(crate) fn erase<T: Record>(sink: impl Sink<T>) -> Arc<dyn AnySink> {
    Arc::new(Typed(sink, PhantomData))
}

/// A sink or a writer, with the one record type that it serves here.
struct Typed<S, T>(S, PhantomData<fn(T)>);

impl<T: Record, S: Sink<T>> AnySink for Typed<S, T> {
    fn describe(&self) -> String {
        self.0.describe()
    }

    fn record_type(&self) -> RecordType {
        RecordType::of::<T>()
    }

    fn start(&self, start: &SinkStart) -> Result<(), ConnectorError> {
        self.0.start(start)
    }

    fn operator(&self, subtask: &Subtask) -> Result<Box<dyn Operator>, ConnectorError> {
        Ok(Box::new(Typed(self.0.open(subtask)?, PhantomData)))
    }

    fn recover(&self, start: &SinkStart, prepared: &[Prepared]) -> Result<(), ConnectorError> {
        self.0.recover(start, decode(prepared)?)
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

impl<T: Record, W: Writer<T, Commit: Record>> Operator for Typed<W, T> {
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Outcome {
        let mut intake = Intake::new(batch, &mut cx.shell);
        self.0.write(&mut intake)?;
        Ok(match intake.finish() {
            Some(hold) => {
                // Nothing reaches this writer while the record holds it up, not even a flush.
                self.0.flush()?;
                Step::Hold(hold)
            }
            None if batch.is_empty() => Step::Done,
            None => Step::Blocked,
        })
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Outcome {
        if signal == Signal::Flush || signal.precedes_save() {
            self.0.flush()?;
        }
        let at = Boundary {
            checkpoint: match signal {
                Signal::Barrier(checkpoint) => Some(checkpoint),
                _ => None,
            },
            now: cx.shell.now.instant,
        };
        if signal.precedes_save()
            && let Some(commit) = self.0.prepare(at)?
        {
            let commit = codec::encode(&commit).map_err(ConnectorError::from)?;
            cx.commits.push(commit.into());
        }
        cx.forward(signal)
    }
}
