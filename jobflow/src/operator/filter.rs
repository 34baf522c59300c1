//! Operators that keep some records and drop the others.

use super::{Context, Factory, Step, transform};
use crate::record::{Batch, Record};
use crate::shell::Failure;

/// Takes out the records for which `keep` holds.
#[inline(always)]
fn sift<T: Record>(
    batch: &mut Batch,
    cx: &mut Context,
    keep: impl FnMut(&T) -> Result<bool, Failure>,
) -> (Batch, Step) {
    let (mask, pass) = cx.shell.collect_simple(batch, keep);
    let mut kept = pass.take_passed(batch);
    kept.retain(&mask);
    cx.count_ok(kept.len());
    cx.count_filtered(mask.len() - kept.len());
    (kept, Step::after(pass, batch))
}

pub(crate) fn filter<T: Record>(
    keep: impl Fn(&T) -> Result<bool, Failure> + Send + Sync + 'static,
) -> Factory {
    transform(move |batch, cx| sift(batch, cx, &keep))
}

pub(crate) fn filter_map<T: Record, U: Record>(
    call: impl Fn(&T) -> Result<Option<U>, Failure> + Send + Sync + 'static,
) -> Factory {
    transform(move |batch, cx| {
        let mut values = Vec::with_capacity(batch.len());
        let keep = |record: &T| Ok(call(record)?.map(|value| values.push(value)).is_some());
        let (kept, step) = sift(batch, cx, keep);
        (kept.with_records(values), step)
    })
}
