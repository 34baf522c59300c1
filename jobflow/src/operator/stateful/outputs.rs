//! What `process` has emitted, on its main output and its side outputs.

use std::any::Any;
use std::marker::PhantomData;
use std::{fmt, mem};

use crate::operator::Context;
use crate::record::{Batch, Record};

/// Names a further output of [`process`](crate::KeyedStream::process), with records of type `V`.
/// [`Env::side_output`](crate::Env::side_output) makes one.
pub struct SideOutput<V> {
    id: usize,
    record: PhantomData<fn(V) -> V>,
}

impl<V: Record> SideOutput<V> {
    pub(crate) fn new(id: usize) -> Self {
        let record = PhantomData;
        SideOutput { id, record }
    }

    pub(crate) fn spec(self) -> SideSpec {
        SideSpec {
            id: self.id,
            new_rows: || Box::new(Vec::<V>::new()),
        }
    }
}

impl<V> Clone for SideOutput<V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<V> Copy for SideOutput<V> {}

impl<V> fmt::Debug for SideOutput<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SideOutput").field(&self.id).finish()
    }
}

/// A [`SideOutput`] with its type erased.
#[derive(Clone, Copy)]
pub(crate) struct SideSpec {
    pub(crate) id: usize,
    new_rows: fn() -> Box<dyn Rows>,
}

trait Rows: Any {
    fn len(&self) -> usize;
    fn truncate(&mut self, length: usize);
    fn take_batch(&mut self) -> Batch;
}

impl<V: Record> Rows for Vec<V> {
    fn len(&self) -> usize {
        Vec::len(self)
    }

    fn truncate(&mut self, length: usize) {
        Vec::truncate(self, length);
    }

    fn take_batch(&mut self) -> Batch {
        Batch::new(mem::take(self))
    }
}

/// The rows of one port that calls which succeeded have left.
#[derive(Default)]
struct Kept {
    rows: usize,
    times: Vec<i64>,
}

impl Kept {
    /// Returns how many rows the call added.
    #[inline]
    fn settle(
        &mut self,
        rows: &mut (impl Rows + ?Sized),
        succeeded: bool,
        time: Option<i64>,
    ) -> usize {
        if !succeeded {
            rows.truncate(self.rows);
        }
        if let Some(time) = time {
            self.times.resize(rows.len(), time);
        }
        rows.len() - mem::replace(&mut self.rows, rows.len())
    }

    fn emit(&mut self, rows: &mut (impl Rows + ?Sized), port: usize, cx: &mut Context) {
        if self.rows > 0 {
            cx.emit_to(port, rows.take_batch().with_times(mem::take(self).times));
        }
    }
}

pub(super) struct Outputs<U> {
    pub(super) main: Vec<U>,
    kept: Kept,
    sides: Vec<(usize, Box<dyn Rows>, Kept)>,
    /// On all ports together.
    pub(super) length: usize,
}

impl<U> Outputs<U> {
    pub(super) fn side<V: Record>(&mut self, side: SideOutput<V>) -> Option<&mut Vec<V>> {
        let (_, rows, _) = self.sides.iter_mut().find(|known| known.0 == side.id)?;
        (&mut **rows as &mut dyn Any).downcast_mut()
    }
}

impl<U: Record> Outputs<U> {
    pub(super) fn new(sides: &[SideSpec]) -> Self {
        let side = |spec: &SideSpec| (spec.id, (spec.new_rows)(), Kept::default());
        Outputs {
            main: Vec::new(),
            kept: Kept::default(),
            sides: sides.iter().map(side).collect(),
            length: 0,
        }
    }

    /// Ends a call: gives its outputs their event time, or drops them.
    #[inline]
    pub(super) fn settle(&mut self, succeeded: bool, time: Option<i64>) {
        self.length += self.kept.settle(&mut self.main, succeeded, time);
        for (_, rows, kept) in &mut self.sides {
            self.length += kept.settle(&mut **rows, succeeded, time);
        }
    }

    pub(super) fn emit(&mut self, cx: &mut Context) {
        self.length = 0;
        self.kept.emit(&mut self.main, 0, cx);
        for (port, (_, rows, kept)) in (1..).zip(&mut self.sides) {
            kept.emit(&mut **rows, port, cx);
        }
    }
}
