//! Tables: side inputs that every subtask of a `lookup` holds in full.

use std::borrow::Borrow;
use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

use hashbrown::HashMap;
use indexmap::IndexMap;

use super::map::{one_for_one, paired};
use super::{Context, Factory, Operator, Outcome, Signal, Step, factory};
use crate::record::{Batch, Key, Record, TableHash};
use crate::shell::Failure;
use crate::state::{Restore, Saved, StateError};

/// What a table sends to its lookups, which share the row.
pub(crate) type Update<K, R> = (K, Arc<R>);

/// A [`Table`](crate::Table) as it stands, for [`lookup`](crate::Stream::lookup)'s closure.
pub struct Rows<K, R> {
    /// Each key with its row, which a lookup thus reaches in one step, and its place in `in_order`.
    by_key: HashMap<K, (Arc<R>, usize), TableHash>,
    in_order: Vec<Arc<R>>,
}

impl<K, R: fmt::Debug> fmt::Debug for Rows<K, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.in_order.fmt(f)
    }
}

impl<K: Key, R> Rows<K, R> {
    fn new() -> Self {
        Rows {
            by_key: HashMap::default(),
            in_order: Vec::new(),
        }
    }

    fn update(&mut self, (key, row): Update<K, R>) {
        let next = self.in_order.len();
        let (known, place) = self
            .by_key
            .entry(key)
            .or_insert_with(|| (row.clone(), next));
        match self.in_order.get_mut(*place) {
            Some(listed) => (*known, *listed) = (row.clone(), row),
            None => self.in_order.push(row),
        }
    }

    /// The latest row with this key.
    #[inline]
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&R>
    where
        K: Borrow<Q>,
    {
        self.by_key.get(key).map(|(row, _)| &**row)
    }

    /// The latest row of each key, in the order in which the keys first came.
    pub fn iter(&self) -> impl Iterator<Item = &R> {
        self.in_order.iter().map(|row| &**row)
    }

    /// How many keys there are.
    pub fn len(&self) -> usize {
        self.in_order.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.in_order.is_empty()
    }
}

pub(crate) fn table<K: Key, R: Record + Sync>(
    key_of: impl Fn(&R) -> Result<K, Failure> + Send + Sync + 'static,
) -> Factory {
    let key_of = Arc::new(key_of);
    factory(move |_| Table {
        key_of: key_of.clone(),
        rows: IndexMap::default(),
        is_sent: true,
    })
}

/// The rows are saved here, once, and not by each lookup: a changed program may have more lookups.
struct Table<K, R, F> {
    key_of: Arc<F>,
    rows: IndexMap<K, Arc<R>, TableHash>,
    /// Whether the lookups have the rows that were restored.
    is_sent: bool,
}

impl<K: Key, R: Record + Sync, F> Table<K, R, F> {
    fn all_rows(&self) -> Vec<Update<K, R>> {
        let update = |(key, row): (&K, &Arc<R>)| (key.clone(), row.clone());
        self.rows.iter().map(update).collect()
    }

    fn send_restored(&mut self, cx: &mut Context) {
        if !std::mem::replace(&mut self.is_sent, true) {
            cx.emit(Batch::new(self.all_rows()));
        }
    }
}

impl<K: Key, R: Record + Sync, F: Fn(&R) -> Result<K, Failure>> Operator for Table<K, R, F> {
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Outcome {
        self.send_restored(cx);
        let (updates, step) = one_for_one(batch, cx, &*self.key_of, |passed, keys| {
            let rows = passed.into_records::<R>().into_iter().map(Arc::new);
            Batch::new::<Update<K, R>>(keys.into_iter().zip(rows).collect())
        });
        self.rows
            .extend(updates.records::<Update<K, R>>().iter().cloned());
        cx.emit(updates);
        Ok(step)
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Outcome {
        self.send_restored(cx);
        cx.forward(signal)
    }

    fn save(&mut self, _: &Context) -> Result<Option<Saved>, StateError> {
        Saved::of(&self.all_rows()).map(Some)
    }

    fn restore(&mut self, saved: &Restore<'_>) -> Result<(), StateError> {
        let rows = saved.locals::<Vec<Update<K, R>>>()?;
        self.rows.extend(rows.into_iter().flatten());
        self.is_sent = false;
        Ok(())
    }
}

/// Copies a table's batch for one more subtask.
pub(crate) fn copy_updates<K: Key, R: Record + Sync>(batch: &Batch) -> Batch {
    Batch::new(batch.records::<Update<K, R>>().to_vec())
}

/// Its second input is the table.
pub(crate) fn lookup<T: Record, K: Key, R: Record + Sync, U: Record>(
    call: impl Fn(&T, &Rows<K, R>) -> Result<U, Failure> + Send + Sync + 'static,
) -> Factory {
    let process: Arc<Process<K, R>> = Arc::new(move |rows, batch, cx| {
        one_for_one(batch, cx, |record| call(record, rows), paired::<T, U>)
    });
    factory(move |_| Lookup {
        rows: Rows::new(),
        process: process.clone(),
    })
}

type Process<K, R> = dyn Fn(&Rows<K, R>, &mut Batch, &mut Context) -> (Batch, Step) + Send + Sync;

struct Lookup<K, R> {
    rows: Rows<K, R>,
    process: Arc<Process<K, R>>,
}

impl<K: Key, R: Record + Sync> Operator for Lookup<K, R> {
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Outcome {
        if batch.input == 1 {
            let updates = batch.take().into_records::<Update<K, R>>();
            updates
                .into_iter()
                .for_each(|update| self.rows.update(update));
            return Ok(Step::Done);
        }
        let (output, step) = (self.process)(&self.rows, batch, cx);
        cx.emit(output);
        Ok(step)
    }
}
