//! Timers, expiry and windows.

use std::collections::BTreeSet;

use anyhow::Result;
use hashbrown::HashMap;
use jobflow::prelude::*;

use crate::digest::row;
use crate::width::case::{Case, Width};
use crate::width::input::{Event, Input, in_time};
use crate::width::output::Output;

pub(super) const CASES: &[Case] = &[
    Case::new("timers", 1_500_000, timers_loop),
    Case::new("state_ttl", 4_000_000, state_ttl_loop),
    Case::new("window_apply", 2_500_000, window_apply_loop),
    Case::new("record_windows", 5_000_000, record_windows_loop),
];

const RECORDS_PER_WINDOW: u64 = 4;

/// Tells of each key that has been quiet for a period.
#[job_flow(Width)]
fn timers(env: &Env, job: &Width) {
    let timeout = job.input.period();
    in_time(job.input.stream(env))
        .key_by(|event| event.key)
        .with_timers()
        .process(|deadline: &mut i64, event, cx| {
            // One that has passed must fire, however far the watermark trails.
            if *deadline > event.time {
                cx.cancel_timer(*deadline);
            }
            *deadline = event.time + timeout;
            cx.set_timer(*deadline);
        })
        .on_timer(|deadline, timer, cx| {
            cx.emit(row([*cx.key(), timer.time as u64]));
            if *deadline == timer.time {
                cx.clear_state();
            }
        })
        .sink(job.digest.clone());
}

fn timers_loop(input: &Input, out: &mut Output) -> Result<()> {
    let timeout = input.period();
    let (mut deadlines, mut timers) = (HashMap::new(), BTreeSet::<(i64, u64)>::new());
    for event in input.events() {
        while let Some(&(time, key)) = timers.first()
            && time <= event.time
        {
            timers.pop_first();
            deadlines.remove(&key);
            out.digest.add(row([key, time as u64]));
        }
        if let Some(earlier) = deadlines.insert(event.key, event.time + timeout) {
            timers.remove(&(earlier, event.key));
        }
        timers.insert((event.time + timeout, event.key));
    }
    out.digest.extend(
        timers
            .into_iter()
            .map(|(time, key)| row([key, time as u64])),
    );
    Ok(())
}

#[job_flow(Width)]
fn state_ttl(env: &Env, job: &Width) {
    in_time(job.input.stream(env))
        .key_by(|event| event.key)
        .map_with_state(|count: &mut u64, event| {
            *count += 1;
            row([event.id, *count])
        })
        .state_ttl(millis(job.input.period() as u64))
        .sink(job.digest.clone());
}

fn state_ttl_loop(input: &Input, out: &mut Output) -> Result<()> {
    let (lifetime, mut next_sweep) = (input.period(), 0);
    let mut counts = HashMap::<u64, (u64, i64)>::new();
    for event in input.events() {
        if event.time >= next_sweep {
            counts.retain(|_, (_, expiry)| *expiry > event.time);
            next_sweep = event.time + lifetime;
        }
        let (count, expiry) = counts.entry(event.key).or_default();
        *count = if *expiry > event.time { *count + 1 } else { 1 };
        *expiry = event.time + lifetime;
        out.digest.add(row([event.id, *count]));
    }
    Ok(())
}

#[job_flow(Width)]
fn window_apply(env: &Env, job: &Width) {
    in_time(job.input.stream(env))
        .key_by(|event| event.key)
        .window(Tumbling::of(millis(job.input.period() as u64)))
        .apply(|_, _, events| middle_time(events))
        .map(|middle| row([middle.key, middle.value]))
        .sink(job.digest.clone());
}

fn window_apply_loop(input: &Input, out: &mut Output) -> Result<()> {
    let (size, mut events) = (input.period(), input.events().peekable());
    let mut windows = HashMap::<u64, Vec<Event>>::new();
    while let Some(first) = events.peek() {
        let end = (first.time / size + 1) * size;
        while let Some(event) = events.next_if(|event| event.time < end) {
            windows.entry(event.key).or_default().push(event);
        }
        out.digest.extend(
            windows
                .drain()
                .map(|(key, events)| row([key, middle_time(&events)])),
        );
    }
    Ok(())
}

fn middle_time(events: &[Event]) -> u64 {
    events[events.len() / 2].time as u64
}

#[job_flow(Width)]
fn record_windows(env: &Env, job: &Width) {
    job.input
        .stream(env)
        .key_by(|event| event.key)
        .window(Tumbling::records(RECORDS_PER_WINDOW))
        .aggregate(|event| Sum(event.value))
        .map(|total| row([total.key, total.value.0]))
        .sink(job.digest.clone());
}

fn record_windows_loop(input: &Input, out: &mut Output) -> Result<()> {
    let mut windows = HashMap::<u64, (u64, u64)>::new();
    for event in input.events() {
        let (count, total) = windows.entry(event.key).or_default();
        (*count, *total) = (*count + 1, *total + event.value);
        if *count == RECORDS_PER_WINDOW {
            out.digest.add(row([event.key, *total]));
            (*count, *total) = (0, 0);
        }
    }
    let unfilled = windows.into_iter().filter(|(_, (count, _))| *count > 0);
    out.digest
        .extend(unfilled.map(|(key, (_, total))| row([key, total])));
    Ok(())
}
