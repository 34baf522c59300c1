//! The sources and the sink in memory.

use std::sync::mpsc;
use std::thread;

use anyhow::Result;
use jobflow::prelude::*;

use crate::width::case::{Case, Width};
use crate::width::input::Input;
use crate::width::output::Output;

pub(super) const CASES: &[Case] = &[
    Case::new("from_iter", 20_000_000, from_iter_loop),
    Case::new("channel", 6_000_000, channel_loop),
    Case::new("collect", 15_000_000, collect_loop),
];

const CHANNEL_CAPACITY: usize = 4096;

#[job_flow(Width)]
fn from_iter(env: &Env, job: &Width) {
    env.from_iter(job.input.events())
        .map(|event| event.row())
        .sink(job.digest.clone());
}

fn from_iter_loop(input: &Input, out: &mut Output) -> Result<()> {
    out.digest.extend(input.events().map(|event| event.row()));
    Ok(())
}

#[job_flow(Width)]
fn channel(env: &Env, job: &Width) {
    let (sender, channel) = Channel::bounded(CHANNEL_CAPACITY);
    let mut events = job.input.events();
    thread::spawn(move || events.try_for_each(|event| sender.send(event)));
    env.source(channel)
        .map(|event| event.row())
        .sink(job.digest.clone());
}

/// It too is fed by another thread, or it would have no channel to compare.
fn channel_loop(input: &Input, out: &mut Output) -> Result<()> {
    let (sender, receiver) = mpsc::sync_channel(CHANNEL_CAPACITY);
    let mut events = input.events();
    thread::spawn(move || events.try_for_each(|event| sender.send(event)));
    out.digest
        .extend(receiver.into_iter().map(|event| event.row()));
    Ok(())
}

#[job_flow(Width)]
fn collect(env: &Env, job: &Width) {
    job.input.stream(env).sink(job.collected.clone());
}

fn collect_loop(input: &Input, out: &mut Output) -> Result<()> {
    out.collected = input.events().collect();
    Ok(())
}
