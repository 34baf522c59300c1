//! Operators that give one result for each key.

use super::fold::Grouping;
use super::{Stream, Tip};
use crate::aggregate::{Aggregate, Count};
use crate::operator::fold::reducing;
use crate::operator::join::{Side, pairs, unfold};
use crate::operator::key_by::KeyAccess;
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
        let one = |_: &T| Ok(Count(1));
        Stream::at(Grouping::WHOLE_INPUT.aggregate(self, "count", one, |count| count.0))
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
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter(["1", "two", "3"].map(String::from))
    ///     .key_by(|_| 'a')
    ///     .try_aggregate(|text| Ok(Sum(text.parse::<u32>()?)))
    /// # } => [('a', Sum(4))]);
    /// ```
    #[track_caller]
    pub fn try_aggregate<A: Aggregate>(
        self,
        lift: impl Fn(&T) -> Result<A, Failure> + Send + Sync + 'static,
    ) -> Stream<(K, A)> {
        Stream::at(Grouping::WHOLE_INPUT.aggregate(self, "aggregate", lift, |total| total))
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
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([200_u8, 100, 50]) // 100 becomes a dead letter
    ///     .key_by(|_| 'a')
    ///     .try_reduce(|sum, n| Ok(sum.checked_add(*n).ok_or("too large")?))
    /// # } => [('a', 250)]);
    /// ```
    #[track_caller]
    pub fn try_reduce(
        self,
        call: impl Fn(&T, &T) -> Result<T, Failure> + Send + Sync + 'static,
    ) -> Stream<(K, T)>
    where
        T: Clone,
    {
        Stream::at(Grouping::WHOLE_INPUT.fold(self, "reduce", reducing(call)))
    }

    /// Pairs each record with every record of `right` that has its key, once both inputs have ended.
    ///
    /// Both are kept in memory until then. If one is small, [`lookup`](Stream::lookup) keeps only
    /// that one; for endless inputs there are [`interval_join`](Self::interval_join) and
    /// [window joins](crate::WindowedStream::join).
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// let prices = env.from_iter([('a', 10), ('c', 30)]).key_by(|price| price.0);
    /// env.from_iter(['a', 'b']).key_by(|item| *item).join(prices)
    /// # } => [('a', ('a', 10))]);
    /// ```
    #[track_caller]
    pub fn join<R: Record + Clone>(self, right: KeyedStream<K, R>) -> Stream<(T, R)>
    where
        T: Clone,
    {
        let pair = unfold(|(_, group): (K, Vec<Side<T, R>>)| {
            pairs(group).map_while(|(left, right)| Some((left, right?)))
        });
        Stream::at(Grouping::WHOLE_INPUT.join((self, right), "join", pair))
    }

    /// [`join`](Self::join), in which a record that has no partner is paired with `None`.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// let prices = env.from_iter([('a', 10), ('c', 30)]).key_by(|price| price.0);
    /// env.from_iter(['a', 'b']).key_by(|item| *item).left_join(prices)
    /// # } => [('a', Some(('a', 10))), ('b', None)]);
    /// ```
    #[track_caller]
    pub fn left_join<R: Record + Clone>(self, right: KeyedStream<K, R>) -> Stream<(T, Option<R>)>
    where
        T: Clone,
    {
        let pair = unfold(|(_, group): (K, Vec<Side<T, R>>)| pairs(group));
        Stream::at(Grouping::WHOLE_INPUT.join((self, right), "left_join", pair))
    }
}
