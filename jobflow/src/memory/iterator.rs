//! The items of an iterator as a source.

use std::sync::Mutex;

use crate::connector::{ConnectorError, Emitter, Reader, Source, Status, Subtask};
use crate::record::Record;
use crate::stream::{Env, Stream};

/// An iterator that panics may not have moved on, and would then make letters for ever.
const MAX_PANICS_IN_A_ROW: u32 = 1000;

impl Env {
    /// The items of an iterator, drawn by one subtask as the flow takes them.
    ///
    /// The iterator shares a thread with operators, so one that waits for its items holds them up;
    /// use a [`Channel`](crate::Channel) for that. If it panics, the dead letter holds the item's
    /// number, from 0.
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
            items: Mutex::new(Some(items)),
        })
    }
}

struct Items<I> {
    items: Mutex<Option<I>>,
    count: Option<u64>,
    is_bounded: bool,
}

impl<I: Iterator<Item: Record> + Send + 'static> Source for Items<I> {
    type Record = I::Item;
    /// How many items have been drawn.
    type Split = usize;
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

    fn splits(&self, _: usize) -> Result<Vec<usize>, ConnectorError> {
        Ok(vec![0])
    }

    fn size(&self, &drawn: &usize) -> Option<u64> {
        Some(self.count?.saturating_sub(drawn as u64))
    }

    fn open(&self, drawn: usize, _: &Subtask) -> Result<Drawing<I>, ConnectorError> {
        let items = self.items.lock().ok().and_then(|mut items| items.take());
        let mut items = items.ok_or("the iterator has already been read")?;
        items.by_ref().take(drawn).for_each(drop);
        Ok(Drawing {
            items,
            drawn,
            panics_in_a_row: 0,
        })
    }
}

struct Drawing<I> {
    items: I,
    drawn: usize,
    panics_in_a_row: u32,
}

impl<I: Iterator<Item: Record> + 'static> Reader for Drawing<I> {
    type Record = I::Item;
    type Split = usize;

    fn poll(&mut self, out: &mut Emitter<'_, I::Item>) -> Result<Status, ConnectorError> {
        let (room, before) = (out.room(), self.drawn);
        let outcome = out.draw(self.items.by_ref().take(room), |place| before + place);
        let (Ok(drawn) | Err(drawn)) = outcome;
        self.drawn += drawn;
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

    fn position(&self) -> usize {
        self.drawn
    }
}
