//! Outages: the breaker, fallbacks and `Wait`.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::*;

/// A service that fails with `error` until the flag is set.
fn flaky(error: fn() -> Failure) -> (Arc<AtomicBool>, impl Fn(u64) -> Response) {
    let is_up = Arc::new(AtomicBool::new(false));
    let flag = is_up.clone();
    (is_up, move |n| {
        (
            millis(1),
            if flag.load(SeqCst) {
                Ok(n)
            } else {
                Err(error())
            },
        )
    })
}

#[test]
fn an_outage_pauses_the_input_and_only_records_that_were_tried_become_letters() {
    let (is_up, service) = flaky(refused);
    let rig = rig(|numbers| called(numbers, Call::new()), service);
    rig.input.push(0..5000);
    rig.test.advance_clock(secs(30));
    // The first 16 at once, and a probe after 1, 3, 7 and 15 seconds.
    assert_eq!((rig.calls.all().len(), rig.letters().len()), (20, 20));
    assert!(rig.test.counts("source").input < 1300);
    is_up.store(true, SeqCst);
    rig.test.finish();
    assert_eq!(rig.output.take(), Vec::from_iter(20..5000));
}

#[test]
fn wait_rides_out_an_outage_with_no_letters() {
    let (is_up, service) = flaky(|| Down.into());
    let rig = rig(|numbers| called(numbers, Call::new()), service);
    rig.input.push(0..100);
    rig.test.advance_clock(mins(10));
    assert!(rig.calls.all().len() < 50);
    is_up.store(true, SeqCst);
    rig.test.finish();
    assert_eq!(
        (rig.output.take(), rig.letters()),
        (Vec::from_iter(0..100), vec![])
    );
}

#[test]
fn wait_holds_up_an_ordinary_operator_too() {
    static IS_UP: AtomicBool = AtomicBool::new(false);
    let test = TestJob::with_flow(|env| {
        let check = |n: &u64| {
            if *n == 1 || IS_UP.load(SeqCst) {
                Ok(*n)
            } else {
                Err(Down.into())
            }
        };
        env.from_iter([1, 2, 3]).try_map(check).print();
    });
    let output = test.sink::<u64>("print");
    test.advance_clock(mins(10));
    assert_eq!(output.take(), [1]);
    IS_UP.store(true, SeqCst);
    assert_eq!((test.finish().dead(), output.take()), (0, vec![2, 3]));
}

#[test]
fn bad_records_do_not_open_the_breaker() {
    for error in [
        || "bad".into(),
        || io::Error::from(io::ErrorKind::InvalidData).into(),
    ] {
        let rig = rig(|numbers| called(numbers, Call::new()), flaky(error).1);
        rig.input.push(0..200);
        rig.test.advance_clock(millis(20));
        assert_eq!(rig.letters().len(), 200);
    }
}

#[test]
fn the_fallback_answers_while_the_breaker_is_open_and_what_it_cannot_answer_waits() {
    let flow = |numbers| {
        let call = Call::new()
            .concurrency(1)
            .unordered()
            .breaker(Breaker::after(2));
        let answer = |n: &u64, fault: &Fault| match (n, fault.kind()) {
            (1 | 4, _) => Err("not in the cache".into()),
            (_, Kind::Unavailable) => Ok(n + 200),
            _ => Ok(n + 100),
        };
        called(numbers, call.try_fallback(answer))
    };
    let (is_up, service) = flaky(refused);
    let rig = rig(flow, service);
    rig.input.push(1..=5);
    rig.test.advance_clock(millis(500));
    assert_eq!(
        (rig.output.take(), rig.letters().len()),
        (vec![102, 203, 205], 1)
    );
    is_up.store(true, SeqCst);
    rig.test.advance_clock(secs(1));
    rig.input.push([6]);
    rig.test.finish();
    assert_eq!(
        (rig.output.take(), rig.calls.all()),
        (vec![4, 6], vec![1, 2, 4, 6])
    );
    assert_eq!(rig.test.counts("call").fallbacks, 3);
}
