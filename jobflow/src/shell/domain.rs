//! Errors that carry their own directive.

use std::error::Error;
use std::iter;
use std::sync::Arc;

use super::Directive;
use super::description::{MAX_CAUSES, Recalled};

/// An error that says what should become of the record that raised it. Derive it.
///
/// The directive is also found when the error is the `source()` of another, or is inside a box or
/// an `anyhow::Error`.
pub trait DomainError: Error + 'static {
    /// The directive for this error, or `None` to leave it to the flow.
    fn directive(&self) -> Option<Directive>;
}

/// Asks an error of unknown type for its directive, if it is of one registered type.
#[doc(hidden)]
pub struct Downcaster(fn(&(dyn Error + 'static)) -> Option<Directive>);

impl Downcaster {
    pub const fn of<E: DomainError>() -> Self {
        Downcaster(|error| {
            // A `Box<E>` or an `Arc<E>` is an error of its own, whose `source()` passes over the `E`.
            let boxed = || error.downcast_ref::<Box<E>>().map(Box::as_ref);
            let shared = || error.downcast_ref::<Arc<E>>().map(Arc::as_ref);
            error
                .downcast_ref::<E>()
                .or_else(boxed)
                .or_else(shared)?
                .directive()
        })
    }
}

inventory::collect!(Downcaster);

inventory::submit!(Downcaster(|error| error
    .downcast_ref::<Recalled>()?
    .directive));

/// The directive of the outermost error in the chain that has one.
#[doc(hidden)]
pub fn directive_of(error: &(dyn Error + 'static)) -> Option<Directive> {
    chain(error).find_map(|error| inventory::iter::<Downcaster>().find_map(|ask| ask.0(error)))
}

/// The error and its causes.
pub(super) fn chain<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| error.source()).take(1 + MAX_CAUSES)
}
