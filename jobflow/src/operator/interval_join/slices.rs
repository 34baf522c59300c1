//! One side's slices, found by time.

use std::collections::BTreeMap;
use std::ops::Range;

use super::slice::Slice;
use crate::record::Key;

/// The place of a slice that stays empty, and stands for any that does not exist.
const ABSENT: usize = 0;

/// Slices in a row whose places are remembered, which saves a division and a search for each record.
const NEAR: usize = 4;

pub(super) struct Slices<K, T> {
    width: i64,
    all: Vec<Slice<K, T>>,
    /// Places in `all`, by the slices' starts.
    places: BTreeMap<i64, usize>,
    /// Places that are not in use. Only the last keeps its memory, so that the next slice need not
    /// grow from nothing.
    free: Vec<usize>,
    near: [usize; NEAR],
    /// The start of the first of `near`, or `i64::MAX` if they are out of date.
    near_start: i64,
}

impl<K: Key, T> Slices<K, T> {
    pub(super) fn new(width: i64) -> Self {
        Slices {
            width,
            all: vec![Slice::new()],
            places: BTreeMap::new(),
            free: Vec::new(),
            near: [ABSENT; NEAR],
            near_start: i64::MAX,
        }
    }

    /// Where in `near` the slice of `time` is. It is never the last.
    #[inline(always)]
    fn approach(&mut self, time: i64) -> usize {
        if time < self.near_start || time - self.near_start >= 3 * self.width {
            self.move_near(time);
        }
        let offset = time - self.near_start;
        usize::from(offset >= self.width) + usize::from(offset >= 2 * self.width)
    }

    #[inline(never)]
    fn move_near(&mut self, time: i64) {
        let first = time - time.rem_euclid(self.width) - self.width;
        (self.near, self.near_start) = ([ABSENT; NEAR], first);
        for (start, &place) in self.places.range(first..first + NEAR as i64 * self.width) {
            self.near[((start - first) / self.width) as usize] = place;
        }
    }

    /// The slice of `time` and the one after it.
    #[inline(always)]
    pub(super) fn two_from(&mut self, time: i64) -> [&Slice<K, T>; 2] {
        let first = self.approach(time);
        [&self.all[self.near[first]], &self.all[self.near[first + 1]]]
    }

    /// The slice of `time`, which is made if it does not exist.
    #[inline(always)]
    pub(super) fn open(&mut self, time: i64) -> &mut Slice<K, T> {
        let index = self.approach(time);
        if self.near[index] == ABSENT {
            self.near[index] = self.add(self.near_start + index as i64 * self.width);
        }
        &mut self.all[self.near[index]]
    }

    #[cold]
    fn add(&mut self, start: i64) -> usize {
        let place = self.free.pop().unwrap_or_else(|| {
            self.all.push(Slice::new());
            self.all.len() - 1
        });
        self.places.insert(start, place);
        place
    }

    /// The start of each slice, and the rows that it has now.
    pub(super) fn extents(&self) -> impl Iterator<Item = (i64, Range<usize>)> {
        let places = self.places.iter();
        places.map(|(&start, &place)| (start, 0..self.all[place].rows.len()))
    }

    /// Drops the slices that hold only times before `time`.
    pub(super) fn drop_before(&mut self, time: i64) {
        while let Some(first) = self.places.first_entry()
            && first.key() + self.width <= time
        {
            let place = first.remove();
            self.all[place].clear();
            if let Some(&spare) = self.free.last() {
                self.all[spare] = Slice::new();
            }
            self.free.push(place);
            self.near_start = i64::MAX;
        }
    }
}
