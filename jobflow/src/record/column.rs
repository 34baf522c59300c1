//! One column of a batch, with its type erased: one virtual call handles all its rows.

use std::any::Any;
use std::mem;

use super::Record;
use super::deal::Deal;
use super::selection::Selection;

pub(super) trait Column: Any + Send {
    fn len(&self) -> usize;

    /// Removes and returns the first `count` rows.
    fn split_front(&mut self, count: usize) -> Box<dyn Column>;

    fn retain(&mut self, kept: &Selection);

    fn scatter(self: Box<Self>, deal: &Deal) -> Vec<Box<dyn Column>>;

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

    fn retain(&mut self, kept: &Selection) {
        kept.apply(self);
    }

    fn scatter(self: Box<Self>, deal: &Deal) -> Vec<Box<dyn Column>> {
        deal.apply(*self)
            .into_iter()
            .map(|part| Box::new(part) as Box<dyn Column>)
            .collect()
    }

    fn append(&mut self, other: Box<dyn Column>) {
        Vec::append(self, &mut other.into_rows());
    }
}

/// Room for this many rows. With few sizes, the allocator hands out the same warm memory again.
#[inline]
pub(crate) fn column_for<T>(rows: usize) -> Vec<T> {
    Vec::with_capacity(rows.next_power_of_two())
}

// These also serve side columns, which are empty where a stream does not have them.

pub(super) fn split_front<T>(rows: &mut Vec<T>, count: usize) -> Vec<T> {
    if count >= rows.len() {
        return mem::take(rows);
    }
    rows.drain(..count).collect()
}

/// Row `i` is repeated up to position `ends[i]` of the result.
pub(super) fn repeat<T: Copy>(rows: &[T], ends: &[usize]) -> Vec<T> {
    /// Writing this many, of which the next row overwrites the excess, makes the loop predictable.
    const STRIDE: usize = 16;
    let (Some(&first), Some(&length)) = (rows.first(), ends.last()) else {
        return Vec::new();
    };
    let mut repeated = vec![first; length + STRIDE];
    let mut start = 0;
    for (&row, &end) in rows.iter().zip(ends) {
        while start < end {
            repeated[start..start + STRIDE].fill(row);
            start += STRIDE;
        }
        start = end;
    }
    repeated.truncate(length);
    repeated
}
