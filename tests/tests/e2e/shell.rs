//! One bad record costs one record, wherever users' code meets it.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use jobflow::prelude::*;
use jobflow::{Kind, Payload};
use jobflow_tests::{Blank, in_time, run};
use serde::{Deserialize, Serialize};
use serde_json::json;

fn not_three(n: u32) -> u32 {
    assert!(n != 3, "three");
    n
}

/// The flow over 1 to 5 panics on 3, in this operator, and gives this.
fn check(operator: &str, expected: &[u32], flow: fn(Stream<u32>) -> Stream<u32>) {
    for parallelism in [1, 3] {
        let ran = run(parallelism, move |env| flow(env.from_iter(1..=5)));
        assert_eq!(ran.report.outcome, Outcome::Finished, "{operator}");
        assert_eq!(ran.sorted(), expected, "{operator}");
        let letter = ran.only_letter();
        assert_eq!(letter.operator, operator);
        assert_eq!(
            (letter.failure.kind, letter.failure.error.as_str()),
            (Kind::Panic, "three")
        );
        assert_eq!(letter.record, Payload::Value(json!(3)));
        assert_eq!(
            (ran.counts(operator).input, ran.counts(operator).dead),
            (5, 1)
        );
    }
}

#[test]
fn a_panic_in_any_closure_costs_one_record() {
    let rest = [1, 2, 4, 5];
    check("map", &rest, |s| s.map(|n| not_three(*n)));
    check("filter", &[4, 5], |s| s.filter(|n| not_three(*n) > 2));
    check("filter_map", &[0, 2, 3], |s| {
        s.filter_map(|n| not_three(*n).checked_sub(2))
    });
    check("inspect", &rest, |s| s.inspect(|n| _ = not_three(*n)));
    check("enrich", &[2, 4, 8, 10], |s| {
        s.enrich(|n| not_three(*n)).map(|(a, b)| a + b)
    });
    check("map_with", &rest, |s| {
        s.map_with(|| (), |(), n| not_three(*n))
    });
    check("key_by", &rest, |s| {
        s.key_by(|n| not_three(*n)).count().map(|row| row.0)
    });
    check("key_by_ref", &rest, |s| {
        let keyed = s.key_by_ref(|n| (not_three(*n), n).1);
        keyed.reduce(|a, _| *a).map(|row| row.1)
    });
    check("aggregate", &[12], |s| {
        s.key_by(|_| ())
            .aggregate(|n| Sum(not_three(*n)))
            .map(|row| row.1.0)
    });
    check("reduce", &[12], |s| {
        s.key_by(|_| ())
            .reduce(|sum, n| sum + not_three(*n))
            .map(|row| row.1)
    });
}

#[test]
fn a_record_that_fails_halfway_emits_nothing() {
    check("flat_map", &[0, 0, 0, 0, 1, 2, 4, 5], |s| {
        s.flat_map(|&n| [0, n].into_iter().map(not_three))
    });
}

#[test]
fn a_clone_that_panics_goes_to_no_branch() {
    #[derive(Serialize, Deserialize)]
    struct Brittle(u32);
    impl Clone for Brittle {
        fn clone(&self) -> Self {
            Brittle(not_three(self.0))
        }
    }
    check("clone", &[1, 1, 1, 2, 2, 2, 4, 4, 4, 5, 5, 5], |s| {
        let s = s.map(|n| Brittle(*n));
        s.clone().union(s.clone()).union(s).map(|brittle| brittle.0)
    });
}

#[test]
fn a_panic_in_a_generator_or_an_iterator_costs_one_record() {
    let flows: [fn(&Env) -> Stream<u32>; 2] = [
        |env| env.source(Generator::new(6, |i| not_three(i as u32))),
        |env| env.from_iter((0..6).map(not_three)),
    ];
    for flow in flows {
        let ran = run(2, flow);
        assert_eq!(ran.sorted(), [0, 1, 2, 4, 5]);
        assert_eq!(ran.only_letter().record, Payload::Value(json!(3)));
    }
}

/// A number that panics when 3 is read, and when 4 is written.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Touchy(u32);

impl<'de> Deserialize<'de> for Touchy {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        u32::deserialize(deserializer).map(not_three).map(Touchy)
    }
}

impl Serialize for Touchy {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        assert!(self.0 != 4, "four");
        self.0.serialize(serializer)
    }
}

