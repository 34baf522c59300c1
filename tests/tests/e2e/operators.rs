//! What the operators compute.

use std::collections::{BTreeMap, BTreeSet};

use jobflow::prelude::*;
use jobflow::{Kind, Payload};
use jobflow_tests::{Blank, PATIENCE, run};
use serde_json::json;

#[test]
fn a_pipeline_with_failures_equals_its_model() {
    for seed in 0..24 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (count, keys) = (random.u64(0..20_000), random.u64(1..3000));
        let [default, first, second] = [(); 3].map(|()| random.usize(1..6));
        let ran = run(default, move |env| {
            env.source(Generator::new(count, |i| i))
                .flat_map(|&i| (0..i % 4).map(move |copy| i + copy))
                .parallelism(first)
                .try_filter(|n| {
                    if n % 97 == 0 {
                        reject!("bad")
                    } else {
                        Ok(n % 5 != 0)
                    }
                })
                .rebalance()
                .key_by(move |n| (n % keys).to_string())
                .aggregate(|&n| (Count(1), Sum(n), Max(n)))
                .parallelism(second)
        });
        let expanded = || (0..count).flat_map(|i| (0..i % 4).map(move |copy| i + copy));
        let mut model = BTreeMap::new();
        for n in expanded().filter(|n| n % 97 != 0 && n % 5 != 0) {
            let total = model
                .entry((n % keys).to_string())
                .or_insert((Count(0), Sum(0), Max(0)));
            *total = (
                Count(total.0.0 + 1),
                Sum(total.1.0 + n),
                Max(total.2.0.max(n)),
            );
        }
        assert_eq!(ran.sorted(), Vec::from_iter(model), "seed {seed}");
        assert_eq!(
            ran.letters.len(),
            expanded().filter(|n| n % 97 == 0).count()
        );
        assert_eq!(ran.counts("flat_map").filtered, count.div_ceil(4));
    }
}

#[test]
fn more_keys_than_a_subtask_combines_are_still_counted_once() {
    let ran = run(2, |env| {
        env.source(Generator::new(1_000_002, |i| i % 500_001))
            .key_by(|n| *n)
            .count()
    });
    assert_eq!(ran.output.len(), 500_001);
    assert!(ran.output.iter().all(|row| row.1 == 2));
}

#[test]
fn the_built_in_aggregates_give_their_values() {
    let ran = run(3, |env| {
        env.source(Generator::new(10_000, |i| i as u32))
            .key_by(|_| ())
            .aggregate(|&n| {
                let odd = (n % 2 == 1).then_some(Min(n));
                (
                    odd,
                    Mean::of(n),
                    Distinct::of(n % 7),
                    Top::<_, 3>::of(n * 37 % 10_000),
                    Sum(millis(1)),
                )
            })
    });
    let (odd, mean, distinct, top, time) = &ran.output[0].1;
    assert_eq!(
        (*odd, mean.value(), *time),
        (Some(Min(1)), 4999.5, Sum(secs(10)))
    );
    assert_eq!(
        (
            distinct.count(),
            BTreeSet::from_iter(distinct.iter().copied())
        ),
        (7, (0..7).collect())
    );
    assert_eq!(top.values(), [9999, 9998, 9997]);
}

#[test]
fn an_overflow_costs_that_one_result_however_many_subtasks_meet_it() {
    // The first overflows before the shuffle on every subtask, the second only after it.
    for count in [3000, 8] {
        let ran = run(4, move |env| {
            let records = env.source(Generator::new(count, |i| i));
            records
                .key_by(|i| i / 4 % 2)
                .aggregate(|i| Sum(if i / 4 % 2 == 0 { 100_u8 } else { 0 }))
        });
        assert_eq!(ran.output, [(1, Sum(0))]);
        let letter = ran.only_letter();
        assert_eq!(
            (letter.failure.kind, &letter.record),
            (Kind::Merge, &Payload::Value(json!(0)))
        );
        assert_eq!(letter.failure.error, "the sum does not fit in `u8`");
    }
}

#[test]
fn a_nan_costs_the_result_in_any_order() {
    for values in [[f64::NAN, 1.0], [1.0, f64::NAN]] {
        let ran = run(1, move |env| {
            env.from_iter(values).key_by(|_| ()).aggregate(|x| Max(*x))
        });
        assert_eq!(
            (ran.output.len(), ran.only_letter().failure.kind),
            (0, Kind::Merge)
        );
    }
}

#[test]
fn records_keep_their_order_on_the_way_to_reduce() {
    let ran = run(4, |env| {
        let lists = env.from_iter(0..3000_u32).map(|n| vec![*n]);
        lists
            .key_by(|list| list[0] % 100)
            .reduce(|a, b| [a.as_slice(), b].concat())
    });
    assert_eq!(ran.output.len(), 100);
    assert!(
        ran.output
            .iter()
            .all(|(_, list)| list.len() == 30 && list.is_sorted())
    );
}

#[test]
fn a_failure_on_one_branch_leaves_the_other_whole() {
    let ran = run(2, |env| {
        let numbers = env.source(Generator::new(5000, |i| i));
        numbers.clone().for_each(|n| assert!(n % 20 != 0));
        numbers
    });
    assert_eq!(
        (ran.sorted(), ran.letters.len()),
        ((0..5000).collect(), 250)
    );
}

#[test]
fn a_short_batch_goes_out_when_it_has_waited() {
    let state = tempfile::tempdir().unwrap();
    let (sender, channel) = Channel::bounded(10);
    let output = Collect::new();
    let sink = output.clone();
    let runner = Runner::new(Blank)
        .state(state.path())
        .with_flow("flow", move |env, _| {
            env.source(channel.clone())
                .batch(100, millis(5))
                .sink(sink.clone());
        });
    let _running = runner.start().unwrap();
    sender.send(1).unwrap();
    assert_eq!(output.take_at_least(1, PATIENCE), [vec![1]]);
}
