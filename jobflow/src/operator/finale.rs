//! One result for each key, when the input ends.

use std::sync::Arc;

use super::fold::Fold;
use super::key_by::KeyAccess;
use super::{Context, Factory, Operator, Outcome, Signal, Step, factory};
use crate::record::{Batch, Key};
use crate::shell::Subject;
use crate::state::{KeyedMap, Place, Restore, Saved, StateError};

/// Emits `(key, result)`.
pub(crate) fn finale<K: Key, F: Fold>(keys: KeyAccess<K, F::Input>, fold: F) -> Factory {
    let fold = Arc::new(fold);
    factory(move |_| Finale {
        keys: keys.clone(),
        fold: fold.clone(),
        values: KeyedMap::new(),
        results: None,
    })
}

type Results<K, V> = Box<dyn Iterator<Item = (K, V)>>;

struct Finale<K, F: Fold> {
    keys: KeyAccess<K, F::Input>,
    fold: Arc<F>,
    values: KeyedMap<K, F::Value>,
    /// What is left to emit, once the input has ended.
    results: Option<Results<K, F::Value>>,
}

impl<K: Key, F: Fold> Operator for Finale<K, F> {
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Outcome {
        let keys = self.keys.of(batch);
        let guesses = self.values.guess(&keys.known);
        let (key_of, guess) = (keys.by_row(), guesses.by_row());
        let (fold, values) = (&*self.fold, &mut self.values);
        let pass = cx.shell.pass(batch, move |row, record| {
            let key = key_of(row, record)?;
            match values.place(key, guess(row)) {
                Place::Taken(mut taken) => fold.add(taken.value(), record, 0)?,
                Place::Free(free) => _ = free.insert(key.clone(), fold.start(record, 0)?),
            }
            Ok(true)
        });
        cx.count_ok(pass.drop_passed(batch));
        Ok(Step::after(pass, batch))
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Outcome {
        if signal != Signal::End {
            return cx.forward(signal);
        }
        let results = self
            .results
            .get_or_insert_with(|| Box::new(self.values.take_all()));
        let mut output = Vec::new();
        let mut step = None;
        for (key, value) in results.take(F::AT_ONCE) {
            step = Some(Step::Again);
            match self.fold.finish(value) {
                Ok(result) => output.push((key, result)),
                Err(spoiled) => {
                    let subject = || Subject::of(&key);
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

    fn save(&mut self, _: &Context) -> Result<Option<Saved>, StateError> {
        self.values.save(&())
    }

    fn restore(&mut self, saved: &Restore<'_>) -> Result<(), StateError> {
        self.values = KeyedMap::with_capacity(saved.keys());
        saved.entries(|&(), key, value| _ = self.values.insert(key, value))
    }
}
