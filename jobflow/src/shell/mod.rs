//! The shell around users' code: it catches what fails, asks what to do, and counts the outcome.

mod budget;
mod counter;
mod counts;
pub(crate) mod crash;
mod description;
mod directive;
mod domain;
mod entry;
mod failure;
mod fault;
mod gauges;
mod panic;
mod pass;
mod pulse;
mod retry;
mod run;
mod settle;
mod site;
mod veil;
mod watch;

pub use budget::ErrorBudget;
#[cfg(feature = "cluster")]
pub(crate) use budget::Judge;
pub(crate) use budget::{LEAST_RECORDS, Spending};
pub use counter::Counter;
pub(crate) use counter::{Counters, Tally};
pub use counts::Counts;
pub(crate) use counts::{Figure, Meter};
pub use description::{Description, Kind, Location};
pub use directive::Directive;
pub use domain::{DomainError, Downcaster, directive_of};
pub(crate) use entry::{Entry, Stored, Way};
pub use failure::{Failure, IntoFailure};
pub use fault::{ErrorHandler, Fault};
pub(crate) use fault::{Handler, Policy};
pub use gauges::BreakerState;
pub(crate) use gauges::Gauges;
pub(crate) use panic::{CapturePanics, guard};
pub(crate) use pass::Pass;
pub(crate) use pulse::{Activity, Beat, Pulse};
pub use retry::Retry;
pub(crate) use settle::{Hold, Shell, Subject, Verdict};
pub use site::{CodeSpan, Site};
pub(crate) use veil::{Unmasked, Veil};
pub(crate) use watch::Watch;
