//! A failed record leaves nothing behind.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use jobflow::Kind;
use jobflow::prelude::*;
use jobflow::testing::TestJob;
use serde_json::json;

use super::Tally;
use crate::testing::{endless, letters, rig};

#[operators]
fn count_but_fail_on_three(numbers: Stream<u32>, by_panic: bool) -> Stream<u64> {
    numbers
        .key_by(|_| 'k')
        .map_with_state(|tally: &mut Tally, n| {
            let count = tally.raise();
            match n {
                3 if by_panic => panic!("three"),
                3 => reject!("three"),
                _ => count,
            }
        })
}

#[test]
fn a_counter_that_is_raised_before_a_failure_is_put_back() {
    for (by_panic, kind) in [(false, Kind::Error), (true, Kind::Panic)] {
        let (test, input, output) = rig(2, move |all| count_but_fail_on_three(all, by_panic));
        input.push(1..=5);
        assert_eq!(output.take(), [1, 2, 3, 4]);
        assert_eq!(letters(&test), [(kind, json!(3))]);
        let counts = test.counts("map_with_state");
        assert_eq!((counts.input, counts.ok, counts.dead), (5, 4, 1));
    }
}

#[test]
fn a_key_whose_only_record_fails_is_not_kept() {
    let (_test, input, _) = rig(1, |all| count_but_fail_on_three(all, false));
    input.push([3]);
    assert_eq!(Tally::alive(), 0);
    input.push([4]);
    assert_eq!(Tally::alive(), 1);
}

#[test]
fn each_retry_starts_from_the_state_before_the_record() {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    let (test, input, output) = rig(1, |records: Stream<()>| {
        let counts = records.key_by(|_| 'k').process(|tally: &mut Tally, _, cx| {
            cx.emit(tally.raise());
            assert!(![1, 2].contains(&CALLS.fetch_add(1, SeqCst)));
        });
        counts.on_error(Retry::attempts(3))
    });
    input.push([(); 3]);
    assert_eq!(test.finish().dead(), 0);
    assert_eq!(output.take(), [1, 2, 3]);
    assert_eq!(test.counts("process").retries, 2);
}

/// A key, a time and whether the record fails, after it has done all that a record can.
type Step = (char, i64, bool);

#[operators]
fn does_everything(env: &Env) {
    let side = env.side_output::<i64>();
    let steps: Stream<Step> = endless(env, "in");
    let main = steps
        .event_time(|step| step.1)
        .key_by(|step| step.0)
        .with_timers()
        .process(|tally: &mut Tally, &(_, time, fails), cx| {
            cx.emit(("record".to_owned(), time, tally.raise()));
            cx.emit_to(side, time);
            cx.set_timer(time + 100);
            if fails {
                cx.cancel_timer(101);
                cx.set_wall_timer(cx.now() + 1);
                cx.clear_state();
                reject!("on request");
            }
        })
        .on_timer(|tally, timer, cx| cx.emit(("timer".to_owned(), timer.time, tally.0)));
    main.side_output(side).print().name("side");
    main.print().name("main");
}

#[test]
fn a_failed_record_leaves_no_state_key_timer_or_output() {
    for parallelism in [1, 3] {
        let test = TestJob::with_flow(does_everything).parallelism(parallelism);
        let steps = [
            ('a', 1, false),
            ('a', 2, true),
            ('b', 3, true),
            ('a', 4, false),
        ];
        test.source::<Step>("in").push(steps);
        assert_eq!(Tally::alive(), 1);
        test.advance_clock(secs(1));
        assert_eq!(test.finish().dead(), 2);
        let expected = [
            ("record", 1, 1),
            ("record", 4, 2),
            ("timer", 101, 2),
            ("timer", 104, 2),
        ];
        assert_eq!(
            test.sink::<(String, i64, u64)>("main").take(),
            expected.map(|(what, time, count)| (what.to_owned(), time, count))
        );
        assert_eq!(test.sink::<i64>("side").take(), [1, 4]);
    }
}
