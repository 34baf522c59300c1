//! What moves the watermark, and what holds it back.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use jobflow::Kind;
use jobflow::prelude::*;
use jobflow::testing::TestJob;
use serde_json::json;

use super::{Counted, by_tens};
use crate::testing::{letters, piped, rig};

#[test]
fn quiet_splits_hold_windows_back_and_are_named() {
    let test = piped(|times: Stream<i64>| by_tens(times.event_time(|time| *time))).parallelism(4);
    let ([busy, second, third], output) =
        (test.splits::<i64, 3>("in"), test.sink::<Counted>("out"));
    busy.push([1, 25]);
    test.advance_clock(hours(1));
    assert_eq!(output.take(), []);
    let watermark = test.report().watermark.unwrap();
    assert_eq!(watermark.time, None);
    assert_eq!(watermark.held_back_by, ["in: split 1", "in: split 2"]);

    second.push([15]);
    third.end();
    assert_eq!(output.take(), [(0, 10, 1)]);
    let watermark = test.report().watermark.unwrap();
    assert_eq!(watermark.time, Some(14));
    assert_eq!(watermark.held_back_by, ["in: split 1"]);
}

#[test]
fn idle_splits_are_not_waited_for_until_they_speak_again() {
    for parallelism in [1, 4] {
        let flow = |times: Stream<i64>| by_tens(times.event_time(|t| *t).idle_after(secs(8)));
        let test = piped(flow).parallelism(parallelism);
        let ([busy, quiet, _], output) = (test.splits::<i64, 3>("in"), test.sink::<Counted>("out"));
        test.advance_clock(secs(7));
        busy.push([1, 25]);
        assert_eq!(output.take(), []);
        test.advance_clock(secs(1));
        assert_eq!(output.take(), [(0, 10, 1)]);

        quiet.push([26]);
        busy.push([45]);
        assert_eq!(output.take(), []);
        quiet.push([30]);
        assert_eq!(output.take(), [(20, 30, 2)]);
    }
}

#[test]
fn time_under_backpressure_is_not_idleness() {
    static IS_DOWN: AtomicBool = AtomicBool::new(true);
    let test = piped(|times: Stream<i64>| {
        let times = times.event_time(|time| *time).idle_after(secs(1));
        let served = times.inspect(|_| assert!(!IS_DOWN.load(SeqCst)));
        by_tens(served.on_error(Retry::attempts(1000).max_backoff(secs(1))))
    });
    let ([ahead, behind], output) = (test.splits::<i64, 2>("in"), test.sink::<Counted>("out"));
    ahead.push([100]);
    behind.push([1, 2]);
    test.advance_clock(mins(1));
    assert_eq!(test.counts("in").input, 1);
    IS_DOWN.store(false, SeqCst);
    assert_eq!(test.finish().dead(), 0);
    assert_eq!(output.take(), [(0, 10, 2), (100, 110, 1)]);
}

#[test]
fn the_split_that_is_behind_is_read_first() {
    let test = piped(|times: Stream<i64>| times.event_time(|time| *time));
    let ([ahead, behind], output) = (test.splits::<i64, 2>("in"), test.sink::<i64>("out"));
    ahead.push([10_000]);
    behind.push([0]);
    ahead.enqueue(10_001..15_000);
    behind.enqueue(1..5000);
    let read = output.take();
    assert_eq!(read.len(), 10_000);
    assert!(read[1..].is_sorted());
}

#[test]
fn a_time_far_ahead_is_a_letter_and_moves_no_watermark() {
    let now = 1_800_000_000_000;
    for outlier in [now + 365 * 86_400_000, i64::MAX, i64::MIN] {
        let test = piped(|times: Stream<i64>| by_tens(times.event_time(|time| *time))).clock(now);
        let input = test.source("in");
        input.push([outlier]);
        input.push(now..now + 10);
        test.finish();
        assert_eq!(test.sink::<Counted>("out").take(), [(now, now + 10, 10)]);
        assert_eq!(letters(&test), [(Kind::Time, json!(outlier))]);
    }
}

#[test]
fn max_future_goes_by_the_clock() {
    let (test, input, output) = rig(1, |times: Stream<i64>| {
        times.event_time(|time| *time).max_future(secs(1))
    });
    let limit = test.now() + 1000;
    input.push([limit, limit + 1]);
    test.advance_clock(millis(1));
    input.push([limit + 1]);
    assert_eq!(output.take(), [limit, limit + 1]);
    assert_eq!(test.counts("event_time").dead, 1);
}

#[test]
fn a_bounded_input_has_no_late_or_future_record_and_fires_at_its_end() {
    let test = TestJob::with_flow(|env| {
        by_tens(env.from_iter([0_i64]).event_time(|time| *time)).print();
    });
    let (input, output) = (test.source("source"), test.sink::<Counted>("print"));
    let ahead = test.now() + 86_400_000;
    input.push([ahead]);
    input.push([1]);
    assert_eq!(output.take(), []);
    input.end();
    assert_eq!(output.take(), [(0, 10, 1), (ahead, ahead + 10, 1)]);
}

#[test]
fn splits_keep_their_own_watermarks_through_a_parsing_map() {
    let test = piped(|lines: Stream<String>| {
        let times = lines.map(|line| line.parse::<i64>().unwrap());
        by_tens(times.event_time(|time| *time))
    });
    let [ahead, behind] = test.splits::<String, 2>("in");
    ahead.push(["100".to_owned()]);
    behind.push(["1".to_owned(), "10".to_owned()]);
    assert_eq!(test.sink::<Counted>("out").take(), [(0, 10, 1)]);
}

#[test]
fn a_panic_in_a_time_extractor_costs_one_record() {
    let (test, input, output) = rig(2, |times: Stream<i64>| by_tens(times.event_time(|n| 6 / n)));
    input.push([1, 0, 2]);
    assert_eq!(test.finish().outcome, Outcome::Finished);
    assert_eq!(output.take(), [(0, 10, 2)]);
    assert_eq!(letters(&test), [(Kind::Panic, json!(0))]);
    assert_eq!(test.dead_letters()[0].operator, "event_time");
}
