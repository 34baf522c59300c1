//! What is restarted, when, and from where.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::{fs, thread};

use jobflow::Outcome::{Failed, Finished, Stopped};
use jobflow::prelude::*;
use jobflow::{Payload, Report};
use jobflow_tests::{Blank, in_time};

use super::{blank, fates, run, run_in, shaky};

const TWICE: RestartStrategy = RestartStrategy::fixed_delay(2, millis(1));

#[test]
fn restart_reopens_the_resource_before_the_next_record() {
    let ran = jobflow_tests::run(1, |env| {
        let opened = AtomicU64::new(0);
        let open = move || opened.fetch_add(1, SeqCst);
        let used = env.from_iter(0..6).map_with(open, |resource, &n| {
            assert!(n != 1 && n != 3);
            (n, *resource)
        });
        used.on_error(Directive::Restart)
    });
    assert_eq!(ran.output, [(0, 0), (2, 1), (4, 2), (5, 2)]);
    assert_eq!(ran.letters.len(), 2);
    assert_eq!(fates(&ran.report), [(Finished, 0)]);
}

#[test]
fn escalate_goes_back_to_the_last_checkpoint_and_repeats_no_output_or_letter() {
    const COUNT: u64 = 30_000;
    static IS_ARMED: AtomicBool = AtomicBool::new(false);
    static FAILED_AT: AtomicU64 = AtomicU64::new(0);
    static ZEROS: AtomicU64 = AtomicU64::new(0);
    fn outage(&n: &u64) {
        ZEROS.fetch_add(u64::from(n == 0), SeqCst);
        if FAILED_AT.load(SeqCst) == 0 {
            thread::sleep(millis(2));
            if n > 0 && IS_ARMED.swap(false, SeqCst) {
                FAILED_AT.store(n, SeqCst);
                panic!("outage");
            }
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let (state, out) = (folder.path().join("state"), folder.path().join("out"));
    let sink = out.clone();
    let runner = blank().with_flow("flow", move |env, _| {
        env.source(Generator::new(COUNT, |n| n))
            .inspect(|n| assert!(n % 10 != 5))
            .inspect(outage)
            .on_error(Directive::Escalate)
            .sink(Files::json_lines(&sink).roll_after(secs(0)));
    });
    let runner = runner.parallelism(2).checkpoint_interval(millis(5));
    let report = in_time(|| {
        let running = runner.state(state).start().unwrap();
        while running.report().flows[0].checkpoints.count < 3 {
            assert!(!running.wait_for(millis(1)));
        }
        IS_ARMED.store(true, SeqCst);
        running.wait()
    });

    assert_eq!(fates(&report), [(Finished, 1)]);
    assert_eq!(ZEROS.load(SeqCst), 1, "it went back to the start");
    let met = report.flows[0].restarts[0].cause.record.as_ref().unwrap();
    assert_eq!(met.record, Payload::Value(FAILED_AT.load(SeqCst).into()));
    let mut seen: Vec<u64> = Vec::new();
    for part in fs::read_dir(out).unwrap().map(Result::unwrap) {
        if part.file_name().to_string_lossy().starts_with("part-") {
            let lines = fs::read_to_string(part.path()).unwrap();
            seen.extend(lines.lines().map(|line| line.parse::<u64>().unwrap()));
        }
    }
    assert_eq!(seen.len() as u64, COUNT - COUNT / 10);
    seen.extend(report.dead_letters().map(|it| match it.unwrap().record {
        Payload::Value(n) => n.as_u64().unwrap(),
        other => panic!("{other:?}"),
    }));
    seen.sort_unstable();
    assert!(seen.into_iter().eq(0..COUNT));
}

#[test]
fn each_strategy_gives_up_where_it_says() {
    let rate = |period| RestartStrategy::failure_rate(2, period).delay(millis(2));
    let exponential = RestartStrategy::default().delay(millis(1));
    let cases = [
        (RestartStrategy::none(), 1, (Failed, 0)),
        (TWICE, 2, (Finished, 2)),
        (TWICE, 3, (Failed, 2)),
        (rate(hours(1)), 2, (Finished, 2)),
        (rate(hours(1)), 3, (Failed, 2)),
        (rate(millis(1)), 6, (Finished, 6)),
        (exponential, 3, (Finished, 3)),
        (exponential, 4, (Failed, 3)),
    ];
    for (strategy, failures, fate) in cases {
        let runner = blank().with_flow("flow", shaky(failures));
        let report = run(runner.restart(strategy).checkpoint_interval(None));
        assert_eq!(fates(&report), [fate], "{strategy:?}, {failures} failures");
        assert_eq!(report.dead(), 0);
    }
}

#[test]
fn dead_letters_never_count_as_failures() {
    let runner = blank().with_flow("flow", |env, _| {
        env.from_iter(0..1000).for_each(|n| assert!(n % 2 == 0));
    });
    let report = run(runner.restart(RestartStrategy::none()));
    assert_eq!((fates(&report), report.dead()), (vec![(Finished, 0)], 500));
}

/// Runs a shaky flow beside an endless one, and stops what is left once the shaky one is over.
fn beside_another(failures: u64, runner: Runner<Blank>) -> Report {
    let state = tempfile::tempdir().unwrap();
    let runner = runner.with_flow("shaky", shaky(failures));
    let runner = runner.with_flow("steady", |env, _| {
        env.source(Generator::endless(|n| n))
            .for_each(|_| thread::sleep(millis(1)));
    });
    in_time(move || {
        let running = runner.state(state.path()).start().unwrap();
        while running.report().flows[0].outcome == Outcome::Running {
            running.wait_for(millis(1));
        }
        running.stop();
        running.wait()
    })
}

#[test]
fn one_for_one_leaves_the_other_flows_alone() {
    let report = beside_another(9, blank().restart(TWICE));
    assert_eq!(fates(&report), [(Failed, 2), (Stopped, 0)]);
    assert_eq!(report.outcome, Failed);
}

#[test]
fn all_for_one_takes_the_other_flows_along_as_consequences() {
    let together = || blank().supervision(Supervision::AllForOne);
    let report = beside_another(1, together().restart(RestartStrategy::none()));
    assert_eq!(fates(&report), [(Failed, 0), (Failed, 0)]);
    let cause = |flow: usize| report.flows[flow].failure.as_ref().unwrap();
    assert_eq!(cause(0).consequence_of, None);
    assert_eq!(cause(0).operator.as_deref(), Some("for_each"));
    assert_eq!(cause(1).consequence_of.as_deref(), Some("shaky"));

    let state = tempfile::tempdir().unwrap();
    let runner = together().restart(TWICE).with_flow("shaky", shaky(1));
    let runner = runner.with_flow("steady", |env, _| {
        env.source(Generator::endless(|n| n)).for_each(|_| ());
    });
    let restart = in_time(move || {
        let running = runner.state(state.path()).start().unwrap();
        loop {
            match running.report().flows[1].restarts.pop() {
                Some(restart) => return restart,
                None => assert!(!running.wait_for(millis(1))),
            }
        }
    });
    assert_eq!(restart.cause.consequence_of.as_deref(), Some("shaky"));
}

#[test]
fn an_optional_flow_fails_alone_even_under_all_for_one() {
    let runner = blank().supervision(Supervision::AllForOne).restart(TWICE);
    let report = beside_another(9, runner.optional("shaky"));
    assert_eq!(fates(&report), [(Failed, 2), (Stopped, 0)]);
    assert_eq!(report.outcome, Stopped);
}

#[test]
fn a_failed_optional_flow_does_not_keep_the_others_from_running_again() {
    let (state, output) = (tempfile::tempdir().unwrap(), Collect::new());
    let runner = || {
        let sink = output.clone();
        blank()
            .with_flow("extra", shaky(9))
            .with_flow("main", move |env, _| {
                drop(env.from_iter([1]).sink(sink.clone()))
            })
            .restart(RestartStrategy::none())
    };
    for _ in 0..2 {
        let report = run_in(state.path(), runner().optional("extra"));
        assert_eq!((report.outcome, output.take()), (Finished, vec![1]));
    }
    // One that is not optional leaves the run open, and a flow that has finished is not repeated.
    for expected in [vec![1], vec![]] {
        let report = run_in(state.path(), runner());
        assert_eq!((report.outcome, output.take()), (Failed, expected));
    }
}
