//! Unit tests of flows: the real operators, on one thread and a clock that the test moves. Authors of
//! connectors have [`check_source`] and [`check_sink`].
//!
//! ```
//! use jobflow::prelude::*;
//! use jobflow::testing::TestJob;
//!
//! #[derive(Job)]
//! struct Clicks;
//!
//! #[job_flow(Clicks)]
//! fn per_second(env: &Env) {
//!     env.source(Stdin::json_lines::<i64>())
//!         .name("clicks")
//!         .event_time(|time| *time)
//!         .window(Tumbling::of(secs(1)))
//!         .count()
//!         .map(|second| (second.window.start, second.value))
//!         .print()
//!         .name("counts");
//! }
//!
//! let test = TestJob::new(Clicks, "per_second");
//! let clicks = test.source::<i64>("clicks");
//! let counts = test.sink::<(i64, u64)>("counts");
//!
//! clicks.push([100, 900]);
//! assert_eq!(counts.take(), []);
//! clicks.advance_watermark(999);
//! assert_eq!(counts.take(), [(0, 2)]);
//!
//! clicks.push([500]);
//! assert_eq!(test.dead_letters()[0].failure.kind, jobflow::Kind::Late);
//! ```

mod bench;
mod capture;
mod conformance;
mod host;
mod job;
mod queue;
mod sink;
mod source;
#[cfg(feature = "calls")]
mod stub;

pub use conformance::{Delivery, check_sink, check_source};
pub use job::TestJob;
pub use sink::TestSink;
pub use source::TestSource;
