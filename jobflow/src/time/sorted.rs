//! An ordered map for times, which mostly come in order and leave from the front.

use std::collections::{BTreeMap, VecDeque, btree_map, vec_deque};
use std::ops::Range;

use crate::record::prefetch;

/// A change to a queue may move this many entries. One that would move more makes it a tree.
const MAX_SHIFT: usize = 32;

const NEAR_BACK: usize = 4;

pub(super) enum Sorted<V> {
    Queue(VecDeque<(i64, V)>),
    Tree(BTreeMap<i64, V>),
}

impl<V> Default for Sorted<V> {
    fn default() -> Self {
        Sorted::Queue(VecDeque::new())
    }
}

/// How many entries are before `time`.
#[inline(always)]
fn rank<V>(queue: &VecDeque<(i64, V)>, time: i64) -> usize {
    match queue.back() {
        Some(last) if last.0 <= time => queue.len() - usize::from(last.0 == time),
        // The last window's end is a pane or two from the back, however many there are.
        Some(_) if queue.len() > NEAR_BACK && queue[queue.len() - NEAR_BACK].0 < time => {
            queue.len()
                - queue
                    .iter()
                    .rev()
                    .take_while(|entry| entry.0 >= time)
                    .count()
        }
        Some(_) if queue[0].0 < time => queue.partition_point(|entry| entry.0 < time),
        _ => 0,
    }
}

impl<V> Sorted<V> {
    pub(super) fn len(&self) -> usize {
        match self {
            Sorted::Queue(queue) => queue.len(),
            Sorted::Tree(tree) => tree.len(),
        }
    }

    #[inline(always)]
    pub(super) fn first(&self) -> Option<(i64, &V)> {
        match self {
            Sorted::Queue(queue) => queue.front().map(|(time, value)| (*time, value)),
            Sorted::Tree(_) => self.first_of_tree(),
        }
    }

    #[cold]
    fn first_of_tree(&self) -> Option<(i64, &V)> {
        self.range(i64::MIN..i64::MAX).next()
    }

    #[inline(always)]
    pub(super) fn prefetch_ends(&self) {
        if let Sorted::Queue(queue) = self
            && let (Some(front), Some(back)) = (queue.front(), queue.back())
        {
            prefetch(front);
            prefetch(back);
            // Where the next entry goes.
            prefetch(std::ptr::from_ref(back).wrapping_add(1));
            if queue.len() > 4 {
                prefetch(&queue[2]);
            }
        }
    }

    #[inline(always)]
    pub(super) fn get_mut(&mut self, time: i64) -> Option<&mut V> {
        match self {
            Sorted::Queue(queue) => {
                let (found, value) = queue.get_mut(rank(queue, time))?;
                (*found == time).then_some(value)
            }
            Sorted::Tree(tree) => tree.get_mut(&time),
        }
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, time: i64, value: V) {
        match self {
            Sorted::Queue(queue) if queue.back().is_none_or(|last| last.0 < time) => {
                queue.push_back((time, value));
            }
            _ => self.insert_within(time, value),
        }
    }

    #[inline(never)]
    fn insert_within(&mut self, time: i64, value: V) {
        if let Some(old) = self.get_mut(time) {
            return *old = value;
        }
        match self.ready_to_change(time) {
            Sorted::Queue(queue) => queue.insert(rank(queue, time), (time, value)),
            Sorted::Tree(tree) => drop(tree.insert(time, value)),
        }
    }

    pub(super) fn remove(&mut self, time: i64) -> Option<V> {
        self.get_mut(time)?;
        match self.ready_to_change(time) {
            Sorted::Queue(queue) => queue.remove(rank(queue, time)).map(|entry| entry.1),
            Sorted::Tree(tree) => tree.remove(&time),
        }
    }

    #[inline]
    fn ready_to_change(&mut self, time: i64) -> &mut Self {
        if let Sorted::Queue(queue) = self
            && (MAX_SHIFT..queue.len().saturating_sub(MAX_SHIFT)).contains(&rank(queue, time))
        {
            *self = Sorted::Tree(queue.drain(..).collect());
        }
        self
    }

    #[inline(always)]
    pub(super) fn pop_first(&mut self) -> Option<(i64, V)> {
        match self {
            Sorted::Queue(queue) => {
                // A key that lives on must not keep the memory of a burst.
                if queue.capacity() > 8 * (queue.len() + 1) {
                    queue.shrink_to(2 * queue.len());
                }
                queue.pop_front()
            }
            Sorted::Tree(tree) => tree.pop_first(),
        }
    }

    pub(super) fn last_before(&self, time: i64) -> Option<(i64, &V)> {
        self.range(i64::MIN..time).next_back()
    }

    #[inline(always)]
    pub(super) fn range(&self, times: Range<i64>) -> Entries<'_, V> {
        match self {
            Sorted::Queue(queue) => {
                Entries::Queue(queue.range(rank(queue, times.start)..rank(queue, times.end)))
            }
            Sorted::Tree(tree) => Entries::Tree(tree.range(times)),
        }
    }
}

pub(super) enum Entries<'a, V> {
    Single(Option<(i64, &'a V)>),
    Queue(vec_deque::Iter<'a, (i64, V)>),
    Tree(btree_map::Range<'a, i64, V>),
}

impl<'a, V> Iterator for Entries<'a, V> {
    type Item = (i64, &'a V);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        match self {
            Entries::Single(rest) => rest.take(),
            Entries::Queue(rest) => rest.next().map(|(time, value)| (*time, value)),
            Entries::Tree(rest) => rest.next().map(|(time, value)| (*time, value)),
        }
    }
}

impl<V> DoubleEndedIterator for Entries<'_, V> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        match self {
            Entries::Single(rest) => rest.take(),
            Entries::Queue(rest) => rest.next_back().map(|(time, value)| (*time, value)),
            Entries::Tree(rest) => rest.next_back().map(|(time, value)| (*time, value)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_acts_as_a_tree_in_either_form() {
        let mut random = fastrand::Rng::with_seed(1);
        for (span, becomes_tree) in [(20, false), (1000, true)] {
            let (mut sorted, mut model) = (Sorted::default(), BTreeMap::new());
            for step in 0..2000 {
                let time = random.i64(0..span);
                match random.u8(..5) {
                    0 => assert_eq!(sorted.pop_first(), model.pop_first()),
                    1 => assert_eq!(sorted.remove(time), model.remove(&time)),
                    _ => {
                        sorted.insert(time, step);
                        model.insert(time, step);
                    }
                }
                let start = random.i64(-1..span);
                let times = start..start + random.i64(0..30);
                let expected = model.range(times.clone()).map(|(time, step)| (*time, step));
                assert!(sorted.range(times).eq(expected));
                let before = model.range(..start).next_back();
                assert_eq!(sorted.last_before(start), before.map(|(t, v)| (*t, v)));
                assert_eq!(sorted.get_mut(start), model.get_mut(&start));
                assert_eq!(sorted.len(), model.len());
            }
            assert_eq!(matches!(sorted, Sorted::Tree(_)), becomes_tree);
        }
    }
}
