//! A test's end of a source.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::bench::Bench;
use super::queue::{AnyQueue, Queue};
use crate::record::Record;
use crate::time::EventTime;

/// One split of a source that [`TestJob::source`](super::TestJob::source) has replaced.
///
/// Giving it input panics if it has ended, or if the flow is over.
pub struct TestSource<T> {
    pub(super) bench: Rc<RefCell<Bench>>,
    pub(super) queue: Arc<Queue<T>>,
}

impl<T: Record> TestSource<T> {
    /// Adds records, and runs the flow until it has nothing left to do.
    #[track_caller]
    pub fn push(&self, records: impl IntoIterator<Item = T>) {
        self.enqueue(records);
        self.bench.borrow_mut().settle();
    }

    /// Adds records without running the flow, so that several splits have a backlog at once.
    #[track_caller]
    pub fn enqueue(&self, records: impl IntoIterator<Item = T>) {
        self.expect_open();
        for record in records {
            self.queue.add_record(record);
        }
    }

    /// Promises that this split has no more records with an event time of `time` or less, and runs
    /// the flow. A window `[0, 10)` fires once every split has got to 9.
    #[track_caller]
    pub fn advance_watermark(&self, time: impl EventTime) {
        self.expect_open();
        self.queue.add_watermark(time.epoch_millis());
        self.bench.borrow_mut().settle();
    }

    /// Ends this split, and runs the flow.
    #[track_caller]
    pub fn end(&self) {
        self.queue.end();
        self.bench.borrow_mut().settle();
    }

    #[track_caller]
    fn expect_open(&self) {
        self.bench.borrow().expect_running();
        assert!(!self.queue.has_ended(), "this split has ended");
    }
}
