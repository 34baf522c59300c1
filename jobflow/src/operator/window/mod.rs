//! Windows. One operator keeps each key's slot and fires it on time; a [`Layout`] knows where the
//! windows lie, and a [`Fold`] what their records come to.

mod apply;
mod combine;
mod counted;
mod panes;
mod results;
mod sessions;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use apply::apply;
pub(crate) use combine::combine_panes;

use super::fold::Fold;
use super::key_by::KeyAccess;
use super::{Context, Factory, Operator, Outcome, Signal, Step, factory};
use crate::record::{BATCH, Batch, Key, Record};
use crate::shell::{Failure, Kind};
use crate::state::{AHEAD, Id, KeyedMap, Place, Restore, Saved, StateError};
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

    /// How many pointers deep the memory of a slot usually goes.
    fn depth(&self) -> usize {
        0
    }

    /// Starts loading what lies `depth` pointers away from a slot, from 1 to 2.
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
    schedule: Schedule,
    /// On its own clock.
    watermark: i64,
}

impl<K: Key, F: Fold, L: Layout<F>> Windows<K, F, L> {
    /// Starts loading these slots and what they point to, if they do.
    fn prefetch_deeply(&self, ids: impl Iterator<Item = Id> + Clone) {
        if self.layout.depth() > 0 {
            ids.clone().for_each(|id| self.slots.prefetch(id));
        }
        for depth in 1..=self.layout.depth() {
            let slots = ids.clone().filter_map(|id| self.slots.peek(id));
            slots.for_each(|booked| L::prefetch(&booked.slot, depth));
        }
    }

    /// Fires some of what is due up to `limit`. Returns `None` once all of it is done.
    fn advance(&mut self, limit: i64, cx: &mut Context) -> Option<Step> {
        let mut results = Results::new();
        let (mut upcoming, mut turns) = (Vec::new(), 0);
        while turns < BATCH && results.len() < F::AT_ONCE && self.is_due(limit) {
            upcoming.clear();
            let ids = self
                .schedule
                .upcoming(limit)
                .take(F::AT_ONCE - results.len());
            ids.for_each(|id| upcoming.push(id));
            upcoming
                .iter()
                .take(AHEAD)
                .for_each(|&id| self.slots.prefetch(id));
            self.prefetch_deeply(upcoming.iter().copied());
            results.reserve(upcoming.len());
            self.fire(&upcoming, limit, &mut results);
            turns += upcoming.len().max(1);
        }
        if let Err(hold) = results.emit(self.clock, cx) {
            return Some(Step::Hold(hold));
        }
        if self.is_due(limit) {
            return Some(Step::Again);
        }
        self.watermark = self.watermark.max(limit);
        None
    }

    fn is_due(&self, limit: i64) -> bool {
        self.schedule.next().is_some_and(|time| time <= limit)
    }

    /// Attends to as many bookings up to `limit` as are `upcoming`, and at least one.
    #[inline(never)]
    fn fire(&mut self, upcoming: &[Id], limit: i64, results: &mut Results<K, F::Output>) {
        let fold = &*self.fold;
        for turn in 0..upcoming.len().max(1) {
            if let Some(&id) = upcoming.get(turn + AHEAD) {
                self.slots.prefetch(id);
            }
            let Some((time, id)) = self.schedule.pop(limit) else {
                return;
            };
            let Some(mut taken) = self.slots.at(id) else {
                continue;
            };
            let (key, Booked { slot, booking }) = taken.pair();
            if !booking.redeem(time) {
                continue;
            }
            self.layout.fire(fold, slot, time, |window, value| {
                results.push(key, window, fold.finish(value));
            });
            match self.layout.due_after(slot, time) {
                Some(due) => self.schedule.book(booking, due, id),
                None => taken.remove(),
            }
        }
    }

    fn set_alarm(&self, cx: &mut Context) {
        if let (Some(Clock::Wall), Some(time)) = (self.clock, self.schedule.next()) {
            cx.wake_by_wall(time + 1);
        }
    }
}

impl<K: Key, F: Fold, L: Layout<F>> Operator for Windows<K, F, L> {
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Outcome {
        let keys = self.keys.of(batch);
        let guesses = self.slots.guess(&keys.known);
        self.prefetch_deeply(guesses.ids());
        let (key_of, guess) = (keys.by_row(), guesses.by_row());
        let (fold, watermark) = (&*self.fold, self.watermark);
        let (layout, slots, schedule) = (&mut self.layout, &mut self.slots, &mut self.schedule);
        let times = match self.clock {
            Some(Clock::Event) => &batch.times[..],
            _ => &[],
        };
        // Never late, even if the clock is set back.
        let now = cx.shell.now.wall.max(watermark + 1);
        let mut results = Results::new();
        let mut in_no_window = 0;
        let (early, outside) = (&mut results, &mut in_no_window);
        let pass = cx.shell.pass(batch, move |row, record| {
            let key = key_of(row, record)?;
            let arrival = Arrival {
                record,
                time: times.get(row).copied().unwrap_or(now),
                watermark,
            };
            let emit = |window, value| early.push(key, window, fold.finish(value));
            // In two arms, so that the compiler knows a new slot to be empty.
            let booked = match slots.place(key, guess(row)) {
                Place::Taken(mut taken) => {
                    let due = layout.add(fold, &mut taken.value().slot, arrival, emit)?;
                    due.map(|due| (due, taken))
                }
                Place::Free(free) => {
                    let mut booked = Booked::default();
                    let due = layout.add(fold, &mut booked.slot, arrival, emit)?;
                    due.map(|due| (due, free.insert(key.clone(), booked)))
                }
            };
            match booked {
                Some((due, mut taken)) => {
                    let id = taken.id;
                    schedule.book(&mut taken.value().booking, due, id);
                }
                None => *outside += 1,
            }
            Ok(early.len() < F::AT_ONCE)
        });
        cx.count_ok(pass.drop_passed(batch) - in_no_window);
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
        self.slots = KeyedMap::with_capacity(saved.keys());
        saved.entries(|&watermark, key: K, booked: Booked<L::Slot>| {
            if let Some(due) = self.layout.due_after(&booked.slot, watermark) {
                let mut taken = self.slots.insert(key, booked);
                let id = taken.id;
                self.schedule.book(&mut taken.value().booking, due, id);
            }
        })
    }
}
