//! Keyed state and timers.

mod collections;
mod expiry;
mod timers;
mod undo;

use std::cell::Cell;

use jobflow::prelude::*;
use serde::{Deserialize, Serialize};

thread_local! {
    static ALIVE: Cell<usize> = const { Cell::new(0) };
}

/// A count that also shows how many keys have state, as a test job has one thread.
#[derive(State, Serialize, Deserialize)]
#[serde(from = "u64")]
struct Tally(u64);

impl From<u64> for Tally {
    fn from(count: u64) -> Self {
        Tally::at(count)
    }
}

impl Tally {
    fn alive() -> usize {
        ALIVE.get()
    }

    fn raise(&mut self) -> u64 {
        self.0 += 1;
        self.0
    }

    fn at(count: u64) -> Self {
        ALIVE.set(ALIVE.get() + 1);
        Tally(count)
    }
}

impl Default for Tally {
    fn default() -> Self {
        Tally::at(0)
    }
}

impl Clone for Tally {
    fn clone(&self) -> Self {
        Tally::at(self.0)
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        ALIVE.set(ALIVE.get() - 1);
    }
}
