//! Deciding what to do about a failure.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use super::{Directive, Failure, Kind, Retry, Spending, domain, guard};

/// A failure as an `on_error` closure sees it, on the subtask where it happened.
#[derive(Debug)]
pub struct Fault<'a> {
    pub(super) failure: &'a Failure,
    pub(super) operator: &'a str,
    pub(super) subtask: usize,
    pub(super) attempt: u32,
}

impl Fault<'_> {
    /// The error, or a panic's message as an error.
    pub fn error(&self) -> &(dyn Error + 'static) {
        self.failure.error()
    }

    /// The first error of type `E` among the error and its causes.
    pub fn downcast_ref<E: Error + 'static>(&self) -> Option<&E> {
        domain::chain(self.error()).find_map(<dyn Error>::downcast_ref)
    }

    /// The way in which the record failed.
    pub fn kind(&self) -> Kind {
        self.failure.kind()
    }

    /// The name of the operator.
    pub fn operator(&self) -> &str {
        self.operator
    }

    /// The subtask that holds the record, from 0.
    pub fn subtask(&self) -> usize {
        self.subtask
    }

    /// How many times this record has failed here, this time included.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }
}

impl fmt::Display for Fault<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.failure.fmt(f)
    }
}

/// What `on_error` takes: a [`Directive`], a [`Retry`], or a closure from a [`Fault`] to a
/// `Directive` or an `Option` of one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot decide what to do with a failed record",
    note = "pass a `Directive`, a `Retry`, or a closure such as `|fault: &Fault| Directive::Skip`"
)]
pub trait ErrorHandler: Send + Sync + 'static {
    /// The directive for this fault, or `None` to leave it to the error, the flow and the job.
    fn decide(&self, fault: &Fault<'_>) -> Option<Directive>;
}

impl ErrorHandler for Directive {
    fn decide(&self, _: &Fault<'_>) -> Option<Directive> {
        Some(*self)
    }
}

impl ErrorHandler for Retry {
    fn decide(&self, _: &Fault<'_>) -> Option<Directive> {
        Some(Directive::Retry(*self))
    }
}

impl<F, D> ErrorHandler for F
where
    F: Fn(&Fault<'_>) -> D + Send + Sync + 'static,
    D: Into<Option<Directive>>,
{
    fn decide(&self, fault: &Fault<'_>) -> Option<Directive> {
        self(fault).into()
    }
}

pub(crate) type Handler = Arc<dyn ErrorHandler>;

/// Who is asked about one operator's failures, besides the error itself.
#[derive(Clone, Default)]
pub(crate) struct Policy {
    pub(crate) operator: Option<Handler>,
    /// The flow's directive, or else the job's.
    pub(crate) fallback: Directive,
    pub(crate) budget: Option<Arc<Spending>>,
    /// Whether nothing is shown of the records that fail.
    pub(crate) masks_records: bool,
}

impl Policy {
    pub(super) fn decide(&self, fault: &Fault<'_>) -> Directive {
        let ask = || {
            let handled = self
                .operator
                .as_ref()
                .and_then(|handler| handler.decide(fault));
            Ok(handled
                .or_else(|| fault.failure.directive())
                .unwrap_or(self.fallback))
        };
        // If deciding panics, the choice that loses nothing.
        guard(ask).unwrap_or(Directive::DeadLetter)
    }
}
