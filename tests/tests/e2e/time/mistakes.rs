//! Wrong wiring and misplaced options, which are refused with their line before a record flows.

use std::time::Duration;

use jobflow::StartError;
use jobflow::prelude::*;
use jobflow::testing::TestJob;

use crate::testing::endless;

fn untimed(env: &Env) -> Stream<i64> {
    env.from_iter([1])
}

fn timed(env: &Env) -> Stream<i64> {
    untimed(env).event_time(|time| *time)
}

fn keyed(stream: Stream<i64>) -> KeyedStream<i64, i64> {
    stream.key_by(|n| *n)
}

fn passed_on(env: &Env) -> Stream<i64> {
    keyed(timed(env)).process(|_: &mut (), n, cx| cx.emit(*n))
}

fn tens() -> Tumbling {
    Tumbling::of(millis(10))
}

/// The flow is refused with `message`, and its site is where `method` is called in this file.
#[track_caller]
fn check<R: 'static>(method: &str, message: &str, flow: fn(&Env) -> R) {
    let refusal = TestJob::with_flow(move |env| drop(flow(env))).start();
    let Err(StartError::Plan {
        site,
        message: told,
        ..
    }) = refusal
    else {
        panic!("{refusal:?}");
    };
    assert!(told.contains(message), "{told}");
    assert_eq!(site.file, file!());
    let line = include_str!("mistakes.rs")
        .lines()
        .nth(site.line as usize - 1);
    let call = &line.unwrap()[site.column as usize - 1..];
    assert!(call.starts_with(method), "{site}: {call}");
}

#[test]
fn what_goes_by_event_time_needs_it() {
    let advice = "add `.event_time(..)`";
    check("window", advice, |env| untimed(env).window(tens()));
    check("window", advice, |env| {
        timed(env).union(untimed(env)).window(tens())
    });
    check("window", advice, |env| {
        timed(env).batch(2, secs(1)).window(tens())
    });
    check("window", advice, |env| {
        keyed(timed(env)).count().window(tens())
    });
    check("with_timers", advice, |env| {
        keyed(untimed(env)).with_timers()
    });
    check("interval_join", "the left side", |env| {
        keyed(untimed(env)).interval_join(keyed(timed(env)), secs(1), secs(1))
    });
    check("interval_join", "the right side", |env| {
        keyed(timed(env)).interval_join(keyed(untimed(env)), secs(1), secs(1))
    });
    check("join", "the right side", |env| {
        keyed(timed(env)).window(tens()).join(keyed(untimed(env)))
    });
}

#[test]
fn an_option_follows_its_operator() {
    let advice = "must come straight after `event_time`";
    check("out_of_order", advice, |env| {
        timed(env).map(|n| *n).out_of_order(secs(1))
    });
    check("idle_after", advice, |env| untimed(env).idle_after(secs(1)));
    check("max_future", advice, |env| untimed(env).max_future(secs(1)));
    check("out_of_order", advice, |env| {
        let times = timed(env);
        times.clone().print();
        times.out_of_order(secs(1))
    });
    check("state_ttl", "straight after `map_with_state`", |env| {
        keyed(timed(env)).count().state_ttl(secs(1))
    });
    check("state_ttl", "at least 1 ms", |env| {
        passed_on(env).state_ttl(Duration::ZERO)
    });
    check("event_time", "their records have been mixed", |env| {
        passed_on(env).event_time(|n| *n).idle_after(secs(1))
    });
    check("allowed_lateness", "only a window in event time", |env| {
        let windows = untimed(env).window(tens().wall_clock());
        windows.allowed_lateness(secs(1))
    });
}

#[test]
fn a_window_has_a_shape_that_makes_sense() {
    check("window", "whole milliseconds", |env| {
        timed(env).window(Session::gap(Duration::ZERO))
    });
    check("window", "whole milliseconds", |env| {
        timed(env).window(Tumbling::of(Duration::from_micros(1500)))
    });
    check("window", "at least 1 record", |env| {
        timed(env).window(Tumbling::records(0))
    });
    check("window", "has no `offset`", |env| {
        timed(env).window(Tumbling::records(2).offset(secs(1)))
    });
    check("window", "would be in 86400000 windows", |env| {
        timed(env).window(Sliding::of(days(1)).every(millis(1)))
    });
    check("window", "is for whole days", |env| {
        timed(env).window(tens().in_zone("Europe/Paris"))
    });
    check("window", "\"Paris\" is not a time zone", |env| {
        timed(env).window(Tumbling::of(days(1)).in_zone("Paris"))
    });
}

#[test]
fn an_endless_input_cannot_be_kept_whole() {
    check("dedup", "`.state_ttl(..)`", |env| {
        keyed(endless(env, "in")).dedup().print()
    });
    check("left_join", "put a `window` before it", |env| {
        let right = keyed(endless(env, "in"));
        keyed(untimed(env)).left_join(right).print()
    });
}

#[test]
fn a_side_output_is_read_once_from_a_process() {
    check("side_output", "nothing reads this side output", |env| {
        env.side_output::<u8>()
    });
    check("side_output(side)", "only the stream that", |env| {
        let side = env.side_output::<u8>();
        untimed(env).side_output(side)
    });
    check("side_output(again)", "read already", |env| {
        let (main, side) = (passed_on(env), env.side_output::<u8>());
        let again = side;
        (main.side_output(side), main.side_output(again))
    });
}

#[test]
fn a_table_is_read_and_does_not_wait_for_itself() {
    check("table", "no `lookup` reads this table", |env| {
        untimed(env).table(|n| *n)
    });
    let cycle = "give the table a source of its own";
    check("lookup", cycle, |env| {
        let numbers = untimed(env);
        let table = numbers.clone().table(|n| *n);
        numbers.lookup(&table, |_, _| ()).print()
    });
    check("lookup(&of_left", cycle, |env| {
        let (left, right) = (untimed(env), untimed(env));
        let (of_left, of_right) = (left.clone().table(|n| *n), right.clone().table(|n| *n));
        left.lookup(&of_right, |_, _| ()).print();
        right.lookup(&of_left, |_, _| ()).print()
    });
}
