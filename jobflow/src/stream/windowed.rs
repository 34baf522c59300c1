//! Operators that give one result for each key and window.

use std::time::Duration;

use super::fold::Grouping;
use super::{KeyedStream, Stream};
use crate::aggregate::{Aggregate, Count};
use crate::operator::fold::{gathering, reducing};
use crate::operator::join::{Side, pairs, unfold};
use crate::operator::key_by::KeyAccess;
use crate::operator::window::apply;
use crate::record::{Key, Record};
use crate::shell::{Failure, Site};
use crate::time::{Window, WindowShape, Windowed, span};

/// Records of type `T`, grouped by a key of type `K` and by window.
///
/// In event time, a window gives its result when the watermark passes its end, or the input ends. A
/// record whose windows have all closed is a dead letter of kind `late`.
#[must_use = "a windowed stream does nothing until an operator such as `count` reads it"]
pub struct WindowedStream<K, T> {
    stream: KeyedStream<K, T>,
    grouping: Grouping,
}

impl<T: Record> Stream<T> {
    /// Groups all records by window. The results have the key `()`, and come from one subtask.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter(1..=5)
    ///     .window(Tumbling::records(2))
    ///     .aggregate(|n| Sum(*n))
    ///     .map(|pair| pair.value.0)
    /// # } => [3, 7, 5]);
    /// ```
    #[track_caller]
    pub fn window(self, shape: impl WindowShape) -> WindowedStream<(), T> {
        let (tip, keys) = (self.tip, KeyAccess::unit());
        let mut windowed = KeyedStream { tip, keys }.window(shape);
        windowed.grouping.is_keyed = false;
        windowed
    }
}

impl<K: Key, T: Record> KeyedStream<K, T> {
    /// Groups each key's records by window: [`Tumbling`](crate::Tumbling),
    /// [`Sliding`](crate::Sliding) or [`Session`](crate::Session).
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([('a', 0), ('a', 8), ('b', 9), ('a', 30)])
    ///     .event_time(|click| click.1)
    ///     .key_by(|click| click.0)
    ///     .window(Session::gap(millis(10)))
    ///     .count()
    ///     .map(|visit| (visit.key, visit.window.start, visit.value))
    /// # } => [('a', 0, 2), ('b', 9, 1), ('a', 30, 1)]);
    /// ```
    #[track_caller]
    pub fn window(mut self, shape: impl WindowShape) -> WindowedStream<K, T> {
        let mut grouping = Grouping::WHOLE_INPUT;
        match shape.outline().check() {
            Ok(shape) => grouping.shape = Some(shape),
            Err(mistake) => self.tip.refuse(mistake),
        }
        if grouping.is_in_event_time() {
            self.tip.require_time(&self.tip, "this window");
        }
        self.tip.site = None;
        let stream = self;
        WindowedStream { stream, grouping }
    }
}

impl<K, T> WindowedStream<K, T> {
    #[doc(hidden)]
    pub fn shell(mut self, site: &'static Site) -> Self {
        self.stream.tip.site = Some(site);
        self
    }
}

impl<K: Key, T: Record> WindowedStream<K, T> {
    /// Keeps each window for this long after it has fired. A record that comes in that time is not
    /// late: the window fires again, with its whole new result.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([1, 12, 3])
    ///     .event_time(|time| *time)
    ///     .out_of_order(millis(0))
    ///     .window(Tumbling::of(millis(10)))
    ///     .allowed_lateness(millis(5))
    ///     .count()
    ///     .map(|result| (result.window.start, result.value))
    /// # } => [(0, 1), (0, 2), (10, 1)]);
    /// ```
    #[track_caller]
    pub fn allowed_lateness(mut self, lateness: Duration) -> Self {
        if !self.grouping.is_in_event_time() {
            let mistake = "only a window in event time has late records to allow";
            self.stream.tip.refuse(mistake);
        }
        self.grouping.lateness = span(lateness);
        self
    }

