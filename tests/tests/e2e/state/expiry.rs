//! `state_ttl`, `clear_state` and `dedup`.

use jobflow::prelude::*;

use super::Tally;
use crate::testing::rig;

fn counts_for_ten(records: Stream<i64>) -> Stream<u64> {
    let counts = (records.key_by(|_| 'k')).map_with_state(|tally: &mut Tally, _| tally.raise());
    counts.state_ttl(millis(10))
}

#[test]
fn state_expires_in_event_time_if_the_stream_has_that() {
    let (test, input, output) = rig(2, |times: Stream<i64>| {
        counts_for_ten(times.event_time(|time| *time))
    });
    input.push([0]);
    test.advance_clock(hours(1));
    input.push([9, 18, 28]);
    assert_eq!(output.take(), [1, 2, 3, 1]);
    input.advance_watermark(37);
    assert_eq!(Tally::alive(), 1);
    input.advance_watermark(38);
    assert_eq!(Tally::alive(), 0);
}

#[test]
fn state_expires_by_the_wall_clock_otherwise() {
    let (test, input, output) = rig(2, counts_for_ten);
    for pause in [9, 9, 10, 9] {
        input.push([0]);
        test.advance_clock(millis(pause));
    }
    assert_eq!(output.take(), [1, 2, 3, 1]);
    assert_eq!(Tally::alive(), 1);
    test.advance_clock(millis(1));
    assert_eq!(Tally::alive(), 0);
}

#[test]
fn a_failed_record_does_not_prolong_the_state() {
    let (test, input, output) = rig(1, |numbers: Stream<u64>| {
        let counts =
            (numbers.key_by(|_| 'k')).map_with_state(|tally: &mut Tally, n| tally.raise() / n);
        counts.state_ttl(millis(10))
    });
    for number in [1, 0, 1] {
        input.push([number]);
        test.advance_clock(millis(5));
    }
    assert_eq!(output.take(), [1, 1]);
}

#[test]
fn cleared_state_is_dropped_and_starts_afresh() {
    let (_test, input, output) = rig(1, |flags: Stream<bool>| {
        (flags.key_by(|_| 'k')).process(|tally: &mut Tally, &clears, cx| {
            cx.emit(tally.raise());
            if clears {
                cx.clear_state();
            }
        })
    });
    input.push([false, true, false, true]);
    assert_eq!((output.take(), Tally::alive()), (vec![1, 2, 1, 2], 0));
}

#[test]
fn dedup_remembers_a_key_from_its_first_record() {
    let (test, input, output) = rig(3, |events: Stream<(char, i64)>| {
        let events = events.event_time(|event| event.1).key_by(|event| event.0);
        events.dedup().state_ttl(millis(10))
    });
    input.push([
        ('a', 0),
        ('b', 5),
        ('a', 9),
        ('a', 10),
        ('b', 14),
        ('a', 19),
    ]);
    assert_eq!(output.take_sorted(), [('a', 0), ('a', 10), ('b', 5)]);
    let counts = test.counts("dedup");
    assert_eq!((counts.input, counts.ok, counts.filtered), (6, 3, 3));
}
