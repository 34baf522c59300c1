//! Every shape of window, with every way of summing one up.

use std::collections::BTreeSet;

use jobflow::{Key, WindowShape, WindowedStream};

use super::feed::{Arrival, Event, Feed, NO_WATERMARK, Stage, Wiring, by_key};
use super::naive::{Group, Model, Shape};
use super::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fold {
    Count,
    Sum,
    Distinct,
    Reduce,
    Apply,
}

#[derive(Clone, Copy, Debug)]
struct Windows {
    shape: Shape,
    lateness: i64,
    fold: Fold,
    is_keyed: bool,
}

/// Any shape in event time.
pub(super) fn any_shape(random: &mut Rng) -> Shape {
    pick(random, [tumbling, few_panes, many_panes, hopping, sessions])(random)
}

fn grid(random: &mut Rng, size: i64, slide: i64) -> Shape {
    let offset = random.i64(0..2 * slide) * random.i64(0..2);
    Shape::Grid {
        size,
        slide,
        offset,
    }
}

fn tumbling(random: &mut Rng) -> Shape {
    let size = pick(random, [1, 7, 10, 50]);
    grid(random, size, size)
}

fn few_panes(random: &mut Rng) -> Shape {
    let (size, slide) = pick(random, [(10, 5), (10, 4), (21, 20), (24, 3)]);
    grid(random, size, slide)
}

fn many_panes(random: &mut Rng) -> Shape {
    let (size, slide) = pick(random, [(9, 1), (40, 4), (50, 3), (95, 10)]);
    grid(random, size, slide)
}

/// There are gaps between the windows.
fn hopping(random: &mut Rng) -> Shape {
    let (size, slide) = pick(random, [(1, 2), (3, 10), (19, 20)]);
    grid(random, size, slide)
}

fn sessions(random: &mut Rng) -> Shape {
    let gap = pick(random, [1, 3, 8, 25]);
    Shape::Sessions { gap }
}

/// What can be cut into windows.
pub(super) trait Windowable: Sized {
    type Key;

    fn cut(self, shape: impl WindowShape) -> WindowedStream<Self::Key, Event>;

    fn shaped(self, shape: Shape) -> WindowedStream<Self::Key, Event> {
        match shape {
            Shape::Grid {
                size,
                slide,
                offset,
            } if size == slide => self.cut(Tumbling::of(length(size)).offset(length(offset))),
            Shape::Grid {
                size,
                slide,
                offset,
            } => self.cut(
                Sliding::of(length(size))
                    .every(length(slide))
                    .offset(length(offset)),
            ),
            Shape::Days { size: 1, zone } => self.cut(Tumbling::of(days(1)).in_zone(zone)),
            Shape::Days { size, zone } => {
                self.cut(Sliding::of(days(size as u64)).every(days(1)).in_zone(zone))
            }
            Shape::Sessions { gap } => self.cut(Session::gap(length(gap))),
            Shape::Records { size, slide } if size == slide => {
                self.cut(Tumbling::records(size as u64))
            }
            Shape::Records { size, slide } => {
                self.cut(Sliding::records(size as u64).every(slide as u64))
            }
        }
    }
}

impl Windowable for Stream<Event> {
    type Key = ();

    fn cut(self, shape: impl WindowShape) -> WindowedStream<(), Event> {
        self.window(shape)
    }
}

impl Windowable for KeyedStream<u8, Event> {
    type Key = u8;

    fn cut(self, shape: impl WindowShape) -> WindowedStream<u8, Event> {
        self.window(shape)
    }
}

impl Windows {
    fn new(random: &mut Rng, shape: Shape) -> Self {
        use Fold::*;
        Windows {
            shape,
            lateness: pick(random, [0, 0, 0, 1, 6, 30]),
            fold: pick(random, [Count, Sum, Distinct, Reduce, Apply]),
            is_keyed: random.u8(..4) > 0,
        }
    }

    fn build(self, events: Stream<Event>, name: &str) -> Stream<Row> {
        match self.is_keyed {
            true => self.fold(by_key(events).shaped(self.shape), name, |key| *key),
            false => self.fold(events.shaped(self.shape), name, |()| 0),
        }
    }

