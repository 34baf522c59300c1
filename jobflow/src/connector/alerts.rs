//! What a flow's connectors tell the runtime, from any thread.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use tracing::Span;

use crate::logs::FLOW;
use crate::sync::lock;

/// An operator and one of its subtasks. Either is `None` for what the flow's coordinator does. With
/// no operator, the number is that of a process of the cluster which is waited for.
pub(crate) type Waiter = (Option<usize>, Option<usize>);

#[derive(Debug, Default)]
pub(crate) struct Alerts {
    outages: Mutex<BTreeMap<Waiter, String>>,
    wants_checkpoint: AtomicBool,
    has_moved: AtomicBool,
    /// The flow's span, and the names of its operators.
    log: Option<(Span, Vec<String>)>,
}

impl Alerts {
    pub(crate) fn new(flow: Span, operators: Vec<String>) -> Self {
        Alerts {
            log: Some((flow, operators)),
            ..Alerts::default()
        }
    }

    /// The first reason stays, as later ones tend to be its consequences.
    pub(crate) fn report_outage(&self, waiter: Waiter, reason: impl ToString) {
        let mut outages = lock(&self.outages);
        let is_news = outages.keys().all(|other| other.0 != waiter.0);
        outages.entry(waiter).or_insert_with(|| reason.to_string());
        drop(outages);
        if is_news && let Some((flow, operator)) = self.who(waiter) {
            let reason = reason.to_string();
            tracing::warn!(target: FLOW, parent: flow, operator, reason, "waits");
        }
    }

    pub(crate) fn end_outage(&self, waiter: Waiter) {
        let mut outages = lock(&self.outages);
        let is_news =
            outages.remove(&waiter).is_some() && outages.keys().all(|other| other.0 != waiter.0);
        drop(outages);
        if is_news && let Some((flow, operator)) = self.who(waiter) {
            tracing::info!(target: FLOW, parent: flow, operator, "no longer waits");
        }
    }

    fn who(&self, (operator, _): Waiter) -> Option<(&Span, Option<&String>)> {
        let (flow, names) = self.log.as_ref()?;
        Some((flow, operator.and_then(|index| names.get(index))))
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
