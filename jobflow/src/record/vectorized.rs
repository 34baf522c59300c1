//! Compiling a hot loop a second time, for the wide registers of a newer processor.

/// Runs `work`, whose argument says whether it has been compiled for AVX-512. Mark it
/// `#[inline(always)]`, or it never is.
#[inline(always)]
pub(crate) fn vectorized<R>(work: impl FnOnce(bool) -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if has_avx512() {
        // On the loops of the `chain` benchmark, timed apart from the engine, it gains a quarter.
        // SAFETY: the processor has been found to have the features that it is compiled for.
        return unsafe { with_avx512(work) };
    }
    work(false)
}

/// VBMI2 is not used. It leaves out the early processors, which slow their clock for AVX-512.
#[cfg(target_arch = "x86_64")]
#[inline]
fn has_avx512() -> bool {
    is_x86_feature_detected!("avx512vbmi2")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512dq,avx512vl,avx512bw,bmi1,bmi2")]
fn with_avx512<R>(work: impl FnOnce(bool) -> R) -> R {
    work(true)
}