#[test]
fn a_panic_in_a_decoder_or_an_encoder_costs_one_record() {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in.jsonl"), folder.path().join("out"));
    fs::write(&input, "1\n2\n3\n4\n5\n").unwrap();
    let ran = run(2, move |env| {
        let numbers = env.source(Files::json_lines::<Touchy>(&input)).name("read");
        numbers.sink(Files::json_lines(&output)).name("write");
        env.dead_letters()
            .map(|letter| (letter.operator.clone(), letter.failure.kind))
    });
    assert_eq!(ran.report.outcome, Outcome::Finished);
    let output = folder.path().join("out");
    let written = run(1, move |env| env.source(Files::lines(&output)));
    assert_eq!(written.sorted(), ["1", "2", "5"]);
    let panic_in = |operator: &str| (operator.to_owned(), Kind::Panic);
    assert_eq!(ran.sorted(), [panic_in("read"), panic_in("write")]);
}

#[test]
fn a_key_that_cannot_be_routed_costs_one_record() {
    let ran = run(2, |env| {
        let keyed = env
            .from_iter([1, 2, 4, 5, 6])
            .rebalance()
            .key_by(|&n| Touchy(n));
        keyed.map_with_state(|(): &mut (), &n| n)
    });
    assert_eq!(ran.sorted(), [1, 2, 5, 6]);
    assert_eq!(ran.only_letter().failure.kind, Kind::Panic);
}

#[test]
fn a_line_over_the_size_limit_is_a_short_letter_between_its_neighbours() {
    const LENGTH: usize = 17 << 20;
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, format!("before\n{}\nafter\n", "x".repeat(LENGTH))).unwrap();
    let path = file.path().to_owned();
    let ran = run(2, move |env| env.source(Files::lines(&path)));
    assert_eq!(ran.sorted(), ["after", "before"]);
    let letter = ran.only_letter();
    let (head, length) = ("x".repeat(4096), LENGTH as u64);
    assert_eq!(letter.record, Payload::Shortened { head, length });
    assert_eq!(letter.failure.kind, Kind::TooLarge);
    assert_eq!(json!(letter.origin)["line"], 2);
}

#[test]
fn an_iterator_that_only_panics_fails_the_flow() {
    let ran = run(1, |env| {
        env.from_iter(std::iter::from_fn(|| Some(not_three(3))))
    });
    let failure = ran.report.flows[0].failure.as_ref().unwrap();
    assert!(failure.failure.error.contains("in a row"), "{failure:?}");
}

#[test]
fn a_letter_has_the_closures_site_and_the_panics_own_line() {
    let line = line!();
    let ran = run(1, |env| {
        env.from_iter([None::<u8>]).map(|n| {
            let n = *n;
            n.unwrap()
        })
    });
    let letter = ran.only_letter();
    assert_eq!(
        (letter.site.file.as_str(), letter.site.line),
        (file!(), line + 2)
    );
    let raised_at = letter.failure.raised_at.as_ref().unwrap();
    assert_eq!((&*raised_at.file, raised_at.line), (file!(), line + 4));
    assert_eq!(
        (letter.job.as_str(), letter.flow.as_str(), letter.subtask),
        ("test", "flow", 0)
    );
}

#[test]
fn a_large_record_is_kept_whole_and_a_large_message_is_cut() {
    let record = "r".repeat(990_000);
    let sent = record.clone();
    let ran = run(1, move |env| {
        env.from_iter([sent.clone()])
            .inspect(|_| panic!("{}", "é".repeat(1_000_000)))
    });
    let letter = ran.only_letter();
    assert_eq!(letter.record, Payload::Value(json!(record)));
    assert!(letter.failure.error.len() < 5000);
    assert!(letter.failure.error.ends_with("é [and 1995904 more bytes]"));
}

#[test]
fn code_that_panics_while_a_letter_is_made_costs_nothing_more() {
    #[derive(Deserialize)]
    struct Unwritable;
    impl Serialize for Unwritable {
        fn serialize<S: serde::Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            panic!("in serialize")
        }
    }
    #[derive(Debug)]
    struct Unspeakable;
    impl std::fmt::Display for Unspeakable {
        fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            panic!("in display")
        }
    }
    impl std::error::Error for Unspeakable {}

    let ran = run(1, |env| {
        env.from_iter([Unwritable])
            .try_inspect(|_| Err(Unspeakable.into()))
            .on_error(|_: &Fault| -> Directive { panic!("in on_error") })
    });
    let letter = ran.only_letter();
    assert_eq!(letter.record, Payload::Unavailable("in serialize".into()));
    assert!(letter.failure.error.contains("`Display` failed"));
}

#[test]
fn retry_calls_again_in_order_and_then_gives_up() {
    let calls: Arc<[AtomicU32; 6]> = Arc::default();
    let seen = calls.clone();
    let ran = run(1, move |env| {
        let calls = seen.clone();
        env.from_iter(0..6_usize)
            .try_map(move |&n| match (n, calls[n].fetch_add(1, SeqCst)) {
                (2, _) | (3, 0..2) | (5, 0) => reject!("down"),
                _ => Ok(n),
            })
            .on_error(Retry::attempts(3).backoff(millis(1)))
    });
    assert_eq!(ran.output, [0, 1, 3, 4, 5]);
    assert_eq!(
        calls.each_ref().map(|count| count.load(SeqCst)),
        [1, 1, 3, 3, 1, 2]
    );
    assert_eq!(ran.only_letter().attempts, 3);
    assert_eq!((ran.counts("map").input, ran.counts("map").retries), (6, 5));
}

