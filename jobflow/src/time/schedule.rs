//! Which keys need attention when.
//!
//! A key is booked only for the earliest thing that it has due, and a booking is never cancelled.
//! So putting a deadline off, as a session does with each record, costs nothing here: the key comes
//! up at the old time and is booked again. The schedule can be rebuilt from the keys' state.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::{iter, mem};

/// A list for each value of each byte of a time.
const LISTS: usize = 8 * 256;

/// A list that has become empty keeps room for this many, and so not the memory of a burst.
const KEPT_ROOM: usize = 128;

/// A radix heap of the places of keys in their table. A booking is listed under the highest byte in
/// which its time differs from `base`. So lower lists hold earlier times, and each of the first 256
/// holds one.
pub(crate) struct Schedule {
    base: i64,
    /// Empty until the first booking.
    lists: Vec<List>,
    /// A bit for each list that is not empty.
    filled: [u64; LISTS / 64],
    /// Bookings for times before `base`, each with the number of those that there have been.
    overdue: BinaryHeap<(Reverse<i64>, u64, u32)>,
    overdue_count: u64,
    /// The memory of a list that has been spread, for the next that is begun.
    spare: Vec<(i64, u32)>,
    /// The earliest of all.
    next: i64,
}

#[derive(Clone)]
struct List {
    bookings: Vec<(i64, u32)>,
    earliest: i64,
}

const NEVER: i64 = i64::MAX;

/// The time that a key is booked for. It is kept with the key's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Booking(i64);

impl Default for Booking {
    fn default() -> Self {
        Booking(NEVER)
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

impl Schedule {
    pub(crate) fn new() -> Self {
        Schedule {
            base: i64::MIN,
            lists: Vec::new(),
            filled: [0; LISTS / 64],
            overdue: BinaryHeap::new(),
            overdue_count: 0,
            spare: Vec::new(),
            next: NEVER,
        }
    }

    /// Has the key at this place come up at `time`, unless it comes up by then anyway.
    #[inline(always)]
    pub(crate) fn book(&mut self, booking: &mut Booking, time: i64, place: u32) {
        if time < booking.0 {
            booking.0 = time;
            self.next = self.next.min(time);
            match time < self.base || self.lists.is_empty() {
                true => self.push_rare(time, place),
                false => self.push(time, place),
            }
        }
    }

    #[inline(always)]
    fn push(&mut self, time: i64, place: u32) {
        let byte = ((time ^ self.base) as u64 | 1).ilog2() as usize / 8;
        let number = byte * 256 + usize::from(((time ^ i64::MIN) >> (8 * byte)) as u8);
        let list = &mut self.lists[number];
        if list.bookings.capacity() == 0 && byte > 0 {
            list.bookings = mem::take(&mut self.spare);
        }
        list.bookings.push((time, place));
        list.earliest = list.earliest.min(time);
        self.filled[number / 64] |= 1 << (number % 64);
    }

    #[cold]
    fn push_rare(&mut self, time: i64, place: u32) {
        if time < self.base {
            self.overdue_count += 1;
            return self
                .overdue
                .push((Reverse(time), self.overdue_count, place));
        }
        let empty = List {
            bookings: Vec::new(),
            earliest: NEVER,
        };
        self.lists.resize(LISTS, empty);
        self.push(time, place);
    }

    /// The earliest time that a key is booked for.
    #[inline]
    pub(crate) fn next(&self) -> Option<i64> {
        Some(self.next).filter(|&time| time != NEVER)
    }

    /// The lowest list from `start` on that is not empty.
    #[inline]
    fn first_filled(&self, start: usize) -> Option<usize> {
        let mut word = start / 64;
        let mut bits = self.filled.get(word)? & (u64::MAX << (start % 64));
        while bits == 0 {
            word += 1;
            bits = *self.filled.get(word)?;
        }
        Some(word * 64 + bits.trailing_zeros() as usize)
    }

    fn mark_empty(&mut self, number: usize) {
        self.filled[number / 64] &= !(1 << (number % 64));
        self.lists[number].earliest = NEVER;
    }

    /// Brings the earliest bookings into the first 256 lists, unless they are overdue.
    #[inline]
    fn approach(&mut self) {
        if self.next > self.base | 255 {
            self.spread_lowest();
        }
    }

    #[inline(never)]
    fn spread_lowest(&mut self) {
        self.base = self.next;
        if let Some(number) = self.first_filled(0) {
            self.mark_empty(number);
            let mut bookings = mem::take(&mut self.lists[number].bookings);
            for &(time, place) in &bookings {
                self.push(time, place);
            }
            // Not that of a burst, or of a list that has waited since the start.
            if number < 512 && bookings.capacity() <= 2 * bookings.len() {
                bookings.clear();
                self.spare = bookings;
            }
        }
    }

    /// The first of the places that `pop` will give up to `limit`, if none is booked meanwhile.
    pub(crate) fn upcoming(&mut self, limit: i64) -> impl Iterator<Item = u32> {
        if self.next <= limit {
            self.approach();
        }
        let this = &*self;
        let numbers = iter::successors(this.first_filled(0), |last| this.first_filled(last + 1));
        let lists = (numbers.take_while(|&number| number < 256)).map(|number| &this.lists[number]);
        let due = lists.take_while(move |list| list.earliest <= limit && this.overdue.is_empty());
        due.flat_map(|list| list.bookings.iter().rev().map(|&(_, place)| place))
    }

    /// Takes the earliest booking up to `limit`. Of those for one time, the latest made comes first.
    #[inline(always)]
    pub(crate) fn pop(&mut self, limit: i64) -> Option<(i64, u32)> {
        let time = self.next().filter(|&time| time <= limit)?;
        if time < self.base {
            return self.pop_overdue();
        }
        self.approach();
        let number = usize::from(time as u8);
        let bookings = &mut self.lists[number].bookings;
        let booking = bookings.pop();
        if bookings.is_empty() {
            self.close(number);
        }
        booking
    }

    #[cold]
    fn pop_overdue(&mut self) -> Option<(i64, u32)> {
        let (Reverse(time), _, place) = self.overdue.pop()?;
        self.find_next();
        Some((time, place))
    }

    fn close(&mut self, number: usize) {
        self.lists[number].bookings.shrink_to(KEPT_ROOM);
        self.mark_empty(number);
        self.find_next();
    }

    fn find_next(&mut self) {
        self.next = match self.overdue.peek() {
            Some(&(Reverse(time), ..)) => time,
            None => (self.first_filled(0)).map_or(NEVER, |number| self.lists[number].earliest),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bookings_come_up_by_time_and_then_latest_first() {
        let mut random = fastrand::Rng::with_seed(1);
        for (step, drift) in [(1, 0), (50, 0), (7, 3), (1 << 40, 0), (1 << 20, 1 << 14)] {
            let (mut schedule, mut model) = (Schedule::new(), BinaryHeap::new());
            for place in 0..5000 {
                let time = random.i64(-40..40) * step + i64::from(place) * drift;
                if random.u8(..5) < 2 {
                    schedule.book(&mut Booking::default(), time, place);
                    model.push((Reverse(time), place));
                    continue;
                }
                let expected = model.peek().map(|&(time, place)| (time.0, place));
                assert_eq!(schedule.next(), expected.map(|(time, _)| time));
                let expected = expected.filter(|&(due, _)| due <= time);
                let upcoming = schedule.upcoming(time).next();
                assert!(upcoming.is_none() || upcoming == expected.map(|(_, place)| place));
                assert_eq!(schedule.pop(time), expected);
                expected.inspect(|_| _ = model.pop());
            }
        }
    }
}
