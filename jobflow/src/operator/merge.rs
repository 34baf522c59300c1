//! The half of an aggregate that runs after the shuffle.

use std::mem;

use super::totals::{Partial, Totals};
use super::{Context, Factory, Operator, Outcome, Signal, Step, factory};
use crate::aggregate::Aggregate;
use crate::record::{BATCH, Batch, Key, Record};
use crate::shell::{Stored, Subject};

/// Emits `(key, finish(total))` for each key at the end of the input.
pub(crate) fn merge<K: Key, A: Aggregate, V: Record>(finish: fn(A) -> V) -> Factory {
    factory(move || Merge::<K, A, V> {
        totals: Totals::default(),
        results: None,
        finish,
    })
}

struct Merge<K, A, V> {
    totals: Totals<K, A>,
    /// What is left to emit, once the input has ended.
    results: Option<Box<dyn Iterator<Item = (K, Partial<A>)>>>,
    finish: fn(A) -> V,
}

impl<K: Key, A: Aggregate, V: Record> Operator for Merge<K, A, V> {
    fn process(&mut self, batch: &mut Batch, _: &mut Context) -> Outcome {
        let keys = batch.take_keys::<K>();
        for (key, partial) in keys.into_iter().zip(batch.take().into_records()) {
            self.totals.add_partial(key, partial);
        }
        Ok(Step::Done)
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Outcome {
        if signal != Signal::End {
            return cx.forward(signal);
        }
        let results = self
            .results
            .get_or_insert_with(|| Box::new(mem::take(&mut self.totals).into_partials()));
        let mut output = Vec::new();
        let mut step = None;
        for (key, total) in results.take(BATCH) {
            step = Some(Step::Again);
            match total {
                Ok(total) => output.push((key, (self.finish)(total))),
                Err(spoiled) => {
                    let subject = || Subject::new(Stored::of(&key));
                    if let Err(hold) = cx.shell.settle_once(&spoiled.into_failure(), &subject) {
                        step = Some(Step::Hold(hold));
                        break;
                    }
                }
            }
        }
        cx.emit(Batch::new(output));
        step.map_or_else(|| cx.forward(signal), Ok)
    }
}