#[test]
fn skip_counts_the_record_and_keeps_no_letter() {
    let ran = run(2, |env| {
        env.from_iter([3, 3, 4])
            .map(|n| not_three(*n))
            .on_error(Directive::Skip)
    });
    assert_eq!((ran.output.as_slice(), ran.letters.len()), (&[4][..], 0));
    assert_eq!(
        (ran.counts("map").skipped, ran.report.outcome),
        (2, Outcome::Finished)
    );
}

#[test]
fn stop_ends_the_flow_short_of_the_record() {
    let ran = run(1, |env| {
        env.from_iter(4..)
            .map(|n| n % 5000)
            .map(|n| not_three(*n))
            .on_error(Directive::Stop)
    });
    assert_eq!(ran.output.len(), 4999);
    assert!(ran.letters.is_empty());
    assert!(ran.counts("map#2").pending >= 1);
    let failure = ran.report.flows[0].failure.as_ref().unwrap();
    assert_eq!(failure.operator.as_deref(), Some("map#2"));
    assert_eq!(
        failure.record.as_ref().unwrap().record,
        Payload::Value(json!(3))
    );
}

#[test]
fn a_stopped_flow_emits_no_partial_aggregate() {
    let ran = run(3, |env| {
        let numbers = env.source(Generator::new(100_000, |i| i as u32));
        numbers
            .map(|n| not_three(*n))
            .on_error(Directive::Stop)
            .key_by(|n| n % 7)
            .count()
    });
    assert_eq!((ran.report.outcome, ran.output.len()), (Outcome::Failed, 0));
}

#[derive(Debug, thiserror::Error, DomainError)]
enum Trouble {
    #[error("plain")]
    Plain,
    #[error("kept")]
    #[domain(dead_letter)]
    Kept,
}

#[derive(Job)]
#[job(on_error = stop)]
struct Layered;

#[operators]
fn troubled(env: &Env) -> Stream<u8> {
    env.from_iter([0, 1, 2]).inspect(|n| match n {
        0 | 1 => reject!(Trouble::Kept),
        _ => reject!(Trouble::Plain),
    })
}

#[job_flow(Layered, on_error = skip)]
fn with_a_directive(env: &Env) {
    troubled(env).for_each(|_| ());
}

#[job_flow(Layered, parallelism = 1)]
fn with_none(env: &Env) {
    troubled(env)
        .on_error(|fault| {
            matches!(fault.downcast_ref(), Some(Trouble::Kept)).then_some(Directive::Skip)
        })
        .for_each(|_| ());
}

#[test]
fn the_operator_answers_first_then_the_error_the_flow_and_the_job() {
    let state = tempfile::tempdir().unwrap();
    let runner = Runner::new(Layered).state(state.path());
    let report = in_time(|| runner.run()).unwrap();
    let outcome = |name| {
        let flow = report.flow(name).unwrap();
        let counts = flow.operator("inspect").unwrap().counts;
        (flow.outcome, counts.dead, counts.skipped, counts.pending)
    };
    assert_eq!(outcome("with_a_directive"), (Outcome::OverBudget, 2, 1, 0));
    assert_eq!(outcome("with_none"), (Outcome::Failed, 0, 2, 1));
}

#[test]
fn more_than_half_is_over_budget() {
    for (input, outcome) in [
        (vec![3, 4], Outcome::Finished),
        (vec![3, 3, 4], Outcome::OverBudget),
    ] {
        let ran = run(2, move |env| {
            env.from_iter(input.clone()).map(|n| not_three(*n))
        });
        assert_eq!(ran.report.outcome, outcome);
    }
}

#[test]
fn a_resource_that_does_not_open_fails_the_flow_and_blames_no_record() {
    let state = tempfile::tempdir().unwrap();
    let runner = Runner::new(Blank)
        .state(state.path())
        .with_flow("flow", |env, _| {
            let open = || Err::<(), _>("no database".into());
            env.from_iter([1])
                .try_map_with(open, |(), n| Ok(*n))
                .for_each(|_| ());
        });
    let report = in_time(|| runner.run()).unwrap();
    let failure = report.flows[0].failure.as_ref().unwrap();
    assert_eq!(
        (failure.operator.as_deref(), failure.failure.error.as_str()),
        (Some("map_with"), "no database")
    );
    assert_eq!(report.dead(), 0);
}
