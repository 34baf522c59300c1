//! Where windows lie, when they fire, and what is late.

use jobflow::prelude::*;
use jobflow::{Kind, WindowShape};
use serde_json::json;

use super::{Counted, counted};
use crate::testing::{Rig, letters, rig};

/// Counts before the shuffle and after it, at two parallelisms. Only the test moves the watermark.
fn check<S: WindowShape + Clone + Send + Sync + 'static>(
    shape: S,
    lateness: u64,
    script: impl Fn(Rig<i64, Counted>),
) {
    for (parallelism, keeps_records) in [(1, false), (1, true), (3, false), (3, true)] {
        let shape = shape.clone();
        script(rig(parallelism, move |times: Stream<i64>| {
            let times = times.event_time(|time| *time).out_of_order(days(1));
            let windows = times.key_by(|_| 'k').window(shape.clone());
            let windows = windows.allowed_lateness(millis(lateness));
            if !keeps_records {
                return counted(windows);
            }
            let counts =
                windows.apply(|_, window, all| (window.start, window.end, all.len() as u64));
            counts.map(|result| result.value)
        }));
    }
}

fn tens() -> Tumbling {
    Tumbling::of(millis(10))
}

#[test]
fn windows_hold_their_start_and_fire_at_their_last_time() {
    check(tens(), 0, |(test, input, output)| {
        input.push([9, 10, -1]);
        input.advance_watermark(8);
        assert_eq!(output.take(), [(-10, 0, 1)]);
        input.advance_watermark(9);
        assert_eq!(output.take(), [(0, 10, 1)]);
        test.finish();
        assert_eq!(output.take(), [(10, 20, 1)]);
    });
}

#[test]
fn a_record_behind_the_watermark_is_late_only_if_its_window_has_closed() {
    check(tens(), 0, |(test, input, output)| {
        input.advance_watermark(12);
        input.push([11, 9]);
        assert_eq!(letters(&test), [(Kind::Late, json!(9))]);
        assert_eq!(test.dead_letters()[0].event_time, Some(9));
        test.finish();
        assert_eq!(output.take(), [(10, 20, 1)]);
    });
}

#[test]
fn allowed_lateness_fires_again_until_it_runs_out() {
    check(tens(), 5, |(test, input, output)| {
        input.push([1]);
        input.advance_watermark(13);
        assert_eq!(output.take(), [(0, 10, 1)]);
        input.push([3]);
        assert_eq!(output.take(), [(0, 10, 2)]);
        input.advance_watermark(14);
        input.push([3]);
        test.finish();
        assert_eq!(output.take(), []);
        assert_eq!(letters(&test), [(Kind::Late, json!(3))]);
    });
}

#[test]
fn a_record_counts_in_those_of_its_sliding_windows_that_are_open() {
    let shape = Sliding::of(millis(10)).every(millis(5));
    check(shape, 0, |(test, input, output)| {
        input.advance_watermark(9);
        input.push([7]);
        assert_eq!(test.finish().dead(), 0);
        assert_eq!(output.take(), [(5, 15, 1)]);
    });
}

#[test]
fn sessions_merge_when_they_touch() {
    let cases: [(&[i64], &[Counted]); 3] = [
        (&[0, 10], &[(0, 20, 2)]),
        (&[0, 11], &[(0, 10, 1), (11, 21, 1)]),
        (&[0, 20, 10], &[(0, 30, 3)]),
    ];
    for (times, sessions) in cases {
        check(Session::gap(millis(10)), 0, |(test, input, output)| {
            input.push(times.iter().copied());
            test.finish();
            assert_eq!(output.take(), sessions);
        });
    }
}

#[test]
fn a_session_is_judged_after_merging_and_fires_at_its_end() {
    check(Session::gap(millis(10)), 0, |(test, input, output)| {
        input.push([20, 30]);
        input.advance_watermark(25);
        input.push([12, 1]);
        assert_eq!(letters(&test), [(Kind::Late, json!(1))]);
        input.advance_watermark(39);
        assert_eq!(output.take(), []);
        input.advance_watermark(40);
        assert_eq!(output.take(), [(12, 40, 3)]);
    });
}

#[test]
fn a_flow_that_is_stopped_emits_no_partial_window() {
    check(tens(), 0, |(test, input, output)| {
        input.push([1]);
        assert_eq!(test.stop().outcome, Outcome::Stopped);
        assert_eq!(output.take(), []);
    });
}

#[test]
fn a_result_has_its_windows_last_time() {
    let (_test, input, output) = rig(2, |times: Stream<i64>| {
        let counts = times.event_time(|time| *time).window(tens()).count();
        (counts.key_by(|_| 0)).process(|_: &mut (), _, cx| cx.emit(cx.event_time()))
    });
    input.push([3, 12]);
    assert_eq!(output.take(), [Some(9)]);
}

#[test]
fn wall_clock_windows_fire_with_no_record_to_move_them() {
    let (test, input, output) = rig(2, |records: Stream<i64>| {
        counted(records.window(Tumbling::of(mins(1)).wall_clock()))
    });
    let start = test.now();
    input.push([0]);
    test.advance_clock(millis(59_999));
    input.push([0]);
    assert_eq!(output.take(), []);
    test.advance_clock(millis(1));
    assert_eq!(output.take(), [(start, start + 60_000, 2)]);
    input.push([0]);
    test.advance_clock(hours(1));
    assert_eq!(output.take(), [(start + 60_000, start + 120_000, 1)]);
}

#[test]
fn a_wall_clock_session_lasts_while_records_come() {
    let (test, input, output) = rig(2, |records: Stream<i64>| {
        counted(records.window(Session::gap(secs(10)).wall_clock()))
    });
    let start = test.now();
    for _ in 0..3 {
        input.push([0]);
        test.advance_clock(secs(10));
    }
    assert_eq!(output.take(), []);
    test.advance_clock(millis(1));
    assert_eq!(output.take(), [(start, start + 30_000, 3)]);
}