    /// How many records each window has.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([2, 7])
    ///     .event_time(|time| *time)
    ///     .window(Sliding::of(millis(10)).every(millis(5)))
    ///     .count()
    ///     .map(|result| (result.window.start, result.value))
    /// # } => [(-5, 1), (0, 2), (5, 1)]);
    /// ```
    #[track_caller]
    pub fn count(self) -> Stream<Windowed<K, u64>> {
        let one = |_: &T| Ok(Count(1));
        Stream::at((self.grouping).aggregate(self.stream, "count", one, |count| count.0))
    }

    /// Lifts each record into an [`Aggregate`], and gives each window's merged value.
    ///
    /// A failure in the closure costs that record. A merge that overflows or panics makes that
    /// window's result a dead letter.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([(1, 40), (2, 70)])
    ///     .event_time(|reading| reading.0)
    ///     .window(Tumbling::of(secs(1)))
    ///     .aggregate(|reading| (Min(reading.1), Max(reading.1)))
    ///     .map(|result| result.value)
    /// # } => [(Min(40), Max(70))]);
    /// ```
    #[track_caller]
    pub fn aggregate<A: Aggregate>(
        self,
        lift: impl Fn(&T) -> A + Send + Sync + 'static,
    ) -> Stream<Windowed<K, A>> {
        self.try_aggregate(move |record| Ok(lift(record)))
    }

    /// [`aggregate`](Self::aggregate) with a closure that returns a `Result`.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter(["1", "two", "3"].map(String::from))
    ///     .event_time(|_| 0)
    ///     .window(Tumbling::of(secs(1)))
    ///     .try_aggregate(|text| Ok(Sum(text.parse::<u32>()?)))
    ///     .map(|result| result.value.0)
    /// # } => [4]);
    /// ```
    #[track_caller]
    pub fn try_aggregate<A: Aggregate>(
        self,
        lift: impl Fn(&T) -> Result<A, Failure> + Send + Sync + 'static,
    ) -> Stream<Windowed<K, A>> {
        Stream::at((self.grouping).aggregate(self.stream, "aggregate", lift, |total| total))
    }
}

impl<K: Key, T: Record + Clone> WindowedStream<K, T> {
    /// Folds each window's records into one. The closure gets the value so far and the next record;
    /// if it fails, that costs the record.
    ///
    /// Where sliding windows share records or sessions merge, it also gets two values so far. It
    /// must give the same however the records are grouped, and a failure then costs the result.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([3, 9, 4])
    ///     .window(Tumbling::records(3))
    ///     .reduce(|best, n| *best.max(n))
    ///     .map(|result| result.value)
    /// # } => [9]);
    /// ```
    #[track_caller]
    pub fn reduce(
        self,
        call: impl Fn(&T, &T) -> T + Send + Sync + 'static,
    ) -> Stream<Windowed<K, T>> {
        self.try_reduce(move |value, record| Ok(call(value, record)))
    }

    /// [`reduce`](Self::reduce) with a closure that returns a `Result`.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([(1, 200_u8), (2, 100), (3, 50)]) // 100 becomes a dead letter
    ///     .event_time(|sale| sale.0)
    ///     .window(Tumbling::of(secs(1)))
    ///     .try_reduce(|sum, sale| Ok((sale.0, sum.1.checked_add(sale.1).ok_or("too large")?)))
    ///     .map(|result| result.value.1)
    /// # } => [250]);
    /// ```
    #[track_caller]
    pub fn try_reduce(
        self,
        call: impl Fn(&T, &T) -> Result<T, Failure> + Send + Sync + 'static,
    ) -> Stream<Windowed<K, T>> {
        Stream::at(self.grouping.fold(self.stream, "reduce", reducing(call)))
    }

