//! The half of an aggregate that runs before the shuffle.

use std::sync::Arc;

use super::key_by::KeyAccess;
use super::totals::Totals;
use super::{Context, Factory, Operator, Outcome, Signal, Step, factory};
use crate::aggregate::Aggregate;
use crate::record::{Batch, Key, Record};
use crate::shell::Failure;

/// Beyond this many keys the partials are sent on, or every subtask would come to hold every key.
/// It is the most that a table of 2^18 slots takes, less a batch.
const MAX_KEYS: usize = 228_000;

pub(crate) fn combine<K: Key, T: Record, A: Aggregate>(
    keys: KeyAccess<K, T>,
    lift: impl Fn(&T) -> Result<A, Failure> + Send + Sync + 'static,
) -> Factory {
    let lift = Arc::new(lift);
    factory(move || Combine {
        keys: keys.clone(),
        lift: lift.clone(),
        totals: Totals::default(),
    })
}

struct Combine<K, T, A, F> {
    keys: KeyAccess<K, T>,
    lift: Arc<F>,
    totals: Totals<K, A>,
}

impl<K: Key, T: Record, A: Aggregate, F: Fn(&T) -> Result<A, Failure>> Operator
    for Combine<K, T, A, F>
{
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Outcome {
        let (key_of, lift, totals) = (self.keys.of(batch), &*self.lift, &mut self.totals);
        let pass = cx.shell.pass(batch, move |row, record| {
            totals.add(key_of(row, record)?, lift(record)?);
            Ok(true)
        });
        cx.count_ok(pass.take_passed(batch).len());
        if self.totals.len() > MAX_KEYS {
            self.totals.send(cx);
        }
        Ok(Step::after(pass, batch))
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Outcome {
        if signal == Signal::End {
            self.totals.send(cx);
        }
        cx.forward(signal)
    }
}
