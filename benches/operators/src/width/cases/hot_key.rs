//! Nine records in ten have one key, so one of two subtasks gets nearly all the work.

use std::collections::VecDeque;

use anyhow::Result;
use hashbrown::HashMap;
use jobflow::prelude::*;

use crate::digest::row;
use crate::width::case::{Case, Width};
use crate::width::input::{Event, Input, in_time};
use crate::width::output::Output;

pub(super) const CASES: &[Case] = &[
    Case::new("hot_state", 20_000_000, hot_state_loop).parallelism(2),
    Case::new("hot_session", 8_000_000, hot_session_loop).parallelism(2),
    Case::new("hot_narrow_join", 4_000_000, hot_narrow_join_loop).parallelism(2),
    Case::new("hot_wide_join", 4_000_000, hot_wide_join_loop).parallelism(2),
];

const HOT_KEY: u64 = 0;

fn skewed_key(event: &Event) -> u64 {
    if event.value.is_multiple_of(10) {
        event.key
    } else {
        HOT_KEY
    }
}

#[job_flow(Width)]
fn hot_state(env: &Env, job: &Width) {
    job.input
        .stream(env)
        .key_by(|event| skewed_key(event))
        .map_with_state(|count: &mut u64, event| {
            *count += 1;
            row([skewed_key(event), *count])
        })
        .sink(job.digest.clone());
}

fn hot_state_loop(input: &Input, out: &mut Output) -> Result<()> {
    let mut counts = HashMap::<u64, u64>::new();
    for key in input.events().map(|event| skewed_key(&event)) {
        let count = counts.entry(key).or_default();
        *count += 1;
        out.digest.add(row([key, *count]));
    }
    Ok(())
}

#[job_flow(Width)]
fn hot_session(env: &Env, job: &Width) {
    in_time(job.input.stream(env))
        .key_by(|event| skewed_key(event))
        .window(Session::gap(millis(job.input.period() as u64)))
        .count()
        .map(|visit| row([visit.key, visit.window.end as u64, visit.value]))
        .sink(job.digest.clone());
}

fn hot_session_loop(input: &Input, out: &mut Output) -> Result<()> {
    let (gap, mut next_sweep) = (input.period(), 0);
    let mut sessions = HashMap::<u64, (i64, u64)>::new();
    let session_row = |(key, (end, count)): (u64, (i64, u64))| row([key, end as u64, count]);
    for event in input.events() {
        if event.time >= next_sweep {
            let closed = sessions.extract_if(|_, (end, _)| *end < event.time);
            out.digest.extend(closed.map(session_row));
            next_sweep = event.time + gap;
        }
        let key = skewed_key(&event);
        let (end, count) = sessions.entry(key).or_insert((event.time, 0));
        if *end < event.time {
            out.digest.add(session_row((key, (*end, *count))));
            *count = 0;
        }
        (*end, *count) = (event.time + gap, *count + 1);
    }
    out.digest.extend(sessions.into_iter().map(session_row));
    Ok(())
}

/// The hot key has few events waiting, and is probed often.
#[job_flow(Width)]
fn hot_narrow_join(env: &Env, job: &Width) {
    join_to_ticks(env, &job.input, 1).sink(job.digest.clone());
}

fn hot_narrow_join_loop(input: &Input, out: &mut Output) -> Result<()> {
    join_to_ticks_loop(input, out, 1)
}

/// What the hot key has waiting grows with the input.
#[job_flow(Width)]
fn hot_wide_join(env: &Env, job: &Width) {
    join_to_ticks(env, &job.input, job.input.period()).sink(job.digest.clone());
}

fn hot_wide_join_loop(input: &Input, out: &mut Output) -> Result<()> {
    join_to_ticks_loop(input, out, input.period())
}

/// The hot key has a tick every `step` ms, and an event is paired with those up to `step` after it.
/// So the pairs grow only as the input does.
#[operators]
fn join_to_ticks(env: &Env, input: &Input, step: i64) -> Stream<u64> {
    let ticks = Generator::new((input.span() / step + 1) as u64, move |index| {
        index as i64 * step
    });
    let ticks = env
        .source(ticks)
        .event_time(|tick| *tick)
        .out_of_order(millis(0));
    in_time(input.stream(env))
        .key_by(|event| skewed_key(event))
        .interval_join(ticks.key_by(|_| HOT_KEY), millis(0), millis(step as u64))
        .map(|(event, tick)| row([event.id, *tick as u64]))
}

fn join_to_ticks_loop(input: &Input, out: &mut Output, step: i64) -> Result<()> {
    let mut waiting = HashMap::<u64, VecDeque<Event>>::new();
    let mut events = input.events().peekable();
    for tick in (0..=input.span() / step).map(|index| index * step) {
        while let Some(event) = events.next_if(|event| event.time <= tick) {
            waiting
                .entry(skewed_key(&event))
                .or_default()
                .push_back(event);
        }
        waiting.retain(|_, events| {
            events.drain(..events.partition_point(|event| event.time + step < tick));
            !events.is_empty()
        });
        let matches = waiting.get(&HOT_KEY).into_iter().flatten();
        out.digest
            .extend(matches.map(|event| row([event.id, tick as u64])));
    }
    Ok(())
}
