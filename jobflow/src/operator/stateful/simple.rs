//! Stateful operators that have no timers and at most one output for each record.

use std::marker::PhantomData;
use std::sync::Arc;

use super::{Behaviour, Times, stateful, time_of};
use crate::operator::key_by::KeyAccess;
use crate::operator::{Context, Factory, Step};
use crate::record::{Batch, Key, Record};
use crate::shell::Failure;
use crate::state::{Changes, State, States};

pub(crate) fn map_with_state<K: Key, S: State + Default, T: Record, U: Record>(
    keys: KeyAccess<K, T>,
    call: impl Fn(&mut S, &T) -> Result<U, Failure> + Send + Sync + 'static,
) -> Factory {
    let call = move |state: &mut S, record: &T, _: &mut Changes| call(state, record);
    each_record(keys, call, |passed, values, cx| {
        cx.count_ok(passed.len());
        passed.with_records(values)
    })
}

pub(crate) fn dedup<K: Key, T: Record>(keys: KeyAccess<K, T>) -> Factory {
    let is_first = |is_seen: &mut bool, _: &T, changes: &mut Changes| {
        // Or a key that keeps coming would be kept out for ever.
        changes.keeps_expiry = true;
        Ok(!std::mem::replace(is_seen, true))
    };
    each_record(keys, is_first, |mut passed, keep, cx| {
        passed.retain(&keep);
        cx.count_ok(passed.len());
        cx.count_filtered(keep.len() - passed.len());
        passed.map_records(|records: Vec<T>| records)
    })
}

/// Makes the output of the records that passed and their values, and counts them.
type Assemble<V> = fn(Batch, Vec<V>, &Context) -> Batch;

fn each_record<K: Key, S: State + Default, T: Record, V: 'static>(
    keys: KeyAccess<K, T>,
    call: impl Fn(&mut S, &T, &mut Changes) -> Result<V, Failure> + Send + Sync + 'static,
    assemble: Assemble<V>,
) -> Factory {
    let call = Arc::new(call);
    stateful(move |_| EachRecord {
        keys: keys.clone(),
        call: call.clone(),
        assemble,
        state: PhantomData,
    })
}

struct EachRecord<K, S, T, V, F> {
    keys: KeyAccess<K, T>,
    call: Arc<F>,
    assemble: Assemble<V>,
    state: PhantomData<S>,
}

impl<K: Key, S: State + Default, T: Record, V: 'static, F> Behaviour<K, S>
    for EachRecord<K, S, T, V, F>
where
    F: Fn(&mut S, &T, &mut Changes) -> Result<V, Failure> + 'static,
{
    fn on_records(
        &mut self,
        states: &mut States<K, S>,
        _: Times,
        batch: &mut Batch,
        cx: &mut Context,
    ) -> Step {
        let keys = self.keys.of(batch);
        let guesses = states.guess(&keys.known);
        let (key_of, guess, call) = (keys.by_row(), guesses.by_row(), &*self.call);
        let (times, wall) = (&batch.times[..], cx.shell.now.wall);
        let (values, pass) = match states.bare() {
            Some(mut states) => cx.shell.collect(batch, move |row, record| {
                let call = |state: &mut S, changes: &mut Changes| call(state, record, changes);
                let key = (key_of(row, record)?, guess(row));
                states.update(key, &mut Changes::default(), call)
            }),
            None => cx.shell.collect(batch, move |row, record| {
                let call = |state: &mut S, changes: &mut Changes| call(state, record, changes);
                let key = (key_of(row, record)?, guess(row));
                states.update(key, time_of(times, row, wall), call)
            }),
        };
        let output = (self.assemble)(pass.take_passed(batch), values, cx);
        cx.emit(output);
        Step::after(pass, batch)
    }
}
