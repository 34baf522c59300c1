//! `DomainError`, `Aggregate` and `Job`.

use std::error::Error;
use std::time::Duration;

use jobflow::__private::{SettingError, Shape, Values};
use jobflow::Kind;
use jobflow::prelude::*;
use jobflow_tests::run;
use serde::{Deserialize, Serialize};

#[derive(Debug, thiserror::Error, DomainError)]
enum Payment {
    #[error("unknown")]
    Unknown,
    #[error("test card")]
    #[domain(skip)]
    TestCard,
    #[error("busy for {seconds} s")]
    #[domain(retry(attempts = 3, backoff = "1ms"))]
    Busy { seconds: u32 },
    #[error("fraud")]
    #[domain(dead_letter)]
    Fraud(#[source] Box<dyn Error + Send + Sync>),
    #[error(transparent)]
    Other(anyhow::Error),
}

#[derive(Debug, thiserror::Error, DomainError)]
#[domain(stop)]
enum Ledger {
    #[error("closed")]
    Closed,
    #[error(transparent)]
    Payment(Payment),
}

/// An error that knows nothing of jobflow.
#[derive(Debug, thiserror::Error)]
#[error("wrapped")]
struct Wrapped<E: Error>(#[source] E);

#[derive(Debug, PartialEq)]
enum Fate {
    Dead { attempts: u32 },
    Skipped,
    Stopped,
}

const DEAD: Fate = Fate::Dead { attempts: 1 };

/// What becomes of a record that fails with `$error`.
macro_rules! fate {
    ($error:expr) => {
        fate_of(|| reject!($error))
    };
}

fn fate_of(fail: fn() -> Result<(), Failure>) -> Fate {
    let ran = run(1, move |env| env.from_iter([()]).try_map(move |()| fail()));
    if ran.report.outcome == Outcome::Failed {
        Fate::Stopped
    } else if ran.counts("map").skipped == 1 {
        Fate::Skipped
    } else {
        Fate::Dead {
            attempts: ran.only_letter().attempts,
        }
    }
}

#[test]
fn a_variant_has_its_own_directive_or_that_of_its_type() {
    assert_eq!(fate!(Payment::Unknown), DEAD);
    assert_eq!(fate!(Payment::TestCard), Fate::Skipped);
    assert_eq!(
        fate!(Payment::Busy { seconds: 1 }),
        Fate::Dead { attempts: 3 }
    );
    assert_eq!(fate!(Ledger::Closed), Fate::Stopped);
}

#[test]
fn a_directive_is_found_behind_sources_boxes_and_anyhow() {
    use Payment::TestCard;
    let fates = [
        fate!(Wrapped(Wrapped(TestCard))),
        fate!(Box::new(TestCard)),
        fate!(Wrapped(Box::new(TestCard))),
        fate!(std::sync::Arc::new(TestCard)),
        fate!(Box::<dyn Error>::from(Wrapped(TestCard))),
        fate!(Box::<dyn Error + Send + Sync>::from(TestCard)),
        fate!(anyhow::Error::new(TestCard)),
        fate!(anyhow::Error::new(TestCard).context("charging")),
    ];
    assert_eq!(fates, [const { Fate::Skipped }; 8]);
}

#[test]
fn a_transparent_variant_asks_the_error_it_holds_first() {
    assert_eq!(fate!(Ledger::Payment(Payment::TestCard)), Fate::Skipped);
    assert_eq!(fate!(Ledger::Payment(Payment::Unknown)), Fate::Stopped);
    assert_eq!(fate!(Payment::Other(Ledger::Closed.into())), Fate::Stopped);
    assert_eq!(fate!(Payment::Other(anyhow::anyhow!("plain"))), DEAD);
}

#[test]
fn the_outermost_directive_decides() {
    assert_eq!(fate!(Payment::Fraud(Payment::TestCard.into())), DEAD);
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Aggregate)]
struct Totals {
    orders: Count,
    cents: Sum<u8>,
    extremes: Pair<Min<u8>, Max<u8>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Aggregate)]
struct Pair<A, B>(A, B);

#[test]
fn an_aggregate_merges_field_by_field_and_fails_with_any_field() {
    for parallelism in [1, 3] {
        let ran = run(parallelism, |env| {
            env.from_iter([('a', 5), ('b', 200), ('a', 9), ('b', 200), ('a', 2)])
                .key_by(|order| order.0)
                .aggregate(|&(_, cents)| Totals {
                    orders: Count(1),
                    cents: Sum(cents),
                    extremes: Pair(Min(cents), Max(cents)),
                })
        });
        let totals = Totals {
            orders: Count(3),
            cents: Sum(16),
            extremes: Pair(Min(2), Max(9)),
        };
        assert_eq!(ran.output, [('a', totals)]);
        assert_eq!(ran.only_letter().failure.kind, Kind::Merge);
    }
}

/// Imports orders.
#[derive(Debug, PartialEq, Job)]
struct OrderImport {
    /// A file or
    /// a folder.
    input: PathBuf,
    #[job(default = 8)]
    r#box: u8,
    #[job(default = "1m 30s")]
    patience: Duration,
    limit: Option<u64>,
    region: Vec<String>,
    dry_run: bool,
    token: Option<Secret>,
    #[job(skip)]
    cache: Vec<u8>,
}

fn import_with(settings: &[(&'static str, &str)]) -> Result<OrderImport, SettingError> {
    let mut values = Values::default();
    for (name, text) in [("box", "8"), ("patience", "1m 30s")]
        .iter()
        .chain(settings)
    {
        values.0.entry(name).or_default().push((*text).to_owned());
    }
    OrderImport::from_settings(&values)
}

#[test]
fn a_job_describes_its_settings() {
    let info = OrderImport::INFO;
    assert_eq!((info.name, info.about), ("order-import", "Imports orders."));
    assert_eq!(info.settings[0].help, "A file or\na folder.");
    let settings = info.settings.iter();
    let settings = settings.map(|it| (it.name, it.shape, it.default, it.secret));
    let expected = [
        ("input", Shape::Required, None, false),
        ("box", Shape::Required, Some("8"), false),
        ("patience", Shape::Required, Some("1m 30s"), false),
        ("limit", Shape::Optional, None, false),
        ("region", Shape::List, None, false),
        ("dry_run", Shape::Flag, None, false),
        ("token", Shape::Optional, None, true),
    ];
    assert_eq!(Vec::from_iter(settings), expected);
}

#[test]
fn a_job_is_read_from_the_text_of_its_settings() {
    let job = import_with(&[
        ("input", "in.csv"),
        ("region", "eu"),
        ("region", "us"),
        ("dry_run", "true"),
        ("token", "opensesame"),
    ]);
    let expected = OrderImport {
        input: "in.csv".into(),
        r#box: 8,
        patience: secs(90),
        limit: None,
        region: vec!["eu".into(), "us".into()],
        dry_run: true,
        token: Some(Secret::new("opensesame")),
        cache: Vec::new(),
    };
    assert_eq!(job.unwrap(), expected);

    let missing = import_with(&[]);
    assert!(matches!(
        missing,
        Err(SettingError::Missing { name: "input" })
    ));
    let invalid = import_with(&[("input", "in.csv"), ("limit", "many")]);
    assert!(matches!(
        invalid,
        Err(SettingError::Invalid { name: "limit", .. })
    ));
}
