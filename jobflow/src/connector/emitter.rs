//! How a reader hands over records, and input that did not become one.

use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;

use super::Locator;
use crate::record::{Batch, Origins, Record, Ticket, mask};
use crate::shell::{Activity, Directive, Failure, Hold, Kind, Shell, Stored, Subject, Veil, guard};

/// Takes the records of one poll.
///
/// A *mark* is a number of the reader's choosing, such as a line, by which the [`Locator`] finds a
/// record's origin if it fails, here or further on. Within a poll, give all records a mark or none.
pub struct Emitter<'a, T> {
    records: Vec<T>,
    origins: Origins,
    room: usize,
    shell: &'a mut Shell,
    hold: Option<Hold>,
    pub(crate) promised: Option<i64>,
    pub(crate) is_idle: bool,
    pub(crate) is_side_by_side: bool,
    held: Option<Box<dyn Any + Send + Sync>>,
}

impl<'a, T: Record> Emitter<'a, T> {
    pub(crate) fn new(shell: &'a mut Shell, room: usize) -> Self {
        mask::take_met();
        Emitter {
            records: Vec::new(),
            origins: Origins::default(),
            room,
            shell,
            hold: None,
            promised: None,
            is_idle: false,
            is_side_by_side: false,
            held: None,
        }
    }

    pub(crate) fn finish(mut self, is_timed: bool) -> (Batch, Option<Hold>) {
        self.notice_masks();
        let mut batch = Batch::new(self.records);
        if is_timed || self.held.is_some() {
            let (read_at, held) = (self.shell.now.instant, self.held);
            batch.ticket = Some(Arc::new(Ticket { read_at, held }));
        }
        if self.origins.marks.len() == batch.len() {
            batch.origins = self.origins;
        }
        self.shell.meter.input.add(batch.len());
        self.shell.meter.ok.add(batch.len());
        (batch, self.hold)
    }

    /// How many more records, good or bad, this poll may hand over. Ask before each one: a failure
    /// that stops the flow leaves no room.
    #[inline]
    pub fn room(&self) -> usize {
        self.room
    }

    /// Says what the marks of this poll mean. Call it before the first record.
    pub fn locate_with(&mut self, locator: Arc<dyn Locator>) {
        self.origins.locator = Some(locator);
        self.origins.marks.reserve(self.room);
    }

    /// Reports that `amount` more of the split's [`size`](super::Source::size) has been read.
    pub fn advance(&mut self, amount: usize) {
        self.shell.meter.progress.add(amount);
    }

    /// The present, and the wall clock in milliseconds since the epoch. In a test they are the test's.
    pub fn now(&self) -> (Instant, i64) {
        (self.shell.now.instant, self.shell.now.wall)
    }

    /// Whether the flow goes by event time, and so wants splits read side by side. If not, a source
    /// whose splits have an order may read one after another.
    pub fn is_side_by_side(&self) -> bool {
        self.is_side_by_side
    }

    /// Drops `guard` once the records of this poll, and all that is made of them, have an outcome at
    /// every operator. A window, a join or an aggregate is done with a record once it has taken it.
    pub fn hold_until_done(&mut self, guard: impl Any + Send + Sync) {
        self.held = Some(Box::new((self.held.take(), guard)));
    }

    /// Counts ticks that a source which polls has left out.
    pub fn miss_ticks(&mut self, ticks: usize) {
        self.shell.meter.missed_ticks.add(ticks);
    }

    /// Settles the failure of users' code that was to give records, and will be called again. A
    /// letter holds `request`; an outage leaves none.
    pub fn reject_request(&mut self, request: &impl Serialize, failure: &Failure) {
        match self.shell.decide(failure, 1) {
            Directive::Wait => {
                (self.shell).note_retry(Directive::Wait, failure, 1, &|| Subject::of(request));
                self.shell.meter.retries.add(1);
            }
            directive => self.conclude(directive, None, failure, &|| Subject::of(request)),
        }
    }

    /// Promises that after this poll the split has no record with an event time of `time` or less,
    /// in milliseconds since the epoch. Its watermark moves there with no record to move it.
    pub fn promise(&mut self, time: i64) {
        self.promised = self.promised.max(Some(time));
    }

    /// After this poll the split holds no watermark back, until it gives a record or a promise. It is
    /// for a split that only [finds others](super::Reader::take_new_splits).
    pub fn go_idle(&mut self) {
        self.is_idle = true;
    }

    /// Hands over a record that has no origin.
    #[inline(always)]
    pub fn push(&mut self, record: T) {
        if self.hold.is_none() {
            if self.records.capacity() == 0 {
                self.records.reserve(self.room);
            }
            self.records.push(record);
            self.room = self.room.saturating_sub(1);
        }
    }

