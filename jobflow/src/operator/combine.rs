//! The half of an aggregate that runs before the shuffle.

use std::sync::Arc;

use super::key_by::KeyAccess;
use super::totals::{MAX_KEYS, Parcel, Totals};
use super::{Context, Factory, Operator, Outcome, Signal, Step, factory};
use crate::aggregate::Aggregate;
use crate::record::{Batch, Key, Record};
use crate::shell::Failure;

pub(crate) fn combine<K: Key, T: Record, A: Aggregate>(
    keys: KeyAccess<K, T>,
    lift: impl Fn(&T) -> Result<A, Failure> + Send + Sync + 'static,
) -> Factory {
    let lift = Arc::new(lift);
    factory(move |_| Combine {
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

impl<K: Key, T, A: Aggregate, F> Combine<K, T, A, F> {
    fn send(&mut self, cx: &mut Context) {
        let mut parcel = Parcel::new();
        self.totals.send(None, &mut parcel, cx);
        parcel.emit(cx);
    }
}

impl<K: Key, T: Record, A: Aggregate, F: Fn(&T) -> Result<A, Failure>> Operator
    for Combine<K, T, A, F>
{
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Outcome {
        let pass = self
            .totals
            .add_all(batch, &self.keys.of(batch), &*self.lift, cx);
        cx.count_ok(pass.drop_passed(batch));
        if self.totals.len() > MAX_KEYS {
            self.send(cx);
        }
        Ok(Step::after(pass, batch))
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Outcome {
        if signal.precedes_save() {
            self.send(cx);
        }
        cx.forward(signal)
    }
}
