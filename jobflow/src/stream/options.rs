//! Settings of the operator that was just added, alike on every builder type.

use std::sync::Arc;
use std::time::Duration;

use super::{KeyedStream, Stream, Table, Terminal};
use crate::shell::{ErrorHandler, Site};

macro_rules! operator_options {
    ($builder:ident $(<$($parameter:ident),+>)?) => {
        impl $(<$($parameter),+>)? $builder $(<$($parameter),+>)? {
            /// Names the operator just added, for plans, reports and dead letters. The name must be
            /// the only such in its flow.
            ///
            /// ```
            /// # jobflow::__doc_flow!(|env| {
            /// env.from_iter([0]).map(|n| 6 / n).name("divide").for_each(|_| ());
            /// env.dead_letters().map(|letter| letter.operator.clone())
            /// # } => ["divide"]);
            /// ```
            pub fn name(self, name: impl Into<String>) -> Self {
                let name = name.into();
                self.tip.configure(|operator| (operator.name, operator.is_named) = (name, true));
                self
            }

            /// Runs the operator just added on this many subtasks, from 1 to 256, in place of the
            /// flow's number.
            ///
            /// ```
            /// # jobflow::__doc_flow!(|env| {
            /// env.from_iter(1..=3).map(|n| n * n).parallelism(4)
            /// # } => [1, 4, 9]);
            /// ```
            pub fn parallelism(self, subtasks: usize) -> Self {
                self.tip.configure(|operator| operator.parallelism = Some(subtasks));
                self
            }

            /// Decides what becomes of the records that fail in the operator just added.
            ///
            /// It takes a [`Directive`](crate::Directive), a [`Retry`](crate::Retry), or a closure
            /// that gets the [`Fault`](crate::Fault) and runs on the subtask that holds the record.
            /// A closure that returns `None` leaves the choice to the error, the flow and the job.
            ///
            /// ```
            /// # jobflow::__doc_flow!(|env| {
            /// env.from_iter(["1", "two", "3"].map(String::from))
            ///     .map(|text| text.parse::<u32>()?)
            ///     .on_error(Directive::Skip) // "two" is counted, and leaves no letter
            /// # } => [1, 3]);
            /// ```
            pub fn on_error(self, handler: impl ErrorHandler) -> Self {
                self.tip.configure(|operator| operator.on_error = Some(Arc::new(handler)));
                self
            }

            /// How long one call in the operator just added may take, in place of the
            /// [job's limit](crate::Runner::time_limit).
            ///
            /// ```
            /// # jobflow::__doc_flow!(|env| {
            /// env.from_iter([10_u64]).map(|n| (1..=*n).product::<u64>()).time_limit(mins(5))
            /// # } => [3_628_800]);
            /// ```
            pub fn time_limit(self, limit: Duration) -> Self {
                self.tip.configure(|operator| operator.time_limit = Some(limit));
                self
            }

            /// Shows nothing of the records that fail in the operator just added, as if each were
            /// [`Masked`](crate::Masked) as a whole. It is for records that have no fields yet,
            /// such as lines of text.
            ///
            /// ```
            /// # jobflow::__doc_flow!(|env| {
            /// env.from_iter(["4111-1111".to_owned()])
            ///     .map(|card| card.parse::<u64>()?)
            ///     .mask_records()
            ///     .for_each(|_| ());
            /// env.dead_letters().map(|letter| letter.is_masked)
            /// # } => [true]);
            /// ```
            pub fn mask_records(self) -> Self {
                self.tip.configure(|operator| operator.masks_records = true);
                self
            }

            #[doc(hidden)]
            pub fn shell(mut self, site: &'static Site) -> Self {
                self.tip.site = Some(site);
                self
            }
        }
    };
}

operator_options!(Stream<T>);
operator_options!(KeyedStream<K, T>);
operator_options!(Terminal);
operator_options!(Table<K, R>);
