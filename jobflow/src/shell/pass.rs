//! The loop in which every operator calls users' code on a batch.

use std::mem;

use super::{Failure, Hold, Shell, Subject, guard};
use crate::record::{Batch, Record};

/// How far a pass over a batch got.
#[must_use]
pub(crate) struct Pass {
    /// The records before this one have been dealt with.
    reached: usize,
    /// Those of them that failed and have their outcome.
    failed: Vec<usize>,
    /// Why the next record could not be dealt with.
    pub(crate) hold: Option<Hold>,
}

impl Shell {
    /// Calls `call` with each record and its row, for as long as it returns `true`.
    ///
    /// A call that fails must leave nothing behind: it may be made again.
    #[inline(always)]
    pub(crate) fn pass<'b, T: Record>(
        &mut self,
        batch: &'b Batch,
        mut call: impl FnMut(usize, &'b T) -> Result<bool, Failure>,
    ) -> Pass {
        let records = batch.records::<T>();
        let mut pass = Pass {
            reached: records.len(),
            failed: Vec::new(),
            hold: None,
        };
        // A record that waited for a retry is the first of what was left of its batch.
        let earlier_attempts = mem::take(&mut self.failed_attempts);
        let mut row = 0;
        while row < records.len() {
            // One guard for a whole run of records leaves the loop's state in registers.
            let outcome = guard(|| {
                let run = &records[..self.approach_run(records, row)?];
                while let Some(record) = run.get(row) {
                    let goes_on = call(row, record)?;
                    row += 1;
                    if !goes_on {
                        return Ok(false);
                    }
                }
                Ok(true)
            });
            let failure = match outcome {
                Ok(true) => continue,
                Ok(false) => break,
                Err(failure) => failure,
            };
            let attempt = 1 + if row == 0 { earlier_attempts } else { 0 };
            pass.hold = self.settle_row::<T>(failure, attempt, batch, row).err();
            if pass.hold.is_some() {
                break;
            }
            pass.failed.push(row);
            row += 1;
            if self.must_reopen {
                break;
            }
        }
        self.withdraw();
        pass.reached = row;
        pass
    }

    /// A [`pass`](Self::pass) that gives the value of each call that succeeded.
    #[inline(always)]
    pub(crate) fn collect<'b, T: Record, V>(
        &mut self,
        batch: &'b Batch,
        mut call: impl FnMut(usize, &'b T) -> Result<V, Failure>,
    ) -> (Vec<V>, Pass) {
        let length = batch.records::<T>().len();
        let mut values = Vec::with_capacity(length);
        // Against `push`, this gains 8% on the `chain` benchmark.
        let (places, mut made) = (&mut values.spare_capacity_mut()[..length], 0);
        let pass = self.pass(batch, |row, record| {
            places[made].write(call(row, record)?);
            made += 1;
            Ok(true)
        });
        // SAFETY: `made` counts a place only after it is written, so the first `made` are, however
        // many calls failed or panicked.
        unsafe { values.set_len(made) };
        (values, pass)
    }

    #[cold]
    #[inline(never)]
    fn settle_row<T: Record>(
        &mut self,
        failure: Failure,
        attempt: u32,
        batch: &Batch,
        row: usize,
    ) -> Result<(), Hold> {
        self.settle(&failure, attempt, &|| Subject::row::<T>(batch, row))
    }
}

impl Pass {
    /// Takes the records that have been dealt with out of `batch`, and returns those whose call
    /// succeeded.
    pub(crate) fn take_passed(&self, batch: &mut Batch) -> Batch {
        let mut passed = batch.split_front(self.reached);
        if !self.failed.is_empty() {
            let mut keep = vec![true; self.reached];
            self.failed.iter().for_each(|&row| keep[row] = false);
            passed.retain(&keep);
        }
        passed
    }
}
