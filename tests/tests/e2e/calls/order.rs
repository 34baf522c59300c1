//! Overlap, order, limits, retries, and what a checkpoint does to calls under way.

use super::*;

#[test]
fn calls_overlap_up_to_the_concurrency_and_results_keep_their_order() {
    let rig = rig(|numbers| called(numbers, Call::new().concurrency(2)), slow);
    rig.input.push([30, 10, 11, 12]);
    assert_eq!(rig.calls.all(), [30, 10]);
    rig.test.advance_clock(millis(29));
    assert_eq!((rig.calls.all().len(), rig.output.take()), (4, vec![]));
    rig.test.advance_clock(millis(1));
    assert_eq!(rig.output.take(), [30, 10, 11]);
}

#[test]
fn the_concurrency_is_for_all_subtasks_together() {
    let flow = |numbers: Stream<u64>| {
        called(numbers.rebalance(), Call::new().concurrency(3)).parallelism(5)
    };
    let rig = rig(flow, slow);
    rig.input.push([10; 20]);
    assert_eq!(rig.calls.all().len(), 3);
    rig.test.advance_clock(millis(10));
    assert_eq!(rig.calls.all().len(), 6);
    rig.test.finish();
    assert_eq!(rig.output.take().len(), 20);
}

#[test]
fn unordered_results_overtake_each_other_but_never_a_watermark() {
    let flow = |numbers: Stream<u64>| {
        let timed = numbers.event_time(|n| *n % 100).out_of_order(days(1));
        let seen = called(timed, Call::new().unordered()).key_by(|_| ());
        seen.process(|_: &mut (), n, cx| cx.emit(n + 1000 * u64::from(cx.watermark() >= Some(50))))
    };
    let rig = rig(flow, |n| (millis(n / 100), Ok(n % 100)));
    // The latest time comes first, so that the next records move no watermark.
    rig.input.push([90]);
    assert_eq!(rig.output.take(), [90]);
    rig.input.push([3001, 1002]);
    rig.input.advance_watermark(50);
    rig.input.push([140]);
    rig.test.advance_clock(millis(20));
    assert_eq!(rig.output.take(), [2]);
    rig.test.advance_clock(millis(10));
    assert_eq!(rig.output.take(), [1, 1040]);
}

#[test]
fn one_keys_calls_run_one_at_a_time_while_others_overlap() {
    let flow = |numbers: Stream<u64>| {
        let keyed = numbers.key_by(|n| n % 2);
        keyed
            .map_blocking(Call::new().unordered(), |_| unreachable!())
            .name("call")
    };
    let rig = rig(flow, slow);
    rig.input.push([20, 2, 5, 7]);
    assert_eq!(rig.calls.all(), [20, 5]);
    rig.test.finish();
    assert_eq!(rig.calls.all(), [20, 5, 7, 2]);
    assert_eq!(rig.output.take(), [5, 7, 20, 2]);
}

#[test]
fn no_stretch_of_time_has_more_calls_than_the_rate() {
    let rig = rig(
        |numbers| called(numbers, Call::new().rate(3, secs(1))),
        slow,
    );
    rig.input.push([0]);
    rig.test.advance_clock(millis(600));
    rig.input.push([0; 9]);
    let mut started = Vec::new();
    for _ in 0..4 {
        started.push(rig.calls.all().len());
        rig.test.advance_clock(millis(500));
    }
    assert_eq!(started, [3, 4, 6, 7]);
}

#[test]
fn a_record_that_always_fails_gets_its_attempts_and_one_letter_and_the_rest_flows() {
    let upstream = Log::default();
    let log = upstream.clone();
    let flow = move |numbers: Stream<u64>| {
        let log = log.clone();
        called(
            numbers.inspect(move |n| log.add(*n)),
            Call::new().retry(Retry::attempts(3)),
        )
    };
    let rig = rig(flow, |n| {
        (millis(1), if n == 2 { Err("bad".into()) } else { Ok(n) })
    });
    rig.input.push([1, 2, 3]);
    rig.test.finish();
    assert_eq!(rig.calls.all(), [1, 2, 3, 2, 2]);
    assert_eq!(
        (upstream.all(), rig.output.take()),
        (vec![1, 2, 3], vec![1, 3])
    );
    assert_eq!(rig.letters(), [(Kind::Error, 3)]);
    let counts = rig.test.counts("call");
    assert_eq!(
        (counts.input, counts.ok, counts.retries, counts.pending),
        (3, 2, 2, 0)
    );
}

#[test]
fn a_call_has_a_timeout_by_default_and_is_not_tried_again() {
    let rig = rig(|numbers| called(numbers, Call::new().concurrency(1)), slow);
    rig.input.push([3_600_000, 1]);
    rig.test.advance_clock(secs(21));
    assert_eq!(
        (rig.output.take(), rig.letters()),
        (vec![1], vec![(Kind::Timeout, 1)])
    );
}

#[test]
fn calls_under_way_survive_a_crash_and_those_that_had_ended_are_not_made_again() {
    for is_keyed in [false, true] {
        let flow = move |numbers: Stream<u64>| match is_keyed {
            true => (numbers.key_by(|n| *n))
                .map_blocking(Call::new(), |_| unreachable!())
                .name("call"),
            false => called(numbers, Call::new()),
        };
        let rig = rig(flow, slow);
        rig.input.push([1, 50, 2]);
        rig.test.advance_clock(millis(10));
        rig.test.rescale(3);
        rig.test.crash_and_restore();
        rig.test.finish();
        assert_eq!(rig.calls.all(), [1, 50, 2, 50, 50]);
        assert_eq!(rig.output.take_sorted(), [1, 2, 50]);
        let counts = rig.test.counts("call");
        assert_eq!((counts.input, counts.ok, counts.pending), (3, 3, 0));
    }
}

#[test]
fn a_stop_lets_the_calls_under_way_end_and_starts_no_more() {
    let rig = rig(|numbers| called(numbers, Call::new().concurrency(2)), slow);
    rig.input.push([10, 20, 30, 40]);
    assert_eq!(rig.test.stop().outcome, Outcome::Stopped);
    assert_eq!(
        (rig.calls.all(), rig.output.take()),
        (vec![10, 20], vec![10, 20])
    );
    assert_eq!(rig.test.counts("call").pending, 2);
}

#[test]
fn an_idempotency_key_is_the_same_on_each_retry_and_after_a_crash() {
    let keys: Log<(u64, String)> = Log::default();
    let log = keys.clone();
    let service = move |n| {
        log.add((n, idempotency_key()));
        (millis(10), Err("bad".into()))
    };
    let rig = rig(
        |numbers| called(numbers, Call::new().retry(Retry::attempts(2))),
        service,
    );
    rig.input.push([1, 2]);
    rig.test.crash_and_restore();
    rig.test.finish();
    let mut keys = keys.all();
    assert_eq!(keys.len(), 6);
    keys.sort();
    keys.dedup();
    assert!(keys.len() == 2 && keys[0].1 != keys[1].1, "{keys:?}");
}

#[test]
fn a_bad_setting_and_a_missing_stub_are_refused_at_the_start() {
    for (call, reason) in [
        (Call::new().concurrency(0), "concurrency"),
        (Call::new(), "stub(\"call\""),
    ] {
        let test = TestJob::with_flow(move |env| drop(called(env.from_iter([1]), call).print()));
        assert!(test.start().unwrap_err().to_string().contains(reason));
    }
}
