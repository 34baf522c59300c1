//! What only real threads can show: calls that hang, panic or overlap, and a flow that is paused.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Barrier, Condvar};

use jobflow_tests::{Blank, PATIENCE, in_time, run};

use super::*;

#[operators]
fn awkward(env: &Env) -> Stream<u64> {
    let call = Call::new().concurrency(1).timeout(millis(200));
    env.from_iter(0..6_u64).map_async(call, async |n| {
        match n {
            1 => std::future::pending().await,
            2 => panic!("a bug"),
            3 => drop("x".parse::<u8>()?),
            _ => {}
        }
        n * 10
    })
}

#[test]
fn an_async_call_that_hangs_panics_or_fails_costs_one_record_and_frees_its_place() {
    let ran = run(1, awkward);
    assert_eq!(ran.output, [0, 40, 50]);
    let kinds = Vec::from_iter(ran.letters.iter().map(|letter| letter.failure.kind));
    assert_eq!(kinds, [Kind::Timeout, Kind::Panic, Kind::Error]);
    assert!(ran.letters[1].site.text.contains("a bug"));
}

#[operators]
fn lengths(env: &Env) -> Stream<usize> {
    env.from_iter(["7", "seven"].map(String::from))
        .map_blocking(
            Call::new().fallback(|text, _| text.len()).concurrency(2),
            |text| text.parse::<usize>()?,
        )
}

#[test]
fn the_macro_tells_a_fallback_its_records_type() {
    assert_eq!(run(1, lengths).output, [7, 5]);
}

#[test]
fn blocking_calls_overlap_with_a_client_on_each_thread() {
    static OPENED: AtomicUsize = AtomicUsize::new(0);
    static ALL_FOUR: Barrier = Barrier::new(4);
    let ran = run(1, |env| {
        let open = || OPENED.fetch_add(1, SeqCst);
        env.from_iter(0..40)
            .map_blocking_with(Call::new().concurrency(4), open, |_, n| {
                ALL_FOUR.wait();
                *n
            })
    });
    assert_eq!(
        (ran.output, OPENED.load(SeqCst)),
        (Vec::from_iter(0..40), 4)
    );
}

#[test]
fn a_blocking_call_that_never_returns_is_not_tried_again_and_threads_stay_bounded() {
    static STUCK: Mutex<(usize, bool)> = Mutex::new((0, false));
    static CHANGED: Condvar = Condvar::new();
    let release = std::thread::spawn(|| {
        let at_cap =
            CHANGED.wait_timeout_while(STUCK.lock().unwrap(), PATIENCE, |stuck| stuck.0 < 16 + 64);
        // Far longer than the timeout, so more would start if they could.
        let waited =
            CHANGED.wait_timeout_while(at_cap.unwrap().0, millis(300), |stuck| stuck.0 == 16 + 64);
        let mut stuck = waited.unwrap().0;
        stuck.1 = true;
        CHANGED.notify_all();
        stuck.0
    });
    let calls = Log::default();
    let log = calls.clone();
    let ran = run(2, move |env| {
        let (log, retry) = (log.clone(), Retry::attempts(2).backoff(millis(1)));
        let call = Call::new()
            .timeout(millis(30))
            .retry(retry)
            .breaker(Breaker::off());
        env.from_iter(0..100).map_blocking(call, move |n| {
            let mut stuck = STUCK.lock().unwrap();
            if !stuck.1 {
                log.add(*n);
                stuck.0 += 1;
                CHANGED.notify_all();
            }
            drop(CHANGED.wait_while(stuck, |stuck| !stuck.1));
            *n
        })
    });
    assert_eq!(release.join().unwrap(), 16 + 64);
    let mut calls = calls.all();
    calls.sort();
    calls.dedup();
    assert_eq!(calls.len(), 16 + 64);
    assert_eq!(ran.output.len() + ran.letters.len(), 100);
    assert!(
        ran.letters
            .iter()
            .all(|letter| letter.failure.kind == Kind::Timeout)
    );
}

#[test]
fn a_paused_flow_reads_nothing_while_the_others_go_on() {
    in_time(|| {
        let state = tempfile::tempdir().unwrap();
        let mut runner = Runner::new(Blank)
            .state(state.path())
            .checkpoint_interval(millis(1));
        let [(to_paused, paused), (to_other, other)] = ["paused", "other"].map(|_| {
            let (sender, channel) = Channel::<u8>::bounded(4);
            (sender, (channel, Collect::new()))
        });
        for (name, (channel, output)) in [("paused", paused.clone()), ("other", other.clone())] {
            runner = runner.with_flow(name, move |env, _| {
                drop(env.source(channel.clone()).sink(output.clone()))
            });
        }
        let running = runner.start().unwrap();
        assert!(running.pause("paused") && !running.pause("unknown"));
        to_other.send(1).unwrap();
        assert_eq!(other.1.take_at_least(1, PATIENCE), [1]);
        to_paused.send(2).unwrap();
        assert!(paused.1.take_at_least(1, millis(100)).is_empty());
        assert!(running.report().flow("paused").unwrap().is_paused);
        assert!(running.resume("paused"));
        assert_eq!(paused.1.take_at_least(1, PATIENCE), [2]);
    });
}
