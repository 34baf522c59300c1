//! Handing dead letters back to the tasks of a flow.
//!
//! A task takes a parcel between two barriers and names its letters in its next snapshot. So a
//! checkpoint has a letter's effects if and only if it counts the letter as redriven.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard};

use super::Task;
use crate::operator::Event;
use crate::record::Batch;
use crate::sync::lock;

/// Letters of one segment that enter at one node.
pub(crate) struct Parcel {
    pub(crate) node: usize,
    pub(crate) batch: Batch,
    pub(crate) segment: String,
    pub(crate) numbers: Vec<u64>,
}

#[derive(Default)]
pub(crate) struct Post {
    /// By chain and subtask.
    parcels: Mutex<BTreeMap<(usize, usize), VecDeque<Parcel>>>,
    has_parcels: AtomicBool,
    has_been_used: AtomicBool,
    /// The sources that feed no table are not read.
    is_only_input: AtomicBool,
}

impl Post {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<(usize, usize), VecDeque<Parcel>>> {
        lock(&self.parcels)
    }

    /// The caller wakes the task.
    pub(crate) fn send(&self, task: (usize, usize), parcel: Parcel) {
        let mut parcels = self.lock();
        parcels.entry(task).or_default().push_back(parcel);
        self.has_parcels.store(true, SeqCst);
        self.has_been_used.store(true, SeqCst);
    }

    pub(crate) fn has_been_used(&self) -> bool {
        self.has_been_used.load(SeqCst)
    }

    /// Takes back what waits for these tasks.
    pub(crate) fn recall(&self, is_gone: impl Fn((usize, usize)) -> bool) -> Vec<Parcel> {
        let mut parcels = self.lock();
        let recalled = parcels.extract_if(.., |&task, _| is_gone(task));
        let recalled = recalled.flat_map(|(_, queue)| queue).collect();
        self.has_parcels.store(!parcels.is_empty(), SeqCst);
        recalled
    }

    pub(crate) fn is_empty(&self) -> bool {
        !self.has_parcels.load(SeqCst)
    }

    pub(crate) fn pause_sources(&self, is_paused: bool) {
        self.is_only_input.store(is_paused, SeqCst);
    }

    fn take(&self, task: (usize, usize)) -> Option<Parcel> {
        let mut parcels = self.lock();
        let queue = parcels.get_mut(&task)?;
        let parcel = queue.pop_front();
        if queue.is_empty() {
            parcels.remove(&task);
        }
        self.has_parcels.store(!parcels.is_empty(), SeqCst);
        parcel
    }
}

impl Task {
    /// Call it when the chain is drained and not at a barrier. Returns whether there was one.
    #[inline]
    pub(super) fn take_parcel(&mut self) -> bool {
        let post = &self.flow.post;
        if post.is_empty() || !self.awaited_tables.is_empty() || self.flow.is_halting() {
            return false;
        }
        let Some(parcel) = post.take(self.id) else {
            return false;
        };
        // An exchange has the number of the node that it sends from, and comes after that.
        let stages = &mut self.chain.stages;
        let Some(stage) = stages.iter_mut().find(|stage| stage.node == parcel.node) else {
            unreachable!("a parcel is sent to the chain of its node");
        };
        stage.receive(Event::Records(parcel.batch));
        let redriven = &mut self.chain.mail.redriven;
        (parcel.numbers.iter()).for_each(|&number| redriven.insert(&parcel.segment, number));
        true
    }

    pub(super) fn is_paused(&self) -> bool {
        self.flow.post.is_only_input.load(SeqCst)
            && !self.flow.plan.setups[self.chain.stages[0].node].feeds_a_table
    }
}
