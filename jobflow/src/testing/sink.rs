//! A test's end of a sink.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::rc::Rc;

use super::bench::Bench;
use super::capture::Capture;
use crate::record::Record;

/// What has reached a sink. [`TestJob::sink`](super::TestJob::sink) gives it.
pub struct TestSink<T> {
    pub(super) bench: Rc<RefCell<Bench>>,
    pub(super) capture: Capture,
    pub(super) record: PhantomData<fn() -> T>,
}

impl<T: Record> TestSink<T> {
    /// Removes and returns the records that have arrived, in that order.
    #[track_caller]
    pub fn take(&self) -> Vec<T> {
        self.bench.borrow_mut().settle();
        self.capture.take()
    }

    /// As [`take`](Self::take), sorted, since results for different keys have no fixed order.
    #[track_caller]
    pub fn take_sorted(&self) -> Vec<T>
    where
        T: Ord,
    {
        let mut records = self.take();
        records.sort();
        records
    }
}
