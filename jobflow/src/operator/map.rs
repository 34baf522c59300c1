//! Operators that make one output of each record.

use std::sync::Arc;

use super::{Context, Factory, Fatal, Operator, Outcome, Step, transform};
use crate::record::{Batch, Record};
use crate::shell::{Failure, guard};

/// Calls `call` on each record, and has `assemble` make a batch of those that passed and their values.
#[inline(always)]
pub(super) fn one_for_one<T: Record, V>(
    batch: &mut Batch,
    cx: &mut Context,
    call: impl FnMut(&T) -> Result<V, Failure>,
    assemble: impl FnOnce(Batch, Vec<V>) -> Batch,
) -> (Batch, Step) {
    let (values, pass) = cx.shell.collect_simple(batch, call);
    cx.count_ok(values.len());
    let output = assemble(pass.take_passed(batch), values);
    (output, Step::after(pass, batch))
}

pub(crate) fn map<T: Record, U: Record>(
    call: impl Fn(&T) -> Result<U, Failure> + Send + Sync + 'static,
) -> Factory {
    transform(move |batch, cx| one_for_one(batch, cx, &call, Batch::with_records))
}

pub(crate) fn enrich<T: Record, U: Record>(
    call: impl Fn(&T) -> Result<U, Failure> + Send + Sync + 'static,
) -> Factory {
    transform(move |batch, cx| one_for_one(batch, cx, &call, paired::<T, U>))
}

pub(super) fn paired<T: Record, U: Record>(passed: Batch, values: Vec<U>) -> Batch {
    passed.map_records(|records: Vec<T>| records.into_iter().zip(values).collect())
}

pub(crate) fn inspect<T: Record>(
    call: impl Fn(&T) -> Result<(), Failure> + Send + Sync + 'static,
) -> Factory {
    transform(move |batch, cx| one_for_one(batch, cx, &call, |passed, _| passed))
}

pub(crate) fn map_with<T: Record, U: Record, R: 'static>(
    open: impl Fn() -> Result<R, Failure> + Send + Sync + 'static,
    call: impl Fn(&mut R, &T) -> Result<U, Failure> + Send + Sync + 'static,
) -> Factory {
    type Process<R> = dyn Fn(&mut R, &mut Batch, &mut Context) -> (Batch, Step) + Send + Sync;

    type Open<R> = dyn Fn() -> Result<R, Failure> + Send + Sync;

    struct MapWith<R> {
        /// `None` after a restart, until the next record.
        resource: Option<R>,
        open: Arc<Open<R>>,
        process: Arc<Process<R>>,
    }

    impl<R> Operator for MapWith<R> {
        fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Outcome {
            let mut resource = match self.resource.take() {
                Some(resource) => resource,
                None => guard(&*self.open).map_err(Fatal::Failed)?,
            };
            cx.shell.has_resource = true;
            let (output, step) = (self.process)(&mut resource, batch, cx);
            cx.emit(output);
            self.resource = (!std::mem::take(&mut cx.shell.must_reopen)).then_some(resource);
            Ok(step)
        }
    }

    let open: Arc<Open<R>> = Arc::new(open);
    let process: Arc<Process<R>> = Arc::new(move |resource, batch, cx| {
        one_for_one(
            batch,
            cx,
            |record| call(resource, record),
            Batch::with_records,
        )
    });
    Arc::new(move |_| {
        Ok(Box::new(MapWith {
            resource: Some(guard(&*open).map_err(Fatal::Failed)?),
            open: open.clone(),
            process: process.clone(),
        }))
    })
}
