//! Seeded fuzzing, for the tests in each module's `fuzz.rs`.
//!
//! `JOBFLOW_FUZZ=100 cargo test -p jobflow --lib --all-features fuzz` runs 100 times the rounds.

mod allocator;
mod mutate;

use std::io::Write;
use std::time::Duration;
use std::{env, io, process, thread};

use crossbeam_channel::{Receiver, RecvTimeoutError, unbounded};
use fastrand::Rng;

pub(crate) use mutate::{mutate, mutate_encoded};

/// Inputs have a few kilobytes, and serde reserves at most a megabyte on the word of a length.
const LARGEST_ALLOCATION: usize = 4 << 20;
const LONGEST_ROUND: Duration = Duration::from_secs(60);

/// Calls `round` with one seed after another. A round fails if it panics, hangs or asks for much memory.
pub(crate) fn rounds(usual: u64, mut round: impl FnMut(&mut Rng)) {
    let factor = env::var("JOBFLOW_FUZZ").map_or(1, |text| text.parse().unwrap());
    let (started, seeds) = unbounded();
    let test = thread::current().name().unwrap_or_default().to_owned();
    thread::spawn(move || abort_if_stuck(&test, &seeds));
    for seed in 0..usual * factor {
        let _told = ToldOnPanic(seed);
        started.send(seed).unwrap();
        let largest = allocator::largest_in(|| round(&mut Rng::with_seed(seed)));
        assert!(largest <= LARGEST_ALLOCATION, "{largest} bytes at once");
    }
}

struct ToldOnPanic(u64);

impl Drop for ToldOnPanic {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("in the round with seed {}", self.0);
        }
    }
}

fn abort_if_stuck(test: &str, seeds: &Receiver<u64>) {
    let mut seed = 0;
    loop {
        match seeds.recv_timeout(LONGEST_ROUND) {
            Ok(next) => seed = next,
            Err(RecvTimeoutError::Disconnected) => return,
            Err(RecvTimeoutError::Timeout) => {
                // What `eprintln!` writes is captured, and would be lost.
                let _ = writeln!(io::stderr(), "{test} hangs in the round with seed {seed}");
                process::abort();
            }
        }
    }
}
