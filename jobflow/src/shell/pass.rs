//! The loop in which every operator calls users' code on a batch.

use std::mem;

use super::run::{call_each, fill, fill_vectorized};
use super::{Failure, Hold, Shell, Stored, Subject, guard};
use crate::record::{Batch, Record, column_for, vectorized};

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

/// Calls users' code on the rows from the first number up to the second, and moves the first past
/// each that succeeds. Returns whether the pass is to go on.
type Run<'a> = dyn FnMut(&mut usize, usize) -> Result<bool, Failure> + 'a;

/// The rows of a pass, and how to show one that fails.
struct Rows {
    count: usize,
    stored: fn(&Batch, usize) -> Stored,
    subject: fn(&Batch, usize) -> Subject,
}

impl Rows {
    fn of<T: Record>(count: usize) -> Self {
        Rows {
            count,
            stored: |batch, row| Stored::of(&batch.records::<T>()[row]),
            subject: Subject::row::<T>,
        }
    }
}

impl Shell {
    /// Calls `call` with each record and its row, for as long as it returns `true`.
    ///
    /// A call that fails must leave nothing behind: it may be made again.
    #[inline(always)]
    pub(crate) fn pass<'b, T: Record>(
        &mut self,
        batch: &'b Batch,
        call: impl FnMut(usize, &'b T) -> Result<bool, Failure>,
    ) -> Pass {
        self.pass_first(batch.len(), batch, call)
    }

    /// A [`pass`](Self::pass) over no more than `count` records.
    #[inline(always)]
    pub(crate) fn pass_first<'b, T: Record>(
        &mut self,
        count: usize,
        batch: &'b Batch,
        mut call: impl FnMut(usize, &'b T) -> Result<bool, Failure>,
    ) -> Pass {
        let records = batch.records::<T>();
        self.drive(batch, Rows::of::<T>(count), &mut move |reached, end| {
            call_each(&records[..end], reached, &mut call)
        })
    }

    /// As [`pass`](Self::pass), for a loop so short and hot that it is worth compiling twice.
    #[inline(always)]
    pub(crate) fn pass_simple<'b, T: Record>(
        &mut self,
        batch: &'b Batch,
        mut call: impl FnMut(usize, &'b T) -> Result<bool, Failure>,
    ) -> Pass {
        let records = batch.records::<T>();
        self.drive(
            batch,
            Rows::of::<T>(records.len()),
            &mut move |reached, end| {
                let call = &mut call;
                vectorized(
                    #[inline(always)]
                    move |_| call_each(&records[..end], reached, call),
                )
            },
        )
    }

    /// A [`pass`](Self::pass) that gives the value of each call that succeeded.
    #[inline(always)]
    pub(crate) fn collect<'b, T: Record, V>(
        &mut self,
        batch: &'b Batch,
        mut call: impl FnMut(usize, &'b T) -> Result<V, Failure>,
    ) -> (Vec<V>, Pass) {
        let records = batch.records::<T>();
        let mut values = column_for(records.len());
        let made = &mut values;
        let pass = self.drive(
            batch,
            Rows::of::<T>(records.len()),
            &mut move |reached, end| fill(&records[..end], reached, made, &mut call).map(|()| true),
        );
        (values, pass)
    }

    /// As [`collect`](Self::collect), for calls that may be simple enough to make several at once.
    #[inline(always)]
    pub(crate) fn collect_simple<'b, T: Record, V>(
        &mut self,
        batch: &'b Batch,
        mut call: impl FnMut(&'b T) -> Result<V, Failure>,
    ) -> (Vec<V>, Pass) {
        let records = batch.records::<T>();
        let mut values = column_for(records.len());
        let made = &mut values;
        let pass = self.drive(
            batch,
            Rows::of::<T>(records.len()),
            &mut move |reached, end| {
                fill_vectorized(&records[..end], reached, made, &mut call).map(|()| true)
            },
        );
        (values, pass)
    }

    /// Fails those records of `passed` that `check` refuses, without trying them again. It is for a
    /// check that is quicker on a whole batch, once that has found something. After a hold, the
    /// records from that one on are dropped, and stay pending.
    #[cold]
    pub(crate) fn vet<T: Record>(
        &mut self,
        passed: &mut Batch,
        check: &dyn Fn(&Batch, usize) -> Result<(), Failure>,
    ) -> Option<Hold> {
        let mut keep = vec![false; passed.len()];
        let vetted = keep.iter_mut().enumerate().try_for_each(|(row, keep)| {
            let Err(failure) = guard(|| check(passed, row)) else {
                *keep = true;
                return Ok(());
            };
            let subject = || Subject::row::<T>(passed, row);
            self.conclude(self.decide(&failure, 1), &failure, 1, &subject)
        });
        passed.retain(&keep);
        vetted.err()
    }

    /// It is compiled once, and each operator adds only its innermost loop.
    fn drive(&mut self, batch: &Batch, rows: Rows, run: &mut Run<'_>) -> Pass {
        let length = rows.count;
        let mut pass = Pass {
            reached: 0,
            failed: Vec::new(),
            hold: None,
        };
        // A record that waited for a retry is the first of what was left of its batch.
        let earlier_attempts = mem::take(&mut self.failed_attempts);
        while pass.reached < length {
            let first = pass.reached;
            let outcome = guard(|| {
                let stride = self.approach_run(&|| (rows.stored)(batch, first))?;
                run(&mut pass.reached, length.min(first.saturating_add(stride)))
            });
            let failure = match outcome {
                Ok(true) => continue,
                Ok(false) => break,
                Err(failure) => failure,
            };
            let row = pass.reached;
            let attempt = 1 + if row == 0 { earlier_attempts } else { 0 };
            let subject = || (rows.subject)(batch, row);
            pass.hold = self.settle(&failure, attempt, &subject).err();
            if pass.hold.is_some() {
                break;
            }
            pass.failed.push(row);
            pass.reached += 1;
            if self.must_reopen {
                break;
            }
        }
        self.withdraw();
        pass
    }
}

impl Pass {
    /// Whether each of the first `count` records has succeeded.
    pub(crate) fn is_clean(&self, count: usize) -> bool {
        self.reached >= count && self.failed.is_empty()
    }

    pub(crate) fn has_passed(&self, row: usize) -> bool {
        row < self.reached && self.failed.binary_search(&row).is_err()
    }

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

    /// As `take_passed`, where only the number of those that succeeded is wanted.
    pub(crate) fn drop_passed(&self, batch: &mut Batch) -> usize {
        batch.split_front(self.reached).len() - self.failed.len()
    }
}
