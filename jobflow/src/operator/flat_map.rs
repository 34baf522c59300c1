//! Any number of outputs for each record.

use super::{Factory, Step, transform};
use crate::record::{BATCH, Record};
use crate::shell::{Failure, guard};

/// Takes the outputs of one record. If the closure then fails, none of them is emitted.
#[derive(Debug)]
pub struct Collector<'a, T>(&'a mut Vec<T>);

impl<T> Collector<'_, T> {
    /// Adds one output.
    #[inline]
    pub fn push(&mut self, output: T) {
        self.0.push(output);
    }

    /// Adds each of `outputs`.
    #[inline]
    pub fn extend(&mut self, outputs: impl IntoIterator<Item = T>) {
        self.0.extend(outputs);
    }
}

pub(crate) fn flat_map<T: Record, U: Record>(
    call: impl Fn(&T, &mut Collector<'_, U>) -> Result<(), Failure> + Send + Sync + 'static,
) -> Factory {
    transform(move |batch, cx| {
        // With room for the record that takes it past a full batch.
        let mut outputs = Vec::with_capacity(BATCH + BATCH / 8);
        let mut ends = Vec::with_capacity(batch.len());
        let mut barren = 0;
        let pass = cx.shell.pass(batch, |_, record| {
            let start = outputs.len();
            guard(|| call(record, &mut Collector(&mut outputs)))
                .inspect_err(|_| outputs.truncate(start))?;
            barren += usize::from(outputs.len() == start);
            ends.push(outputs.len());
            Ok(outputs.len() < BATCH)
        });
        cx.count_ok(ends.len() - barren);
        cx.count_filtered(barren);
        let output = pass.take_passed(batch).expand(outputs, &ends);
        (output, Step::after(pass, batch))
    })
}
