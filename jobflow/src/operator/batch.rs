//! Gathering records into lists.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::{Context, Factory, Operator, Outcome, Signal, Step, factory};
use crate::record::{Batch, Record, Ticket};
use crate::state::{Restore, Saved, StateError};

pub(crate) fn batch<T: Record>(size: usize, max_wait: Duration) -> Factory {
    factory(move |_| Gather::<T> {
        size,
        max_wait,
        list: Vec::new(),
        restored: Vec::new(),
        tickets: Vec::new(),
    })
}

struct Gather<T> {
    size: usize,
    max_wait: Duration,
    list: Vec<T>,
    /// What was waiting at the checkpoint, until it is gathered again.
    restored: Vec<T>,
    /// Those of the records in `list`.
    tickets: Vec<Arc<Ticket>>,
}

impl<T: Record> Gather<T> {
    fn close(&mut self, cx: &mut Context) -> Vec<T> {
        cx.wake_at = None;
        cx.count_ok(self.list.len());
        mem::take(&mut self.list)
    }

    fn emit(&mut self, lists: Vec<Vec<T>>, cx: &mut Context) {
        if !lists.is_empty() {
            let mut batch = Batch::new(lists);
            batch.ticket = Ticket::joining(mem::take(&mut self.tickets));
            cx.emit(batch);
        }
    }

    fn gather(&mut self, records: Vec<T>, cx: &mut Context) {
        let restored = mem::take(&mut self.restored);
        cx.shell.meter.input.add(restored.len());
        let mut lists = Vec::new();
        for record in restored.into_iter().chain(records) {
            if self.list.is_empty() {
                cx.wake_at = cx.shell.now.instant.checked_add(self.max_wait);
            }
            self.list.push(record);
            if self.list.len() == self.size {
                lists.push(self.close(cx));
            }
        }
        self.emit(lists, cx);
    }
}

impl<T: Record> Operator for Gather<T> {
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Outcome {
        self.tickets.extend(batch.ticket.clone());
        self.gather(batch.take().into_records(), cx);
        if self.tickets.is_empty() && !self.list.is_empty() {
            self.tickets.extend(batch.ticket.clone());
        }
        Ok(Step::Done)
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Outcome {
        let is_due = match signal {
            Signal::Tick => self.restored.is_empty(),
            Signal::CaughtUp | Signal::End => true,
            Signal::Halt if self.restored.is_empty() => true,
            // These also come while a lookup further on waits for its table.
            _ => return cx.forward(signal),
        };
        self.gather(Vec::new(), cx);
        if is_due && !self.list.is_empty() {
            let list = self.close(cx);
            self.emit(vec![list], cx);
        }
        cx.forward(signal)
    }

    fn save(&mut self, _: &Context) -> Result<Option<Saved>, StateError> {
        // At most one of them has records.
        match [&self.restored, &self.list]
            .into_iter()
            .find(|list| !list.is_empty())
        {
            Some(list) => Saved::of(list).map(Some),
            None => Ok(Some(Saved::default())),
        }
    }

    fn restore(&mut self, saved: &Restore<'_>) -> Result<(), StateError> {
        let lists = saved.locals::<Vec<T>>()?.into_iter();
        let own = lists.skip(saved.subtask).step_by(saved.subtasks);
        self.restored = own.flatten().collect();
        Ok(())
    }
}
