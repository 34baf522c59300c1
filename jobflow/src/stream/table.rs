//! Side inputs.

use std::marker::PhantomData;

use super::{Stream, Tip};
use crate::operator::fan_out::fan_out;
use crate::operator::lookup::{Rows, Update, copy_updates, lookup, table};
use crate::plan::{Node, Placement, Route, TimeUse, Work};
use crate::record::{Key, Record};
use crate::shell::Failure;

/// The latest row of type `R` for each key of type `K`, for [`lookup`](Stream::lookup).
#[must_use = "a table does nothing until `lookup` reads it"]
pub struct Table<K, R> {
    pub(super) tip: Tip,
    rows: PhantomData<fn() -> (K, R)>,
}

impl<T: Record> Stream<T> {
    /// Makes a table of this stream, in which a record replaces the one before it with the same key.
    /// It suits what is small and may change, such as a price list or rules.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// let prices = env.from_iter([('a', 10), ('a', 12)]).table(|price| price.0);
    /// env.from_iter(['a']).lookup(&prices, |item, prices| prices.get(item).map(|price| price.1))
    /// # } => [('a', Some(12))]);
    /// ```
    #[track_caller]
    pub fn table<K: Key>(self, key: impl Fn(&T) -> K + Send + Sync + 'static) -> Table<K, T>
    where
        T: Sync,
    {
        self.try_table(move |row| Ok(key(row)))
    }

    /// [`table`](Self::table) with a closure that returns a `Result`.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// let names = env.from_iter(["ann", ""].map(String::from))
    ///     .try_table(|name| Ok(name.chars().next().ok_or("no initial")?));
    /// env.from_iter(['a']).lookup(&names, |initial, names| names.get(initial).cloned())
    /// # } => [('a', Some("ann".to_owned()))]);
    /// ```
    #[track_caller]
    pub fn try_table<K: Key>(
        self,
        key: impl Fn(&T) -> Result<K, Failure> + Send + Sync + 'static,
    ) -> Table<K, T>
    where
        T: Sync,
    {
        // One subtask puts the changes in one order, so that all lookups come to the same rows.
        let node = Node {
            placement: Placement::Single,
            needs_order: true,
            state: Some(String::new()),
            time: TimeUse::Drops,
            copy: Some(copy_updates::<K, T>),
            ..self.tip.next_node("table", Work::Step(table(key)))
        };
        let (tip, rows) = (
            self.tip.then(node).holding::<(), Update<K, T>>(),
            PhantomData,
        );
        Table { tip, rows }
    }

    /// Pairs each record with a value that the closure finds in a table, which every subtask holds.
    ///
    /// This stream is not read until the table has caught up: its input has ended or, if that is
    /// endless, has given all that it had at the start. Later changes apply as they arrive, and
    /// the table never holds the watermark back.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// let prices = env.from_iter([('a', 10), ('b', 20)]).table(|price| price.0);
    /// env.from_iter(['b', 'x']) // 'x' becomes a dead letter
    ///     .lookup(&prices, |item, prices| prices.get(item).ok_or("no price")?.1)
    /// # } => [('b', 20)]);
    /// ```
    #[track_caller]
    pub fn lookup<K: Key, R: Record + Sync, U: Record>(
        self,
        table: &Table<K, R>,
        call: impl Fn(&T, &Rows<K, R>) -> U + Send + Sync + 'static,
    ) -> Stream<(T, U)> {
        self.try_lookup(table, move |record, rows| Ok(call(record, rows)))
    }

    /// [`lookup`](Self::lookup) with a closure that returns a `Result`.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// let prices = env.from_iter([('a', 10), ('b', 20)]).table(|price| price.0);
    /// env.from_iter(['b', 'x'])
    ///     .try_lookup(&prices, |item, prices| Ok(prices.get(item).ok_or("no price")?.1))
    /// # } => [('b', 20)]);
    /// ```
    #[track_caller]
    pub fn try_lookup<K: Key, R: Record + Sync, U: Record>(
        self,
        table: &Table<K, R>,
        call: impl Fn(&T, &Rows<K, R>) -> Result<U, Failure> + Send + Sync + 'static,
    ) -> Stream<(T, U)> {
        let mut node = self.tip.next_node("lookup", Work::Step(lookup(call)));
        if self.tip.can_meet(&table.tip) {
            let graph = &mut self.tip.graph.borrow_mut();
            graph.share(table.tip.port, fan_out::<Update<K, R>>);
            let table = table.tip.clone().routed(Route::Broadcast);
            node.inputs.push(table.input());
        }
        Stream::at(self.tip.then(node))
    }
}
