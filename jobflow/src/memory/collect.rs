//! Gathering a stream's records in memory.

use std::mem;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::connector::{ConnectorError, Intake, Sink, Subtask, Writer};
use crate::record::Record;
use crate::sync::lock;

/// A sink that keeps records in memory, for results that are small and for tests.
///
/// Clones are handles on the same list: give one to the flow and read from another. Records show
/// up as soon as they reach the sink, those of each subtask in order.
pub struct Collect<T>(Arc<Shared<T>>);

struct Shared<T> {
    records: Mutex<Vec<T>>,
    has_grown: Condvar,
}

impl<T> Collect<T> {
    /// An empty list.
    pub fn new() -> Self {
        Collect(Arc::new(Shared {
            records: Mutex::default(),
            has_grown: Condvar::new(),
        }))
    }

    /// Removes and returns the records that have arrived.
    pub fn take(&self) -> Vec<T> {
        mem::take(&mut self.lock())
    }

    /// As [`take`](Self::take), once at least `count` records are there or `timeout` has passed.
    pub fn take_at_least(&self, count: usize, timeout: Duration) -> Vec<T> {
        let waited = (self.0.has_grown)
            .wait_timeout_while(self.lock(), timeout, |records| records.len() < count);
        mem::take(&mut waited.unwrap_or_else(PoisonError::into_inner).0)
    }

    fn lock(&self) -> MutexGuard<'_, Vec<T>> {
        lock(&self.0.records)
    }
}

impl<T> Default for Collect<T> {
    fn default() -> Self {
        Collect::new()
    }
}

impl<T> Clone for Collect<T> {
    fn clone(&self) -> Self {
        Collect(self.0.clone())
    }
}

impl<T: Record> Sink<T> for Collect<T> {
    type Commit = ();
    type Writer = Self;

    fn describe(&self) -> String {
        "memory".to_owned()
    }

    fn open(&self, _: &Subtask) -> Result<Self, ConnectorError> {
        Ok(self.clone())
    }
}

impl<T: Record> Writer<T> for Collect<T> {
    type Commit = ();

    fn write(&mut self, records: &mut Intake<'_, T>) -> Result<(), ConnectorError> {
        self.lock().append(&mut records.take());
        self.0.has_grown.notify_all();
        Ok(())
    }
}
