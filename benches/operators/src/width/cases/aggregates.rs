//! One result for each key, at the end of the input.

use anyhow::Result;
use hashbrown::{HashMap, HashSet};
use jobflow::prelude::*;

use crate::digest::{mix, row};
use crate::width::case::{Case, Width};
use crate::width::input::{Event, Input};
use crate::width::output::Output;

pub(super) const CASES: &[Case] = &[
    Case::new("reduce", 6_000_000, reduce_loop),
    Case::new("distinct", 6_000_000, distinct_loop),
    Case::new("top", 3_000_000, top_loop),
    Case::new("unique_keys", 4_000_000, unique_keys_loop),
];

const TOP: usize = 3;

#[job_flow(Width)]
fn reduce(env: &Env, job: &Width) {
    job.input
        .stream(env)
        .key_by(|event| event.key)
        .reduce(|best, event| higher(best, event))
        .map(|(_, best)| best.row())
        .sink(job.digest.clone());
}

fn reduce_loop(input: &Input, out: &mut Output) -> Result<()> {
    let mut best = HashMap::<u64, Event>::new();
    for event in input.events() {
        best.entry(event.key)
            .and_modify(|best| *best = higher(best, &event))
            .or_insert(event);
    }
    out.digest.extend(best.values().map(Event::row));
    Ok(())
}

fn higher(best: &Event, event: &Event) -> Event {
    if event.value > best.value {
        *event
    } else {
        *best
    }
}

#[job_flow(Width)]
fn distinct(env: &Env, job: &Width) {
    job.input
        .stream(env)
        .key_by(|event| event.group())
        .aggregate(|event| Distinct::of(event.key))
        .map(|(group, keys)| row([*group, keys.count()]))
        .sink(job.digest.clone());
}

fn distinct_loop(input: &Input, out: &mut Output) -> Result<()> {
    let mut sets = HashMap::<u64, HashSet<u64>>::new();
    for event in input.events() {
        sets.entry(event.group()).or_default().insert(event.key);
    }
    out.digest.extend(
        sets.iter()
            .map(|(group, keys)| row([*group, keys.len() as u64])),
    );
    Ok(())
}

#[job_flow(Width)]
fn top(env: &Env, job: &Width) {
    job.input
        .stream(env)
        .key_by(|event| event.key)
        .aggregate(|event| Top::<_, TOP>::of(event.value))
        .map(|(key, top)| top_row(*key, top.values()))
        .sink(job.digest.clone());
}

fn top_loop(input: &Input, out: &mut Output) -> Result<()> {
    let mut tops = HashMap::<u64, Vec<u64>>::new();
    for event in input.events() {
        let top = tops.entry(event.key).or_default();
        top.insert(
            top.partition_point(|value| *value >= event.value),
            event.value,
        );
        top.truncate(TOP);
    }
    out.digest
        .extend(tops.iter().map(|(key, top)| top_row(*key, top)));
    Ok(())
}

fn top_row(key: u64, values: &[u64]) -> u64 {
    row(values.iter().copied().chain([key]))
}

/// `mix` is one to one, so nothing can be combined.
#[job_flow(Width)]
fn unique_keys(env: &Env, job: &Width) {
    job.input
        .stream(env)
        .key_by(|event| mix(event.id))
        .count()
        .map(|(key, count)| row([*key, *count]))
        .sink(job.digest.clone());
}

fn unique_keys_loop(input: &Input, out: &mut Output) -> Result<()> {
    let mut counts = HashMap::<u64, u64>::new();
    for event in input.events() {
        *counts.entry(mix(event.id)).or_default() += 1;
    }
    out.digest
        .extend(counts.into_iter().map(|(key, count)| row([key, count])));
    Ok(())
}
