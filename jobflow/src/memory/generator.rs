//! Records computed from their index, on every subtask at once.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::connector::{ConnectorError, Emitter, Reader, Source, Status, Subtask};
use crate::record::Record;

/// A parallel source that calls a closure with each index from 0.
///
/// Subtask `p` of `P` makes the records `p`, `p + P`, and so on, in that order. If the closure
/// panics, the dead letter holds the index.
///
/// ```
/// # jobflow::__doc_flow!(|env| {
/// env.source(Generator::new(3, |i| format!("order-{i}")))
/// # } => ["order-0", "order-1", "order-2"]);
/// ```
pub struct Generator<F> {
    count: Option<u64>,
    make: Arc<F>,
}

impl<T: Record, F: Fn(u64) -> T + Send + Sync + 'static> Generator<F> {
    /// The records with the indices below `count`.
    pub fn new(count: u64, make: F) -> Self {
        Generator {
            count: Some(count),
            make: Arc::new(make),
        }
    }

    /// Records without end, as fast as the flow takes them.
    pub fn endless(make: F) -> Self {
        Generator {
            count: None,
            make: Arc::new(make),
        }
    }
}

/// The indices `next`, `next + step`, and so on, below `end`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Indices {
    next: u64,
    step: u64,
    end: u64,
}

impl Indices {
    fn len(&self) -> u64 {
        self.end.saturating_sub(self.next).div_ceil(self.step)
    }
}

impl<T: Record, F: Fn(u64) -> T + Send + Sync + 'static> Source for Generator<F> {
    type Record = T;
    type Split = Indices;
    type Reader = Generating<F>;

    fn describe(&self) -> String {
        match self.count {
            Some(count) => format!("{count} generated records"),
            None => "endless generated records".to_owned(),
        }
    }

    fn is_bounded(&self) -> bool {
        self.count.is_some()
    }

    fn splits(&self, parallelism: usize) -> Result<Vec<Indices>, ConnectorError> {
        let (step, end) = (parallelism as u64, self.count.unwrap_or(u64::MAX));
        Ok((0..step).map(|next| Indices { next, step, end }).collect())
    }

    fn resume(&self, positions: &[Indices]) -> Result<(), ConnectorError> {
        match positions
            .iter()
            .all(|split| split.end == self.count.unwrap_or(u64::MAX))
        {
            true => Ok(()),
            false => Err("the number of records to generate has changed".into()),
        }
    }

    fn size(&self, split: &Indices) -> Option<u64> {
        self.count.map(|_| split.len())
    }

    fn open(&self, indices: Indices, _: &Subtask) -> Result<Generating<F>, ConnectorError> {
        let make = self.make.clone();
        Ok(Generating { indices, make })
    }
}

/// Reads one split of a [`Generator`].
pub struct Generating<F> {
    indices: Indices,
    make: Arc<F>,
}

impl<T: Record, F: Fn(u64) -> T + 'static> Reader for Generating<F> {
    type Record = T;
    type Split = Indices;

    fn poll(&mut self, out: &mut Emitter<'_, T>) -> Result<Status, ConnectorError> {
        let Indices { next, step, .. } = self.indices;
        let count = self.indices.len().min(out.room() as u64) as usize;
        let index = move |place: usize| next + place as u64 * step;
        let make = &*self.make;
        let (Ok(drawn) | Err(drawn)) =
            out.draw((0..count).map(move |place| make(index(place))), index);
        out.advance(drawn);
        self.indices.next = next.saturating_add(drawn as u64 * step);
        Ok(if self.indices.len() == 0 {
            Status::Ended
        } else {
            Status::Ready
        })
    }

    fn position(&self) -> Indices {
        self.indices
    }
}
