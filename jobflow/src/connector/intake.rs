//! How a writer takes records, and rejects those it cannot write.

use std::marker::PhantomData;
use std::task::Waker;

use super::{Outbox, Receipt};
use crate::record::{Batch, Record};
use crate::shell::{Failure, Hold, Kind, Shell, guard};

/// The records that are on offer to a writer, in order.
pub struct Intake<'a, T> {
    batch: &'a mut Batch,
    shell: &'a mut Shell,
    outbox: &'a mut Outbox,
    /// Has the outbox looked at.
    bell: &'a Waker,
    hold: Option<Hold>,
    record: PhantomData<fn() -> T>,
}

impl<'a, T: Record> Intake<'a, T> {
    pub(crate) fn new(
        batch: &'a mut Batch,
        shell: &'a mut Shell,
        outbox: &'a mut Outbox,
        bell: &'a Waker,
    ) -> Self {
        Intake {
            batch,
            shell,
            outbox,
            bell,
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
        encode: impl FnMut(&T, &mut Vec<u8>) -> Result<(), Failure>,
    ) {
        self.for_each(appending(buffer, encode));
    }

    /// As [`encode`](Self::encode), for a server that may yet reject some of the records. Those that
    /// were encoded stay pending until the receipt is answered.
    #[inline]
    pub fn send(
        &mut self,
        buffer: &mut Vec<u8>,
        encode: impl FnMut(&T, &mut Vec<u8>) -> Result<(), Failure>,
    ) -> Receipt {
        let sent = self.pass(appending(buffer, encode));
        self.outbox.add(sent, self.bell.clone())
    }

    /// Takes the records by calling `write` on each. If it fails or panics, that record is rejected,
    /// so it must not fail for any other reason, such as a full disk.
    #[inline]
    pub fn for_each(&mut self, write: impl FnMut(&T) -> Result<(), Failure>) {
        let written = self.pass(write);
        self.shell.meter.ok.add(written.len());
    }

    /// Returns the records for which `write` succeeded.
    #[inline]
    fn pass(&mut self, mut write: impl FnMut(&T) -> Result<(), Failure>) -> Batch {
        if self.hold.is_some() {
            return self.batch.split_front(0);
        }
        let pass = self
            .shell
            .pass(self.batch, |_, record| match write(record) {
                Ok(()) => Ok(true),
                Err(failure) => Err(failure.during(Kind::Encode)),
            });
        let passed = pass.take_passed(self.batch);
        self.hold = pass.hold;
        passed
    }
}

/// Removes what a call that fails has appended.
#[inline]
fn appending<T>(
    buffer: &mut Vec<u8>,
    mut encode: impl FnMut(&T, &mut Vec<u8>) -> Result<(), Failure>,
) -> impl FnMut(&T) -> Result<(), Failure> {
    move |record| {
        let start = buffer.len();
        guard(|| encode(record, buffer)).inspect_err(|_| buffer.truncate(start))
    }
}
