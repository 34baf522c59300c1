//! What happens to records on their way to another process.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use jobflow::{Kind, Payload};
use jobflow_tests::wait_until;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::*;

/// 13 cannot be encoded, encoding 14 panics, and 15 cannot be decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Awkward(u64);

impl Serialize for Awkward {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            13 => Err(serde::ser::Error::custom("unlucky")),
            14 => panic!("unluckier"),
            number => number.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Awkward {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match u64::deserialize(deserializer)? {
            15 => Err(serde::de::Error::custom("unreadable")),
            number => Ok(Awkward(number)),
        }
    }
}

#[test]
fn a_record_that_cannot_cross_costs_only_itself() {
    let output = Collect::new();
    let sink = output.clone();
    // Both subtasks make every number, so one of each crosses.
    let team = Team::new(2, move |env| {
        let numbers = env
            .source(Generator::new(2, |n| n))
            .flat_map(|_| (0..30).map(Awkward));
        drop(
            numbers
                .map(|number| *number)
                .parallelism(1)
                .name("gather")
                .sink(sink.clone())
                .parallelism(1),
        );
    });
    let report = team.run();
    let twice = (0..30).flat_map(|n| vec![Awkward(n); if (13..=15).contains(&n) { 1 } else { 2 }]);
    assert_eq!(sorted(&output), Vec::from_iter(twice));
    let counts = report.flows[0].operator("gather").unwrap().counts;
    assert_eq!((counts.input, counts.ok, counts.dead), (60, 57, 3));
    let letters = Vec::from_iter(report.dead_letters().map(Result::unwrap));
    let kinds = Vec::from_iter(letters.iter().map(|letter| letter.failure.kind));
    assert_eq!(kinds, [Kind::Encode, Kind::Encode, Kind::Decode]);
    assert!(
        letters[1].failure.error.contains("unluckier"),
        "{letters:#?}"
    );
    assert_eq!(letters[2].record, Payload::Value(15.into()));
}

#[test]
fn a_partial_result_that_cannot_cross_fails_the_flow_and_gives_no_wrong_total() {
    let output = Collect::new();
    let sink = output.clone();
    let team = Team::new(2, move |env| {
        let keyed = env.source(Generator::new(2, |n| n)).key_by(|_| 0);
        drop(
            keyed
                .aggregate(|_| Max(Awkward(15)))
                .map(|_| 0)
                .sink(sink.clone()),
        );
    });
    let report = team.run();
    let failure = report.flows[0].failure.as_ref().unwrap();
    assert!(failure.failure.error.contains("unreadable"), "{failure:#?}");
    assert_eq!(output.take(), [0; 0]);
}

#[test]
fn a_letter_has_its_origin_and_names_the_process_that_held_the_record() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("lines");
    std::fs::write(
        &path,
        (1..=2000).map(|n| format!("{n}\n")).collect::<String>(),
    )
    .unwrap();
    let team = Team::new(3, move |env| {
        let lines = env.source(Files::json_lines::<u64>(&path)).parallelism(1);
        drop(lines.for_each(|n| assert!(n % 7 != 0)));
    });
    let report = team.run();
    let mut processes = [0; 3];
    for letter in report.dead_letters().map(Result::unwrap) {
        assert_eq!(
            letter.record,
            Payload::Value(letter.origin.unwrap().line.into())
        );
        assert_eq!(letter.process, Some(letter.subtask));
        processes[letter.subtask] += 1;
    }
    assert_eq!(processes.iter().sum::<u64>(), 285);
    assert!(
        processes.iter().all(|&letters| letters > 0),
        "{processes:?}"
    );
}

#[test]
fn a_process_that_takes_nothing_holds_back_a_source_in_another() {
    let (is_stuck, made) = (Arc::new(AtomicBool::new(true)), Arc::new(AtomicU64::new(0)));
    let (gate, count) = (is_stuck.clone(), made.clone());
    let team = Team::new(2, move |env| {
        let (gate, count) = (gate.clone(), count.clone());
        let make = move |_| (count.fetch_add(1, SeqCst), "x".repeat(1000));
        let records = env.source(Generator::new(40_000, make)).parallelism(1);
        drop(records.for_each(move |_| {
            if std::thread::current().name() == Some("flow-1") {
                wait_until(|| !gate.load(SeqCst));
            }
        }));
    });
    let all = team.start_all();
    let mut seen = Vec::new();
    wait_until(|| {
        seen.push(made.load(SeqCst));
        seen.len() > 200
            && seen[seen.len() - 200..]
                .iter()
                .all(|&it| it > 0 && it == made.load(SeqCst))
    });
    let ahead = made.load(SeqCst);
    is_stuck.store(false, SeqCst);
    assert!(ahead < 20_000, "{ahead}");
    assert_eq!(wait_for_all(all).flows[0].read(), 40_000);
}

#[test]
fn a_tick_waits_for_its_records_in_other_processes() {
    let log = Arc::new(Mutex::new(Vec::new()));
    let shared = log.clone();
    let team = Team::new(2, move |env| {
        let (polls, calls) = (shared.clone(), shared.clone());
        let poll = Poll::every(millis(1), move |_, _| {
            polls.lock().unwrap().push('p');
            [1, 2, 3, 4]
        });
        drop(
            env.source(poll)
                .parallelism(1)
                .rebalance()
                .for_each(move |_| calls.lock().unwrap().push('r')),
        );
    });
    let all = team.start_all();
    wait_until(|| log.lock().unwrap().len() > 100);
    all[0].stop();
    wait_for_all(all);
    let log = String::from_iter(log.lock().unwrap().iter());
    assert!(log.starts_with(&"prrrr".repeat(20)), "{log}");
}
