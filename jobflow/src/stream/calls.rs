//! Operators for slow calls, alike on streams with and without keys.

use std::marker::PhantomData;

use super::{KeyedStream, Stream, Tip};
use crate::operator::call::{Call, MaybeFallback, Service, calls};
use crate::operator::key_by::KeyAccess;
use crate::plan::{Node, Placement, Route, Work};
use crate::record::{Key, Record};
use crate::shell::Failure;

impl Tip {
    #[track_caller]
    fn calling<K: Key, T: Record + Sync, U: Record>(
        self,
        keys: (KeyAccess<K, T>, bool),
        kind: &'static str,
        call: Call<impl MaybeFallback<T, U>>,
        service: Service<T, U>,
    ) -> Stream<U> {
        if let Some(mistake) = call.rules.mistake() {
            self.refuse(mistake);
        }
        let is_keyed = keys.1;
        let node = Node {
            // Calls overlap within a subtask, so spreading the records would only lose their order.
            placement: Placement::Follow,
            state: Some(if is_keyed { "keys" } else { "no keys" }.to_owned()),
            calls_at_once: Some(call.rules.concurrency),
            needs_order: is_keyed,
            ..self.next_node(kind, Work::Step(calls(keys, call, service)))
        };
        Stream::at(self.then(node))
    }
}

impl<T: Record + Sync> Stream<T> {
    #[track_caller]
    fn calling<U: Record>(
        self,
        kind: &'static str,
        call: Call<impl MaybeFallback<T, U>>,
        service: Service<T, U>,
    ) -> Stream<U> {
        self.tip
            .calling((KeyAccess::unit(), false), kind, call, service)
    }
}

impl<K: Key, T: Record + Sync> KeyedStream<K, T> {
    #[track_caller]
    fn calling<U: Record>(
        self,
        kind: &'static str,
        call: Call<impl MaybeFallback<T, U>>,
        service: Service<T, U>,
    ) -> Stream<U> {
        (self.tip.routed(Route::ByKey)).calling((self.keys, true), kind, call, service)
    }
}