    fn fold<K: Key>(
        self,
        mut windows: WindowedStream<K, Event>,
        name: &str,
        key: fn(&K) -> u8,
    ) -> Stream<Row> {
        if self.lateness > 0 {
            windows = windows.allowed_lateness(length(self.lateness));
        }
        let row = move |of: &K, window, values| Row {
            key: key(of),
            window,
            values,
        };
        match self.fold {
            Fold::Count => {
                (windows.count().name(name)).map(move |w| row(&w.key, w.window, vec![w.value]))
            }
            Fold::Sum => windows
                .try_aggregate(|event| Ok(Sum(event.pass(Stage::Closure)?.weight)))
                .name(name)
                .map(move |w| row(&w.key, w.window, vec![w.value.0])),
            Fold::Distinct => windows
                .try_aggregate(|event| Ok(Distinct::of(event.pass(Stage::Closure)?.weight % 16)))
                .name(name)
                .map(move |w| {
                    let mut values = Vec::from_iter(w.value.iter().copied());
                    values.sort();
                    row(&w.key, w.window, values)
                }),
            Fold::Reduce => windows
                .reduce(|total, event| Event {
                    weight: total.weight.wrapping_add(event.weight),
                    ..*total
                })
                .name(name)
                .map(move |w| row(&w.key, w.window, vec![w.value.weight])),
            Fold::Apply => windows
                .apply(move |_, _, events| self.listing(events))
                .name(name)
                .map(move |w| row(&w.key, w.window, w.value.clone())),
        }
    }

    /// Events of the same time may come in any order, unless the window counts them.
    fn listing(self, events: &[Event]) -> Vec<u64> {
        if let Shape::Records { .. } = self.shape {
            return events.iter().map(|event| event.id).collect();
        }
        let moments = events.chunk_by(|a, b| a.time == b.time);
        moments
            .map(|same| same.iter().map(|event| event.id).sum())
            .collect()
    }

    fn model(self, arrivals: &[Arrival], expected: &mut Expected) {
        let model = Model {
            shape: self.shape,
            lateness: self.lateness,
            lifts: matches!(self.fold, Fold::Sum | Fold::Distinct),
            expected,
        };
        for Group {
            key,
            window,
            mut events,
        } in model.groups(arrivals)
        {
            if !matches!(self.shape, Shape::Records { .. }) {
                events.sort_by_key(|event| event.time);
            }
            let mut weights = events.iter().map(|event| event.weight);
            let values = match self.fold {
                Fold::Count => Some(vec![events.len() as u64]),
                Fold::Sum => weights.try_fold(0, u64::checked_add).map(|sum| vec![sum]),
                Fold::Distinct => {
                    Some(Vec::from_iter(BTreeSet::from_iter(weights.map(|w| w % 16))))
                }
                Fold::Reduce => Some(vec![weights.fold(0, u64::wrapping_add)]),
                Fold::Apply => Some(self.listing(&events)),
            };
            match values {
                Some(values) => expected.rows.push(Row {
                    key,
                    window,
                    values,
                }),
                None => expected.losses.push(Loss::Result { key, window }),
            }
        }
    }

    fn over(self, feed: Feed, random: &mut Rng) -> Case {
        let mut expected = Expected::default();
        self.model(&feed.arrivals(self.is_keyed, &mut expected), &mut expected);
        Case::new(random, (self, feed.clone()), expected, move |env| {
            self.build(feed.timed(env), SUBJECT)
        })
    }
}

