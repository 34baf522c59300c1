//! The shell around users' code: it catches what fails, asks what to do, and counts the outcome.

mod budget;
mod counts;
mod description;
mod directive;
mod domain;
mod entry;
mod failure;
mod fault;
mod panic;
mod pass;
mod retry;
mod settle;
mod site;

pub use budget::ErrorBudget;
pub(crate) use budget::Spending;
pub use counts::Counts;
pub(crate) use counts::Meter;
pub use description::{Description, Kind, Location};
pub use directive::Directive;
pub use domain::{DomainError, Downcaster, directive_of};
pub(crate) use entry::{Entry, Stored};
pub use failure::{Failure, IntoFailure};
pub use fault::{ErrorHandler, Fault};
pub(crate) use fault::{Handler, Policy};
pub(crate) use panic::{CapturePanics, guard};
pub(crate) use pass::Pass;
pub use retry::Retry;
pub(crate) use settle::{Hold, Shell, Subject, Verdict};
pub use site::{CodeSpan, Site};