macro_rules! call_operators {
    ($builder:ident($($key:ident)?), $order:literal, $keyed:literal) => {
        impl<$($key: Key,)? T: Record + Sync> $builder<$($key,)? T> {
            /// Makes a new record of each with an async closure, and lets the calls overlap as
            /// [`Call`] says. Any tokio client works in it. It must not block its thread.
            ///
            #[doc = $order]
            ///
            /// ```
            /// # jobflow::__doc_flow!(|env| {
            /// # async fn price_of(item: &u32) -> std::io::Result<u32> { Ok(item * 10) }
            #[doc = concat!("env.from_iter([1, 2])", $keyed)]
            ///     .map_async(Call::new().concurrency(8), async |item| price_of(item).await?)
            /// # } => [10, 20]);
            /// ```
            #[track_caller]
            pub fn map_async<U: Record>(
                self,
                call: Call<impl MaybeFallback<T, U>>,
                make: impl AsyncFn(&T) -> U + Send + Sync + 'static,
            ) -> Stream<U> {
                self.try_map_async(call, async move |record| Ok(make(record).await))
            }

            /// [`map_async`](Self::map_async) with a closure that returns a `Result`.
            ///
            /// ```
            /// # jobflow::__doc_flow!(|env| {
            #[doc = concat!("env.from_iter([\"1\", \"two\"].map(String::from))", $keyed)]
            ///     .try_map_async(Call::new(), async |text| Ok(text.parse::<u32>()?))
            /// # } => [1]);
            /// ```
            #[track_caller]
            pub fn try_map_async<U: Record>(
                self,
                call: Call<impl MaybeFallback<T, U>>,
                make: impl AsyncFn(&T) -> Result<U, Failure> + Send + Sync + 'static,
            ) -> Stream<U> {
                self.calling("map_async", call, Service::of_async(make))
            }

            /// [`map_async`](Self::map_async) for a closure that blocks. It runs on a pool of threads.
            ///
            /// A call that times out cannot be stopped. It frees its place and its key, but keeps its
            /// thread, and a retry waits for it to return, for as long as the timeout again at most.
            /// Once 64 threads beyond the concurrency are taken, new calls wait for one to come back.
            ///
            /// ```
            /// # jobflow::__doc_flow!(|env| {
            #[doc = concat!("env.from_iter([\"/no/such/file\".to_owned()])", $keyed)]
            ///     .map_blocking(Call::new().fallback(|_path, _fault| 0), |path| std::fs::read(path)?.len())
            /// # } => [0]);
            /// ```
            #[track_caller]
            pub fn map_blocking<U: Record>(
                self,
                call: Call<impl MaybeFallback<T, U>>,
                make: impl Fn(&T) -> U + Send + Sync + 'static,
            ) -> Stream<U> {
                self.try_map_blocking(call, move |record| Ok(make(record)))
            }

            /// [`map_blocking`](Self::map_blocking) with a closure that returns a `Result`.
            ///
            /// ```
            /// # jobflow::__doc_flow!(|env| {
            #[doc = concat!("env.from_iter([\"1\", \"two\"].map(String::from))", $keyed)]
            ///     .try_map_blocking(Call::new(), |text| Ok(text.parse::<u32>()?))
            /// # } => [1]);
            /// ```
            #[track_caller]
            pub fn try_map_blocking<U: Record>(
                self,
                call: Call<impl MaybeFallback<T, U>>,
                make: impl Fn(&T) -> Result<U, Failure> + Send + Sync + 'static,
            ) -> Stream<U> {
                let service = Service::of_blocking(|| Ok(()), move |_, record| make(record));
                self.calling("map_blocking", call, service)
            }

            /// [`map_blocking`](Self::map_blocking) with a client that `open` makes on each thread of
            /// the pool, and again after [`Directive::Restart`](crate::Directive::Restart). If `open`
            /// fails, the flow does.
            ///
            /// ```
            /// # jobflow::__doc_flow!(|env| {
            /// # struct Connection;
            /// # impl Connection {
            /// #     fn open() -> std::io::Result<Self> { Ok(Connection) }
            /// #     fn stock_of(&mut self, item: u32) -> std::io::Result<u32> { Ok(item + 1) }
            /// # }
            #[doc = concat!("env.from_iter([7])", $keyed)]
            ///     .map_blocking_with(Call::new(), || Connection::open()?, |db, item| db.stock_of(*item)?)
            /// # } => [8]);
            /// ```
            #[track_caller]
            pub fn map_blocking_with<C: 'static, U: Record>(
                self,
                call: Call<impl MaybeFallback<T, U>>,
                open: impl Fn() -> C + Send + Sync + 'static,
                make: impl Fn(&mut C, &T) -> U + Send + Sync + 'static,
            ) -> Stream<U> {
                self.try_map_blocking_with(call, move || Ok(open()), move |client, record| Ok(make(client, record)))
            }

            /// [`map_blocking_with`](Self::map_blocking_with) with closures that return a `Result`.
            ///
            /// ```
            /// # jobflow::__doc_flow!(|env| {
            /// # struct Connection;
            /// # impl Connection {
            /// #     fn open() -> std::io::Result<Self> { Ok(Connection) }
            /// #     fn stock_of(&mut self, item: u32) -> std::io::Result<u32> { Ok(item + 1) }
            /// # }
            #[doc = concat!("env.from_iter([7])", $keyed)]
            ///     .try_map_blocking_with(Call::new(), || Ok(Connection::open()?), |db, item| {
            ///         Ok(db.stock_of(*item)?)
            ///     })
            /// # } => [8]);
            /// ```
            #[track_caller]
            pub fn try_map_blocking_with<C: 'static, U: Record>(
                self,
                call: Call<impl MaybeFallback<T, U>>,
                open: impl Fn() -> Result<C, Failure> + Send + Sync + 'static,
                make: impl Fn(&mut C, &T) -> Result<U, Failure> + Send + Sync + 'static,
            ) -> Stream<U> {
                self.calling("map_blocking_with", call, Service::of_blocking(open, make))
            }

            #[doc(hidden)]
            pub fn __record_type(&self) -> PhantomData<T> {
                PhantomData
            }
        }
    };
}

call_operators!(
    Stream(),
    "What a call does outside the job may happen again after a crash.",
    ""
);
call_operators!(
    KeyedStream(K),
    "One key's calls are made one at a time, in order, while those of other keys overlap.",
    ".key_by(|item| item.clone())"
);
