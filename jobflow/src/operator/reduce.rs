//! Folding each key's records into one.
//!
//! It is not combined before the shuffle: a failure there would cost a partial result, which is
//! many records.

use std::mem;
use std::sync::Arc;

use hashbrown::{HashMap, hash_map};

use super::key_by::KeyAccess;
use super::{Context, Factory, Operator, Outcome, Signal, Step, factory};
use crate::record::{BATCH, Batch, Key, Record};
use crate::shell::Failure;

pub(crate) fn reduce<K: Key, T: Record + Clone>(
    keys: KeyAccess<K, T>,
    call: impl Fn(&T, &T) -> Result<T, Failure> + Send + Sync + 'static,
) -> Factory {
    let call = Arc::new(call);
    factory(move || Reduce {
        keys: keys.clone(),
        call: call.clone(),
        values: HashMap::new(),
        results: None,
    })
}

struct Reduce<K, T, F> {
    keys: KeyAccess<K, T>,
    call: Arc<F>,
    values: HashMap<K, T>,
    /// What is left to emit, once the input has ended.
    results: Option<hash_map::IntoIter<K, T>>,
}

impl<K: Key, T: Record + Clone, F: Fn(&T, &T) -> Result<T, Failure>> Operator for Reduce<K, T, F> {
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Outcome {
        let (key_of, call, values) = (self.keys.of(batch), &*self.call, &mut self.values);
        let pass = cx.shell.pass(batch, move |row, record| {
            let key = key_of(row, record)?;
            match values.get_mut(key) {
                Some(value) => *value = call(value, record)?,
                None => drop(values.insert(key.clone(), record.clone())),
            }
            Ok(true)
        });
        cx.count_ok(pass.take_passed(batch).len());
        Ok(Step::after(pass, batch))
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Outcome {
        if signal == Signal::End {
            let results = self
                .results
                .get_or_insert_with(|| mem::take(&mut self.values).into_iter());
            cx.emit(Batch::new(results.take(BATCH).collect()));
            if results.len() > 0 {
                return Ok(Step::Again);
            }
        }
        cx.forward(signal)
    }
}
