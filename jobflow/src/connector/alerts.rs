//! What a flow's connectors tell the runtime, from any thread.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::sync::lock;

/// An operator and one of its subtasks. Either is `None` for what the flow's coordinator does.
pub(crate) type Waiter = (Option<usize>, Option<usize>);

#[derive(Debug, Default)]
pub(crate) struct Alerts {
    outages: Mutex<BTreeMap<Waiter, String>>,
    wants_checkpoint: AtomicBool,
    has_moved: AtomicBool,
}

impl Alerts {
    /// The first reason stays, as later ones tend to be its consequences.
    pub(crate) fn report_outage(&self, waiter: Waiter, reason: impl ToString) {
        let mut outages = lock(&self.outages);
        outages.entry(waiter).or_insert_with(|| reason.to_string());
    }

    pub(crate) fn end_outage(&self, waiter: Waiter) {
        lock(&self.outages).remove(&waiter);
    }

    pub(crate) fn outages(&self) -> BTreeMap<Waiter, String> {
        lock(&self.outages).clone()
    }

    pub(crate) fn request_checkpoint(&self) {
        self.wants_checkpoint.store(true, SeqCst);
    }

    pub(crate) fn note_move(&self) {
        self.has_moved.store(true, SeqCst);
    }

    pub(crate) fn take_move(&self) -> bool {
        self.has_moved.swap(false, SeqCst)
    }

    pub(crate) fn take_checkpoint_request(&self) -> bool {
        self.wants_checkpoint.swap(false, SeqCst)
    }
}
