//! The receiving end of a chain: many channels made one stream.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::operator::{Board, Event, Setup, Signal, SplitId, SplitNews, Wants};
use crate::record::Batch;
use crate::time::{BEFORE_TIME, Frontier};

/// The receiving end of a channel. The host wakes the task when there is something to receive.
/// Once it is dropped, the host discards what is sent to it.
pub(crate) trait Inlet: Send {
    fn try_receive(&mut self) -> Option<Event>;
}

pub(super) struct Channel {
    pub(super) inlet: Box<dyn Inlet>,
    /// Which input of the chain's first node it belongs to.
    pub(super) input: usize,
    pub(super) is_table: bool,
}

/// A channel that has not ended.
struct Open {
    channel: Channel,
    number: u64,
    has_caught_up: bool,
    /// Its barrier has come, so it is not read until the others' have.
    is_held: bool,
}

pub(super) struct Gate {
    node: usize,
    wants: Wants,
    is_timed: bool,
    board: Arc<Board>,
    /// Those of a table come first.
    open: Vec<Open>,
    /// How many there were at the start.
    channels: u64,
    /// Where the search starts, so that every channel gets its turn.
    next: usize,
    frontier: Frontier,
    /// Signals that go before anything else.
    queued: VecDeque<Signal>,
    /// The checkpoint whose barrier some channels have given.
    aligning: Option<u64>,
    awaits_table: bool,
    has_caught_up: bool,
    /// How the stream will end: it is complete only if every channel's was.
    ending: Option<Signal>,
}

impl Gate {
    pub(super) fn new(mut channels: Vec<Channel>, setup: &Setup, board: Arc<Board>) -> Self {
        channels.sort_by_key(|channel| !channel.is_table);
        let open = |(number, channel)| Open {
            channel,
            number,
            has_caught_up: false,
            is_held: false,
        };
        let mut gate = Gate {
            node: setup.node,
            wants: setup.wants,
            is_timed: setup.is_timed,
            board,
            channels: channels.len() as u64,
            awaits_table: channels.iter().any(|channel| channel.is_table),
            open: (0..).zip(channels).map(open).collect(),
            next: 0,
            frontier: Frontier::new(),
            queued: VecDeque::new(),
            aligning: None,
            has_caught_up: false,
            ending: Some(Signal::End),
        };
        gate.announce_lanes();
        gate
    }

    /// Replaces the stream's first lane by one for each channel.
    fn announce_lanes(&mut self) {
        for open in self.open.iter().filter(|open| !open.channel.is_table) {
            self.frontier.advance(open.number, BEFORE_TIME);
            if self.wants.splits {
                let lane = self.lane(0, open.number);
                self.queued
                    .push_back(Signal::Split(lane, SplitNews::Exists));
            }
        }
        if self.wants.splits {
            self.queued.push_back(Signal::Split(0, SplitNews::Ended));
        }
    }

    /// A split's records may come by several channels, each at its own pace.
    fn lane(&self, lane: u64, channel: u64) -> u64 {
        let path = (lane >> SplitId::BITS).wrapping_mul(self.channels) + channel + 1;
        path << SplitId::BITS | u64::from(lane as SplitId)
    }

    pub(super) fn is_closed(&self) -> bool {
        self.ending.is_none()
    }

    pub(super) fn next(&mut self) -> Option<Event> {
        loop {
            if let Some(signal) = self.queued.pop_front() {
                return Some(Event::Signal(signal));
            }
            match self.receive() {
                Some((index, Event::Records(batch))) => {
                    return Some(Event::Records(self.label(batch, index)));
                }
                Some((_, casualty @ Event::Casualty(_))) => return Some(casualty),
                Some((index, Event::Signal(signal))) => self.hear(signal, index),
                None => {
                    // A table may go on for ever, and those downstream must not wait for it.
                    let is_over = self.open.iter().all(|open| open.channel.is_table);
                    let ending = self.ending.take_if(|_| is_over)?;
                    self.open.clear();
                    return Some(Event::Signal(ending));
                }
            }
        }
    }

    /// A change to a table is taken before any record that it could apply to.
    fn receive(&mut self) -> Option<(usize, Event)> {
        let count = self.open.len();
        let tables = self.open.partition_point(|open| open.channel.is_table);
        let start = self.next;
        let in_turn = (0..count).map(|step| (start + step) % count);
        (0..tables).chain(in_turn).find_map(|index| {
            let open = Some(&mut self.open[index]).filter(|open| !open.is_held)?;
            let event = open.channel.inlet.try_receive()?;
            self.next = index + 1;
            Some((index, event))
        })
    }

    fn label(&self, mut batch: Batch, index: usize) -> Batch {
        let open = &self.open[index];
        batch.input = open.channel.input;
        batch.lane = match self.wants.splits {
            true => self.lane(batch.lane, open.number),
            false => 0,
        };
        // A union has event times only if all its inputs have.
        if !self.is_timed {
            batch.times = Vec::new();
        }
        batch
    }

    fn hear(&mut self, signal: Signal, index: usize) {
        let number = self.open[index].number;
        match signal {
            Signal::Split(lane, news) => {
                let lane = self.lane(lane, number);
                return self.queued.push_back(Signal::Split(lane, news));
            }
            Signal::Watermark(time) => self.frontier.advance(number, time),
            Signal::Idle => self.frontier.idle(number),
            Signal::CaughtUp => {
                self.open[index].has_caught_up = true;
                self.check_caught_up();
            }
            Signal::Barrier(checkpoint) => {
                self.open[index].is_held = true;
                self.aligning = Some(checkpoint);
            }
            Signal::End => {
                self.open.remove(index);
                self.frontier.end(number);
                self.check_caught_up();
                if self.wants.splits {
                    let lane = self.lane(0, number);
                    self.queued.push_back(Signal::Split(lane, SplitNews::Ended));
                }
            }
            // Its watermark stays, as the rest of its records will come in a later run.
            Signal::Halt => {
                self.open.remove(index);
                self.ending = Some(signal);
            }
            Signal::Pull(_) | Signal::Tick | Signal::Flush => {}
        }
        while self.wants.watermarks
            && let Some(progress) = self.frontier.progress()
        {
            self.queued.push_back(progress.into());
        }
        if self.open.iter().all(|open| open.is_held)
            && let Some(checkpoint) = self.aligning.take()
        {
            self.open.iter_mut().for_each(|open| open.is_held = false);
            self.queued.push_back(Signal::Barrier(checkpoint));
        }
    }

    fn check_caught_up(&mut self) {
        if self.ending == Some(Signal::Halt) {
            return;
        }
        let behind = || self.open.iter().filter(|open| !open.has_caught_up);
        if self.awaits_table && !behind().any(|open| open.channel.is_table) {
            self.board.table_caught_up(self.node);
            self.awaits_table = false;
        }
        let has_caught_up = self.open.iter().all(|open| open.has_caught_up);
        if has_caught_up && !self.has_caught_up && !self.open.is_empty() {
            self.has_caught_up = true;
            self.queued.push_back(Signal::CaughtUp);
        }
    }
}
