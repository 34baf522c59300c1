//! Windows. One operator keeps each key's slot and fires it on time; a [`Layout`] knows where the
//! windows lie, and a [`Fold`] what their records come to.

mod apply;
mod combine;
mod counted;
mod panes;
mod results;
mod sessions;

use std::hash::BuildHasher;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use apply::apply;
pub(crate) use combine::combine_panes;

use super::fold::Fold;
use super::key_by::KeyAccess;
use super::{Context, Factory, Operator, Outcome, Signal, Step, factory};
use crate::record::{BATCH, Batch, Key, Record, TableHash};
use crate::shell::{Failure, Kind};
use crate::state::{KeyedMap, Place, Restore, Saved, StateError};
use crate::time::{BEFORE_TIME, Booking, Clock, END_OF_TIME, Schedule, Shape, Window, show};
use counted::Counted;
use panes::Panes;
use results::Results;
use sessions::Sessions;

/// Emits a `Windowed<K, F::Output>` for each key and window.
pub(crate) fn windows<K: Key, F: Fold>(
    keys: KeyAccess<K, F::Input>,
    fold: F,
    shape: Shape,
    lateness: i64,
) -> Factory {
    let clock = shape.clock();
    match shape {
        Shape::Grid(grid, _) => laid_out(keys, fold, Panes::new(grid, lateness), clock),
        Shape::Sessions(gap, _) => laid_out(keys, fold, Sessions { gap, lateness }, clock),
        Shape::Counted(grid) => laid_out(keys, fold, Counted::new(grid), clock),
    }
}

fn laid_out<K: Key, F: Fold, L: Layout<F>>(
    keys: KeyAccess<K, F::Input>,
    fold: F,
    layout: L,
    clock: Option<Clock>,
) -> Factory {
    let fold = Arc::new(fold);
    factory(move |_| Windows {
        keys: keys.clone(),
        fold: fold.clone(),
        layout: layout.clone(),
        clock,
        slots: KeyedMap::new(),
        schedule: Schedule::new(),
        watermark: BEFORE_TIME,
    })
}

/// A record, as a layout needs it.
struct Arrival<'a, T> {
    record: &'a T,
    time: i64,
    /// All that was due up to here has been done.
    watermark: i64,
}

trait Layout<F: Fold>: Clone + Send + Sync + 'static {
    /// One key's open windows.
    type Slot: Record + Default;

    /// How long after a window's last time it fires.
    const DELAY: i64 = 0;

    /// Whether a slot usually points to more memory, which `prefetch` reaches.
    fn is_deep(&self) -> bool {
        false
    }

    /// See [`KeyedMap::warm_deeply`].
    fn prefetch(_slot: &Self::Slot, _depth: usize) {}

    /// Adds a record, or fails and changes nothing. Returns when the slot is due on account of it,
    /// or `None` if it belongs in no window.
    fn add(
        &mut self,
        fold: &F,
        slot: &mut Self::Slot,
        arrival: Arrival<'_, F::Input>,
        emit: impl FnMut(Window, F::Value),
    ) -> Result<Option<i64>, Failure>;

    /// Does what is due at `time`, if anything is.
    fn fire(
        &mut self,
        fold: &F,
        slot: &mut Self::Slot,
        time: i64,
        emit: impl FnMut(Window, F::Value),
    );

    /// When the slot is next due, once all is done up to `time`. `None` if it can go.
    fn due_after(&mut self, slot: &Self::Slot, time: i64) -> Option<i64>;
}

#[cold]
pub(super) fn late(time: i64, watermark: i64) -> Failure {
    let message = format!(
        "the record is late: its time is {}, and the watermark is at {}",
        show(time),
        show(watermark)
    );
    Failure::of_kind(Kind::Late, message)
}

#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
struct Booked<S> {
    slot: S,
    #[serde(skip)]
    booking: Booking,
}

struct Windows<K, F: Fold, L: Layout<F>> {
    keys: KeyAccess<K, F::Input>,
    fold: Arc<F>,
    layout: L,
    /// `None` if the windows count records.
    clock: Option<Clock>,
    slots: KeyedMap<K, Booked<L::Slot>>,
    schedule: Schedule<K>,
    /// On its own clock.
    watermark: i64,
}

impl<K: Key, F: Fold, L: Layout<F>> Windows<K, F, L> {
    #[inline(always)]
    fn warm(&self, hashes: impl FnOnce(&TableHash) -> Vec<u64>) {
        match self.layout.is_deep() {
            true => {
                (self.slots).warm_deeply(hashes, |booked, depth| L::prefetch(&booked.slot, depth))
            }
            false => self.slots.warm(hashes),
        }
    }

