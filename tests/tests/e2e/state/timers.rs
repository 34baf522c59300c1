//! When timers fire, and what becomes of one that fails.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use jobflow::Kind;
use jobflow::prelude::*;
use jobflow::testing::TestJob;
use serde_json::json;

use super::Tally;
use crate::testing::{letters, rig};

/// Each record sets a timer 10 later. That counts, emits its time and the count, and calls `then`.
fn alarms(times: Stream<i64>, then: fn(i64)) -> Stream<(i64, u64)> {
    times
        .key_by(|_| 'k')
        .with_timers()
        .process(|_: &mut Tally, time, cx| cx.set_timer(time + 10))
        .on_timer(move |tally, timer, cx| {
            cx.emit((timer.time, tally.raise()));
            then(timer.time);
        })
}

fn timed(times: Stream<i64>) -> Stream<i64> {
    times.event_time(|time| *time).out_of_order(days(1))
}

#[test]
fn timers_fire_once_each_in_order_as_the_watermark_reaches_them() {
    let (test, input, output) = rig(3, |times| alarms(timed(times), |_| ()));
    input.push([5, 1, 5, 9]);
    input.advance_watermark(10);
    assert_eq!(output.take(), []);
    input.advance_watermark(15);
    assert_eq!(output.take(), [(11, 1), (15, 2)]);
    input.push([2]);
    assert_eq!(output.take(), [(12, 3)]);
    test.finish();
    assert_eq!(output.take(), [(19, 4)]);
}

#[test]
fn on_a_bounded_input_in_any_order_timers_wait_for_the_end() {
    let test = TestJob::with_flow(|env| {
        alarms(env.from_iter([0]).event_time(|time| *time), |_| ()).print();
    });
    let (input, output) = (
        test.source::<i64>("source"),
        test.sink::<(i64, u64)>("print"),
    );
    input.push([1, 500]);
    assert_eq!(output.take(), []);
    input.end();
    assert_eq!(output.take(), [(11, 1), (510, 2)]);
}

#[test]
fn a_failed_timer_is_used_up_and_its_letter_has_the_key_and_the_time() {
    let (test, input, output) = rig(2, |times| alarms(timed(times), |time| assert_ne!(time, 12)));
    input.push([1, 2, 3]);
    input.advance_watermark(50);
    assert_eq!(test.finish().outcome, Outcome::Finished);
    assert_eq!(output.take(), [(11, 1), (13, 2)]);
    let timer = json!({"key": "k", "time": 12, "clock": "event"});
    assert_eq!(letters(&test), [(Kind::Panic, timer)]);
    assert_eq!(test.dead_letters()[0].operator, "process");
    assert_eq!(test.counts("process").pending, 0);
}

#[test]
fn a_timer_is_retried_while_those_after_it_wait() {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    let (test, input, output) = rig(1, |times| {
        let fails = |time| match time {
            12 => assert_eq!(CALLS.fetch_add(1, SeqCst), 2),
            _ => assert_ne!(time, 13),
        };
        alarms(timed(times), fails).on_error(Retry::attempts(3).backoff(secs(1)))
    });
    input.push([1, 2, 3, 4]);
    input.advance_watermark(50);
    assert_eq!(output.take(), [(11, 1)]);
    test.advance_clock(mins(1));
    assert_eq!(output.take(), [(12, 2), (14, 3)]);
    assert_eq!(test.counts("process").retries, 4);
    let attempts: Vec<u32> = test.dead_letters().iter().map(|l| l.attempts).collect();
    assert_eq!(attempts, [3]);
}

#[test]
fn wall_timers_fire_each_at_its_own_time_and_cannot_outlive_the_input() {
    let (test, input, output) = rig(2, |periods: Stream<i64>| {
        periods
            .key_by(|period| *period)
            .with_wall_timers()
            .process(|_: &mut (), period, cx| cx.set_wall_timer(cx.now() + period))
            .on_timer(|_, _, cx| {
                cx.emit(cx.now());
                cx.set_wall_timer(cx.now() + cx.key());
            })
    });
    let start = test.now();
    input.push([70_000, 100_000]);
    test.advance_clock(secs(200));
    let fired = [70_000, 100_000, 140_000, 200_000];
    assert_eq!(output.take(), fired.map(|time| start + time));
    test.finish();
    assert_eq!(output.take().len(), 2);
}

#[test]
fn a_cancelled_timer_does_not_fire() {
    let (test, input, output) = rig(1, |beats: Stream<()>| {
        beats
            .key_by(|_| 'k')
            .with_wall_timers()
            .process(|deadline: &mut i64, _, cx| {
                cx.cancel_wall_timer(*deadline);
                *deadline = cx.now() + 10_000;
                cx.set_wall_timer(*deadline);
            })
            .on_timer(|_, timer, cx| cx.emit(timer.time))
    });
    let start = test.now();
    for _ in 0..3 {
        input.push([()]);
        test.advance_clock(secs(9));
    }
    test.advance_clock(mins(5));
    assert_eq!(output.take(), [start + 28_000]);
}