    /// Calls a closure with each window's key, bounds and records, which are in order of time. All
    /// records are kept until then. If it fails, one dead letter holds the window with its records.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([7, 1, 4])
    ///     .event_time(|time| *time)
    ///     .window(Tumbling::of(millis(10)))
    ///     .apply(|_key, _window, times| times[times.len() / 2])
    ///     .map(|median| median.value)
    /// # } => [4]);
    /// ```
    #[track_caller]
    pub fn apply<U: Record>(
        self,
        call: impl Fn(&K, Window, &[T]) -> U + Send + Sync + 'static,
    ) -> Stream<Windowed<K, U>> {
        self.try_apply(move |key, window, records| Ok(call(key, window, records)))
    }

    /// [`apply`](Self::apply) with a closure that returns a `Result`.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([1, 4, 15])
    ///     .event_time(|time| *time)
    ///     .window(Tumbling::of(millis(10)))
    ///     .try_apply(|_key, _window, times| Ok(times.get(1).ok_or("only one")? - times[0]))
    ///     .map(|gap| gap.value)
    /// # } => [3]);
    /// ```
    #[track_caller]
    pub fn try_apply<U: Record>(
        self,
        call: impl Fn(&K, Window, &[T]) -> Result<U, Failure> + Send + Sync + 'static,
    ) -> Stream<Windowed<K, U>> {
        let gathered = self.grouping.fold(self.stream, "apply", gathering());
        let gathered = gathered.carrying::<Windowed<K, Vec<T>>>();
        Stream::at(gathered.finished("calls the closure", apply(call)))
    }

    /// Pairs each record with every record of `right` that has its key and falls in its window.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// let clicks = env.from_iter([('a', 8), ('a', 11)]).event_time(|click| click.1);
    /// env.from_iter([('a', 2)])
    ///     .event_time(|view| view.1)
    ///     .key_by(|view| view.0)
    ///     .window(Tumbling::of(millis(10)))
    ///     .join(clicks.key_by(|click| click.0))
    ///     .map(|pair| pair.value)
    /// # } => [(('a', 2), ('a', 8))]);
    /// ```
    #[track_caller]
    pub fn join<R: Record + Clone>(self, right: KeyedStream<K, R>) -> Stream<Windowed<K, (T, R)>> {
        self.joined(right, "join", |left, right| Some((left, right?)))
    }

    /// [`join`](Self::join), in which a record that has no partner is paired with `None`.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// let clicks = env.from_iter([('a', 8)]).event_time(|click| click.1);
    /// env.from_iter([('a', 2), ('a', 12)])
    ///     .event_time(|view| view.1)
    ///     .key_by(|view| view.0)
    ///     .window(Tumbling::of(millis(10)))
    ///     .left_join(clicks.key_by(|click| click.0))
    ///     .map(|pair| pair.value)
    /// # } => [(('a', 2), Some(('a', 8))), (('a', 12), None)]);
    /// ```
    #[track_caller]
    pub fn left_join<R: Record + Clone>(
        self,
        right: KeyedStream<K, R>,
    ) -> Stream<Windowed<K, (T, Option<R>)>> {
        self.joined(right, "left_join", |left, right| Some((left, right)))
    }

    #[track_caller]
    fn joined<R: Record + Clone, P: Record>(
        self,
        right: KeyedStream<K, R>,
        kind: &'static str,
        pair: fn(T, Option<R>) -> Option<P>,
    ) -> Stream<Windowed<K, P>> {
        if self.grouping.is_in_event_time() {
            (self.stream.tip).require_time(&right.tip, "the right side of this join");
        }
        let pair = unfold(move |group: Windowed<K, Vec<Side<T, R>>>| {
            let Windowed { key, window, value } = group;
            pairs(value).map_while(move |(left, right)| {
                let (key, value) = (key.clone(), pair(left, right)?);
                Some(Windowed { key, window, value })
            })
        });
        Stream::at(self.grouping.join((self.stream, right), kind, pair))
    }
}
