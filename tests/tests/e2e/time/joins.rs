//! The interval join's bounds, failures and upkeep. `models` holds it against a plain one.

use jobflow::Kind;
use jobflow::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::testing::{letters, rig};

#[test]
fn an_interval_join_includes_both_bounds() {
    let (test, input, output) = rig(2, |times: Stream<i64>| {
        let times = times.event_time(|time| *time).out_of_order(days(1));
        let right = times.clone().filter(|time| *time != 10).key_by(|_| 0);
        let left = times.filter(|time| *time == 10).key_by(|_| 0);
        left.interval_join(right, millis(2), millis(3))
    });
    input.push([7, 8, 10, 13, 14]);
    test.finish();
    assert_eq!(output.take_sorted(), [(10, 8), (10, 13)]);
}

/// Whether it is a left record, its time, and whether cloning it panics.
#[derive(Serialize, Deserialize)]
struct Brittle(bool, i64, bool);

impl Clone for Brittle {
    fn clone(&self) -> Self {
        assert!(!self.2, "brittle");
        Brittle(self.0, self.1, self.2)
    }
}

#[test]
fn a_record_that_fails_in_a_join_is_in_no_pair() {
    let (test, input, output) = rig(1, |records: Stream<(bool, i64, bool)>| {
        let records = records.event_time(|it| it.1).out_of_order(days(1));
        let side = |is_left| {
            let own = records.clone().filter(move |it| it.0 == is_left);
            own.map(|it| Brittle(it.0, it.1, it.2)).key_by(|_| 0)
        };
        let pairs = side(true).interval_join(side(false), millis(0), millis(5));
        pairs.map(|(left, right)| (left.1, right.1))
    });
    input.push([(true, 1, false), (true, 2, true), (true, 3, false)]);
    input.push([(false, 4, false), (false, 5, true), (false, 6, false)]);
    assert_eq!(output.take_sorted(), [(1, 4), (1, 6), (3, 4), (3, 6)]);
    let failed = [json!([true, 2, true]), json!([false, 5, true])];
    assert_eq!(letters(&test), failed.map(|it| (Kind::Panic, it)));
}

#[test]
fn pairs_are_found_while_pages_of_rows_come_and_go() {
    let (test, input, output) = rig(1, |times: Stream<i64>| {
        let times = times.event_time(|time| *time).out_of_order(secs(9));
        let keyed = || times.clone().key_by(|time| time % 5000);
        keyed().interval_join(keyed(), secs(5), millis(0))
    });
    // Each record is up to eight seconds ahead of its turn.
    let mut times = Vec::from_iter(0..40_000);
    times.chunks_mut(8000).for_each(<[i64]>::reverse);
    times.chunks(500).for_each(|some| input.push(some.to_vec()));
    test.finish();
    let pairs = (0..40_000).flat_map(|time| [(time, time - 5000), (time, time)]);
    assert!(
        output
            .take_sorted()
            .into_iter()
            .eq(pairs.filter(|pair| pair.1 >= 0))
    );
    assert_eq!(letters(&test), []);
}
