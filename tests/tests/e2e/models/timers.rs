//! State and timers, with closures that fail after they have changed both and emitted.

use std::collections::BTreeMap;

use super::feed::{Arrival, Feed, Stage, Wiring};
use super::*;

/// For each bucket of time, its events' weights and its timer.
type Buckets = Map<i64, (u64, Option<i64>)>;

/// Sums weights by bucket. Each event moves its bucket's timer to `size` after the latest in it, so
/// the result is the same in any order.
fn buckets(random: &mut Rng) -> Case {
    let (size, wiring) = (pick(random, [1, 6, 40]), Wiring::parallel(random));
    let feed = Feed::new(random, wiring);
    let row = |key, time, value| Row {
        key,
        window: instant(time),
        values: vec![value],
    };
    let fails = |sum: u64| sum.is_multiple_of(16);

    let mut expected = Expected::default();
    let mut totals = BTreeMap::new();
    for Arrival { event, .. } in feed.arrivals(true, &mut expected) {
        if event.fails_in == Some(Stage::Closure) {
            expected.losses.push(Loss::Failed { id: event.id });
            continue;
        }
        expected.ok += 1;
        expected.rows.push(row(event.key, event.time, event.id));
        let bucket = (event.key, event.time.div_euclid(size));
        let (sum, time) = totals.entry(bucket).or_insert((0, i64::MIN));
        (*sum, *time) = (*sum + event.weight, (event.time + size).max(*time));
    }
    for ((key, _), (sum, time)) in totals {
        match fails(sum) {
            true => expected.losses.push(Loss::Timer { key, time }),
            false => expected.rows.push(row(key, time, sum)),
        }
    }

    Case::new(random, (size, feed.clone()), expected, move |env| {
        feed.keyed(env)
            .with_timers()
            .try_process(move |buckets: &mut Buckets, event, cx| {
                let (sum, timer) = buckets.get_or_default(event.time.div_euclid(size));
                *sum += event.weight;
                let mut time = event.time + size;
                if let Some(old) = *timer {
                    cx.cancel_timer(old);
                    time = time.max(old);
                }
                cx.set_timer(*timer.insert(time));
                cx.emit(row(event.key, event.time, event.id));
                event.pass(Stage::Closure).map(drop)
            })
            .on_timer(move |buckets, timer, cx| {
                let (sum, _) = buckets.remove(&(timer.time.div_euclid(size) - 1)).unwrap();
                cx.emit(row(*cx.key(), timer.time, sum));
                if fails(sum) {
                    cx.set_timer(timer.time + 1);
                    cx.clear_state();
                    panic!("injected");
                }
            })
            .name(SUBJECT)
    })
}

#[test]
fn timers_fire_once_and_failed_calls_leave_nothing() {
    check(60, buckets);
}

#[test]
fn windows_over_timers() {
    check(30, |random| buckets(random).windowed(random));
}
