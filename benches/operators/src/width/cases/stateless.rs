//! Operators that keep nothing for a key.

use std::fmt::Write;

use anyhow::Result;
use jobflow::prelude::*;

use crate::digest::{row, text};
use crate::width::case::{Case, Width};
use crate::width::input::{Event, Input};
use crate::width::output::Output;

pub(super) const CASES: &[Case] = &[
    Case::new("enrich", 60_000_000, enrich_loop),
    Case::new("map_with", 15_000_000, map_with_loop),
    Case::new("fan_out_union", 40_000_000, fan_out_union_loop),
    Case::new("rebalance", 60_000_000, rebalance_loop),
    Case::new("batch", 50_000_000, batch_loop),
];

const BATCH: usize = 100;

#[job_flow(Width)]
fn enrich(env: &Env, job: &Width) {
    job.input
        .stream(env)
        .enrich(|event| event.value * 3 / 2)
        .map(|(event, gross)| row([event.key, *gross]))
        .sink(job.digest.clone());
}

fn enrich_loop(input: &Input, out: &mut Output) -> Result<()> {
    out.digest.extend(
        input
            .events()
            .map(|event| row([event.key, event.value * 3 / 2])),
    );
    Ok(())
}

#[job_flow(Width)]
fn map_with(env: &Env, job: &Width) {
    job.input
        .stream(env)
        .map_with(String::new, |buffer, event| {
            buffer.clear();
            write!(buffer, "{}", event.value)?;
            text(buffer)
        })
        .sink(job.digest.clone());
}

fn map_with_loop(input: &Input, out: &mut Output) -> Result<()> {
    let mut buffer = String::new();
    for event in input.events() {
        buffer.clear();
        write!(buffer, "{}", event.value)?;
        out.digest.add(text(&buffer));
    }
    Ok(())
}

#[job_flow(Width)]
fn fan_out_union(env: &Env, job: &Width) {
    let events = job.input.stream(env);
    let keys = events.clone().map(|event| row([event.id, event.key]));
    let values = events.map(|event| row([event.value, event.id]));
    keys.union(values).sink(job.digest.clone());
}

fn fan_out_union_loop(input: &Input, out: &mut Output) -> Result<()> {
    for event in input.events() {
        out.digest.add(row([event.id, event.key]));
        out.digest.add(row([event.value, event.id]));
    }
    Ok(())
}

#[job_flow(Width)]
fn rebalance(env: &Env, job: &Width) {
    job.input
        .stream(env)
        .rebalance()
        .map(|event| event.row())
        .sink(job.digest.clone());
}

fn rebalance_loop(input: &Input, out: &mut Output) -> Result<()> {
    out.digest.extend(input.events().map(|event| event.row()));
    Ok(())
}

#[job_flow(Width)]
fn batch(env: &Env, job: &Width) {
    job.input
        .stream(env)
        .batch(BATCH, mins(1))
        .map(|batch| batch_row(batch))
        .sink(job.digest.clone());
}

fn batch_loop(input: &Input, out: &mut Output) -> Result<()> {
    let mut batch = Vec::with_capacity(BATCH);
    for event in input.events() {
        batch.push(event);
        if batch.len() == BATCH {
            out.digest.add(batch_row(&batch));
            batch.clear();
        }
    }
    if !batch.is_empty() {
        out.digest.add(batch_row(&batch));
    }
    Ok(())
}

fn batch_row(batch: &[Event]) -> u64 {
    row(batch.iter().map(|event| event.key))
}
