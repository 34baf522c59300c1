//! Time as the engine sees it.

mod now;
mod units;

pub(crate) use now::Now;
pub use units::{days, hours, millis, mins, secs};
