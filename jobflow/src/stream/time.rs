//! Event time, and the join that goes by it.

use std::time::Duration;

use super::{KeyedStream, Stream, Tip};
use crate::operator::event_time::event_time;
use crate::operator::interval_join::interval_join;
use crate::plan::{Closes, Node, Placement, Route, TimeUse, Work};
use crate::record::{Key, Record};
use crate::shell::Failure;
use crate::time::{EventTime, span};

impl<T: Record> Stream<T> {
    /// Says when each record happened. Windows, timers and joins after this go by that time, and
    /// records made from a record inherit it.
    ///
    /// A *watermark* follows the times in each split of the source, and tells operators that what
    /// is earlier is complete. An endless input is taken to be in order, and a bounded one to be in
    /// any order, so that none of it is late; [`out_of_order`](Self::out_of_order) changes both.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter(["2027-01-01T09:00:00Z", "2027-01-01T09:30:00Z"].map(String::from))
    ///     .event_time(|text| text.parse::<jiff::Timestamp>()?)
    ///     .window(Tumbling::of(hours(1)))
    ///     .count()
    ///     .map(|hour| hour.value)
    /// # } => [2]);
    /// ```
    #[track_caller]
    pub fn event_time<E: EventTime>(self, time: impl Fn(&T) -> E + Send + Sync + 'static) -> Self {
        self.try_event_time(move |record| Ok(time(record)))
    }

    /// [`event_time`](Self::event_time) with a closure that returns a `Result`.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter(["1", "two", "3"].map(String::from))
    ///     .try_event_time(|text| Ok(text.parse::<i64>()?))
    ///     .window(Tumbling::of(millis(10)))
    ///     .count()
    ///     .map(|result| result.value)
    /// # } => [2]);
    /// ```
    #[track_caller]
    pub fn try_event_time<E: EventTime>(
        self,
        time: impl Fn(&T) -> Result<E, Failure> + Send + Sync + 'static,
    ) -> Self {
        let factory = event_time(move |record: &T| Ok(time(record)?.epoch_millis()));
        let node = Node {
            placement: Placement::Follow,
            state: Some(String::new()),
            time: TimeUse::Assigns,
            ..self.tip.next_node("event_time", Work::Step(factory))
        };
        Stream::at(self.tip.then(node))
    }

    /// After `event_time`: a record may be up to `lag` behind the latest in its split. Results wait
    /// that long, and a record that is further behind may be late.
    ///
    /// On a bounded input it lets windows close on the way, so that memory stays flat.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([12, 9, 15, 8]) // 8 is late
    ///     .event_time(|time| *time)
    ///     .out_of_order(millis(3))
    ///     .window(Tumbling::of(millis(10)))
    ///     .count()
    ///     .map(|result| (result.window.start, result.value))
    /// # } => [(0, 1), (10, 2)]);
    /// ```
    #[track_caller]
    pub fn out_of_order(self, lag: Duration) -> Self {
        (self.tip).set_option("out_of_order", &["event_time"], |options| {
            options.out_of_order = Some(lag);
        });
        self
    }

    /// After `event_time`: stops waiting for a split that has had nothing to give for this long, so
    /// that it does not hold the watermark back. What it gives later may then be late.
    ///
    /// Time in which the flow pushed back on the source does not make a split idle.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([1_000, 2_000])
    ///     .event_time(|time| *time)
    ///     .out_of_order(secs(5))
    ///     .idle_after(secs(30))
    ///     .window(Tumbling::of(mins(1)))
    ///     .count()
    ///     .map(|result| result.value)
    /// # } => [2]);
    /// ```
    #[track_caller]
    pub fn idle_after(self, time: Duration) -> Self {
        (self.tip).set_option("idle_after", &["event_time"], |options| {
            options.idle_after = Some(time);
        });
        self
    }

    /// After `event_time`: a record that is further ahead of the wall clock than this is a dead
    /// letter, and does not move the watermark. Otherwise one wrong time would make all later
    /// records late.
    ///
    /// The default is 15 minutes on an endless input, and no limit on a bounded one.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter(["2020-01-01T09:00:00Z", "2920-01-01T09:00:00Z"].map(String::from))
    ///     .event_time(|text| text.parse::<jiff::Timestamp>()?)
    ///     .max_future(hours(1))
    /// # } => ["2020-01-01T09:00:00Z"]);
    /// ```
    #[track_caller]
    pub fn max_future(self, lead: Duration) -> Self {
        (self.tip).set_option("max_future", &["event_time"], |options| {
            options.max_future = Some(lead);
        });
        self
    }
}

impl<K: Key, T: Record + Clone> KeyedStream<K, T> {
    /// Pairs each record with every record of `right` that has its key and happened from `before`
    /// earlier to `after` later, both included.
    ///
    /// A pair is emitted as soon as both have come, with the later of their times. Records are kept
    /// until the watermark has passed their interval, and one that is behind the watermark is late.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// let payments = env.from_iter([('a', 5), ('b', 60)]).event_time(|payment| payment.1);
    /// env.from_iter([('a', 0), ('b', 0)])
    ///     .event_time(|order| order.1)
    ///     .key_by(|order| order.0)
    ///     .interval_join(payments.key_by(|payment| payment.0), millis(0), millis(30))
    /// # } => [(('a', 0), ('a', 5))]);
    /// ```
    #[track_caller]
    pub fn interval_join<R: Record + Clone>(
        self,
        right: KeyedStream<K, R>,
        before: Duration,
        after: Duration,
    ) -> Stream<(T, R)> {
        let factory = interval_join((self.keys, right.keys), span(before), span(after));
        let tip = self.tip.routed(Route::ByKey);
        let mut node = Node {
            state: Some(format!(
                "from {} ms before to {} ms after",
                span(before),
                span(after)
            )),
            time: TimeUse::Watches,
            closes: Some(Closes::Interval),
            ..tip.next_node("interval_join", Work::Step(factory))
        };
        tip.require_time(&tip, "the left side of this join");
        tip.require_time(&right.tip, "the right side of this join");
        if tip.can_meet(&right.tip) {
            node.inputs.push(right.tip.routed(Route::ByKey).input());
        }
        Stream::at(tip.then(node))
    }
}

impl Tip {
    /// Reports it if `stream`, which the next operator reads, has no event times.
    #[track_caller]
    pub(super) fn require_time(&self, stream: &Tip, reader: &str) {
        if !stream.is_timed() {
            self.refuse(format!(
                "{reader} goes by event time, and its records have none; add `.event_time(..)` \
                 before it (times do not pass through `batch`, a `union` with a stream that has \
                 none, or a result that is not an event-time window's)"
            ));
        }
    }
}
