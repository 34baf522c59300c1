//! Running a [`Sink`]: one subtask's writer.

use std::marker::PhantomData;
use std::sync::Arc;

use super::{Context, Operator, Outcome, Signal, Step};
use crate::connector::{ConnectorError, Intake, Sink, SinkStart, Subtask, Writer};
use crate::record::{Batch, Record, RecordType, codec};

/// A sink with its types erased.
pub(crate) trait AnySink: Send + Sync {
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "for `plan`"))]
    fn describe(&self) -> String;
    fn record_type(&self) -> RecordType;
    fn start(&self, start: &SinkStart) -> Result<(), ConnectorError>;
    fn operator(&self, subtask: &Subtask) -> Result<Box<dyn Operator>, ConnectorError>;
    fn commit(&self, prepared: &[Vec<u8>]) -> Result<(), ConnectorError>;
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

    fn commit(&self, prepared: &[Vec<u8>]) -> Result<(), ConnectorError> {
        let prepared = prepared.iter().map(|bytes| codec::decode(bytes));
        self.0.commit(prepared.collect::<Result<_, _>>()?)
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
        if matches!(signal, Signal::Flush | Signal::End | Signal::Halt) {
            self.0.flush()?;
        }
        if signal == Signal::End
            && let Some(commit) = self.0.prepare()?
        {
            cx.commits
                .push(codec::encode(&commit).map_err(ConnectorError::from)?);
        }
        cx.forward(signal)
    }
}
