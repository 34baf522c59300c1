//! Which keys need attention when.
//!
//! A key is booked only for the earliest thing that it has due, and a booking is never cancelled.
//! So putting a deadline off, as a session does with each record, costs nothing here: the key comes
//! up at the old time and is booked again. The schedule can be rebuilt from the keys' state.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hashbrown::HashMap;

/// A stretch of time is `2^STRETCH_BITS` milliseconds long.
const STRETCH_BITS: u32 = 8;

pub(crate) struct Schedule<K> {
    /// The bookings up to the stretch `horizon`. It is empty only if `far` is.
    near: Lists<K>,
    /// The others, by their stretches: a list for each millisecond would not stay in the cache.
    far: Lists<(i64, K)>,
    horizon: i64,
}

/// Lists that are not empty, each under a number.
struct Lists<T> {
    lists: HashMap<i64, Vec<T>>,
    /// Those in `lists`.
    numbers: BinaryHeap<Reverse<i64>>,
}

impl<T> Lists<T> {
    fn new() -> Self {
        Lists {
            lists: HashMap::new(),
            numbers: BinaryHeap::new(),
        }
    }

    #[inline]
    fn push(&mut self, number: i64, item: T) {
        let new_list = || {
            self.numbers.push(Reverse(number));
            Vec::with_capacity(1)
        };
        self.lists.entry(number).or_insert_with(new_list).push(item);
    }

    fn pop_list(&mut self) -> Option<(i64, Vec<T>)> {
        self.lists.remove_entry(&self.numbers.pop()?.0)
    }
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
            near: Lists::new(),
            far: Lists::new(),
            horizon: 0,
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
        let stretch = time >> STRETCH_BITS;
        if self.next().is_none() {
            self.horizon = stretch;
        }
        if stretch <= self.horizon {
            self.near.push(time, key);
        } else {
            self.far.push(stretch, (time, key));
        }
    }

    /// The earliest time that a key is booked for.
    #[inline]
    pub(crate) fn next(&self) -> Option<i64> {
        self.near.numbers.peek().map(|time| time.0)
    }

    /// The first of the keys that `pop` will give up to `limit`, if none is booked meanwhile.
    pub(crate) fn upcoming(&self, limit: i64) -> impl Iterator<Item = &K> {
        let first = self.next().unwrap_or(i64::MAX);
        let times = first..=limit.min(first.saturating_add(1 << STRETCH_BITS));
        let lists = times.filter_map(|time| self.near.lists.get(&time));
        lists.flat_map(|keys| keys.iter().rev())
    }

    /// Takes the earliest booking up to `limit`. Of those for one time, the latest made comes first.
    #[inline]
    pub(crate) fn pop(&mut self, limit: i64) -> Option<(i64, K)> {
        let time = self.next().filter(|&time| time <= limit)?;
        let keys = self.near.lists.get_mut(&time)?;
        let key = keys.pop()?;
        if keys.is_empty() {
            self.near.pop_list();
            self.refill();
        }
        Some((time, key))
    }

    fn refill(&mut self) {
        if self.next().is_none()
            && let Some((stretch, bookings)) = self.far.pop_list()
        {
            self.horizon = stretch;
            for (time, key) in bookings {
                self.near.push(time, key);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_and_far_bookings_come_up_by_time_and_then_latest_first() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut schedule, mut model) = (Schedule::new(), BinaryHeap::new());
        for key in 0..5000 {
            if random.bool() {
                let time = random.i64(-40..40) * 50;
                schedule.book(&mut Booking::default(), time, || key);
                model.push((Reverse(time), key));
            } else {
                let expected = model.pop().map(|(time, key)| (time.0, key));
                let upcoming = schedule.upcoming(2000).next().copied();
                assert_eq!(upcoming, expected.map(|(_, key)| key));
                assert_eq!(schedule.pop(2000), expected);
            }
        }
    }
}
