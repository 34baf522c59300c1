//! How a writer takes records, and rejects those it cannot write.

use std::marker::PhantomData;

use crate::record::{Batch, Record};
use crate::shell::{Failure, Hold, Kind, Shell, guard};

/// The records that are on offer to a writer, in order.
pub struct Intake<'a, T> {
    batch: &'a mut Batch,
    shell: &'a mut Shell,
    hold: Option<Hold>,
    record: PhantomData<fn() -> T>,
}

impl<'a, T: Record> Intake<'a, T> {
    pub(crate) fn new(batch: &'a mut Batch, shell: &'a mut Shell) -> Self {
        Intake {
            batch,
            shell,
            hold: None,
            record: PhantomData,
        }
    }

    pub(crate) fn finish(self) -> Option<Hold> {
        self.hold
    }

    /// Takes all the records as they are.
    pub fn take(&mut self) -> Vec<T> {
        if self.hold.is_some() {
            return Vec::new();
        }
        self.shell.meter.ok.add(self.batch.len());
        self.batch.take().into_records()
    }

    /// Takes the records by having `encode` append each to `buffer`. If it fails or panics, what it
    /// appended is removed, and that record is rejected.
    #[inline]
    pub fn encode(
        &mut self,
        buffer: &mut Vec<u8>,
        mut encode: impl FnMut(&T, &mut Vec<u8>) -> Result<(), Failure>,
    ) {
        self.for_each(|record| {
            let start = buffer.len();
            guard(|| encode(record, buffer)).inspect_err(|_| buffer.truncate(start))
        });
    }

    /// Takes the records by calling `write` on each. If it fails or panics, that record is rejected,
    /// so it must not fail for any other reason, such as a full disk.
    #[inline]
    pub fn for_each(&mut self, mut write: impl FnMut(&T) -> Result<(), Failure>) {
        if self.hold.is_some() {
            return;
        }
        let pass = self
            .shell
            .pass(self.batch, |_, record| match write(record) {
                Ok(()) => Ok(true),
                Err(failure) => Err(failure.during(Kind::Encode)),
            });
        self.shell.meter.ok.add(pass.take_passed(self.batch).len());
        self.hold = pass.hold;
    }
}
