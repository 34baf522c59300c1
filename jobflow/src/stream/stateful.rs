//! Operators that keep state for each key.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use super::{KeyedStream, Stream, Tip};
use crate::operator::Factory;
use crate::operator::stateful::{
    self, EventTimers, OnTimer, ProcessContext, SideOutput, WallTimers,
};
use crate::plan::{Closes, Node, Port, Route, TimeUse, Work};
use crate::record::{Key, Record};
use crate::shell::{CodeSpan, Failure, Site};
use crate::state::State;
use crate::time::Timer;

/// The factory of a `process` that has no `on_timer` yet.
type Unfinished<K, S, U, C> = Box<dyn FnOnce(Arc<OnTimer<K, S, U, C>>) -> Factory>;

impl<K: Key, T: Record> KeyedStream<K, T> {
    /// Makes a new record of each, with the [`State`] of its key, which starts as the default. If
    /// the closure fails, the state is as it was before that record.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([5, -9, 3]).key_by(|_| "account".to_owned()).map_with_state(
    ///     |balance: &mut i64, amount| {
    ///         *balance += amount;
    ///         if *balance < 0 {
    ///             reject!("overdrawn"); // and the -9 is undone
    ///         }
    ///         *balance
    ///     },
    /// )
    /// # } => [5, 8]);
    /// ```
    #[track_caller]
    pub fn map_with_state<S: State + Default, U: Record>(
        self,
        call: impl Fn(&mut S, &T) -> U + Send + Sync + 'static,
    ) -> Stream<U> {
        self.try_map_with_state(move |state, record| Ok(call(state, record)))
    }

    /// [`map_with_state`](Self::map_with_state) with a closure that returns a `Result`.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter(["1", "two", "3"].map(String::from))
    ///     .key_by(|_| 'a')
    ///     .try_map_with_state(|sum: &mut u32, text| {
    ///         *sum += text.parse::<u32>()?;
    ///         Ok(*sum)
    ///     })
    /// # } => [1, 4]);
    /// ```
    #[track_caller]
    pub fn try_map_with_state<S: State + Default, U: Record>(
        self,
        call: impl Fn(&mut S, &T) -> Result<U, Failure> + Send + Sync + 'static,
    ) -> Stream<U> {
        let factory = stateful::map_with_state(self.keys, call);
        self.tip.stateful("map_with_state", factory)
    }

    /// Keeps the first record of each key. On an endless input it needs a
    /// [`state_ttl`](Stream::state_ttl), which counts from that first record.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([('a', 1), ('b', 2), ('a', 3)]).key_by(|event| event.0).dedup()
    /// # } => [('a', 1), ('b', 2)]);
    /// ```
    #[track_caller]
    pub fn dedup(self) -> Stream<T> {
        self.tip.stateful("dedup", stateful::dedup(self.keys))
    }

