//! A test's stand-ins for slow calls.

use std::sync::Arc;
use std::time::Duration;

use super::TestJob;
use crate::operator::call::Stub;
use crate::record::Record;
use crate::shell::Failure;

impl TestJob {
    /// Answers the slow calls of the operator with this name, at once. Every such operator needs a
    /// stub. Retries, rates and the breaker work as they do in a real run, on the test's clock.
    ///
    /// ```
    /// use jobflow::prelude::*;
    /// use jobflow::testing::TestJob;
    ///
    /// let test = TestJob::with_flow(|env| {
    ///     let prices = env.from_iter([3]).map_blocking(Call::new(), |_item| -> u32 { unimplemented!() });
    ///     prices.name("price").print();
    /// });
    /// test.stub("price", |item: &i32| Ok(*item as u32 * 10));
    /// assert_eq!(test.sink::<u32>("print").take(), [30]);
    /// ```
    #[track_caller]
    pub fn stub<T: Record, U: Record>(
        &self,
        name: &str,
        answer: impl Fn(&T) -> Result<U, Failure> + Send + Sync + 'static,
    ) {
        self.stub_slowly(name, move |record| (Duration::ZERO, answer(record)));
    }

    /// [`stub`](Self::stub) with a closure that also says how long each call takes. One that takes
    /// longer than its timeout times out.
    #[track_caller]
    pub fn stub_slowly<T: Record, U: Record>(
        &self,
        name: &str,
        answer: impl Fn(&T) -> (Duration, Result<U, Failure>) + Send + Sync + 'static,
    ) {
        let stub: Stub<T, U> = Stub(Box::new(answer));
        self.bench.borrow_mut().stub(name, Arc::new(stub));
    }
}
