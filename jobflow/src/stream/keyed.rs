//! Operators that give one result for each key.

use super::{Stream, Tip};
use crate::aggregate::{Aggregate, Count};
use crate::operator::key_by::KeyAccess;
use crate::operator::{Factory, combine::combine, merge::merge, reduce::reduce};
use crate::plan::{Node, Placement, Route, Work};
use crate::record::{Key, Record};
use crate::shell::Failure;

/// Records of type `T`, grouped by a key of type `K`.
#[must_use = "a keyed stream does nothing until an operator such as `count` reads it"]
pub struct KeyedStream<K, T> {
    pub(super) tip: Tip,
    pub(super) keys: KeyAccess<K, T>,
}

impl<K: Key, T: Record> KeyedStream<K, T> {
    /// How many records each key has, once the input has ended.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter(['a', 'b', 'a']).key_by(|letter| *letter).count()
    /// # } => [('a', 2), ('b', 1)]);
    /// ```
    #[track_caller]
    pub fn count(self) -> Stream<(K, u64)> {
        let combine = combine(self.keys, |_| Ok(Count(1)));
        in_two_halves(
            self.tip,
            "count",
            combine,
            merge::<K, Count, u64>(|count| count.0),
        )
    }

    /// Lifts each record into an [`Aggregate`] and gives each key's merged value, once the input has
    /// ended.
    ///
    /// A failure in the closure costs that record. A merge that overflows or panics makes that
    /// key's result a dead letter.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([('a', 5), ('b', 1), ('a', 7)])
    ///     .key_by(|sale| sale.0)
    ///     .aggregate(|sale| (Count(1), Sum(sale.1)))
    /// # } => [('a', (Count(2), Sum(12))), ('b', (Count(1), Sum(1)))]);
    /// ```
    #[track_caller]
    pub fn aggregate<A: Aggregate>(
        self,
        lift: impl Fn(&T) -> A + Send + Sync + 'static,
    ) -> Stream<(K, A)> {
        self.try_aggregate(move |record| Ok(lift(record)))
    }

    /// [`aggregate`](Self::aggregate) with a closure that returns a `Result`.
    #[track_caller]
    pub fn try_aggregate<A: Aggregate>(
        self,
        lift: impl Fn(&T) -> Result<A, Failure> + Send + Sync + 'static,
    ) -> Stream<(K, A)> {
        let combine = combine(self.keys, lift);
        in_two_halves(
            self.tip,
            "aggregate",
            combine,
            merge::<K, A, A>(|total| total),
        )
    }

    /// Folds each key's records into one, and gives it once the input has ended. The closure gets
    /// the value so far and the next record; if it fails, the value stays as it was.
    ///
    /// Every record crosses the shuffle, so [`aggregate`](Self::aggregate) is faster where it fits.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter(1..=5).key_by(|n| n % 2).reduce(|product, n| product * n)
    /// # } => [(0, 8), (1, 15)]);
    /// ```
    #[track_caller]
    pub fn reduce(self, call: impl Fn(&T, &T) -> T + Send + Sync + 'static) -> Stream<(K, T)>
    where
        T: Clone,
    {
        self.try_reduce(move |value, record| Ok(call(value, record)))
    }

    /// [`reduce`](Self::reduce) with a closure that returns a `Result`.
    #[track_caller]
    pub fn try_reduce(
        self,
        call: impl Fn(&T, &T) -> Result<T, Failure> + Send + Sync + 'static,
    ) -> Stream<(K, T)>
    where
        T: Clone,
    {
        let tip = self.tip.routed(Route::ByKey);
        let node = Node {
            needs_end: true,
            needs_order: true,
            ..tip.next_node("reduce", Work::Step(reduce(self.keys, call)))
        };
        Stream::at(tip.then(node))
    }
}

/// Adds an operator that combines records where they are, and merges the partials after a shuffle.
#[track_caller]
fn in_two_halves<U>(tip: Tip, kind: &'static str, combine: Factory, merge: Factory) -> Stream<U> {
    let combine = Node {
        placement: Placement::Attached,
        ..tip.next_node(kind, Work::Step(combine))
    };
    let operator = combine.operator;
    let tip = tip.then(combine).routed(Route::ByKey);
    let merge = Node {
        inputs: vec![tip.input()],
        takes_partials: true,
        needs_end: true,
        ..Node::new(operator, Work::Step(merge))
    };
    Stream::at(tip.then(merge))
}