    /// Fires some of what is due up to `limit`. Returns `None` once all of it is done.
    fn advance(&mut self, limit: i64, cx: &mut Context) -> Option<Step> {
        let fold = &*self.fold;
        let mut results = Results::new();
        let upcoming = self.schedule.upcoming(limit).take(F::AT_ONCE);
        self.warm(|hasher| upcoming.map(|key| hasher.hash_one(key)).collect());
        for _ in 0..BATCH {
            let Some((time, key)) = self.schedule.pop(limit) else {
                break;
            };
            let Place::Taken(mut taken) = self.slots.place(&key) else {
                continue;
            };
            let Booked { slot, booking } = taken.value();
            if !booking.redeem(time) {
                continue;
            }
            self.layout.fire(fold, slot, time, |window, value| {
                results.push(&key, window, fold.finish(value));
            });
            match self.layout.due_after(slot, time) {
                Some(due) => self.schedule.book(booking, due, || key),
                None => taken.remove(),
            }
            if results.len() >= F::AT_ONCE {
                break;
            }
        }
        if let Err(hold) = results.emit(self.clock, cx) {
            return Some(Step::Hold(hold));
        }
        if self.schedule.next().is_some_and(|time| time <= limit) {
            return Some(Step::Again);
        }
        self.watermark = self.watermark.max(limit);
        None
    }

    fn set_alarm(&self, cx: &mut Context) {
        if let (Some(Clock::Wall), Some(time)) = (self.clock, self.schedule.next()) {
            cx.wake_by_wall(time + 1);
        }
    }
}

impl<K: Key, F: Fold, L: Layout<F>> Operator for Windows<K, F, L> {
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Outcome {
        self.warm(|hasher| self.keys.hashes(batch, hasher));
        let (key_of, fold, watermark) = (self.keys.of(batch), &*self.fold, self.watermark);
        let (layout, slots, schedule) = (&mut self.layout, &mut self.slots, &mut self.schedule);
        let times = match self.clock {
            Some(Clock::Event) => &batch.times[..],
            _ => &[],
        };
        // Never late, even if the clock is set back.
        let now = cx.shell.now.wall.max(watermark + 1);
        let mut results = Results::new();
        let mut in_no_window = 0;
        let pass = cx.shell.pass(batch, |row, record| {
            let key = key_of(row, record)?;
            let arrival = Arrival {
                record,
                time: times.get(row).copied().unwrap_or(now),
                watermark,
            };
            let emit = |window, value| results.push(key, window, fold.finish(value));
            // In two arms, so that the compiler knows a new slot to be empty.
            let due = match slots.place(key) {
                Place::Taken(mut taken) => {
                    let Booked { slot, booking } = taken.value();
                    let due = layout.add(fold, slot, arrival, emit)?;
                    due.inspect(|&due| schedule.book(booking, due, || key.clone()))
                }
                Place::Free(free) => {
                    let (mut slot, mut booking) = Default::default();
                    layout.add(fold, &mut slot, arrival, emit)?.inspect(|&due| {
                        schedule.book(&mut booking, due, || key.clone());
                        free.insert(key.clone(), Booked { slot, booking });
                    })
                }
            };
            in_no_window += usize::from(due.is_none());
            Ok(results.len() < F::AT_ONCE)
        });
        cx.count_ok(pass.take_passed(batch).len() - in_no_window);
        cx.count_filtered(in_no_window);
        self.set_alarm(cx);
        Ok(match results.emit(self.clock, cx) {
            Ok(()) => Step::after(pass, batch),
            Err(hold) => Step::Hold(hold),
        })
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Outcome {
        let limit = match signal {
            Signal::Watermark(time) => time,
            Signal::Tick if self.clock == Some(Clock::Wall) => cx.shell.now.wall - 1,
            // After a restore, keys may have come from a subtask that was further behind.
            Signal::Tick | Signal::Barrier(_) | Signal::Halt => self.watermark,
            Signal::End => END_OF_TIME,
            _ => return cx.forward(signal),
        };
        if let Some(step) = self.advance(limit, cx) {
            return Ok(step);
        }
        self.set_alarm(cx);
        cx.forward(match signal {
            Signal::Watermark(_) => Signal::Watermark(self.watermark - L::DELAY),
            _ => signal,
        })
    }

    fn save(&mut self, _: &Context) -> Result<Option<Saved>, StateError> {
        self.slots.save(&self.watermark)
    }

    fn restore(&mut self, saved: &Restore<'_>) -> Result<(), StateError> {
        self.watermark = saved.latest_time()?;
        self.slots.reserve(saved.keys());
        saved.entries(|&watermark, key: K, mut booked: Booked<L::Slot>| {
            if let Some(due) = self.layout.due_after(&booked.slot, watermark) {
                self.schedule.book(&mut booked.booking, due, || key.clone());
                self.slots.insert(key, booked);
            }
        })
    }
}
