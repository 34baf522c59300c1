//! Operators that decide where records go.

use super::{KeyedStream, Stream, Tip};
use crate::operator::key_by::{self, KeyAccess};
use crate::operator::{self, Factory, fan_out::fan_out};
use crate::plan::{Node, Placement, Route, Work};
use crate::record::{Key, Record};
use crate::shell::{CodeSpan, Failure};

impl<T: Record> Stream<T> {
    /// Groups records by a key that is computed from each. All records with one key meet on one
    /// subtask.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter(1..=5).key_by(|n| n % 2).count()
    /// # } => [(0, 2), (1, 3)]);
    /// ```
    #[track_caller]
    pub fn key_by<K: Key>(
        self,
        key: impl Fn(&T) -> K + Send + Sync + 'static,
    ) -> KeyedStream<K, T> {
        self.try_key_by(move |record| Ok(key(record)))
    }

    /// [`key_by`](Self::key_by) with a closure that returns a `Result`.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter(["1", "two", "3"].map(String::from))
    ///     .try_key_by(|text| Ok(text.parse::<u32>()? % 2))
    ///     .count()
    /// # } => [(1, 2)]);
    /// ```
    #[track_caller]
    pub fn try_key_by<K: Key>(
        self,
        key: impl Fn(&T) -> Result<K, Failure> + Send + Sync + 'static,
    ) -> KeyedStream<K, T> {
        self.keyed("key_by", key_by::key_by(key))
    }

    /// Groups records by a key that each holds, without cloning it for every record. The closure is
    /// called more than once for a record, and must give the same key each time.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([("ann".to_owned(), 3), ("ann".to_owned(), 4)])
    ///     .key_by_ref(|(name, _)| name)
    ///     .count()
    /// # } => [("ann".to_owned(), 2)]);
    /// ```
    #[track_caller]
    pub fn key_by_ref<K: Key>(
        self,
        key: impl Fn(&T) -> &K + Send + Sync + 'static,
    ) -> KeyedStream<K, T> {
        self.try_key_by_ref(move |record| Ok(key(record)))
    }

    /// [`key_by_ref`](Self::key_by_ref) with a closure that returns a `Result`.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([Some('a'), None, Some('a')])
    ///     .try_key_by_ref(|user| Ok(user.as_ref().ok_or("no user")?))
    ///     .count()
    /// # } => [('a', 2)]);
    /// ```
    #[track_caller]
    pub fn try_key_by_ref<K: Key>(
        self,
        key: impl Fn(&T) -> Result<&K, Failure> + Send + Sync + 'static,
    ) -> KeyedStream<K, T> {
        self.keyed("key_by_ref", key_by::key_by_ref(key))
    }

    #[track_caller]
    fn keyed<K: Key>(
        self,
        kind: &'static str,
        (factory, keys): (Factory, KeyAccess<K, T>),
    ) -> KeyedStream<K, T> {
        let node = Node {
            placement: Placement::Follow,
            ..self.tip.next_node(kind, Work::Step(factory))
        };
        let tip = self.tip.then(node).holding::<K, T>();
        KeyedStream { tip, keys }
    }

    /// The records of both streams, in no particular order between the two. The result has event
    /// times only if both have.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([1, 2]).union(env.from_iter([3]))
    /// # } => [1, 2, 3]);
    /// ```
    #[track_caller]
    pub fn union(self, other: Stream<T>) -> Self {
        let mut node = self
            .tip
            .next_node("union", Work::Step(operator::identity()));
        if self.tip.can_meet(&other.tip) {
            node.inputs.push(other.tip.input());
        }
        Stream::at(self.tip.then(node))
    }

    /// Deals the records evenly to the next operator's subtasks, for when some subtasks have far
    /// more than others. Their order is lost.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.source(Generator::new(100, |i| i))
    ///     .filter(|n| n % 50 == 0)
    ///     .rebalance()
    ///     .map(|n| n + 1)
    /// # } => [1, 51]);
    /// ```
    pub fn rebalance(self) -> Self {
        Stream::at(self.tip.routed(Route::Rebalance))
    }
}

/// Fans out: both streams get every record. A failure on one branch does not touch the other.
///
/// ```
/// # jobflow::__doc_flow!(|env| {
/// let numbers = env.from_iter([1, 2]);
/// let negated = numbers.clone().map(|n| -n);
/// numbers.union(negated)
/// # } => [-2, -1, 1, 2]);
/// ```
impl<T: Record + Clone> Clone for Stream<T> {
    #[track_caller]
    fn clone(&self) -> Self {
        let Tip { graph, port, .. } = &self.tip;
        graph
            .borrow_mut()
            .fan_out(*port, CodeSpan::of(None), fan_out::<T>);
        Stream::at(self.tip.clone())
    }
}
