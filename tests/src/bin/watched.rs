//! Jobs that run until they are stopped, for tests of the live page.

use std::fs;
use std::io;
use std::path::Path;

use jiff::Timestamp;
use jobflow::prelude::*;
use serde::{Deserialize, Serialize};

/// Three operators. Each line that is put in the file `inbox` fails until there is a file `mended`,
/// and is then written to the file `passed`. With a file `fatal`, it fails the flow instead.
#[derive(Job)]
struct Notes;

#[derive(Serialize, Deserialize)]
struct Note {
    id: u64,
    text: String,
}

fn new_notes() -> io::Result<Vec<Note>> {
    let mut texts = vec![String::new(); 5];
    if fs::rename("inbox", "taken").is_ok() {
        texts.extend(fs::read_to_string("taken")?.lines().map(String::from));
    }
    let id = u64::MAX;
    Ok(texts.into_iter().map(|text| Note { id, text }).collect())
}

#[job_flow(Notes, restart = fixed_delay(1, delay = "10ms"))]
fn notes(env: &Env, _job: &Notes) {
    env.source(Poll::every(millis(50), |_, _| new_notes()?))
        .filter_map(|note| match note.text.split_once(':') {
            Some((topic, _)) if !Path::new("mended").exists() => reject!("no desk for {topic}"),
            parts => parts.map(|_| note.text.clone()),
        })
        .name("sort")
        .parallelism(1)
        .on_error(|_: &Fault| Path::new("fatal").exists().then_some(Directive::Escalate))
        .for_each(|text| fs::write("passed", text)?)
        .name("file");
}

/// Forty operators, with fan-outs, joins and a table. While there is a file `outage`, a call fails.
/// A second flow is always pushed back.
#[derive(Job)]
struct Sprawl;

#[operators]
fn events(env: &Env, name: &str) -> Stream<u64> {
    env.source(Poll::every(millis(100), |_, _| 0..50u64))
        .name(name)
        .event_time(|_| Timestamp::now().as_millisecond())
        .out_of_order(secs(1))
}

fn score(number: u64) -> io::Result<u64> {
    match Path::new("outage").exists() {
        true => Err(io::ErrorKind::ConnectionRefused.into()),
        false => Ok(number),
    }
}

#[job_flow(Sprawl)]
fn sprawl(env: &Env, _job: &Sprawl) {
    let prices = env.from_iter(0..50u64).name("prices").table(|item| *item);
    let clicks = events(env, "clicks").filter(|item| *item != 7);
    let orders = events(env, "orders").map(|item| 100 / item).name("share");
    let paid = events(env, "payments")
        .rebalance()
        .map_blocking(Call::new(), |item| score(*item)?)
        .name("score_each_payment_with_the_bank");
    let priced =
        (orders.clone()).lookup(&prices, |item, prices| prices.get(item).map_or(0, |it| *it));
    let bought = (clicks.clone().key_by(|item| *item))
        .interval_join(priced.key_by(|(item, _)| *item), millis(20), millis(20))
        .map(|(click, _)| *click);
    (bought.clone().key_by(|item| *item))
        .interval_join(paid.key_by(|item| *item), millis(20), millis(20))
        .key_by(|(item, _)| item % 5)
        .window(Tumbling::of(secs(2)))
        .count()
        .for_each(|_| ());
    (clicks.key_by(|item| *item / 45))
        .window(Session::gap(secs(1)))
        .count()
        .name("sessions")
        .map(|session| session.value)
        .filter(|clicks| *clicks > 1)
        .for_each(|_| ());
    (bought.union(orders).key_by(|item| *item))
        .dedup()
        .state_ttl(secs(5))
        .lookup(&prices, |item, prices| prices.get(item).is_some())
        .filter(|(_, is_known)| !is_known)
        .map(|(item, _)| format!("{item} has no price"))
        .for_each(|_| ());
    env.dead_letters()
        .map(|letter| letter.id.clone())
        .for_each(|_| ());
}

#[job_flow(Sprawl)]
fn backlog(env: &Env, _job: &Sprawl) {
    env.source(Generator::endless(|index| index))
        .map_blocking(Call::new().rate(20, secs(1)), |index| *index)
        .for_each(|_| ());
}

fn main() -> ExitCode {
    jobflow::main()
}
