//! The innermost loop of a pass: a run of records, with nothing between the calls.

use std::hint::black_box;

use super::Failure;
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
        // SAFETY: only `fill` changes `made`. It writes to the spare capacity, and counts a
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
    let records = &records[first..];
    let places = &mut filling.values.spare_capacity_mut()[..records.len()];
    for (place, record) in places.iter_mut().zip(records) {
        place.write(call(first + filling.made, record)?);
        filling.made += 1;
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
        move |is_wide| fill(records, reached, values, &mut for_width(call, is_wide)),
    )
}

#[inline(always)]
fn for_width<'b, T: 'b, V>(
    call: &mut impl FnMut(&'b T) -> Result<V, Failure>,
    is_wide: bool,
) -> impl FnMut(usize, &'b T) -> Result<V, Failure> {
    #[inline(always)]
    move |_, record| {
        if !is_wide {
            // Keeps the loop from being vectorized. With only SSE2, that slows a closure which
            // multiplies 64-bit numbers, as any hash does, by half.
            black_box(());
        }
        call(record)
    }
}
