//! Gathering records into lists.

use std::mem;
use std::time::Duration;

use super::{Context, Factory, Operator, Outcome, Signal, Step, factory};
use crate::record::{Batch, Record};

pub(crate) fn batch<T: Record>(size: usize, max_wait: Duration) -> Factory {
    factory(move |_| Gather::<T> {
        size,
        max_wait,
        list: Vec::new(),
    })
}

struct Gather<T> {
    size: usize,
    max_wait: Duration,
    list: Vec<T>,
}

impl<T: Record> Gather<T> {
    fn close(&mut self, cx: &mut Context) -> Vec<T> {
        cx.wake_at = None;
        cx.count_ok(self.list.len());
        mem::take(&mut self.list)
    }
}

impl<T: Record> Operator for Gather<T> {
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Outcome {
        let mut lists = Vec::new();
        for record in batch.take().into_records() {
            if self.list.is_empty() {
                cx.wake_at = cx.shell.now.instant.checked_add(self.max_wait);
            }
            self.list.push(record);
            if self.list.len() == self.size {
                lists.push(self.close(cx));
            }
        }
        cx.emit(Batch::new(lists));
        Ok(Step::Done)
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Outcome {
        if signal != Signal::Flush && !self.list.is_empty() {
            let list = self.close(cx);
            cx.emit(Batch::new(vec![list]));
        }
        cx.forward(signal)
    }
}
