//! State that is kept for each key.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use hashbrown::{HashMap, HashSet};
use jobflow::prelude::*;

use crate::digest::{row, text};
use crate::width::case::{Case, Width};
use crate::width::input::Input;
use crate::width::output::Output;

pub(super) const CASES: &[Case] = &[
    Case::new("process", 10_000_000, process_loop),
    Case::new("list_state", 2_000_000, list_state_loop),
    Case::new("map_state", 700_000, map_state_loop),
    Case::new("set_state", 700_000, set_state_loop),
    Case::new("dedup", 12_000_000, dedup_loop),
    Case::new("string_keys", 2_500_000, string_keys_loop),
];

#[job_flow(Width)]
fn process(env: &Env, job: &Width) {
    job.input
        .stream(env)
        .key_by(|event| event.key)
        .process(|highest: &mut u64, event, cx| {
            if event.value > *highest {
                *highest = event.value;
                cx.emit(event.row());
            }
        })
        .sink(job.digest.clone());
}

fn process_loop(input: &Input, out: &mut Output) -> Result<()> {
    let mut highest = HashMap::<u64, u64>::new();
    for event in input.events() {
        let highest = highest.entry(event.key).or_default();
        if event.value > *highest {
            *highest = event.value;
            out.digest.add(event.row());
        }
    }
    Ok(())
}

#[job_flow(Width)]
fn list_state(env: &Env, job: &Width) {
    job.input
        .stream(env)
        .key_by(|event| event.group())
        .map_with_state(|list: &mut List<u64>, event| {
            list.push(event.key);
            row([event.id, *list.get(list.len() / 2).ok_or("no middle")?])
        })
        .sink(job.digest.clone());
}

fn list_state_loop(input: &Input, out: &mut Output) -> Result<()> {
    let mut lists = HashMap::<u64, Vec<u64>>::new();
    for event in input.events() {
        let list = lists.entry(event.group()).or_default();
        list.push(event.key);
        out.digest.add(row([event.id, list[list.len() / 2]]));
    }
    Ok(())
}

#[job_flow(Width)]
fn map_state(env: &Env, job: &Width) {
    job.input
        .stream(env)
        .key_by(|event| event.group())
        .map_with_state(|totals: &mut Map<u64, u64>, event| {
            let total = totals.get_or_default(event.key);
            *total += event.value;
            row([event.id, *total])
        })
        .sink(job.digest.clone());
}

/// With an ordered map, as `Map` is one.
fn map_state_loop(input: &Input, out: &mut Output) -> Result<()> {
    let mut maps = HashMap::<u64, BTreeMap<u64, u64>>::new();
    for event in input.events() {
        let totals = maps.entry(event.group()).or_default();
        let total = totals.entry(event.key).or_default();
        *total += event.value;
        out.digest.add(row([event.id, *total]));
    }
    Ok(())
}

#[job_flow(Width)]
fn set_state(env: &Env, job: &Width) {
    job.input
        .stream(env)
        .key_by(|event| event.group())
        .map_with_state(|seen: &mut Set<u64>, event| {
            seen.insert(event.key);
            row([event.id, seen.len() as u64])
        })
        .sink(job.digest.clone());
}

fn set_state_loop(input: &Input, out: &mut Output) -> Result<()> {
    let mut sets = HashMap::<u64, BTreeSet<u64>>::new();
    for event in input.events() {
        let seen = sets.entry(event.group()).or_default();
        seen.insert(event.key);
        out.digest.add(row([event.id, seen.len() as u64]));
    }
    Ok(())
}

#[job_flow(Width)]
fn dedup(env: &Env, job: &Width) {
    job.input
        .stream(env)
        .key_by(|event| event.key)
        .dedup()
        .map(|event| event.row())
        .sink(job.digest.clone());
}

fn dedup_loop(input: &Input, out: &mut Output) -> Result<()> {
    let mut seen = HashSet::new();
    let firsts = input.events().filter(|event| seen.insert(event.key));
    out.digest.extend(firsts.map(|event| event.row()));
    Ok(())
}

#[job_flow(Width)]
fn string_keys(env: &Env, job: &Width) {
    job.input
        .stream(env)
        .map(|event| (event.customer(), event.value))
        .key_by_ref(|(customer, _)| customer)
        .map_with_state(|total: &mut u64, (customer, value)| {
            *total += value;
            row([text(customer), *total])
        })
        .sink(job.digest.clone());
}

fn string_keys_loop(input: &Input, out: &mut Output) -> Result<()> {
    let mut totals = HashMap::<String, u64>::new();
    for event in input.events() {
        let customer = event.customer();
        let name = text(&customer);
        let total = totals.entry(customer).or_default();
        *total += event.value;
        out.digest.add(row([name, *total]));
    }
    Ok(())
}
