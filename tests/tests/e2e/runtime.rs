//! Planning, threads, backpressure and the life of a flow.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use jobflow::StartError;
use jobflow::prelude::*;
use jobflow_tests::{Blank, PATIENCE, in_time, is_embedded, run};

type Flow = fn(&Env);

fn refusal(flow: Flow) -> String {
    let state = tempfile::tempdir().unwrap();
    let runner = Runner::new(Blank)
        .state(state.path())
        .with_flow("flow", move |env, _| flow(env));
    in_time(|| runner.run()).unwrap_err().to_string()
}

#[test]
fn mistakes_in_wiring_are_refused_with_their_site() {
    let cases: [(Flow, &str); 8] = [
        (
            |env| drop(env.from_iter([1]).map(|n| *n)),
            "`map` go nowhere",
        ),
        (
            |env| {
                drop(
                    env.from_iter(0_u8..)
                        .key_by(|n| *n)
                        .count()
                        .for_each(|_| ()),
                )
            },
            "put a `window`",
        ),
        (
            |env| {
                drop(
                    env.source(Channel::<u8>::default())
                        .key_by(|n| *n)
                        .reduce(|a, _| *a)
                        .for_each(|_| ()),
                )
            },
            "never does",
        ),
        (
            |env| drop(env.from_iter([1]).name("a").for_each(|_| ()).name("a")),
            "named `a`",
        ),
        (
            |env| drop(env.from_iter([1]).for_each(|_| ()).parallelism(0)),
            "from 1 to 256",
        ),
        (
            |env| drop(env.from_iter([1]).parallelism(2).for_each(|_| ())),
            "only by 1",
        ),
        (
            |env| drop(env.from_iter([1]).batch(0, secs(1)).for_each(|_| ())),
            "at least one",
        ),
        (
            |env| {
                drop(
                    env.dead_letters()
                        .union(env.dead_letters())
                        .for_each(|_| ()),
                )
            },
            "`clone` it",
        ),
    ];
    for (flow, expected) in cases {
        let message = refusal(flow);
        assert!(
            message.contains(expected) && message.contains(file!()),
            "{message}"
        );
    }
    assert!(refusal(|_| panic!("no such table")).contains("could not be built: no such table"));
}

#[test]
fn a_job_is_refused_for_its_flows_names() {
    let with = |names: &[&str]| {
        names.iter().fold(Runner::new(Blank), |runner, name| {
            runner.with_flow(*name, |_, _| ())
        })
    };
    assert!(
        with(&[])
            .run()
            .unwrap_err()
            .to_string()
            .contains("use my_flows as _;")
    );
    assert!(matches!(
        with(&["a", "a"]).run(),
        Err(StartError::DuplicateFlow { .. })
    ));
    assert!(matches!(
        with(&["../a"]).run(),
        Err(StartError::FlowName(_))
    ));
    assert!(matches!(
        with(&["a"]).flow("b").run(),
        Err(StartError::UnknownFlow { .. })
    ));
    assert!(matches!(
        with(&["a"]).parallelism(0).run(),
        Err(StartError::Parallelism(0))
    ));
}

#[test]
fn each_operator_runs_on_its_own_number_of_threads() {
    let name = || thread::current().name().unwrap().to_owned();
    let ran = run(3, move |env| {
        env.from_iter(0..1000)
            .map(move |_| name())
            .enrich(move |_| name())
            .parallelism(5)
    });
    let (first, second): (BTreeSet<_>, BTreeSet<_>) = ran.output.into_iter().unzip();
    assert_eq!(Vec::from_iter(first), ["flow-0", "flow-1", "flow-2"]);
    assert_eq!(second.len(), 5);
}

#[test]
fn a_flow_that_fails_leaves_the_others_running() {
    in_time(|| {
        let state = tempfile::tempdir().unwrap();
        let (to_doomed, doomed) = Channel::<u8>::bounded(1);
        let (to_healthy, healthy) = Channel::bounded(1);
        let output = Collect::new();
        let sink = output.clone();
        let running = Runner::new(Blank)
            .state(state.path())
            .with_flow("doomed", move |env, _| {
                env.source(doomed.clone())
                    .for_each(|_| panic!())
                    .on_error(Directive::Stop);
            })
            .with_flow("healthy", move |env, _| {
                drop(env.source(healthy.clone()).sink(sink.clone()))
            })
            .start()
            .unwrap();
        // Its channel closes when the flow is over.
        while to_doomed.send(0).is_ok() {}
        to_healthy.send(7).unwrap();
        assert_eq!(output.take_at_least(1, PATIENCE), [7]);
        drop(to_healthy);
        let report = running.wait();
        let outcomes: Vec<_> = report.flows.iter().map(|flow| flow.outcome).collect();
        assert_eq!(
            (report.outcome, outcomes),
            (Outcome::Failed, vec![Outcome::Failed, Outcome::Finished])
        );
    });
}

#[test]
fn a_source_runs_only_a_bounded_way_ahead_of_a_slow_consumer() {
    let made = Arc::new(AtomicU64::new(0));
    let lead = Arc::new(Mutex::new((0, 0)));
    let (counter, gauge) = (made.clone(), lead.clone());
    let ran = run(2, move |env| {
        let (counter, made, gauge) = (counter.clone(), counter.clone(), gauge.clone());
        env.source(Generator::new(1_000_000, move |_| {
            counter.fetch_add(1, SeqCst)
        }))
        .filter(move |_| {
            let (seen, greatest) = &mut *gauge.lock().unwrap();
            *seen += 1;
            *greatest = (made.load(SeqCst) - *seen).max(*greatest);
            false
        })
        .parallelism(1)
    });
    assert_eq!(ran.counts("filter").filtered, 1_000_000);
    // Between processes a further megabyte may be on its way, at five bytes a record.
    let most = if is_embedded() { 100_000 } else { 350_000 };
    assert!(lead.lock().unwrap().1 < most, "{lead:?}");
}

#[test]
fn stopping_an_endless_job_leaves_no_record_pending() {
    in_time(|| {
        let state = tempfile::tempdir().unwrap();
        let output = Collect::new();
        let sink = output.clone();
        let runner = Runner::new(Blank)
            .state(state.path())
            .parallelism(3)
            .with_flow("flow", move |env, _| {
                env.source(Generator::endless(|i| i))
                    .rebalance()
                    .sink(sink.clone());
            });
        let running = runner.start().unwrap();
        let seen = output.take_at_least(5000, PATIENCE).len();
        assert_eq!(running.report().outcome, Outcome::Running);
        running.stop();
        let report = running.wait();
        assert_eq!(report.outcome, Outcome::Stopped);
        assert_eq!(report.flows[0].read(), (seen + output.take().len()) as u64);
    });
}

#[test]
fn a_panic_outside_any_shell_fails_the_flow_and_names_the_operator() {
    #[derive(serde::Serialize, serde::Deserialize)]
    struct Explosive;
    impl Drop for Explosive {
        fn drop(&mut self) {
            panic!("in drop");
        }
    }
    let ran = run(1, |env| {
        env.from_iter([1])
            .map(|_| Explosive)
            .map(|_| 0)
            .name("dropping")
    });
    let failure = ran.report.flows[0].failure.as_ref().unwrap();
    assert_eq!(
        (failure.operator.as_deref(), failure.failure.error.as_str()),
        (Some("dropping"), "in drop")
    );
}
