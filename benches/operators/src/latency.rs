//! Latency through a shuffle. It counts from when a record was due, so a stall that holds up the
//! sender is charged to every record that it delays.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jobflow::ChannelSender;
use jobflow::connector::{Boundary, ConnectorError, Intake, Sink, Subtask, Writer};
use jobflow::prelude::*;
use serde::{Deserialize, Serialize};

use crate::digest::mix;
use crate::measure::expect_finished;

const KEYS: u64 = 10_000;
/// Enough that the sender waits only for a flow that is far behind.
const CHANNEL_CAPACITY: usize = 65_536;

#[derive(Serialize, Deserialize)]
struct Ping {
    key: u64,
    /// Since the stopwatch's origin.
    due: Duration,
}

#[derive(Job)]
struct Latency;

#[operators]
fn count_pings(env: &Env, pings: Channel<Ping>, stopwatch: Stopwatch) {
    env.source(pings)
        .key_by(|ping| ping.key)
        .map_with_state(|count: &mut u64, ping| {
            *count += 1;
            (ping.due, *count)
        })
        .sink(stopwatch);
}

pub(crate) fn bench(rate: u64, seconds: u64) -> Result<()> {
    let records = rate.checked_mul(seconds).context("too many records")?;
    let (sender, pings) = Channel::bounded(CHANNEL_CAPACITY);
    let (finished, measured) = mpsc::channel();
    let origin = Instant::now();
    let stopwatch = Stopwatch {
        origin,
        records: records.try_into()?,
        finished,
    };
    let state = tempfile::tempdir()?;
    let flow = move |env: &Env, _| count_pings(env, pings.clone(), stopwatch.clone());
    let runner = Runner::new(Latency).with_flow("count_pings", flow);
    let running = runner.parallelism(2).state(state.path()).start()?;
    let sent = send_on_time(sender, origin, rate, records);
    // First, as a flow that failed is why a send would.
    expect_finished(&running.wait())?;
    let oversleep = sent?.as_secs_f64() * 1e3;

    let mut micros: Vec<u32> = measured.try_iter().flatten().collect();
    let arrived = micros.len();
    ensure!(
        arrived as u64 == records,
        "{arrived} of {records} records arrived"
    );
    micros.sort_unstable();
    let [p50, p99, p999, max] = [500, 990, 999, 1000]
        .map(|per_mille| f64::from(micros[(arrived * per_mille).div_ceil(1000) - 1]) / 1e3);
    println!("| Records a second | p50 ms | p99 ms | p99.9 ms | Max ms |");
    println!("| ---: | ---: | ---: | ---: | ---: |");
    println!("| {rate} | {p50:.3} | {p99:.3} | {p999:.3} | {max:.3} |");
    println!("\nThese include the sender's waking late, by at most {oversleep:.3} ms.");
    Ok(())
}

/// Sleeps until a record is due, then sends all that are. Gives the most that it overslept.
fn send_on_time(
    sender: ChannelSender<Ping>,
    origin: Instant,
    rate: u64,
    records: u64,
) -> Result<Duration> {
    let start = origin.elapsed();
    let (mut now, mut oversleep) = (start, Duration::ZERO);
    for index in 0..records {
        let due = start + Duration::from_secs_f64(index as f64 / rate as f64);
        if due > now {
            thread::sleep(due.saturating_sub(origin.elapsed()));
            now = origin.elapsed();
            oversleep = oversleep.max(now.saturating_sub(due));
        }
        let key = mix(index) % KEYS;
        sender.send(Ping { key, due })?;
    }
    Ok(oversleep)
}

/// A sink that notes how late each record is when it is written.
#[derive(Clone)]
struct Stopwatch {
    origin: Instant,
    records: usize,
    finished: mpsc::Sender<Vec<u32>>,
}

/// One subtask's latencies. It shares nothing until the end, so that it delays no other.
struct Laps {
    stopwatch: Stopwatch,
    micros: Vec<u32>,
}

impl Sink<(Duration, u64)> for Stopwatch {
    type Commit = ();
    type Writer = Laps;

    fn describe(&self) -> String {
        "a stopwatch".to_owned()
    }

    fn open(&self, _: &Subtask) -> Result<Laps, ConnectorError> {
        Ok(Laps {
            stopwatch: self.clone(),
            // Growing it would be a stall of the benchmark's own making.
            micros: Vec::with_capacity(self.records),
        })
    }
}

impl Writer<(Duration, u64)> for Laps {
    type Commit = ();

    fn write(&mut self, records: &mut Intake<'_, (Duration, u64)>) -> Result<(), ConnectorError> {
        let now = self.stopwatch.origin.elapsed();
        for (due, _) in records.take() {
            self.micros.push((now - due).as_micros().try_into()?);
        }
        Ok(())
    }

    fn prepare(&mut self, at: Boundary) -> Result<Option<()>, ConnectorError> {
        if at.checkpoint.is_none() {
            self.stopwatch
                .finished
                .send(std::mem::take(&mut self.micros))?;
        }
        Ok(None)
    }
}
