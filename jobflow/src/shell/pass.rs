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
        for (row, record) in records.iter().enumerate() {
            let failure = match guard(|| call(row, record)) {
                Ok(true) => continue,
                Ok(false) => {
                    pass.reached = row + 1;
                    break;
                }
                Err(failure) => failure,
            };
            let attempt = 1 + if row == 0 { earlier_attempts } else { 0 };
            match self.settle(&failure, attempt, &move || Subject::row::<T>(batch, row)) {
                Ok(()) => pass.failed.push(row),
                Err(hold) => {
                    pass.reached = row;
                    pass.hold = Some(hold);
                    break;
                }
            }
        }
        pass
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
