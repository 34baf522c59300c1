//! The items of an iterator as a source.

use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use crate::connector::{ConnectorError, Emitter, Reader, Source, Status, Subtask};
use crate::record::{Record, stable_hash};
use crate::shell::guard;
use crate::stream::{Env, Stream};
use crate::sync::lock;

/// An iterator that panics may not have moved on, and would then make letters for ever.
const MAX_PANICS_IN_A_ROW: u32 = 1000;

impl Env {
    /// The items of an iterator, drawn by one subtask as the flow takes them.
    ///
    /// The iterator shares a thread with operators, so one that waits for its items holds them up;
    /// use a [`Channel`](crate::Channel) for that. If it panics, the dead letter holds the item's
    /// number, from 0.
    ///
    /// A run that is resumed draws the items before its checkpoint again and drops them. It is
    /// refused if they are not the same.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter(1..=3)
    /// # } => [1, 2, 3]);
    /// ```
    #[track_caller]
    pub fn from_iter<I>(&self, items: I) -> Stream<I::Item>
    where
        I: IntoIterator<Item: Record, IntoIter: Send + 'static>,
    {
        let items = items.into_iter();
        let (least, most) = items.size_hint();
        self.source(Items {
            count: most.filter(|&most| most == least).map(|count| count as u64),
            // How `0..` and `repeat` say that they never end.
            is_bounded: (least, most) != (usize::MAX, None),
            items: Mutex::new(Some(Drawing {
                items,
                position: Drawn::default(),
                panics_in_a_row: 0,
            })),
        })
    }
}

struct Items<I> {
    items: Mutex<Option<Drawing<I>>>,
    count: Option<u64>,
    is_bounded: bool,
}

impl<I: Iterator<Item: Record> + Send + 'static> Source for Items<I> {
    type Record = I::Item;
    type Split = Drawn;
    type Reader = Drawing<I>;

    fn describe(&self) -> String {
        "an iterator".to_owned()
    }

    fn is_bounded(&self) -> bool {
        self.is_bounded
    }

    fn max_parallelism(&self) -> usize {
        1
    }

    fn splits(&self, _: usize) -> Result<Vec<Drawn>, ConnectorError> {
        Ok(vec![Drawn::default()])
    }

    fn resume(&self, positions: &[Drawn]) -> Result<(), ConnectorError> {
        let mut drawing = self.take()?;
        let (items, reached) = (&mut drawing.items, &mut drawing.position);
        let wanted = positions.first().copied().unwrap_or_default();
        while reached.count < wanted.count {
            // A panic was one item then, too.
            match guard(|| Ok(items.next())) {
                Ok(Some(item)) => reached.digest(&item),
                Ok(None) => break,
                Err(_) => {}
            }
            reached.count += 1;
        }
        reached.total = wanted.total.and(self.count);
        if *reached != wanted {
            return Err(
                "the iterator does not give the items that it gave before; start anew".into(),
            );
        }
        *lock(&self.items) = Some(drawing);
        Ok(())
    }

    fn size(&self, drawn: &Drawn) -> Option<u64> {
        Some(self.count?.saturating_sub(drawn.count as u64))
    }

    fn open(&self, _: Drawn, _: &Subtask) -> Result<Drawing<I>, ConnectorError> {
        let mut drawing = self.take()?;
        drawing.position.total = self.count;
        Ok(drawing)
    }
}

impl<I> Items<I> {
    fn take(&self) -> Result<Drawing<I>, &'static str> {
        let items = self.items.lock().ok().and_then(|mut items| items.take());
        items.ok_or("the iterator has already been read")
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Drawn {
    count: usize,
    /// Of the items so far. Nothing else could tell that an iterator has changed.
    hash: u64,
    /// How many it has in all, if it says.
    total: Option<u64>,
}

impl Drawn {
    #[inline]
    fn digest(&mut self, item: &impl Record) {
        // An item that cannot be serialized still flows, until something has to store it.
        let hash = guard(|| Ok(stable_hash(item))).unwrap_or_default();
        // In few steps, as each item's must wait for those of the one before.
        self.hash = (self.hash.rotate_left(23) ^ hash).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    }
}

struct Drawing<I> {
    items: I,
    position: Drawn,
    panics_in_a_row: u32,
}

impl<I: Iterator<Item: Record> + 'static> Reader for Drawing<I> {
    type Record = I::Item;
    type Split = Drawn;

    fn poll(&mut self, out: &mut Emitter<'_, I::Item>) -> Result<Status, ConnectorError> {
        let (room, before) = (out.room(), self.position.count);
        let items = self
            .items
            .by_ref()
            .take(room)
            .inspect(|item| self.position.digest(item));
        let outcome = out.draw(items, |place| before + place);
        let (Ok(drawn) | Err(drawn)) = outcome;
        self.position.count += drawn;
        out.advance(drawn);
        self.panics_in_a_row = if outcome == Err(1) {
            self.panics_in_a_row + 1
        } else {
            0
        };
        if self.panics_in_a_row == MAX_PANICS_IN_A_ROW {
            return Err(
                format!("the iterator has panicked {MAX_PANICS_IN_A_ROW} times in a row").into(),
            );
        }
        Ok(if outcome.is_ok() && drawn < room {
            Status::Ended
        } else {
            Status::Ready
        })
    }

    fn position(&self) -> Drawn {
        self.position
    }
}
