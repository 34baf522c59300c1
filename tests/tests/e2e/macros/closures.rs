//! The ways out of a wrapped closure: its value, `return`, `?` and `reject!`.

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::Context;
use jobflow::Kind;
use jobflow::prelude::*;
use jobflow_tests::run;

const NOT_A_NUMBER: &str = "invalid digit found in string";

/// Runs `flow` over "1", "x" and "3". It must fail "x" alone, with this error and these causes.
#[track_caller]
fn check_error(messages: &[&str], flow: fn(Stream<String>) -> Stream<u32>) {
    let ran = run(2, move |env| {
        flow(env.from_iter(["1", "x", "3"].map(String::from)))
    });
    assert_eq!(ran.sorted(), [1, 3]);
    let failure = &ran.only_letter().failure;
    assert_eq!(failure.kind, Kind::Error);
    assert_eq!(failure.error, messages[0]);
    assert_eq!(failure.causes, messages[1..]);
    assert_eq!(failure.raised_at.as_ref().unwrap().file, file!());
}

#[test]
#[operators]
fn a_question_mark_takes_any_error() {
    #[derive(Debug, thiserror::Error)]
    #[error("no quantity")]
    struct NoQuantity(#[from] std::num::ParseIntError);

    fn boxed(text: &str) -> Result<u32, Box<dyn Error>> {
        Ok(text.parse().map_err(NoQuantity)?)
    }
    fn sendable(text: &str) -> Result<u32, Box<dyn Error + Send + Sync>> {
        Ok(text.parse().map_err(NoQuantity)?)
    }

    let chain = &["no quantity", NOT_A_NUMBER];
    check_error(&[NOT_A_NUMBER], |texts: Stream<_>| {
        texts.map(|text| text.parse()?)
    });
    check_error(chain, |texts: Stream<_>| {
        texts.map(|text| text.parse().map_err(NoQuantity)?)
    });
    check_error(chain, |texts: Stream<_>| texts.map(|text| boxed(text)?));
    check_error(chain, |texts: Stream<_>| texts.map(|text| sendable(text)?));
    check_error(chain, |texts: Stream<_>| {
        texts.map(|text| text.parse().context("no quantity")?)
    });
    check_error(&["bad x"], |texts: Stream<_>| {
        texts.map(|text| text.parse().map_err(|_| format!("bad {text}"))?)
    });
    check_error(&["bad"], |texts: Stream<_>| {
        texts.map(|text| text.parse().ok().ok_or("bad")?)
    });
}

#[test]
#[operators]
fn reject_takes_an_error_or_a_format_string() {
    check_error(&[NOT_A_NUMBER], |texts: Stream<_>| {
        texts.map(|text| match text.parse() {
            Ok(number) => number,
            Err(error) => reject!(error),
        })
    });
    check_error(&["x has 1 byte"], |texts: Stream<String>| {
        texts.map(|text| {
            let Ok(number) = text.parse() else {
                reject!("{text} has {} byte", text.len());
            };
            number
        })
    });
}

#[test]
#[operators]
fn every_operator_takes_a_question_mark() {
    fn not(unlucky: u32, n: u32) -> Result<u32, String> {
        if n == unlucky {
            Err(n.to_string())
        } else {
            Ok(n)
        }
    }

    let ran = run(2, |env: &Env| {
        env.from_iter(0..20)
            .map(|n| not(1, *n)?)
            .filter(|n| not(2, *n)? < 100)
            .filter_map(|n| Some(not(3, *n)?))
            .flat_map(|n| [not(4, *n)?])
            .inspect(|n| _ = not(5, *n)?)
            .enrich(|n| not(6, *n)?)
            .map_with(|| not(0, 7)?, |seven, (n, _)| not(*seven, *n)?)
            .key_by(|n| not(8, *n)?)
            .aggregate(|n| Sum(not(9, *n)?))
            .map(|(_, sum)| (true, sum.0))
            .key_by_ref(|pair| not(10, pair.1).map(|_| &pair.0)?)
            .reduce(|total, (_, n)| (true, total.1 + not(0, n + 1)? - 1))
            .map(|(_, (_, total))| *total)
    });
    assert_eq!(ran.output, [(11..20).sum::<u32>()]);
    let errors = ran
        .letters
        .iter()
        .map(|letter| letter.failure.error.parse().unwrap());
    let mut failed: Vec<u32> = errors.collect();
    failed.sort_unstable();
    assert_eq!(failed, Vec::from_iter(1..=10));
}

#[test]
#[operators]
fn return_gives_the_value_as_it_is() {
    let ran = run(1, |env: &Env| {
        env.from_iter(0..6_u32)
            .filter(|n| {
                if *n == 0 {
                    return false;
                }
                true
            })
            .inspect(|n| {
                if *n != 5 {
                    return;
                }
                reject!("five");
            })
            .map(|n| {
                for divisor in 2..*n {
                    if n % divisor == 0 {
                        return divisor * 100;
                    }
                }
                *n
            })
            .flat_map(|n| {
                if *n == 1 {
                    return vec![];
                }
                vec![*n, *n]
            })
    });
    assert_eq!(ran.output, [2, 2, 3, 3, 200, 200]);
    assert_eq!(ran.only_letter().failure.error, "five");
}

#[test]
#[operators]
fn inner_closures_and_functions_keep_their_own_ways_out() {
    let ran = run(1, |env: &Env| {
        env.from_iter(["12 x".to_owned()]).map(|line| {
            fn first_digit(word: &str) -> Option<u32> {
                word.chars().next()?.to_digit(10)
            }
            let doubled = |word: &str| {
                if word.is_empty() {
                    return Some(0);
                }
                Some(first_digit(word)? * 2)
            };
            line.split(' ').map(doubled).collect::<Vec<_>>()
        })
    });
    assert_eq!(ran.output, [[Some(2), None]]);
}

#[test]
#[operators]
fn in_filter_map_a_none_drops_the_record_and_an_error_fails_it() {
    let ran = run(1, |env: &Env| {
        env.from_iter(["+1", "2", "+x"].map(String::from))
            .filter_map(|text| Some(text.strip_prefix('+')?.parse::<u32>()?))
    });
    assert_eq!(ran.output, [1]);
    assert_eq!(ran.counts("filter_map").filtered, 1);
    assert_eq!(ran.only_letter().failure.error, NOT_A_NUMBER);
}

#[test]
#[operators]
fn the_iterator_of_flat_map_may_borrow() {
    let ran = run(1, |env: &Env| {
        env.from_iter(["To be;or Not".to_owned()])
            .flat_map(|line| line.split(';').map(String::from))
            .flat_map(|part| {
                let local = part.to_lowercase();
                local.split(' ').map(String::from)
            })
    });
    assert_eq!(ran.output, ["to", "be", "or", "not"]);
}

#[test]
#[operators]
fn a_written_return_type_lets_a_record_be_a_result() {
    let ran = run(1, |env: &Env| {
        env.from_iter([1, 300_u32])
            .map(|n| -> Result<u8, u32> { u8::try_from(*n).map_err(|_| *n) })
    });
    assert_eq!(ran.output, [Ok(1), Err(300)]);
    assert!(ran.letters.is_empty());
}

#[test]
#[operators]
fn a_concurrent_collection_may_be_changed_whatever_its_name() {
    #[derive(Default)]
    struct VecDeque(std::sync::Mutex<Vec<u32>>);
    impl VecDeque {
        fn push(&self, n: u32) -> usize {
            let mut entries = self.0.lock().unwrap();
            entries.push(n);
            entries.len()
        }
    }

    let ran = run(1, |env: &Env| {
        let log = VecDeque::default();
        env.from_iter([7, 8]).map(|n| log.push(*n))
    });
    assert_eq!(ran.output, [1, 2]);
}

#[test]
#[operators]
fn captures_are_moved_and_a_block_can_share_one() {
    let calls = Arc::new(AtomicU32::new(0));
    let shared = calls.clone();
    let ran = run(2, move |env: &Env| {
        let suffix = String::from("!");
        env.from_iter(["1", "x"].map(String::from))
            .map({
                let calls = shared.clone();
                move |text| {
                    calls.fetch_add(1, Ordering::Relaxed);
                    text.parse::<u32>()?
                }
            })
            .map(|n| format!("{n}{suffix}"))
    });
    assert_eq!(ran.output, ["1!"]);
    assert_eq!(calls.load(Ordering::Relaxed), 2);
}