    /// Hands over the record that `decode` makes of `bytes`. If it fails or panics, the exact bytes
    /// become a dead letter.
    #[inline]
    pub fn decode<'b>(
        &mut self,
        mark: u64,
        bytes: &'b [u8],
        decode: impl FnOnce(&'b [u8]) -> Result<T, Failure>,
    ) {
        let is_careful = self.shell.is_careful();
        if is_careful && let Err(crash) = self.shell.approach(&|| Stored::Raw(bytes.to_vec())) {
            return self.reject(mark, bytes, crash);
        }
        // Pushed in there, as a large record is slow to hand out.
        let decoded = guard(|| {
            self.push(decode(bytes)?);
            Ok(())
        });
        if is_careful {
            self.shell.withdraw();
        }
        match decoded {
            Ok(()) => self.origins.marks.push(mark),
            Err(failure) => self.reject(mark, bytes, failure),
        }
    }

    /// Counts input that is no record and no fault, such as a tombstone, as filtered.
    pub fn pass_over(&mut self) {
        self.shell.meter.input.add(1);
        self.shell.meter.filtered.add(1);
        self.room = self.room.saturating_sub(1);
    }

    /// Makes a dead letter of input that cannot be decoded.
    pub fn reject(&mut self, mark: u64, bytes: &[u8], failure: Failure) {
        let stored = || Stored::Raw(bytes.to_vec());
        self.fail_input(mark, &failure.during(Kind::Decode), &stored);
    }

    /// Makes a dead letter of input that is `length` bytes long, which is over `limit`. The letter
    /// keeps the start of `head`.
    pub fn reject_too_large(&mut self, mark: u64, head: &[u8], length: u64, limit: u64) {
        let message = format!("the record is {length} bytes long, and the limit is {limit}");
        let failure = Failure::of_kind(Kind::TooLarge, message);
        self.fail_input(mark, &failure, &|| Stored::shortened(head, length));
    }

    /// Hands over records that users' code makes as they are drawn, and returns how many were
    /// drawn. Draw no more than there is room for.
    ///
    /// If drawing one panics, drawing ends there, and the count, which includes that one, is the
    /// error. Its dead letter holds what `input_of` makes of its place among `records`.
    #[inline]
    pub fn draw<I: Serialize>(
        &mut self,
        records: impl Iterator<Item = T>,
        input_of: impl Fn(usize) -> I,
    ) -> Result<usize, usize> {
        // An iterator may be waiting for its next item, and cannot be made to pass over one.
        self.shell.meter.pulse.beat(Activity::Outside);
        let before = self.records.len();
        let outcome = guard(|| {
            self.records.extend(records);
            Ok(())
        });
        let made = self.records.len() - before;
        self.room = self.room.saturating_sub(made);
        outcome.map(|()| made).map_err(|failure| {
            self.fail(None, &failure, &|| Subject::of(&input_of(made)));
            made + 1
        })
    }

    /// A type's own decoding may meet masked values that its fields do not show, as behind a `Mutex`.
    fn notice_masks(&mut self) {
        if mask::take_met() {
            self.shell.reads_masked = Some(true);
        }
    }

    /// For input that is no record, in which a masked field could be anywhere.
    #[cold]
    fn fail_input(&mut self, mark: u64, failure: &Failure, input: &dyn Fn() -> Stored) {
        self.notice_masks();
        let is_masked = *(self.shell.reads_masked).get_or_insert_with(mask::has_masked_field::<T>);
        let subject = || Subject::new(input(), is_masked.then_some(Veil::Whole));
        self.fail(Some(mark), failure, &subject);
    }

    #[cold]
    fn fail(&mut self, mark: Option<u64>, failure: &Failure, record: &dyn Fn() -> Subject) {
        if self.hold.is_none() {
            self.conclude(self.shell.decide(failure, 1), mark, failure, record);
        }
    }

    fn conclude(
        &mut self,
        directive: Directive,
        mark: Option<u64>,
        failure: &Failure,
        record: &dyn Fn() -> Subject,
    ) {
        let subject = || Subject {
            origin: mark.and_then(|mark| self.origins.locate(mark)),
            ..record()
        };
        self.shell.uncounted = self.records.len();
        self.shell.meter.input.add(1);
        self.hold = self.shell.conclude(directive, failure, 1, &subject).err();
        self.room = match self.hold {
            Some(_) => 0,
            None => self.room.saturating_sub(1),
        };
    }
}
