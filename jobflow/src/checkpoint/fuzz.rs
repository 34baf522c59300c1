//! Checkpoints that are not what was written, with and without a checksum that fits.

use std::fs;
use std::path::Path;

use rmpv::Value;

use super::format::Unreadable;
use super::{Checkpoint, Inheritance, Thoroughness};
use crate::fixtures::{Blank, runner, stop_when};
use crate::fuzz::{mutate, mutate_encoded, rounds};
use crate::plan::Plan;
use crate::prelude::*;

/// The magic word and the version.
const START: usize = 8;
const RECORDS: u64 = 3;

fn with_each_kind_of_state(folder: &Path, channel: Channel<u64>) -> Runner<Blank> {
    runner(folder, move |env| {
        let numbers = env.source(channel.clone()).event_time(|&n| n as i64 * 500);
        let keyed = || numbers.clone().key_by(|n| n % 2);
        let seen = keyed().map_with_state(|seen: &mut List<u64>, &n| seen.push(n));
        seen.state_ttl(hours(1)).for_each(|_| ());
        keyed().dedup().state_ttl(hours(1)).for_each(|_| ());
        let sliding = Sliding::of(secs(4)).every(secs(1));
        keyed().window(sliding).count().for_each(|_| ());
        keyed()
            .window(Session::gap(secs(5)))
            .count()
            .for_each(|_| ());
        keyed()
            .window(Tumbling::records(9))
            .count()
            .for_each(|_| ());
        (keyed().interval_join(keyed(), secs(9), secs(9))).for_each(|_| ());
    })
}

fn sound_checkpoint() -> (Vec<u8>, Plan) {
    let (folder, (sender, channel)) = (tempfile::tempdir().unwrap(), Channel::bounded(9));
    (0..RECORDS).for_each(|n| sender.send(n).unwrap());
    let runner = with_each_kind_of_state(folder.path(), channel);
    let plan = runner.run.plans().unwrap().remove(0);
    stop_when(runner.start().unwrap(), |it| it.flows[0].read() == RECORDS);
    let files = fs::read_dir(folder.path().join("state/test/flow/checkpoints")).unwrap();
    let latest = files.map(|file| file.unwrap().path()).max().unwrap();
    (fs::read(latest).unwrap(), plan)
}

/// With a checksum that fits the changed body.
fn rewritten(sound: &[u8], change: impl FnOnce(&[u8]) -> Vec<u8>) -> Vec<u8> {
    let mut bytes = [&sound[..START], &change(&sound[START..sound.len() - 4])].concat();
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

#[test]
fn any_damage_is_noticed() {
    let (sound, _) = sound_checkpoint();
    rounds(2000, |random| {
        let bytes = mutate(&sound, random);
        let is_damaged = matches!(Checkpoint::decode(&bytes), Err(Unreadable::Damaged(_)));
        assert_eq!(is_damaged, bytes != sound);
    });
}

#[test]
fn what_has_a_sound_checksum_is_refused_or_restored() {
    let (sound, plan) = sound_checkpoint();
    let (mut fitting, mut unfitting) = (0, 0);
    rounds(300, |random| {
        let bytes = rewritten(&sound, |body| mutate_encoded(body, random));
        if let Ok(checkpoint) = Checkpoint::decode(&bytes) {
            let inheritance = Inheritance::of(&checkpoint.operators, &plan, Thoroughness::FULL);
            match inheritance.misfits.is_empty() {
                true => fitting += 1,
                false => unfitting += 1,
            }
        }
    });
    assert!(fitting > 0 && unfitting > 0);
}

/// Checks that it counts as damaged once each field of this name has this value.
#[track_caller]
fn assert_damaged_by(field: &str, number: u64) {
    fn set(value: &mut Value, field: &str, number: u64) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|it| set(it, field, number)),
            Value::Map(entries) => {
                entries
                    .iter_mut()
                    .for_each(|(name, value)| match name.as_str() == Some(field) {
                        true => *value = number.into(),
                        false => set(value, field, number),
                    })
            }
            _ => {}
        }
    }
    let bytes = rewritten(&sound_checkpoint().0, |mut body| {
        let (mut value, mut bytes) = (rmpv::decode::read_value(&mut body).unwrap(), Vec::new());
        set(&mut value, field, number);
        rmpv::encode::write_value(&mut bytes, &value).unwrap();
        bytes
    });
    assert!(matches!(
        Checkpoint::decode(&bytes),
        Err(Unreadable::Damaged(_))
    ));
}

#[test]
fn a_count_of_keys_claims_no_memory() {
    assert_damaged_by("keys", u64::MAX);
}

#[test]
fn a_key_group_that_no_subtask_owns_is_not_dropped_in_silence() {
    assert_damaged_by("number", 1024);
}

#[test]
fn more_records_cannot_be_pending_than_have_come() {
    assert_damaged_by("pending", 1000);
}
