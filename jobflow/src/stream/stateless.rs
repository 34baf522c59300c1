//! Operators that treat each record on its own.

use std::time::Duration;

use super::{Stream, Terminal};
use crate::connector::Sink;
use crate::operator::flat_map::Collector;
use crate::operator::{batch, filter, flat_map, map, sink};
use crate::plan::{Node, TimeUse, Work};
use crate::record::Record;
use crate::shell::Failure;

impl<T: Record> Stream<T> {
    /// Makes a new record of each.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter(["1", "two", "3"].map(String::from))
    ///     .map(|text| text.parse::<u32>()?) // "two" becomes a dead letter
    /// # } => [1, 3]);
    /// ```
    #[track_caller]
    pub fn map<U: Record>(self, call: impl Fn(&T) -> U + Send + Sync + 'static) -> Stream<U> {
        self.try_map(move |record| Ok(call(record)))
    }

    /// [`map`](Self::map) with a closure that returns a `Result`, for use without the macros.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter(["1", "two", "3"].map(String::from))
    ///     .try_map(|text| Ok(text.parse::<u32>()?))
    /// # } => [1, 3]);
    /// ```
    #[track_caller]
    pub fn try_map<U: Record>(
        self,
        call: impl Fn(&T) -> Result<U, Failure> + Send + Sync + 'static,
    ) -> Stream<U> {
        Stream::at(self.tip.step("map", map::map(call)))
    }

    /// Keeps the records for which `keep` holds.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter(1..=5).filter(|n| n % 2 == 1)
    /// # } => [1, 3, 5]);
    /// ```
    #[track_caller]
    pub fn filter(self, keep: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        self.try_filter(move |record| Ok(keep(record)))
    }

    /// [`filter`](Self::filter) with a closure that returns a `Result`.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter(["1", "two", "3"].map(String::from))
    ///     .try_filter(|text| Ok(text.parse::<u32>()? > 1))
    /// # } => ["3"]);
    /// ```
    #[track_caller]
    pub fn try_filter(
        self,
        keep: impl Fn(&T) -> Result<bool, Failure> + Send + Sync + 'static,
    ) -> Self {
        Stream::at(self.tip.step("filter", filter::filter(keep)))
    }

    /// Makes a new record of each, or drops it if the closure gives `None`.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([3_u32, 0, 8]).filter_map(|n| n.checked_sub(1))
    /// # } => [2, 7]);
    /// ```
    #[track_caller]
    pub fn filter_map<U: Record>(
        self,
        call: impl Fn(&T) -> Option<U> + Send + Sync + 'static,
    ) -> Stream<U> {
        self.try_filter_map(move |record| Ok(call(record)))
    }

    /// [`filter_map`](Self::filter_map) with a closure that returns a `Result`.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter(["1", "two", "3"].map(String::from))
    ///     .try_filter_map(|text| Ok(text.parse::<u32>()?.checked_sub(2)))
    /// # } => [1]);
    /// ```
    #[track_caller]
    pub fn try_filter_map<U: Record>(
        self,
        call: impl Fn(&T) -> Result<Option<U>, Failure> + Send + Sync + 'static,
    ) -> Stream<U> {
        Stream::at(self.tip.step("filter_map", filter::filter_map(call)))
    }

    /// Makes any number of records of each. If one fails halfway, none of its outputs is emitted.
    ///
    /// Under the macros the iterator may borrow the record. Without them, that takes
    /// [`flat_map_into`](Self::flat_map_into).
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter(["to be".to_owned()])
    ///     .flat_map(|line| line.split(' ').map(String::from))
    /// # } => ["be", "to"]);
    /// ```
    #[track_caller]
    pub fn flat_map<I: IntoIterator<Item: Record>>(
        self,
        call: impl Fn(&T) -> I + Send + Sync + 'static,
    ) -> Stream<I::Item> {
        self.try_flat_map(move |record| Ok(call(record)))
    }

    /// [`flat_map`](Self::flat_map) with a closure that returns a `Result`.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter(["1", "two", "3"].map(String::from))
    ///     .try_flat_map(|text| Ok(0..text.parse::<u32>()?))
    /// # } => [0, 0, 1, 2]);
    /// ```
    #[track_caller]
    pub fn try_flat_map<I: IntoIterator<Item: Record>>(
        self,
        call: impl Fn(&T) -> Result<I, Failure> + Send + Sync + 'static,
    ) -> Stream<I::Item> {
        self.flat_map_into(move |record, out| call(record).map(|outputs| out.extend(outputs)))
    }

