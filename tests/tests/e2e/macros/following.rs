//! Which calls the macros take for operators.
//!
//! A `?` in a closure compiles only if the macro saw the operator, and a call on an iterator or an
//! option only if the macro left it alone.

use jobflow::prelude::*;
use jobflow_tests::run;

/// Fails on 0.
fn less_one(n: &u32) -> Result<u32, &'static str> {
    n.checked_sub(1).ok_or("zero")
}

#[test]
#[operators]
fn iterators_and_options_are_left_alone() {
    let ran = run(1, |env: &Env| {
        let mut skipped = 0;
        let evens: Vec<u32> = (0..6)
            .filter(|n| n % 2 == 0)
            .inspect(|_| skipped += 1)
            .collect();
        let step = Some(skipped).map(|n| n * 10).filter(|n| *n > 0).unwrap();
        env.from_iter(evens.into_iter().map(|n| n + 1)).map(|n| {
            let sum: u32 = (0..*n).flat_map(|i| [i, i]).sum();
            n.checked_sub(2).map(|_| sum + step)
        })
    });
    assert_eq!(ran.output, [None, Some(36), Some(50)]);
}

#[test]
#[operators]
fn a_name_that_is_bound_anew_is_no_longer_a_stream() {
    let ran = run(1, |env: &Env| {
        let numbers = env.from_iter([0, 5]);
        let offset: u32 = {
            let numbers = 1..3;
            numbers.map(|n| n * 100).sum()
        };
        numbers.map(|n| less_one(n)? + offset)
    });
    assert_eq!(ran.output, [304]);
}

#[test]
#[operators]
fn streams_are_followed_through_branches_and_loops() {
    let ran = run(1, |env: &Env| {
        let mut numbers = env.from_iter(0..8);
        for _ in 0..2 {
            numbers = numbers.map(|n| less_one(n)?);
        }
        let keep_all = std::hint::black_box(true);
        let branched = if keep_all {
            numbers
        } else {
            numbers.filter(|_| false)
        };
        let matched = match branched.map(|n| less_one(n)?) {
            all if keep_all => all.map(|n| less_one(n)?),
            other => other,
        };
        let labelled = 'found: {
            if keep_all {
                break 'found matched;
            }
            env.from_iter([])
        };
        labelled.map(|n| less_one(n)?)
    });
    assert_eq!(ran.output, [0, 1, 2]);
    assert_eq!(ran.letters.len(), 5);
}

#[test]
#[operators]
fn streams_are_followed_through_calls_and_containers() {
    fn twice(numbers: Stream<u32>) -> (Stream<u32>, Option<Stream<u32>>) {
        (numbers.clone(), Some(numbers))
    }

    let ran = run(1, |env: &Env| {
        let (left, right) = twice(env.from_iter([0, 10]));
        let Some(right) = right else { unreachable!() };
        let mut all = left.map(|n| less_one(n)?);
        for (numbers, scale) in [(right, 2), (env.from_iter([0, 100]), 3)] {
            all = all.union(numbers.map(|n| less_one(n)? * scale));
        }
        all
    });
    assert_eq!(ran.sorted(), [9, 18, 297]);
    assert_eq!(ran.letters.len(), 3);
}

#[test]
#[operators]
fn plain_hides_what_is_no_stream_and_a_type_shows_what_is_one() {
    struct Inputs {
        numbers: Stream<u32>,
    }
    fn scale(_: &Env) -> Option<u32> {
        Some(5)
    }

    let ran = run(1, |env: &Env| {
        let scale = plain!(scale(env)).map(|n| n * 2).unwrap();
        let inputs = Inputs {
            numbers: env.from_iter([0, 4]),
        };
        let numbers: Stream<_> = inputs.numbers;
        numbers.map(|n| less_one(n)? * scale)
    });
    assert_eq!(ran.output, [30]);
}

#[test]
fn a_helper_may_be_generic_a_method_or_an_extension() {
    #[operators]
    fn parsed<T>(texts: Stream<String>) -> Stream<T>
    where
        T: jobflow::Record + std::str::FromStr<Err: std::error::Error + Send + Sync>,
    {
        texts.map(|text| text.parse::<T>()?)
    }

    struct Limit(u32);
    impl Limit {
        #[operators]
        fn check(&self, numbers: Stream<u32>) -> Stream<u32> {
            let limit = self.0;
            numbers.filter(|n| *n <= limit || reject!("over {limit}"))
        }
    }

    trait Lower {
        fn lower(self) -> Self;
    }
    impl Lower for Stream<u32> {
        #[operators]
        fn lower(self) -> Self {
            self.map(|n| less_one(n)?)
        }
    }

    let ran = run(1, |env| {
        let texts = env.from_iter(["x", "99", "0", "7"].map(String::from));
        Limit(9).check(parsed(texts)).lower()
    });
    assert_eq!(ran.output, [6]);
    let dead = ["map", "filter", "map#2"].map(|operator| ran.counts(operator).dead);
    assert_eq!(dead, [1, 1, 1]);
}
