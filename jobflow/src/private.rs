//! What generated code calls. It is no part of the API.

use std::any::Any;
use std::error::Error;

pub use inventory;

#[path = "private/question_mark.rs"]
mod question_mark;
#[path = "private/streams.rs"]
mod streams;

pub use question_mark::{Fallible, FallibleOrNone, attempt, attempt_or_none};
pub use streams::{Followed, Sound, Unsound, stream};

pub use crate::aggregate::Aggregate;
pub use crate::job::{
    FlowEntry, Job, JobEntry, JobInfo, RestartStrategy, Setting, SettingError, Shape, Supervision,
    Values, parse, parse_duration,
};
pub use crate::record::Record;
pub use crate::shell::{
    Directive, DomainError, Downcaster, ErrorBudget, Failure, Fault, IntoFailure, Retry, Site,
    directive_of,
};
pub use crate::state::State;
pub use crate::stream::Env;

/// The settings that the runner hands to a flow, as their own type.
pub fn job_of<J: Job>(job: &'static (dyn Any + Send + Sync)) -> Result<&'static J, Failure> {
    Ok(job
        .downcast_ref()
        .ok_or("the flow belongs to another job")?)
}

/// What a flow's function may return. `M` only keeps the impls of [`IntoFailure`] apart.
#[diagnostic::on_unimplemented(
    message = "a flow cannot return `{Self}`",
    label = "not `()` or `Result<(), E>`",
    note = "end each stream in `sink`, `print` or `for_each`, followed by a `;`",
    note = "a function that returns a stream is a helper: mark it `#[operators]`"
)]
pub trait FlowResult<M> {
    fn into_result(self) -> Result<(), Failure>;
}

#[diagnostic::do_not_recommend]
impl FlowResult<()> for () {
    fn into_result(self) -> Result<(), Failure> {
        Ok(())
    }
}

#[diagnostic::do_not_recommend]
impl<E: IntoFailure<M>, M> FlowResult<M> for Result<(), E> {
    #[track_caller]
    fn into_result(self) -> Result<(), Failure> {
        attempt(self)
    }
}

/// With method-call syntax, this also reaches the error in a box or in an `anyhow::Error`.
pub trait AsDynError {
    fn as_dyn_error(&self) -> &(dyn Error + 'static);
}

impl<E: Error + 'static> AsDynError for E {
    fn as_dyn_error(&self) -> &(dyn Error + 'static) {
        self
    }
}

impl AsDynError for dyn Error + 'static {
    fn as_dyn_error(&self) -> &(dyn Error + 'static) {
        self
    }
}

impl AsDynError for dyn Error + Send + Sync + 'static {
    fn as_dyn_error(&self) -> &(dyn Error + 'static) {
        self
    }
}

impl AsDynError for dyn Error + Send + 'static {
    fn as_dyn_error(&self) -> &(dyn Error + 'static) {
        self
    }
}

/// Gives its expression unchanged, and hides it from [`job_flow`](crate::job_flow) and
/// [`operators`](crate::operators).
///
/// Those macros presume that a call which takes a stream or the `Env` returns a stream. Use this
/// where it does not.
///
/// ```
/// use jobflow::prelude::*;
///
/// fn limit(_: &Env) -> Option<u32> {
///     Some(5)
/// }
///
/// #[operators]
/// fn numbers(env: &Env) -> Stream<u32> {
///     let doubled = plain!(limit(env)).map(|n| n * 2); // `Option::map`
///     env.from_iter(0..doubled.unwrap_or(100))
/// }
/// ```
#[macro_export]
macro_rules! plain {
    // The macros do not look into macro calls, so there is nothing more to do.
    ($value:expr) => {
        $value
    };
}
