//! The sending end of an edge: it deals records to channels, and never blocks on one.

use std::collections::VecDeque;

use crate::operator::{Context, Event, Operator, Outcome, Signal, Step};
use crate::plan::Route;
use crate::record::{BATCH, Batch};

/// The sending end of a bounded channel.
pub(crate) trait Outlet: Send {
    /// Hands the event back if the channel is full. The host then wakes the task when it has room.
    fn try_send(&mut self, event: Event) -> Option<Event>;
}

/// A shuffle waits until it can give each receiver this many records, but holds no more than the second.
const GATHERED_FOR_EACH: usize = 1024;
const MOST_GATHERED: usize = 2 * BATCH;

pub(super) struct Exchange {
    route: Route,
    lanes: Vec<Lane>,
    /// The lane that a rebalance serves next.
    turn: usize,
    /// Records that wait to be dealt by key.
    gathered: Option<Batch>,
    /// Only the latest matters, so it waits for the next deal or flush.
    watermark: Option<i64>,
    /// Copies a batch, for a broadcast.
    copy: Option<fn(&Batch) -> Batch>,
    /// It leads to a slow call, for which full batches would only be a longer queue.
    pub(super) is_prompt: bool,
    /// Whether the current event has been dealt, and only waits for room.
    is_dealt: bool,
}

struct Lane {
    outlet: Box<dyn Outlet>,
    /// What did not fit in the channel. No input is taken until it has gone.
    overflow: VecDeque<Event>,
}

impl Exchange {
    pub(super) fn new(
        route: Route,
        copy: Option<fn(&Batch) -> Batch>,
        outlets: Vec<Box<dyn Outlet>>,
        subtask: usize,
    ) -> Self {
        let lane = |outlet| Lane {
            outlet,
            overflow: VecDeque::new(),
        };
        Exchange {
            route,
            lanes: outlets.into_iter().map(lane).collect(),
            turn: subtask,
            gathered: None,
            watermark: None,
            copy: copy.filter(|_| route == Route::Broadcast),
            is_prompt: false,
            is_dealt: false,
        }
    }

    fn deal(&mut self, mut batch: Batch) {
        // A record that is late must not get ahead of the watermark that makes it so.
        if let Some(watermark) = self.watermark
            && (batch.times.iter()).fold(false, |is_behind, &time| is_behind | (time <= watermark))
        {
            self.deal_gathered();
        }
        let lanes = self.lanes.len();
        if let Some(copy) = self.copy {
            for lane in &mut self.lanes {
                lane.overflow.push_back(Event::Records(copy(&batch)));
            }
            return;
        }
        if lanes == 1 || self.route != Route::ByKey {
            // In runs, so that even a few slow records are spread.
            let share = batch.len().div_ceil(lanes);
            while !batch.is_empty() {
                let run = batch.split_front(share);
                self.lanes[self.turn % lanes]
                    .overflow
                    .push_back(Event::Records(run));
                self.turn = self.turn % lanes + 1;
            }
            return self.deal_gathered();
        }
        if self.is_prompt || batch.ticket.is_some() {
            self.deal_gathered();
            self.gathered = Some(batch);
            return self.deal_gathered();
        }
        let gathered = match &mut self.gathered {
            Some(gathered) => {
                gathered.append(batch);
                gathered
            }
            None => self.gathered.insert(batch),
        };
        if gathered.len() >= MOST_GATHERED.min(GATHERED_FOR_EACH * lanes) {
            self.deal_gathered();
        }
    }

    fn deal_gathered(&mut self) {
        if let Some(gathered) = self.gathered.take() {
            let parts = gathered.scatter(self.lanes.len());
            for (lane, part) in self.lanes.iter_mut().zip(parts) {
                if !part.is_empty() {
                    lane.overflow.push_back(Event::Records(part));
                }
            }
        }
        if let Some(watermark) = self.watermark.take() {
            self.tell_all(Signal::Watermark(watermark));
        }
    }

    fn tell_all(&mut self, signal: Signal) {
        for lane in &mut self.lanes {
            lane.overflow.push_back(Event::Signal(signal));
        }
    }

    /// Returns whether everything has gone.
    fn send(&mut self) -> bool {
        for lane in &mut self.lanes {
            while let Some(event) = lane.overflow.pop_front() {
                if let Some(event) = lane.outlet.try_send(event) {
                    lane.overflow.push_front(event);
                    break;
                }
            }
        }
        self.is_dealt = self.lanes.iter().any(|lane| !lane.overflow.is_empty());
        !self.is_dealt
    }
}

impl Operator for Exchange {
    fn process(&mut self, batch: &mut Batch, _: &mut Context) -> Outcome {
        if !self.is_dealt {
            self.deal(batch.take());
        }
        Ok(if self.send() {
            Step::Done
        } else {
            Step::Blocked
        })
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Outcome {
        if !self.is_dealt {
            match signal {
                Signal::Watermark(time) => self.watermark = Some(time),
                _ => self.deal_gathered(),
            }
            if !matches!(signal, Signal::Watermark(_) | Signal::Flush) {
                self.tell_all(signal);
            }
        }
        if self.send() {
            cx.forward(signal)
        } else {
            Ok(Step::Blocked)
        }
    }
}
