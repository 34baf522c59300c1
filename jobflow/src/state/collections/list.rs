//! A sequence that notes pushes at its end and pops at its start.

use std::sync::Arc;

use imbl::Vector;
use serde::{Deserialize, Deserializer};

use super::{Counted, MOST_NOTED};

/// A sequence for [`State`](crate::State), quick at both ends.
#[derive(Clone)]
pub struct List<T: Clone> {
    /// Behind a pointer of its own, as cloning it counts five.
    shared: Option<Arc<Vector<T>>>,
    /// How many items at the start of `shared` have gone.
    popped: usize,
    /// The items after those of `shared`.
    pushed: Vec<T>,
}

collection!(List<T: (Clone)> of T, List::push, debug_list, collect_seq);

impl<T: Clone> List<T> {
    /// An empty one.
    pub fn new() -> Self {
        List {
            shared: None,
            popped: 0,
            pushed: Vec::new(),
        }
    }

    /// How many items it has.
    pub fn len(&self) -> usize {
        self.shared_len() + self.pushed.len()
    }

    fn shared_len(&self) -> usize {
        self.shared
            .as_ref()
            .map_or(0, |all| all.len() - self.popped)
    }

    fn take_in(&mut self) {
        if self.popped > 0 || !self.pushed.is_empty() {
            self.whole();
        }
    }

    /// All items, with nothing noted. A `Clone` that panics on the way loses none.
    fn whole(&mut self) -> &mut Vector<T> {
        let all = Arc::make_mut(self.shared.get_or_insert_default());
        while self.popped > 0 {
            all.pop_front();
            self.popped -= 1;
        }
        while let Some(item) = self.pushed.first() {
            all.push_back(item.clone());
            self.pushed.remove(0);
        }
        self.pushed = Vec::new();
        all
    }

    fn make_room(&mut self) {
        if self.popped + self.pushed.len() >= MOST_NOTED {
            self.whole();
        }
    }

    /// Adds an item at the end.
    pub fn push(&mut self, item: T) {
        self.make_room();
        self.pushed.push(item);
    }

    /// Adds an item at the start.
    pub fn push_front(&mut self, item: T) {
        self.whole().push_front(item);
    }

    /// Removes the last item.
    pub fn pop(&mut self) -> Option<T> {
        self.pushed.pop().or_else(|| self.whole().pop_back())
    }

    /// Removes the first item.
    pub fn pop_front(&mut self) -> Option<T> {
        self.make_room();
        if self.shared_len() == 0 {
            return (!self.pushed.is_empty()).then(|| self.pushed.remove(0));
        }
        let first = self.first().cloned();
        self.popped += 1;
        first
    }

    /// The first item.
    pub fn first(&self) -> Option<&T> {
        self.get(0)
    }

    /// The last item.
    pub fn last(&self) -> Option<&T> {
        self.get(self.len().checked_sub(1)?)
    }

    /// The item at `index`.
    pub fn get(&self, index: usize) -> Option<&T> {
        match index.checked_sub(self.shared_len()) {
            Some(index) => self.pushed.get(index),
            None => self.shared.as_ref()?.get(self.popped + index),
        }
    }

    /// The item at `index`, to change it.
    pub fn get_mut(&mut self, index: usize) -> Option<&mut T> {
        match index.checked_sub(self.shared_len()) {
            Some(index) => self.pushed.get_mut(index),
            None => self.whole().get_mut(index),
        }
    }

    /// Keeps only the items for which `keep` holds.
    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        // imbl 7.1's own `retain` keeps the wrong items of some vectors.
        *self = List::of(self.iter().filter(|item| keep(item)).cloned().collect());
    }

    /// The items, first to last.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> + ExactSizeIterator {
        let shared = self
            .shared
            .iter()
            .flat_map(|all| all.iter().skip(self.popped));
        Counted(shared.chain(&self.pushed), self.len())
    }

    fn of(all: Vector<T>) -> Self {
        List {
            shared: (!all.is_empty()).then(|| Arc::new(all)),
            ..List::new()
        }
    }
}

impl<'de, T: Clone + Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vector::deserialize(deserializer).map(List::of)
    }
}