    /// [`flat_map`](Self::flat_map) with a closure that hands its outputs to a [`Collector`].
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter(["1 2", "3 four"].map(String::from)).flat_map_into(|line, out| {
    ///     for word in line.split(' ') {
    ///         out.push(word.parse::<u32>()?); // "four" takes the 3 back
    ///     }
    ///     Ok(())
    /// })
    /// # } => [1, 2]);
    /// ```
    #[track_caller]
    pub fn flat_map_into<U: Record>(
        self,
        call: impl Fn(&T, &mut Collector<'_, U>) -> Result<(), Failure> + Send + Sync + 'static,
    ) -> Stream<U> {
        Stream::at(self.tip.step("flat_map", flat_map::flat_map(call)))
    }

    /// Calls a closure on each record and passes the record on, unless the closure fails.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([5, -1]).inspect(|n| {
    ///     if *n < 0 {
    ///         reject!("{n} is negative");
    ///     }
    /// })
    /// # } => [5]);
    /// ```
    #[track_caller]
    pub fn inspect(self, call: impl Fn(&T) + Send + Sync + 'static) -> Self {
        self.try_inspect(infallible(call))
    }

    /// [`inspect`](Self::inspect) with a closure that returns a `Result`.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([5, -1]).try_inspect(|n| match *n < 0 {
    ///     true => Err("negative".into()),
    ///     false => Ok(()),
    /// })
    /// # } => [5]);
    /// ```
    #[track_caller]
    pub fn try_inspect(
        self,
        call: impl Fn(&T) -> Result<(), Failure> + Send + Sync + 'static,
    ) -> Self {
        Stream::at(self.tip.step("inspect", map::inspect(call)))
    }

    /// Pairs each record with a value computed from it. The record is moved, not cloned.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter(["four".to_owned()]).enrich(|word| word.len())
    /// # } => [("four".to_owned(), 4)]);
    /// ```
    #[track_caller]
    pub fn enrich<U: Record>(
        self,
        call: impl Fn(&T) -> U + Send + Sync + 'static,
    ) -> Stream<(T, U)> {
        self.try_enrich(move |record| Ok(call(record)))
    }

    /// [`enrich`](Self::enrich) with a closure that returns a `Result`.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter(["1", "two", "3"].map(String::from))
    ///     .try_enrich(|text| Ok(text.parse::<u32>()?))
    /// # } => [("1".to_owned(), 1), ("3".to_owned(), 3)]);
    /// ```
    #[track_caller]
    pub fn try_enrich<U: Record>(
        self,
        call: impl Fn(&T) -> Result<U, Failure> + Send + Sync + 'static,
    ) -> Stream<(T, U)> {
        Stream::at(self.tip.step("enrich", map::enrich(call)))
    }

    /// [`map`](Self::map) with a resource, such as a connection or a buffer, that `open` makes once
    /// on each subtask. If `open` fails, the flow does.
    ///
    /// The resource is not state: what a failed record did to it is not undone.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([255, 4096]).map_with(String::new, |buffer, n| {
    ///     use std::fmt::Write;
    ///     buffer.clear();
    ///     write!(buffer, "{n:x}")?;
    ///     buffer.len()
    /// })
    /// # } => [2, 4]);
    /// ```
    #[track_caller]
    pub fn map_with<R: 'static, U: Record>(
        self,
        open: impl Fn() -> R + Send + Sync + 'static,
        call: impl Fn(&mut R, &T) -> U + Send + Sync + 'static,
    ) -> Stream<U> {
        self.try_map_with(
            move || Ok(open()),
            move |resource, record| Ok(call(resource, record)),
        )
    }

    /// [`map_with`](Self::map_with) with closures that return a `Result`.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([1, 2]).try_map_with(
    ///     || Ok("100".parse::<u8>()?),
    ///     |step, n| Ok(step.checked_mul(n + 1).ok_or("too large")?),
    /// )
    /// # } => [200]);
    /// ```
    #[track_caller]
    pub fn try_map_with<R: 'static, U: Record>(
        self,
        open: impl Fn() -> Result<R, Failure> + Send + Sync + 'static,
        call: impl Fn(&mut R, &T) -> Result<U, Failure> + Send + Sync + 'static,
    ) -> Stream<U> {
        Stream::at(self.tip.step("map_with", map::map_with(open, call)))
    }

    /// Gathers each subtask's records into lists of `size`. A list goes out shorter once its first
    /// record has waited for `max_wait`, and at the end of the input. Lists have no event time.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter(1..=5).batch(2, secs(60)).parallelism(1)
    /// # } => [vec![1, 2], vec![3, 4], vec![5]]);
    /// ```
    #[track_caller]
    pub fn batch(self, size: usize, max_wait: Duration) -> Stream<Vec<T>> {
        if size == 0 {
            self.tip
                .refuse("a batch must have room for at least one record");
        }
        let work = Work::Step(batch::batch::<T>(size, max_wait));
        let node = Node {
            state: Some(String::new()),
            time: TimeUse::Drops,
            ..self.tip.next_node("batch", work)
        };
        Stream::at(self.tip.then(node))
    }

    /// Ends the stream by calling a closure on each record.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter(1..=3).for_each(|n| eprintln!("got {n}"));
    /// # });
    /// ```
    #[track_caller]
    pub fn for_each(self, call: impl Fn(&T) + Send + Sync + 'static) -> Terminal {
        self.try_for_each(infallible(call))
    }

    /// [`for_each`](Self::for_each) with a closure that returns a `Result`.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// use std::io::Write;
    /// env.from_iter(1..=3).try_for_each(|n| Ok(writeln!(std::io::stderr(), "got {n}")?));
    /// # });
    /// ```
    #[track_caller]
    pub fn try_for_each(
        self,
        call: impl Fn(&T) -> Result<(), Failure> + Send + Sync + 'static,
    ) -> Terminal {
        let node = self
            .tip
            .next_node("for_each", Work::Step(map::inspect(call)));
        let tip = self.tip.then(Node { ports: 0, ..node });
        Terminal { tip }
    }

    /// Ends the stream in a sink.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// let numbers = Collect::new();
    /// env.from_iter(1..=3).sink(numbers.clone());
    /// # });
    /// ```
    #[track_caller]
    pub fn sink(self, sink: impl Sink<T>) -> Terminal {
        self.sink_as("sink", sink)
    }

    /// Adds a sink as an operator of this kind.
    #[track_caller]
    pub(crate) fn sink_as(self, kind: &'static str, sink: impl Sink<T>) -> Terminal {
        let node = self.tip.next_node(kind, Work::Sink(sink::erase(sink)));
        let tip = self.tip.then(node);
        Terminal { tip }
    }
}

fn infallible<T>(call: impl Fn(&T)) -> impl Fn(&T) -> Result<(), Failure> {
    move |record| {
        call(record);
        Ok(())
    }
}
