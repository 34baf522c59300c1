//! Joining two streams by group: both sides are tagged, gathered like one stream, and then paired.

use serde::{Deserialize, Serialize};

use super::key_by::KeyAccess;
use super::{Context, Factory, Operator, Outcome, Step, factory, transform};
use crate::record::{BATCH, Batch, Key, Record, key_groups};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Side<L, R> {
    Left(L),
    Right(R),
}

/// Wraps each record, and puts its key in a column so that both sides' batches are alike.
pub(crate) fn tag<K: Key, T: Record, U: Record>(
    keys: KeyAccess<K, T>,
    wrap: fn(T) -> U,
) -> Factory {
    transform(move |batch, cx| {
        let found = keys.of(batch);
        let key_of = found.by_row();
        let mut keys: Vec<K> = Vec::with_capacity(batch.len());
        let pass = cx.shell.pass(batch, |row, record| {
            keys.push(key_of(row, record)?.clone());
            Ok(true)
        });
        let routed = if cx.routes_by_key { &keys[..] } else { &[] };
        let groups = key_groups(routed);
        let tagged = (pass.take_passed(batch))
            .map_records(|records: Vec<T>| records.into_iter().map(wrap).collect());
        let tagged = tagged.with_keys(keys).with_groups(groups);
        (tagged, Step::after(pass, batch))
    })
}

/// Each left record with each right one, or with `None` if there are none.
pub(crate) fn pairs<L: Clone, R: Clone>(
    group: Vec<Side<L, R>>,
) -> impl Iterator<Item = (L, Option<R>)> {
    let (mut lefts, mut rights) = (Vec::new(), Vec::new());
    for record in group {
        match record {
            Side::Left(left) => lefts.push(left),
            Side::Right(right) => rights.push(right),
        }
    }
    let each = rights.len().max(1);
    (0..lefts.len() * each).map(move |pair| {
        let right = rights.get(pair % each).cloned();
        (lefts[pair / each].clone(), right)
    })
}

/// Emits what `outputs_of` gives for each group, a batch at a time: a hot key has very many pairs.
pub(crate) fn unfold<G: Record, I: Iterator<Item: Record> + 'static>(
    outputs_of: impl Fn(G) -> I + Clone + Send + Sync + 'static,
) -> Factory {
    factory(move |_| Unfold {
        outputs_of: outputs_of.clone(),
        groups: Vec::new().into_iter(),
        times: Vec::new().into_iter(),
        current: None,
    })
}

struct Unfold<G, I, F> {
    outputs_of: F,
    groups: std::vec::IntoIter<G>,
    times: std::vec::IntoIter<i64>,
    current: Option<(I, Option<i64>)>,
}

impl<G: Record, I: Iterator<Item: Record>, F: Fn(G) -> I> Operator for Unfold<G, I, F> {
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Outcome {
        if !batch.is_empty() {
            self.times = std::mem::take(&mut batch.times).into_iter();
            self.groups = batch.take().into_records().into_iter();
        }
        let (mut outputs, mut times) = (Vec::new(), Vec::new());
        let mut step = Step::Again;
        while outputs.len() < BATCH {
            if let Some((rest, time)) = &mut self.current
                && let Some(output) = rest.next()
            {
                outputs.push(output);
                times.extend(*time);
            } else if let Some(group) = self.groups.next() {
                self.current = Some(((self.outputs_of)(group), self.times.next()));
            } else {
                (self.current, step) = (None, Step::Done);
                break;
            }
        }
        cx.emit(Batch::new(outputs).with_times(times));
        Ok(step)
    }
}
