//! Which keys need attention when.
//!
//! A key is booked only for the earliest thing that it has due, and a booking is never cancelled.
//! So putting a deadline off, as a session does with each record, costs nothing here: the key comes
//! up at the old time and is booked again. The schedule can be rebuilt from the keys' state.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hashbrown::HashMap;

pub(crate) struct Schedule<K> {
    keys: HashMap<i64, Vec<K>>,
    /// The times in `keys`.
    times: BinaryHeap<Reverse<i64>>,
}

/// The time that a key is booked for. It is kept with the key's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Booking(i64);

impl Default for Booking {
    fn default() -> Self {
        Booking(i64::MAX)
    }
}

impl Booking {
    /// Ends the booking if it is for `time`. If not, a later one has replaced the one that came up.
    #[inline]
    pub(crate) fn redeem(&mut self, time: i64) -> bool {
        let is_current = self.0 == time;
        if is_current {
            *self = Booking::default();
        }
        is_current
    }
}

impl<K> Schedule<K> {
    pub(crate) fn new() -> Self {
        Schedule {
            keys: HashMap::new(),
            times: BinaryHeap::new(),
        }
    }

    /// Has the key come up at `time`, unless it comes up by then anyway.
    #[inline]
    pub(crate) fn book(&mut self, booking: &mut Booking, time: i64, key: impl FnOnce() -> K) {
        if time < booking.0 {
            self.push(time, key());
            booking.0 = time;
        }
    }

    fn push(&mut self, time: i64, key: K) {
        let new_time = || {
            self.times.push(Reverse(time));
            Vec::with_capacity(1)
        };
        self.keys.entry(time).or_insert_with(new_time).push(key);
    }

    /// The earliest time that a key is booked for.
    #[inline]
    pub(crate) fn next(&self) -> Option<i64> {
        self.times.peek().map(|time| time.0)
    }

    /// Takes the earliest booking up to `limit`. Of those for one time, the latest made comes first.
    #[inline]
    pub(crate) fn pop(&mut self, limit: i64) -> Option<(i64, K)> {
        let time = self.next().filter(|&time| time <= limit)?;
        let keys = self.keys.get_mut(&time)?;
        let key = keys.pop()?;
        if keys.is_empty() {
            self.keys.remove(&time);
            self.times.pop();
        }
        Some((time, key))
    }
}
