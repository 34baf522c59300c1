//! What flow authors build with. Each method adds to the plan; nothing runs until the job does.

#[cfg(feature = "calls")]
mod calls;
mod env;
mod fold;
mod keyed;
mod options;
mod routing;
mod stateful;
mod stateless;
mod table;
mod time;
mod tip;
mod windowed;

use std::marker::PhantomData;

pub use env::Env;
pub use keyed::KeyedStream;
pub use stateful::{AwaitsTimer, WithTimers};
pub use table::Table;
pub(crate) use tip::Tip;
pub use windowed::WindowedStream;

use crate::record::Record;

/// Records of type `T`, on their way through a flow.
///
/// Closures borrow their record, so that it is still there for a dead letter if they fail. Under
/// [`job_flow`](crate::job_flow) they may use `?` and [`reject!`](crate::reject); elsewhere, the
/// `try_` methods take closures that return a `Result`. A panic costs one record either way.
#[must_use = "a stream must end in `sink`, `print` or `for_each`"]
pub struct Stream<T> {
    tip: Tip,
    record: PhantomData<fn() -> T>,
}

impl<T: Record> Stream<T> {
    fn at(tip: Tip) -> Self {
        let (tip, record) = (tip.carrying::<T>(), PhantomData);
        Stream { tip, record }
    }
}

/// The operator in which a stream ends, so that it can be named and configured.
pub struct Terminal {
    tip: Tip,
}
