//! What generated code calls. It is no part of the API.

use std::any::Any;
use std::error::Error;

pub use inventory;

pub use crate::aggregate::Aggregate;
pub use crate::job::{
    FlowEntry, Job, JobEntry, JobInfo, Setting, SettingError, Shape, Values, parse, parse_duration,
};
pub use crate::shell::{
    Directive, DomainError, Downcaster, Failure, Fault, IntoFailure, Retry, Site, directive_of,
};
pub use crate::stream::Env;

/// What a `?` in a wrapped closure is applied to.
#[inline(always)]
#[track_caller]
pub fn attempt<T, E: IntoFailure<M>, M>(result: Result<T, E>) -> Result<T, Failure> {
    match result {
        Ok(value) => Ok(value),
        Err(error) => Err(error.into_failure()),
    }
}

pub fn job_of<J: Job>(job: &'static (dyn Any + Send + Sync)) -> Result<&'static J, Failure> {
    Ok(job
        .downcast_ref()
        .ok_or("the flow belongs to another job")?)
}

/// What a flow's function may return.
pub trait FlowResult<M> {
    fn into_result(self) -> Result<(), Failure>;
}

impl FlowResult<()> for () {
    fn into_result(self) -> Result<(), Failure> {
        Ok(())
    }
}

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
