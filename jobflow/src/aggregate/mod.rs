//! Values that can be merged in any order, which is what `aggregate` works with.
//!
//! Because order does not matter, each subtask merges its own records first and sends one value for
//! each key across the shuffle.

mod basic;
mod composite;
mod distinct;
mod top;

pub use basic::{Count, Max, Mean, Min, Sum, Summand};
pub use distinct::Distinct;
pub use top::Top;

use crate::record::Record;
use crate::shell::Failure;

/// A value that can be merged with others of its type, in any order and grouping.
///
/// Tuples and options of aggregates are aggregates, and so is a struct of them with
/// `#[derive(Aggregate)]`.
///
/// ```
/// use jobflow::prelude::*;
///
/// #[derive(Clone, serde::Serialize, serde::Deserialize)]
/// struct Flags(u32);
///
/// impl Aggregate for Flags {
///     fn merge(&mut self, other: Self) -> Result<(), Failure> {
///         self.0 |= other.0;
///         Ok(())
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an aggregate: it does not say how two values merge",
    note = "wrap the value in `Count`, `Sum`, `Min`, `Max`, `Mean`, `Distinct` or `Top`",
    note = "for several at once, use a tuple, or a struct with `#[derive(Aggregate)]`"
)]
pub trait Aggregate: Record + Clone {
    /// Whether a value grows with the records in it, as a set does. Sliding windows then keep no
    /// copies of it between one window and the next, and merge their panes afresh.
    const GROWS: bool = false;

    /// Merges `other` into `self`. If it fails or panics, the one result that `self` belongs to
    /// becomes a dead letter.
    fn merge(&mut self, other: Self) -> Result<(), Failure>;
}
