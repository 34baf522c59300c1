//! Joining a flow's tasks with bounded crossbeam channels, one for each sender and receiver.

use std::task::Waker;

use crossbeam_channel::{Receiver, Sender, TrySendError, bounded};

use crate::operator::Event;
use crate::plan::{Plan, Route};
use crate::task::{FlowRun, Inlet, Outlet, Wiring};

/// Batches that may wait for one subtask on one edge. It is enough to ride out a thread's turn on
/// other work, and keeps what is in flight within the cache.
const BATCHES_PER_RECEIVER: usize = 16;

/// With fewer, a sender and a receiver would take turns in place of working at once.
const LEAST_CAPACITY: usize = 4;

/// Makes the near ends of channels to other processes, by the edge and the two subtasks.
pub(super) trait Border {
    fn outlet(&mut self, plan: &Plan, edge: usize, from: usize, to: usize) -> Box<dyn Outlet>;
    fn inlet(&mut self, plan: &Plan, edge: usize, from: usize, to: usize) -> Box<dyn Inlet>;
}

/// For each worker, its tasks' channels, in the order of the chains.
pub(crate) fn wire(flow: &FlowRun) -> Vec<Vec<Wiring>> {
    wire_across(flow, None)
}

/// The tasks of other processes get no channels.
pub(super) fn wire_across(flow: &FlowRun, mut border: Option<&mut dyn Border>) -> Vec<Vec<Wiring>> {
    let plan = &flow.plan;
    let unwired = |chain, subtask| Wiring {
        chain,
        subtask,
        inlets: Vec::new(),
        outlets: Vec::new(),
    };
    let mut tasks: Vec<Vec<Wiring>> = (plan.chains.iter().enumerate())
        .map(|(index, chain)| {
            (0..chain.parallelism)
                .map(|subtask| unwired(index, subtask))
                .collect()
        })
        .collect();
    for (index, edge) in plan.edges.iter().enumerate() {
        let senders = plan.chains[edge.from].parallelism;
        // A shuffle by key deals smaller batches, and a watermark after each.
        let events = BATCHES_PER_RECEIVER * if edge.route == Route::ByKey { 2 } else { 1 };
        let capacity = match plan.leads_to_call(edge) {
            true => LEAST_CAPACITY,
            false => LEAST_CAPACITY.max(events / senders.max(2)),
        };
        for from in 0..senders {
            let mut outlets: Vec<Box<dyn Outlet>> = Vec::new();
            for to in plan.receivers(edge, from) {
                let is_local = (plan.spread.is_local(from), plan.spread.is_local(to));
                if let Some(border) = border.as_mut().filter(|_| is_local != (true, true)) {
                    outlets.extend(is_local.0.then(|| border.outlet(plan, index, from, to)));
                    let inlet = is_local
                        .1
                        .then(|| (index, border.inlet(plan, index, from, to)));
                    tasks[edge.to][to].inlets.extend(inlet);
                    continue;
                }
                let (sender, receiver) = bounded(capacity);
                outlets.push(Box::new(End(sender, Peer(flow.wakers[to].clone()))));
                let inlet = End(receiver, Peer(flow.wakers[from].clone()));
                tasks[edge.to][to].inlets.push((index, Box::new(inlet)));
            }
            tasks[edge.from][from].outlets.push((index, outlets));
        }
    }
    let mut workers: Vec<Vec<Wiring>> = (0..plan.workers()).map(|_| Vec::new()).collect();
    for wiring in tasks.into_iter().flatten() {
        workers[wiring.subtask].push(wiring);
    }
    workers
}

/// One end of a channel, and the waker of the worker at the other.
struct End<C>(C, Peer);

/// It is dropped after the channel's end, so that a sender that waits for room finds it gone.
struct Peer(Waker);

impl Drop for Peer {
    fn drop(&mut self) {
        self.0.wake_by_ref();
    }
}

impl Outlet for End<Sender<Event>> {
    fn try_send(&mut self, event: Event) -> Option<Event> {
        match self.0.try_send(event) {
            Err(TrySendError::Full(event)) => return Some(event),
            // A receiver leaves early when the flow is aborted, or has no more use for a table.
            Err(TrySendError::Disconnected(_)) => {}
            Ok(()) => self.1.0.wake_by_ref(),
        }
        None
    }
}

impl Inlet for End<Receiver<Event>> {
    fn try_receive(&mut self) -> Option<Event> {
        self.0.try_recv().ok().inspect(|_| self.1.0.wake_by_ref())
    }
}