    /// Calls a closure with each record, the [`State`] of its key and a [`ProcessContext`], through
    /// which it emits any number of records. If it fails, none of what it did remains.
    ///
    /// For timers, put [`with_timers`](Self::with_timers) before it.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([20, 20, 23]).key_by(|_| 'a').process(|last: &mut Option<i32>, degrees, cx| {
    ///     if last.replace(*degrees) != Some(*degrees) {
    ///         cx.emit(*degrees);
    ///     }
    /// })
    /// # } => [20, 23]);
    /// ```
    #[track_caller]
    pub fn process<S: State + Default, U: Record>(
        self,
        call: impl Fn(&mut S, &T, &mut ProcessContext<'_, K, U>) + Send + Sync + 'static,
    ) -> Stream<U> {
        self.try_process(move |state, record, cx| {
            call(state, record, cx);
            Ok(())
        })
    }

    /// [`process`](Self::process) with a closure that returns a `Result`.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter(["1", "two", "3"].map(String::from))
    ///     .key_by(|_| 'a')
    ///     .try_process(|sum: &mut u32, text, cx| {
    ///         *sum += text.parse::<u32>()?;
    ///         cx.emit(*sum);
    ///         Ok(())
    ///     })
    /// # } => [1, 4]);
    /// ```
    #[track_caller]
    pub fn try_process<S: State + Default, U: Record>(
        self,
        call: impl Fn(&mut S, &T, &mut ProcessContext<'_, K, U>) -> Result<(), Failure>
        + Send
        + Sync
        + 'static,
    ) -> Stream<U> {
        (self.tip).stateful("process", stateful::process(self.keys, call, None))
    }

    /// Lets the `process` that follows set timers, in event time and on the wall clock. It is then
    /// followed by [`on_timer`](AwaitsTimer::on_timer).
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([('a', 0), ('b', 1), ('a', 3), ('b', 20)])
    ///     .event_time(|beat| beat.1)
    ///     .key_by(|beat| beat.0)
    ///     .with_timers()
    ///     .process(|deadline: &mut i64, _beat, cx| {
    ///         // A deadline that has passed must fire, however far the watermark trails.
    ///         if *deadline > cx.time() {
    ///             cx.cancel_timer(*deadline);
    ///         }
    ///         *deadline = cx.time() + 10;
    ///         cx.set_timer(*deadline);
    ///     })
    ///     .on_timer(|deadline, timer, cx| {
    ///         cx.emit((*cx.key(), timer.time));
    ///         if *deadline == timer.time {
    ///             cx.clear_state();
    ///         }
    ///     })
    /// # } => [('b', 11), ('a', 13), ('b', 30)]);
    /// ```
    #[track_caller]
    pub fn with_timers(mut self) -> WithTimers<K, T, EventTimers> {
        self.tip
            .require_time(&self.tip, "`with_timers`, unlike `with_wall_timers`,");
        self.tip.site = None;
        WithTimers(self, PhantomData)
    }

    /// [`with_timers`](Self::with_timers) for the wall clock alone, which needs no `event_time`.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter(['a', 'b'])
    ///     .key_by(|order| *order)
    ///     .with_wall_timers()
    ///     .process(|_: &mut (), _order, cx| cx.set_wall_timer(cx.now() + 60_000))
    ///     .on_timer(|_, _timer, cx| cx.emit(*cx.key())) // in a minute, or when the input ends
    /// # } => ['a', 'b']);
    /// ```
    pub fn with_wall_timers(self) -> WithTimers<K, T, WallTimers> {
        WithTimers(self, PhantomData)
    }
}

/// A keyed stream whose `process` may set timers.
#[must_use = "follow it with `process` and `on_timer`"]
pub struct WithTimers<K, T, Timers>(KeyedStream<K, T>, PhantomData<Timers>);

/// A `process` that sets timers, and has yet to say what they do.
#[must_use = "follow it with `on_timer`"]
pub struct AwaitsTimer<K, S, U, Timers> {
    tip: Tip,
    site: CodeSpan,
    unfinished: Unfinished<K, S, U, Timers>,
}

impl<K: Key, T: Record, Timers: 'static> WithTimers<K, T, Timers> {
    /// As [`KeyedStream::process`], with a context that can set timers.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([('a', 1), ('a', 4)])
    ///     .event_time(|click| click.1)
    ///     .key_by(|click| click.0)
    ///     .with_timers()
    ///     .process(|_: &mut (), _click, cx| cx.set_timer(cx.time() + 10))
    ///     .on_timer(|_, timer, cx| cx.emit(timer.time))
    /// # } => [11, 14]);
    /// ```
    #[track_caller]
    pub fn process<S: State + Default, U: Record>(
        self,
        call: impl Fn(&mut S, &T, &mut ProcessContext<'_, K, U, Timers>) + Send + Sync + 'static,
    ) -> AwaitsTimer<K, S, U, Timers> {
        self.try_process(move |state, record, cx| {
            call(state, record, cx);
            Ok(())
        })
    }

    /// [`process`](Self::process) with a closure that returns a `Result`.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter(["1", "two", "3"].map(String::from))
    ///     .event_time(|_| 0)
    ///     .key_by(|_| 'a')
    ///     .with_timers()
    ///     .try_process(|_: &mut (), delay, cx| {
    ///         cx.set_timer(cx.time() + delay.parse::<i64>()?);
    ///         Ok(())
    ///     })
    ///     .on_timer(|_, timer, cx| cx.emit(timer.time))
    /// # } => [1, 3]);
    /// ```
    #[track_caller]
    pub fn try_process<S: State + Default, U: Record>(
        self,
        call: impl Fn(&mut S, &T, &mut ProcessContext<'_, K, U, Timers>) -> Result<(), Failure>
        + Send
        + Sync
        + 'static,
    ) -> AwaitsTimer<K, S, U, Timers> {
        let KeyedStream { tip, keys } = self.0;
        AwaitsTimer {
            site: CodeSpan::of(tip.site),
            tip,
            unfinished: Box::new(|on_timer| stateful::process(keys, call, Some(on_timer))),
        }
    }

    #[doc(hidden)]
    pub fn shell(self, site: &'static Site) -> Self {
        WithTimers(self.0.shell(site), PhantomData)
    }
}

impl<K: Key, S: State + Default, U: Record, Timers: 'static> AwaitsTimer<K, S, U, Timers> {
    /// Calls a closure with each timer that comes due, the state of its key and a context. If it
    /// fails, the timer is used up, none of what it did remains, and a dead letter holds the key
    /// and the time.
    ///
    /// When the input ends, the timers that are still set fire, and cannot set more.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([('a', 1), ('a', 4)])
    ///     .event_time(|click| click.1)
    ///     .key_by(|click| click.0)
    ///     .with_timers()
    ///     .process(|clicks: &mut u32, _click, cx| {
    ///         *clicks += 1;
    ///         cx.set_timer(10); // a key has one timer for each time
    ///     })
    ///     .on_timer(|clicks, _timer, cx| cx.emit((*cx.key(), *clicks)))
    /// # } => [('a', 2)]);
    /// ```
    pub fn on_timer(
        self,
        call: impl Fn(&mut S, Timer, &mut ProcessContext<'_, K, U, Timers>) + Send + Sync + 'static,
    ) -> Stream<U> {
        self.try_on_timer(move |state, timer, cx| {
            call(state, timer, cx);
            Ok(())
        })
    }

    /// [`on_timer`](Self::on_timer) with a closure that returns a `Result`.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([('a', 1), ('a', 4)])
    ///     .event_time(|click| click.1)
    ///     .key_by(|click| click.0)
    ///     .with_timers()
    ///     .process(|clicks: &mut u32, _click, cx| {
    ///         *clicks += 1;
    ///         cx.set_timer(10);
    ///     })
    ///     .try_on_timer(|clicks, _timer, cx| {
    ///         cx.emit(u8::try_from(*clicks)?);
    ///         Ok(())
    ///     })
    /// # } => [2]);
    /// ```
    pub fn try_on_timer(
        self,
        call: impl Fn(&mut S, Timer, &mut ProcessContext<'_, K, U, Timers>) -> Result<(), Failure>
        + Send
        + Sync
        + 'static,
    ) -> Stream<U> {
        let stream = (self.tip).stateful("process", (self.unfinished)(Arc::new(call)));
        stream.tip.configure(|operator| operator.site = self.site);
        // The end of the input fires all timers.
        stream.tip.graph.borrow_mut().nodes[stream.tip.port.node].closes = Some(Closes::AtEnd);
        stream
    }

    /// The operator's site is that of `process`.
    #[doc(hidden)]
    pub fn shell(self, _: &'static Site) -> Self {
        self
    }
}

impl Tip {
    #[track_caller]
    fn stateful<U: Record>(self, kind: &'static str, factory: Factory) -> Stream<U> {
        let tip = self.routed(Route::ByKey);
        let node = Node {
            needs_order: true,
            state: Some(String::new()),
            time: TimeUse::Watches,
            ..tip.next_node(kind, Work::Step(factory))
        };
        Stream::at(tip.then(node))
    }
}

impl<T: Record> Stream<T> {
    /// After `map_with_state`, `process` or `dedup`: drops a key's state once this long has passed
    /// since it was last used. It goes by event time if the stream has that, and else by the wall
    /// clock. Without it, state is kept for good.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([0, 4, 60])
    ///     .event_time(|time| *time)
    ///     .key_by(|_| 'a')
    ///     .dedup()
    ///     .state_ttl(millis(10))
    /// # } => [0, 60]);
    /// ```
    #[track_caller]
    pub fn state_ttl(self, lifetime: Duration) -> Self {
        if lifetime < Duration::from_millis(1) {
            self.tip.refuse("`state_ttl` must be at least 1 ms");
        }
        let kinds = ["map_with_state", "process", "dedup"];
        (self.tip).set_option("state_ttl", &kinds, |options| {
            options.state_ttl = Some(lifetime);
        });
        self
    }

    /// The records that the `process` which gave this stream has emitted to `side`.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// let odd = env.side_output::<String>();
    /// let even = env.from_iter(1..=3).key_by(|n| *n).process(|_: &mut (), n, cx| match n % 2 {
    ///     0 => cx.emit(*n),
    ///     _ => cx.emit_to(odd, format!("{n} is odd")),
    /// });
    /// let odd = even.side_output(odd);
    /// even.for_each(|_| ());
    /// odd
    /// # } => ["1 is odd", "3 is odd"]);
    /// ```
    #[track_caller]
    pub fn side_output<V: Record>(&self, side: SideOutput<V>) -> Stream<V> {
        let graph = &mut *self.tip.graph.borrow_mut();
        let (spec, node) = (side.spec(), &mut graph.nodes[self.tip.port.node]);
        let port = Port {
            index: node.ports,
            ..self.tip.port
        };
        let is_read_again = node.sides.iter().any(|known| known.id == spec.id);
        node.sides.push(spec);
        node.ports += 1;
        let site = CodeSpan::of(self.tip.site);
        if graph.operators[node.operator].kind != "process" {
            graph.refuse(
                site,
                "only the stream that `process` gives has side outputs",
            );
        } else if is_read_again {
            graph.refuse(
                site,
                "this side output is read already; `clone` that stream",
            );
        }
        graph.unread_sides.get_mut(spec.id).map(Option::take);
        Stream::at(Tip {
            port,
            route: Route::Forward,
            site: None,
            ..self.tip.clone()
        })
    }
}
