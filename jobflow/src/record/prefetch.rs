//! Asking the processor for memory before it is needed.

/// Starts loading `value` into the cache, on processors for which stable Rust can say so.
///
/// Prefetching keyed state gains over half on the `keyed` and `session` benchmarks.
#[inline(always)]
pub(crate) fn prefetch<T>(value: *const T) {
    prefetch_line(value);
    // A larger value usually lies across two cache lines.
    if size_of::<T>() > 16 {
        prefetch_line(value.cast::<u8>().wrapping_add(size_of::<T>() - 1));
    }
}

/// For a value that lies in one cache line.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(crate) fn prefetch_line<T>(value: *const T) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 processor has SSE, and a prefetch has no effect that a program can see.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(value.cast()) }
}

#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn prefetch_line<T>(_: *const T) {}
