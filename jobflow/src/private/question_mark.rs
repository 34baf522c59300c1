//! What a `?` in a wrapped closure is applied to.

use std::convert::Infallible;

use crate::shell::{Failure, IntoFailure};

/// Turns any error into a [`Failure`], even one that `From` cannot cover.
#[inline(always)]
#[track_caller]
pub fn attempt<T, E: IntoFailure<M>, M>(result: impl Fallible<T, E>) -> Result<T, Failure> {
    // Not `map_err`, which would lose the caller's line.
    match result.into_result() {
        Ok(value) => Ok(value),
        Err(error) => Err(error.into_failure()),
    }
}

/// [`attempt`] for a closure that returns an `Option`, where `?` also takes one.
#[inline(always)]
#[track_caller]
pub fn attempt_or_none<T, E: IntoFailure<M>, M>(
    result: impl FallibleOrNone<T, E>,
) -> Result<Option<T>, Failure> {
    attempt(result.into_result())
}

/// A `Result`. It is a trait only to word the error for all else. With associated types in place
/// of `T` and `E`, rustc would give that error twice.
#[diagnostic::on_unimplemented(
    message = "`?` in this closure takes a `Result`, not `{Self}`",
    label = "has no error for the dead letter",
    note = "to fail the record on a `None`, say why: `.ok_or(\"no price\")?`",
    note = "to drop the record on a `None`, use `filter_map`"
)]
pub trait Fallible<T, E> {
    fn into_result(self) -> Result<T, E>;
}

#[diagnostic::do_not_recommend]
impl<T, E> Fallible<T, E> for Result<T, E> {
    #[inline(always)]
    fn into_result(self) -> Self {
        self
    }
}

/// A `Result` or an `Option`.
#[diagnostic::on_unimplemented(message = "`?` takes a `Result` or an `Option`, not `{Self}`")]
pub trait FallibleOrNone<T, E> {
    fn into_result(self) -> Result<Option<T>, E>;
}

impl<T, E> FallibleOrNone<T, E> for Result<T, E> {
    #[inline(always)]
    fn into_result(self) -> Result<Option<T>, E> {
        self.map(Some)
    }
}

impl<T> FallibleOrNone<T, Infallible> for Option<T> {
    #[inline(always)]
    fn into_result(self) -> Result<Self, Infallible> {
        Ok(self)
    }
}
