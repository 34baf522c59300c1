//! Windows, joins and timers, held against naive models on random input.
//!
//! A [`Case`] is a flow and what a model says of it, both made from a seed. It is run straight
//! through, and some cases also in several runs that are [`broken`] off.

mod broken;
mod feed;
mod joins;
mod naive;
mod script;
mod timers;
mod windows;

use std::fmt::Debug;
use std::sync::Arc;

use fastrand::Rng;
use jobflow::prelude::*;
use jobflow::{DeadLetter, Kind, Payload};
use jobflow_tests::{Ran, run};
use serde::{Deserialize, Serialize};

/// The name of the operator that a case is about.
const SUBJECT: &str = "subject";

/// What every flow here emits, so that the engine is compiled for few types.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Row {
    key: u8,
    /// If the row has an event time, this ends just after it.
    window: Window,
    values: Vec<u64>,
}

/// What a dead letter is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Loss {
    Failed { id: u64 },
    Late { id: u64 },
    Result { key: u8, window: Window },
    Timer { key: u8, time: i64 },
}

/// What a run must give, in any order.
#[derive(Default)]
struct Expected {
    rows: Vec<Row>,
    losses: Vec<Loss>,
    /// By all sources together.
    read: u64,
    /// The records that [`SUBJECT`] takes in, and those that are in none of its windows.
    ok: u64,
    filtered: u64,
}

/// One case in this many is also run with interruptions, which cost syncs to the disk.
const BROKEN_ONE_IN: u64 = 10;

type Flow = Arc<dyn Fn(&Env) -> Stream<Row> + Send + Sync>;

struct Case {
    /// Shown if it fails.
    label: String,
    parallelism: usize,
    flow: Flow,
    expected: Expected,
}

/// Checks `count` cases, or that many times `MODEL_ROUNDS` for a longer search.
fn check(count: u64, make: impl Fn(&mut Rng) -> Case) {
    let rounds = std::env::var("MODEL_ROUNDS").map_or(1, |text| text.parse().unwrap());
    // A cluster takes far longer to start, and the runs that are broken off are embedded ones.
    let is_embedded = jobflow_tests::is_embedded();
    let count = if is_embedded {
        count
    } else {
        count.div_ceil(5)
    };
    let (mut rows, mut losses, mut resumes) = (0, 0, 0);
    for seed in 0..count * rounds {
        let mut case = make(&mut Rng::with_seed(seed));
        case.label = format!("seed {seed} on {}: {}", case.parallelism, case.label);
        rows += case.expected.rows.len();
        losses += case.expected.losses.len();
        case.check();
        if is_embedded && seed % BROKEN_ONE_IN == 0 {
            resumes += case.check_broken(&mut Rng::with_seed(seed));
        }
    }
    println!("{resumes} runs were resumed");
    assert!(
        rows > 0 && losses > 0 && (resumes > 0 || !is_embedded),
        "the cases test nothing"
    );
}

impl Case {
    fn new(
        random: &mut Rng,
        label: impl Debug,
        expected: Expected,
        flow: impl Fn(&Env) -> Stream<Row> + Send + Sync + 'static,
    ) -> Self {
        Case {
            label: format!("{label:?}"),
            parallelism: pick(random, [1, 2, 3, 5]),
            flow: Arc::new(flow),
            expected,
        }
    }

    fn check(&self) {
        let flow = self.flow.clone();
        self.judge(&run(self.parallelism, move |env| flow(env)), 0);
    }

    /// `added` is how many records were read beside those of the case.
    fn judge(&self, ran: &Ran<Row>, added: u64) {
        let (label, expected, report) = (&self.label, &self.expected, &ran.report.flows[0]);
        assert!(report.failure.is_none(), "{label}: {:#?}", report.failure);
        let losses = Vec::from_iter(ran.letters.iter().map(Loss::of));
        assert_same(label, &losses, &expected.losses);
        assert_same(label, &ran.output, &expected.rows);
        let counts = ran.counts(SUBJECT);
        assert_eq!(
            (report.read(), counts.ok, counts.filtered),
            (expected.read + added, expected.ok, expected.filtered),
            "{label}"
        );
    }
}

impl Loss {
    fn of(letter: &DeadLetter) -> Self {
        let Payload::Value(record) = &letter.record else {
            panic!("the letter has no record: {letter:#?}");
        };
        let key = record["key"].as_u64().unwrap_or(0) as u8;
        match (letter.failure.kind, record["id"].as_u64()) {
            (Kind::Late, Some(id)) => Loss::Late { id },
            (Kind::Error | Kind::Panic, Some(id)) => Loss::Failed { id },
            (Kind::Merge, None) => {
                let window = Window::deserialize(&record["window"]).unwrap();
                Loss::Result { key, window }
            }
            (Kind::Error | Kind::Panic, None) => {
                let time = record["time"].as_i64().unwrap();
                Loss::Timer { key, time }
            }
            _ => panic!("no model gives this letter: {letter:#?}"),
        }
    }
}

/// Shows only the first differences, as the whole may be thousands of lines.
fn assert_same<T: Ord + Debug>(label: &str, actual: &[T], expected: &[T]) {
    let mut surplus = std::collections::BTreeMap::<&T, i64>::new();
    for (items, sign) in [(actual, 1), (expected, -1)] {
        for item in items {
            *surplus.entry(item).or_default() += sign;
        }
    }
    let wrong = Vec::from_iter(surplus.iter().filter(|(_, by)| **by != 0).take(8));
    assert!(wrong.is_empty(), "{label}\ntoo many by: {wrong:?}");
}

fn pick<T, const N: usize>(random: &mut Rng, choices: [T; N]) -> T {
    random.choice(choices).unwrap()
}

fn length(milliseconds: i64) -> std::time::Duration {
    millis(milliseconds.try_into().unwrap())
}

/// The window of a row that has only a time.
fn instant(time: i64) -> Window {
    Window {
        start: time,
        end: time + 1,
    }
}
