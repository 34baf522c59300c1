//! Operators with two inputs.

use anyhow::Result;
use hashbrown::HashMap;
use jobflow::prelude::*;

use crate::digest::{mix, row};
use crate::width::case::{Case, Width};
use crate::width::input::{Event, Input, in_time};
use crate::width::output::Output;

pub(super) const CASES: &[Case] = &[
    Case::new("lookup", 4_000_000, lookup_loop),
    Case::new("join", 3_000_000, join_loop),
    Case::new("window_join", 2_500_000, window_join_loop),
];

/// A row for each key, which comes on top of the case's records.
fn price(key: u64) -> (u64, u64) {
    (key, mix(key) & 0xFFFF)
}

#[job_flow(Width)]
fn lookup(env: &Env, job: &Width) {
    let prices = env
        .source(Generator::new(job.input.keys(), price))
        .table(|price| price.0);
    job.input
        .stream(env)
        .lookup(&prices, |event, prices| {
            prices.get(&event.key).ok_or("no price")?.1
        })
        .map(|(event, cents)| row([event.id, *cents]))
        .sink(job.digest.clone());
}

fn lookup_loop(input: &Input, out: &mut Output) -> Result<()> {
    let prices: HashMap<u64, u64> = (0..input.keys()).map(price).collect();
    out.digest.extend(
        input
            .events()
            .map(|event| row([event.id, prices[&event.key]])),
    );
    Ok(())
}

#[job_flow(Width)]
fn join(env: &Env, job: &Width) {
    let prices = env.source(Generator::new(job.input.keys(), price));
    job.input
        .stream(env)
        .key_by(|event| event.key)
        .join(prices.key_by(|price| price.0))
        .map(|(event, (_, cents))| row([event.id, *cents]))
        .sink(job.digest.clone());
}

/// A hash join. Unlike the flow, it knows which side is small, and keeps only that.
fn join_loop(input: &Input, out: &mut Output) -> Result<()> {
    let mut prices = HashMap::<u64, Vec<u64>>::new();
    for (key, cents) in (0..input.keys()).map(price) {
        prices.entry(key).or_default().push(cents);
    }
    for event in input.events() {
        let matches = prices.get(&event.key).into_iter().flatten();
        out.digest
            .extend(matches.map(|cents| row([event.id, *cents])));
    }
    Ok(())
}

/// Joins the events that have even ids to those that have odd ones.
#[job_flow(Width)]
fn window_join(env: &Env, job: &Width) {
    let keys = job.input.keys();
    let half = |parity: u64| {
        Generator::new(job.input.records / 2, move |index| {
            Event::new(2 * index + parity, keys)
        })
    };
    let odd = in_time(env.source(half(1))).key_by(|event| event.key);
    in_time(env.source(half(0)))
        .key_by(|event| event.key)
        .window(Tumbling::of(millis(job.input.period() as u64)))
        .join(odd)
        .map(|pair| row([pair.value.0.id, pair.value.1.id]))
        .sink(job.digest.clone());
}

fn window_join_loop(input: &Input, out: &mut Output) -> Result<()> {
    let (size, mut events) = (input.period(), input.events().peekable());
    let mut windows = HashMap::<u64, [Vec<Event>; 2]>::new();
    while let Some(first) = events.peek() {
        let end = (first.time / size + 1) * size;
        while let Some(event) = events.next_if(|event| event.time < end) {
            windows.entry(event.key).or_default()[event.id as usize % 2].push(event);
        }
        for (_, [even, odd]) in windows.drain() {
            for left in even {
                out.digest
                    .extend(odd.iter().map(|right| row([left.id, right.id])));
            }
        }
    }
    Ok(())
}
