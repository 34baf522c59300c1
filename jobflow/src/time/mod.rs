//! Time as the engine sees it: clocks, watermarks, timers and the shapes of windows.
//!
//! Event times, watermarks and window bounds are milliseconds since the epoch. A watermark `w` says
//! that no more records are expected with a time of `w` or less.

mod event;
mod extent;
mod frontier;
mod grid;
mod now;
mod schedule;
mod shape;
mod sorted;
mod timeline;
mod timer;
mod units;
mod window;

pub use event::EventTime;
pub(crate) use event::{BEFORE_TIME, END_OF_TIME, VALID_TIMES, show, span};
pub(crate) use extent::Extent;
pub(crate) use frontier::{Frontier, Progress};
pub(crate) use grid::{Grid, Pane};
pub(crate) use now::Now;
pub(crate) use schedule::{Booking, Schedule};
pub(crate) use shape::Shape;
pub use shape::{Session, Sliding, SlidingSize, Tumbling, WindowShape};
pub(crate) use timeline::Timeline;
pub use timer::{Clock, Timer};
pub use units::{days, hours, millis, mins, secs};
pub use window::{Window, Windowed};
