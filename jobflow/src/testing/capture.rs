//! The sink that stands in for a real one, whatever the type of its records.

use std::mem;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::connector::{ConnectorError, SinkStart, Subtask};
use crate::operator::sink::{AnySink, Prepared};
use crate::operator::{Context, Operator, Outcome, Signal, Step};
use crate::record::{Batch, Record, RecordType};
use crate::sync::lock;

#[derive(Clone)]
pub(super) struct Capture {
    record_type: RecordType,
    batches: Arc<Mutex<Vec<Batch>>>,
}

impl Capture {
    pub(super) fn new(record_type: RecordType) -> Self {
        let batches = Arc::default();
        Capture {
            record_type,
            batches,
        }
    }

    pub(super) fn take<T: Record>(&self) -> Vec<T> {
        let batches = mem::take(&mut *self.batches());
        batches.into_iter().flat_map(Batch::into_records).collect()
    }

    fn batches(&self) -> MutexGuard<'_, Vec<Batch>> {
        lock(&self.batches)
    }
}

impl AnySink for Capture {
    fn describe(&self) -> String {
        "a test's output".to_owned()
    }

    fn record_type(&self) -> RecordType {
        self.record_type
    }

    fn max_parallelism(&self) -> usize {
        usize::MAX
    }

    fn start(&self, _: &SinkStart) -> Result<(), ConnectorError> {
        Ok(())
    }

    fn operator(&self, _: &Subtask) -> Result<Box<dyn Operator>, ConnectorError> {
        Ok(Box::new(self.clone()))
    }

    fn recover(&self, _: &SinkStart, _: &[Prepared]) -> Result<(), ConnectorError> {
        Ok(())
    }

    fn join(&self, _: &SinkStart) -> Result<(), ConnectorError> {
        Ok(())
    }

    fn notices_later_commits(&self) -> bool {
        false
    }

    fn sync(&self, _: &[Prepared]) -> Result<(), ConnectorError> {
        Ok(())
    }

    fn commit(&self, _: u64, _: &[Prepared]) -> Result<(), ConnectorError> {
        Ok(())
    }

    fn close(&self) {}
}

impl Operator for Capture {
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Outcome {
        cx.count_ok(batch.len());
        let mut taken = batch.take();
        // Or a poll would wait for the test to take these records.
        taken.ticket = None;
        self.batches().push(taken);
        Ok(Step::Done)
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Outcome {
        cx.forward(signal)
    }
}