impl Case {
    /// Puts its rows through further windows, which shows that they have the right times and come
    /// before the watermarks that pass them. Or they first get times that run backwards, which the
    /// old watermarks must not make late.
    pub(super) fn windowed(mut self, random: &mut Rng) -> Case {
        let shape = any_shape(random);
        let windows = Windows::new(random, shape);
        let direction = pick(random, [1, 1, -1]);
        let event = move |row: &Row| Event {
            id: row.values.len() as u64,
            key: if windows.is_keyed { row.key % 2 } else { 0 },
            time: (row.window.end - 1) * direction,
            weight: row.values.iter().map(|value| value % 1_000_003).sum(),
            fails_in: None,
        };
        let arrival = |row| Arrival {
            event: event(row),
            watermark: NO_WATERMARK,
        };
        let mut second = Expected::default();
        windows.model(
            &Vec::from_iter(self.expected.rows.iter().map(arrival)),
            &mut second,
        );
        self.expected.rows = second.rows;
        self.label += &format!(", then {windows:?} in direction {direction}");
        let first = self.flow;
        self.flow = Arc::new(move |env| {
            let mut events = first(env).map(event);
            if direction < 0 {
                events = events.event_time(|event| event.time);
            }
            windows.build(events, "second")
        });
        self
    }
}

fn any_wiring(random: &mut Rng) -> Wiring {
    match random.bool() {
        true => Wiring::Serial,
        false => Wiring::parallel(random),
    }
}

fn case(random: &mut Rng, shape: fn(&mut Rng) -> Shape) -> Case {
    let (shape, wiring) = (shape(random), any_wiring(random));
    Windows::new(random, shape).over(Feed::new(random, wiring), random)
}

#[test]
fn tumbling_windows() {
    check(80, |random| case(random, tumbling));
}

#[test]
fn sliding_windows_of_few_panes() {
    check(80, |random| case(random, few_panes));
}

#[test]
fn sliding_windows_of_many_panes() {
    check(80, |random| case(random, many_panes));
}

#[test]
fn sliding_windows_with_gaps() {
    check(40, |random| case(random, hopping));
}

#[test]
fn session_windows() {
    check(120, |random| case(random, sessions));
}

#[test]
fn windows_of_records() {
    check(80, |random| {
        let (size, slide) = pick(random, [(1, 1), (5, 5), (6, 2), (7, 3), (19, 2), (2, 5)]);
        let mut windows = Windows::new(random, Shape::Records { size, slide });
        windows.lateness = 0;
        windows.over(Feed::new(random, Wiring::Serial), random)
    });
}

#[test]
fn calendar_days_across_changes_of_the_clock() {
    const HALF_AN_HOUR: i64 = 30 * 60 * 1000;
    let changes = [
        ("America/New_York", "2013-03-10T07:00:00Z"),
        ("America/New_York", "2013-11-03T06:00:00Z"),
        // No midnight, two midnights, and a change of half an hour.
        ("America/Sao_Paulo", "2018-11-04T03:00:00Z"),
        ("America/Havana", "2022-11-06T05:00:00Z"),
        ("Australia/Lord_Howe", "2023-04-01T15:00:00Z"),
    ];
    check(50, |random| {
        let ((zone, change), size) = (pick(random, changes), pick(random, [1, 1, 3, 9]));
        let change: jiff::Timestamp = change.parse().unwrap();
        let wiring = any_wiring(random);
        let mut feed = Feed::new(random, wiring);
        feed.stretch(HALF_AN_HOUR, change.as_millisecond());
        let mut windows = Windows::new(random, Shape::Days { size, zone });
        windows.lateness *= HALF_AN_HOUR;
        windows.over(feed, random)
    });
}

#[test]
fn a_sum_that_overflows_costs_one_result() {
    check(60, |random| {
        let (shape, wiring) = (any_shape(random), any_wiring(random));
        let mut feed = Feed::new(random, wiring);
        for event in feed.events_mut().filter(|event| event.weight % 6 == 0) {
            event.weight += 1 << 63;
        }
        let mut windows = Windows::new(random, shape);
        windows.fold = Fold::Sum;
        windows.over(feed, random)
    });
}

#[test]
fn input_of_many_batches() {
    check(12, |random| {
        let (shape, wiring) = (any_shape(random), any_wiring(random));
        Windows::new(random, shape).over(Feed::of(random, wiring, 4000), random)
    });
}

#[test]
fn windows_over_windows() {
    check(80, |random| {
        let (shape, wiring) = (any_shape(random), Wiring::parallel(random));
        let first = Windows::new(random, shape).over(Feed::new(random, wiring), random);
        first.windowed(random)
    });
}
