//! Random input: its events, their disorder and faults, and the way by which they get their times.

use std::fmt;

use fastrand::Rng;
use jobflow::prelude::*;
use serde::{Deserialize, Serialize};

use super::script::Script;
use super::{Expected, Loss, length, pick};

/// The watermark before there is one.
pub(super) const NO_WATERMARK: i64 = i64::MIN / 2;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Event {
    pub(super) id: u64,
    pub(super) key: u8,
    pub(super) time: i64,
    /// Random, so that a sum tells which events are in it.
    pub(super) weight: u64,
    pub(super) fails_in: Option<Stage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Stage {
    Time,
    Key,
    /// The closure of the operator under test.
    Closure,
}

impl Event {
    pub(super) fn pass(&self, stage: Stage) -> Result<&Self, Failure> {
        match self.fails_in == Some(stage) {
            true if self.id.is_multiple_of(2) => panic!("injected"),
            true => Err("injected".into()),
            false => Ok(self),
        }
    }
}

/// An event as it reaches the operator under test.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub(super) event: Event,
    pub(super) watermark: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wiring {
    /// One split on one subtask. Only here are the order and the watermarks known, so only here may
    /// events be late.
    Serial,
    Direct,
    Mapped,
    Rebalanced,
    UnionBeforeTime,
    UnionAfterTime,
}

impl Wiring {
    pub(super) fn parallel(random: &mut Rng) -> Self {
        use Wiring::*;
        pick(
            random,
            [Direct, Mapped, Rebalanced, UnionBeforeTime, UnionAfterTime],
        )
    }
}

#[derive(Clone)]
pub(super) struct Feed {
    splits: Vec<Vec<Event>>,
    wiring: Wiring,
    lag: Option<i64>,
    most_per_poll: usize,
}

impl Feed {
    /// Some hundreds of events at most, a few milliseconds apart, on both sides of the epoch.
    pub(super) fn new(random: &mut Rng, wiring: Wiring) -> Self {
        let count = random.u64(..250);
        Feed::of(random, wiring, count)
    }

    pub(super) fn of(random: &mut Rng, wiring: Wiring, count: u64) -> Self {
        let splits = match wiring {
            Wiring::Serial => 1,
            // More than are opened at once, and some of them empty.
            _ => pick(random, [1, 2, 3, 7, 40]),
        };
        let mut splits = vec![Vec::new(); splits];
        let (keys, step) = (pick(random, [1, 3, 20]), pick(random, [1, 3, 10]));
        let disorder = pick(random, [0, 5, 20, 60]);
        let (first_id, mut now) = (random.u64(..1 << 40), -random.i64(0..200));
        for id in first_id..first_id + count {
            now += random.i64(0..=step) + if random.u8(..40) == 0 { 70 } else { 0 };
            let stage = pick(random, [Stage::Time, Stage::Key, Stage::Closure]);
            let event = Event {
                id,
                key: random.u8(..keys),
                time: now - random.i64(0..=disorder),
                weight: random.u64(..1 << 40),
                fails_in: (random.u64(..count.max(20)) < 8).then_some(stage),
            };
            let split = random.usize(..splits.len());
            splits[split].push(event);
        }
        let lag = match wiring {
            Wiring::Serial => Some(random.i64(0..=disorder / 2)),
            _ => (random.u8(..5) > 0).then_some(disorder),
        };
        Feed {
            splits,
            wiring,
            lag,
            most_per_poll: pick(random, [1, 4, 30, 2000]),
        }
    }

    pub(super) fn events_mut(&mut self) -> impl Iterator<Item = &mut Event> {
        self.splits.iter_mut().flatten()
    }

    /// Makes each millisecond `unit` long, and moves the epoch to `origin`.
    pub(super) fn stretch(&mut self, unit: i64, origin: i64) {
        for event in self.events_mut() {
            event.time = event.time * unit + origin;
        }
        self.lag = self.lag.map(|lag| lag * unit);
    }

    pub(super) fn timed(&self, env: &Env) -> Stream<Event> {
        let source = |splits: &[Vec<Event>]| env.source(Script::new(splits, self.most_per_poll));
        let time = |events: Stream<Event>| {
            let timed = events.try_event_time(|event| Ok(event.pass(Stage::Time)?.time));
            match self.lag {
                Some(lag) => timed.out_of_order(length(lag)),
                None => timed,
            }
        };
        let (front, back) = self.splits.split_at(self.splits.len() / 2);
        match self.wiring {
            Wiring::Serial => time(source(&self.splits).parallelism(1)),
            Wiring::Direct => time(source(&self.splits)),
            Wiring::Mapped => time(source(&self.splits).map(|event| *event).parallelism(2)),
            Wiring::Rebalanced => time(source(&self.splits).rebalance()),
            Wiring::UnionBeforeTime => time(source(front).union(source(back))),
            Wiring::UnionAfterTime => time(source(front)).union(time(source(back))),
        }
    }

    pub(super) fn keyed(&self, env: &Env) -> KeyedStream<u8, Event> {
        by_key(self.timed(env))
    }

    /// What comes of [`keyed`](Self::keyed) or, with the key 0, of [`timed`](Self::timed).
    pub(super) fn arrivals(&self, is_keyed: bool, expected: &mut Expected) -> Vec<Arrival> {
        let (mut arrivals, mut watermark) = (Vec::new(), NO_WATERMARK);
        for &event in self.splits.iter().flatten() {
            expected.read += 1;
            let fails_in = |stage| event.fails_in == Some(stage);
            if fails_in(Stage::Time) || (is_keyed && fails_in(Stage::Key)) {
                expected.losses.push(Loss::Failed { id: event.id });
            } else {
                let key = if is_keyed { event.key } else { 0 };
                let event = Event { key, ..event };
                arrivals.push(Arrival { event, watermark });
            }
            // An event that fails later has moved the watermark by then.
            if let (Wiring::Serial, Some(lag), false) =
                (self.wiring, self.lag, fails_in(Stage::Time))
            {
                watermark = watermark.max(event.time - lag - 1);
            }
        }
        arrivals
    }
}

pub(super) fn by_key(events: Stream<Event>) -> KeyedStream<u8, Event> {
    events.try_key_by(|event| Ok(event.pass(Stage::Key)?.key))
}

impl fmt::Debug for Feed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (splits, events) = (self.splits.len(), self.splits.concat().len());
        write!(
            f,
            "{events} events in {splits} splits, {} a poll, {:?}, lag {:?}",
            self.most_per_poll, self.wiring, self.lag
        )
    }
}
