//! The innermost loop of a pass: a run of records, with nothing between the calls.

use std::hint::black_box;
use std::mem::MaybeUninit;

use super::Failure;

/// A number that stays in a register, and is stored when its loop ends, by a panic or otherwise.
pub(crate) struct Local<'a, N: Copy> {
    pub(crate) value: N,
    home: &'a mut N,
}

impl<'a, N: Copy> Local<'a, N> {
    #[inline(always)]
    pub(crate) fn new(home: &'a mut N) -> Self {
        Local { value: *home, home }
    }
}

impl<N: Copy> Drop for Local<'_, N> {
    #[inline(always)]
    fn drop(&mut self) {
        *self.home = self.value;
    }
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
    let mut made = Local::new(made);
    for (place, record) in places[..records.len()].iter_mut().zip(records) {
        place.write(call(made.value, record)?);
        made.value += 1;
    }
    Ok(())
}

/// As [`fill`], and compiled a second time for AVX-512, in which a simple closure can take eight
/// records at once.
#[inline(always)]
pub(super) fn fill_vectorized<'b, T, V>(
    records: &'b [T],
    reached: &mut usize,
    values: &mut Vec<V>,
    call: &mut impl FnMut(&'b T) -> Result<V, Failure>,
) -> Result<(), Failure> {
    #[cfg(target_arch = "x86_64")]
    if avx512::is_present() {
        // A closure made in there would have those features too, and not be inlined in `fill`.
        let call = &mut |_, record| call(record);
        // It gains a quarter on the `chain` benchmark.
        // SAFETY: the processor has been found to have the features that it is compiled for.
        return unsafe { avx512::fill(records, reached, values, call) };
    }
    fill(records, reached, values, &mut |_, record| {
        // Keeps the loop from being vectorized. With only SSE2, that slows a closure which multiplies
        // 64-bit numbers, as any hash does, by half.
        black_box(());
        call(record)
    })
}

#[cfg(target_arch = "x86_64")]
mod avx512 {
    use super::Failure;

    /// VBMI2 is not used. It leaves out the early processors, which slow their clock for AVX-512.
    #[inline]
    pub(super) fn is_present() -> bool {
        is_x86_feature_detected!("avx512vbmi2")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512bw")
    }

    #[target_feature(enable = "avx512dq,avx512vl,avx512bw")]
    pub(super) fn fill<'b, T, V>(
        records: &'b [T],
        reached: &mut usize,
        values: &mut Vec<V>,
        call: &mut impl FnMut(usize, &'b T) -> Result<V, Failure>,
    ) -> Result<(), Failure> {
        super::fill(records, reached, values, call)
    }
}
