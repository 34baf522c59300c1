//! One column of a batch, with its type erased: one virtual call handles all its rows.

use std::any::Any;
use std::mem;

use super::Record;

pub(super) trait Column: Any + Send {
    fn len(&self) -> usize;

    /// Removes and returns the first `count` rows.
    fn split_front(&mut self, count: usize) -> Box<dyn Column>;

    fn retain(&mut self, keep: &[bool]);

    /// Deals row `i` to part `targets[i]`; part `p` gets `sizes[p]` rows.
    fn scatter(self: Box<Self>, targets: &[u16], sizes: &[usize]) -> Vec<Box<dyn Column>>;

    /// Appends a column of the same type.
    fn append(&mut self, other: Box<dyn Column>);
}

impl dyn Column {
    pub(super) fn rows<T: 'static>(&self) -> &Vec<T> {
        (self as &dyn Any).downcast_ref().expect(MISMATCH)
    }

    pub(super) fn into_rows<T: 'static>(self: Box<Self>) -> Vec<T> {
        *(self as Box<dyn Any>).downcast().expect(MISMATCH)
    }
}

const MISMATCH: &str = "the stream builder connects only operators of matching types";

impl<T: Record> Column for Vec<T> {
    fn len(&self) -> usize {
        Vec::len(self)
    }

    fn split_front(&mut self, count: usize) -> Box<dyn Column> {
        Box::new(split_front(self, count))
    }

    fn retain(&mut self, keep: &[bool]) {
        retain(self, keep);
    }

    fn scatter(self: Box<Self>, targets: &[u16], sizes: &[usize]) -> Vec<Box<dyn Column>> {
        scatter(*self, targets, sizes)
            .into_iter()
            .map(|part| Box::new(part) as Box<dyn Column>)
            .collect()
    }

    fn append(&mut self, other: Box<dyn Column>) {
        Vec::append(self, &mut other.into_rows());
    }
}

// These also serve side columns, which are empty where a stream does not have them.

pub(super) fn split_front<T>(rows: &mut Vec<T>, count: usize) -> Vec<T> {
    if count >= rows.len() {
        return mem::take(rows);
    }
    rows.drain(..count).collect()
}

pub(super) fn retain<T>(rows: &mut Vec<T>, keep: &[bool]) {
    // Every row is swapped, kept or not, so no branch depends on the data.
    let mut kept = 0;
    let all = rows.as_mut_slice();
    for (row, &keep) in keep.iter().enumerate().take(all.len()) {
        all.swap(kept, row);
        kept += usize::from(keep);
    }
    rows.truncate(kept);
}

pub(super) fn scatter<T>(rows: Vec<T>, targets: &[u16], sizes: &[usize]) -> Vec<Vec<T>> {
    let capacity = |&size: &usize| if rows.is_empty() { 0 } else { size };
    let mut parts: Vec<Vec<T>> = sizes.iter().map(capacity).map(Vec::with_capacity).collect();
    for (row, &target) in rows.into_iter().zip(targets) {
        parts[usize::from(target)].push(row);
    }
    parts
}

/// Row `i` is repeated up to position `ends[i]` of the result.
pub(super) fn repeat<T: Copy>(rows: &[T], ends: &[usize]) -> Vec<T> {
    let mut repeated = Vec::new();
    if !rows.is_empty() {
        repeated.reserve(ends.last().copied().unwrap_or(0));
    }
    for (&row, &end) in rows.iter().zip(ends) {
        repeated.resize(end, row);
    }
    repeated
}
