//! One column of a batch, with its type erased: one virtual call handles all its rows.

use std::any::Any;
use std::mem;

use super::Record;
use super::deal::Deal;

pub(super) trait Column: Any + Send {
    fn len(&self) -> usize;

    /// Removes and returns the first `count` rows.
    fn split_front(&mut self, count: usize) -> Box<dyn Column>;

    fn retain(&mut self, keep: &[bool]);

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

    fn retain(&mut self, keep: &[bool]) {
        retain(self, keep);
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

// These also serve side columns, which are empty where a stream does not have them.

pub(super) fn split_front<T>(rows: &mut Vec<T>, count: usize) -> Vec<T> {
    if count >= rows.len() {
        return mem::take(rows);
    }
    rows.drain(..count).collect()
}

pub(super) fn retain<T>(rows: &mut Vec<T>, keep: &[bool]) {
    let keep = &keep[..keep.len().min(rows.len())];
    // Every row is moved, kept or not, so no branch depends on the data.
    let mut kept = 0;
    if mem::needs_drop::<T>() {
        for (row, &keep) in keep.iter().enumerate() {
            rows.swap(kept, row);
            kept += usize::from(keep);
        }
    } else {
        // Copying takes a third of the time of swapping, which is a sixth of the `chain` benchmark.
        let all = rows.as_mut_ptr();
        for (row, &keep) in keep.iter().enumerate() {
            // SAFETY: `kept <= row < rows.len()`. What is overwritten needs no drop, nothing here
            // can panic, and the stale copies from `kept` on are cut off below.
            unsafe { all.add(row).copy_to(all.add(kept), 1) };
            kept += usize::from(keep);
        }
    }
    rows.truncate(kept);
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
