//! Every join. The sides race each other, so none of their events is late.

use super::feed::{Arrival, Event, Feed, Wiring};
use super::naive::{Group, Model};
use super::windows::{Windowable, any_shape};
use super::*;

struct Sides {
    feeds: [Feed; 2],
    left: Vec<Arrival>,
    right: Vec<Arrival>,
    expected: Expected,
}

fn sides(random: &mut Rng) -> Sides {
    let feeds = [(); 2].map(|()| {
        let (wiring, count) = (Wiring::parallel(random), random.u64(..100));
        Feed::of(random, wiring, count)
    });
    let mut expected = Expected::default();
    let [left, right] = (feeds.each_ref()).map(|feed| feed.arrivals(true, &mut expected));
    Sides {
        feeds,
        left,
        right,
        expected,
    }
}

fn row(window: Window, left: &Event, right: Option<&Event>) -> Row {
    let values = [left].into_iter().chain(right).map(|event| event.id);
    Row {
        key: left.key,
        window,
        values: values.collect(),
    }
}

fn events(arrivals: &[Arrival]) -> Vec<Event> {
    arrivals.iter().map(|arrival| arrival.event).collect()
}

fn pair_up(window: Window, lefts: &[Event], rights: &[Event], keeps_left: bool) -> Vec<Row> {
    let mut rows = Vec::new();
    for left in lefts {
        let partners = || rights.iter().filter(|right| right.key == left.key);
        rows.extend(partners().map(|right| row(window, left, Some(right))));
        if keeps_left && partners().count() == 0 {
            rows.push(row(window, left, None));
        }
    }
    rows
}

fn interval_join(random: &mut Rng) -> Case {
    let Sides {
        feeds,
        left,
        right,
        mut expected,
    } = sides(random);
    let [before, after] = [(); 2].map(|()| pick(random, [0, 1, 5, 40]));
    let paired =
        |left: &Event, right: &Event| row(instant(left.time.max(right.time)), left, Some(right));
    for left in events(&left) {
        for right in events(&right) {
            if left.key == right.key && (-before..=after).contains(&(right.time - left.time)) {
                expected.rows.push(paired(&left, &right));
            }
        }
    }
    expected.ok = (left.len() + right.len()) as u64;
    Case::new(
        random,
        (before, after, feeds.clone()),
        expected,
        move |env| {
            let [left, right] = feeds.each_ref().map(|feed| feed.keyed(env));
            let pairs = left.interval_join(right, length(before), length(after));
            pairs
                .name(SUBJECT)
                .map(move |(left, right)| paired(left, right))
        },
    )
}

fn window_join(random: &mut Rng) -> Case {
    let Sides {
        feeds,
        left,
        right,
        mut expected,
    } = sides(random);
    let (shape, keeps_left) = (any_shape(random), random.bool());
    let model = Model {
        shape,
        lateness: 0,
        lifts: false,
        expected: &mut expected,
    };
    for Group { window, events, .. } in model.groups(&[&left[..], &right].concat()) {
        let is_left = |event: &Event| left.iter().any(|left| left.event.id == event.id);
        let (lefts, rights): (Vec<_>, Vec<_>) = events.into_iter().partition(is_left);
        expected
            .rows
            .extend(pair_up(window, &lefts, &rights, keeps_left));
    }
    Case::new(
        random,
        (shape, keeps_left, feeds.clone()),
        expected,
        move |env| {
            let [left, right] = feeds.each_ref().map(|feed| feed.keyed(env));
            let left = left.shaped(shape);
            match keeps_left {
                true => (left.left_join(right).name(SUBJECT))
                    .map(|pair| row(pair.window, &pair.value.0, pair.value.1.as_ref())),
                false => (left.join(right).name(SUBJECT))
                    .map(|pair| row(pair.window, &pair.value.0, Some(&pair.value.1))),
            }
        },
    )
}

fn whole_join(random: &mut Rng) -> Case {
    let Sides {
        feeds,
        left,
        right,
        mut expected,
    } = sides(random);
    let (window, keeps_left) = (instant(0), random.bool());
    expected.rows = pair_up(window, &events(&left), &events(&right), keeps_left);
    expected.ok = (left.len() + right.len()) as u64;
    Case::new(random, (keeps_left, feeds.clone()), expected, move |env| {
        let [left, right] = feeds.each_ref().map(|feed| feed.keyed(env));
        match keeps_left {
            true => (left.left_join(right).name(SUBJECT))
                .map(move |(left, right)| row(window, left, right.as_ref())),
            false => (left.join(right).name(SUBJECT))
                .map(move |(left, right)| row(window, left, Some(right))),
        }
    })
}

#[test]
fn interval_joins() {
    check(150, interval_join);
}

#[test]
fn window_joins() {
    check(60, window_join);
}

#[test]
fn joins_of_whole_inputs() {
    check(30, whole_join);
}

#[test]
fn windows_over_joins() {
    check(40, |random| {
        pick(random, [interval_join, window_join])(random).windowed(random)
    });
}
