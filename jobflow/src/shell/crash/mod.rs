//! The supervised process's part in finding a record that kills it.
//!
//! After a death a flow runs *carefully*: the process makes one call at a time, and writes down the
//! record first. The supervisor reads that after the next death, and names the record to the next
//! process, whose shell fails it without making the call.
#![cfg_attr(not(feature = "cli"), allow(dead_code))]

mod notes;
mod probe;
mod slip;
mod witness;

#[cfg(feature = "cli")]
pub(crate) use notes::{Case, Orders, Status, Suspect, Verdict};
pub(crate) use notes::{Footing, Hang, Trace};
pub(crate) use probe::{Blame, Probe};
#[cfg(feature = "cli")]
pub(crate) use slip::Slip;
pub(crate) use witness::{Inquiry, Witness};
