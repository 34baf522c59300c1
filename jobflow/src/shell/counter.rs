//! Users' own counters. A closure adds to a tally of its thread, and whoever called it then moves
//! that to the operator's meter. So an addition takes no lock, and needs no context.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use serde::{Deserialize, Serialize};

use crate::sync::lock;

const MAX_NAME_BYTES: usize = 64;

/// A [`Counter`] of your own, for any closure of a flow.
///
/// Its name is a constant of at most 64 lowercase letters, digits and underscores.
///
/// ```
/// # jobflow::__doc_flow!(|env| {
/// env.from_iter([5, 500]).inspect(|cents| {
///     if *cents > 100 {
///         counter!("large_orders").add(1);
///     }
/// })
/// # } => [5, 500]);
/// ```
#[macro_export]
macro_rules! counter {
    ($name:expr $(,)?) => {{
        static __JOBFLOW_COUNTER: $crate::Counter = $crate::Counter::__new($name);
        &__JOBFLOW_COUNTER
    }};
}

/// What [`counter!`](crate::counter) gives. Each operator has its own value of it, in
/// [`OperatorReport::counters`](crate::OperatorReport::counters).
///
/// Checkpoints hold the values, so a restart neither loses nor repeats a count. What a closure has
/// added before it failed stays, and a retry adds again.
#[derive(Debug)]
pub struct Counter {
    name: &'static str,
    /// Its place in each thread's tally.
    slot: OnceLock<usize>,
}

thread_local! {
    static TALLY: RefCell<Vec<(&'static str, u64)>> = const { RefCell::new(Vec::new()) };
    /// Apart from the tally, so that a flow with no counters pays one load a batch.
    static HAS_COUNTED: Cell<bool> = const { Cell::new(false) };
}

impl Counter {
    #[doc(hidden)]
    pub const fn __new(name: &'static str) -> Self {
        assert!(
            is_name(name.as_bytes()),
            "a counter's name must be 1 to 64 lowercase letters, digits and underscores"
        );
        let slot = OnceLock::new();
        Counter { name, slot }
    }

    /// Adds to it, for the operator whose closure is running. Anywhere else, as in a thread or a
    /// task that the closure has spawned, nothing is counted.
    #[inline]
    pub fn add(&self, count: u64) {
        static SLOTS: AtomicUsize = AtomicUsize::new(0);
        let slot = *self.slot.get_or_init(|| SLOTS.fetch_add(1, Relaxed));
        HAS_COUNTED.set(true);
        // A thread that is ending runs no operator.
        let _ = TALLY.try_with(|tally| {
            let tally = &mut *tally.borrow_mut();
            if tally.len() <= slot {
                tally.resize(slot + 1, ("", 0));
            }
            tally[slot] = (self.name, tally[slot].1.saturating_add(count));
        });
    }
}

const fn is_name(name: &[u8]) -> bool {
    let mut rest = name;
    while let [b'a'..=b'z' | b'0'..=b'9' | b'_', later @ ..] = rest {
        rest = later;
    }
    rest.is_empty() && !name.is_empty() && name.len() <= MAX_NAME_BYTES
}

/// The values of counters, by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Tally(pub(crate) BTreeMap<String, u64>);

impl Tally {
    fn add(&mut self, name: &str, count: u64) {
        match self.0.get_mut(name) {
            Some(total) => *total = total.saturating_add(count),
            None => drop(self.0.insert(name.to_owned(), count)),
        }
    }

    pub(crate) fn add_all(&mut self, other: &Tally) {
        (other.0.iter()).for_each(|(name, &count)| self.add(name, count));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// What one subtask of an operator has counted, on any thread.
#[derive(Debug, Default)]
pub(crate) struct Counters(Mutex<Tally>);

impl Counters {
    /// Forgets what this thread has counted outside any operator.
    #[inline]
    pub(crate) fn discard() {
        if HAS_COUNTED.get() {
            Counters::default().drain();
        }
    }

    /// Takes what this thread has counted since that was last taken.
    #[inline]
    pub(crate) fn collect(&self) {
        if HAS_COUNTED.get() {
            self.drain();
        }
    }

    #[inline(never)]
    fn drain(&self) {
        HAS_COUNTED.set(false);
        let totals = &mut *lock(&self.0);
        TALLY.with_borrow_mut(|tally| {
            let counted = tally.iter_mut().map(mem::take);
            (counted.filter(|(name, _)| !name.is_empty()))
                .for_each(|(name, count)| totals.add(name, count));
        });
    }

    pub(crate) fn read(&self) -> Tally {
        lock(&self.0).clone()
    }

    #[cfg(feature = "cluster")]
    pub(crate) fn set(&self, tally: Tally) {
        *lock(&self.0) = tally;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_short_and_plain() {
        assert!(is_name(b"vip_orders_2") && is_name(&[b'a'; 64]));
        for name in [&b""[..], b"Vip", b"a b", b"a\"", &[b'a'; 65]] {
            assert!(!is_name(name), "{name:?}");
        }
    }
}
