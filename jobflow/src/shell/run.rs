//! The innermost loop of a pass: a run of records, with nothing between the calls.

use std::hint::black_box;
use std::mem::MaybeUninit;

use super::{Failure, guard};
use crate::record::vectorized;

/// A count that stays in a register, and is stored when its loop ends, by a panic or otherwise.
struct Cursor<'a> {
    at: usize,
    home: &'a mut usize,
}

impl<'a> Cursor<'a> {
    #[inline(always)]
    fn new(home: &'a mut usize) -> Self {
        Cursor { at: *home, home }
    }
}

impl Drop for Cursor<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        *self.home = self.at;
    }
}

/// Calls `call` on each of `records` from `reached` on, for as long as it returns `true`.
#[inline(always)]
pub(super) fn call_each<'b, T>(
    records: &'b [T],
    reached: &mut usize,
    call: &mut impl FnMut(usize, &'b T) -> Result<bool, Failure>,
) -> Result<bool, Failure> {
    let mut row = Cursor::new(reached);
    while let Some(record) = records.get(row.at) {
        let goes_on = call(row.at, record)?;
        row.at += 1;
        if !goes_on {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Values that are being written past the end of a vector, and join it when this is dropped.
struct Filling<'a, V> {
    values: &'a mut Vec<V>,
    reached: &'a mut usize,
    made: usize,
}

impl<V> Drop for Filling<'_, V> {
    #[inline(always)]
    fn drop(&mut self) {
        *self.reached += self.made;
        // Against `push`, this gains 8% on the `chain` benchmark, and lets the loop be vectorized.
        // SAFETY: only `write_each` changes `made`. It is given the spare capacity, and counts a
        // place only after it is written, however many calls fail or panic.
        unsafe { self.values.set_len(self.values.len() + self.made) };
    }
}

/// Appends the value of each of `records` from `reached` on, for which `values` must have room.
#[inline(always)]
pub(super) fn fill<'b, T, V>(
    records: &'b [T],
    reached: &mut usize,
    values: &mut Vec<V>,
    call: &mut impl FnMut(usize, &'b T) -> Result<V, Failure>,
) -> Result<(), Failure> {
    let (first, made) = (*reached, 0);
    let mut filling = Filling {
        values,
        reached,
        made,
    };
    let places = filling.values.spare_capacity_mut();
    let call = |made: usize, record: &'b T| call(first + made, record);
    write_each(&records[first..], places, &mut filling.made, call)
}

#[inline(always)]
fn write_each<'b, T, V>(
    records: &'b [T],
    places: &mut [MaybeUninit<V>],
    made: &mut usize,
    mut call: impl FnMut(usize, &'b T) -> Result<V, Failure>,
) -> Result<(), Failure> {
    let mut made = Cursor::new(made);
    for (place, record) in places[..records.len()].iter_mut().zip(records) {
        place.write(call(made.at, record)?);
        made.at += 1;
    }
    Ok(())
}

/// As [`fill`]. With AVX-512, a simple closure takes eight records at once.
#[inline(always)]
pub(super) fn fill_vectorized<'b, T, V>(
    records: &'b [T],
    reached: &mut usize,
    values: &mut Vec<V>,
    call: &mut impl FnMut(&'b T) -> Result<V, Failure>,
) -> Result<(), Failure> {
    vectorized(
        #[inline(always)]
        move |is_wide| {
            fill(records, reached, values, &mut move |_, record| {
                if !is_wide {
                    // Keeps the loop from being vectorized. With only SSE2, that slows a closure which
                    // multiplies 64-bit numbers, as any hash does, by half.
                    black_box(());
                }
                // Each frame that a panic must leave adds to its cost.
                guard(|| call(record))
            })
        },
    )
}
