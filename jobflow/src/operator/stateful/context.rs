//! What the closures of `process` and `on_timer` can do besides changing the state.

use std::marker::PhantomData;

use super::outputs::{Outputs, SideOutput};
use crate::record::Record;
use crate::state::Changes;
use crate::time::{BEFORE_TIME, Clock, EventTime, Timer, VALID_TIMES};

/// Marks a [`ProcessContext`] that can set no timers.
#[derive(Debug)]
pub enum NoTimers {}

/// Marks a [`ProcessContext`] that can set timers on the wall clock.
#[derive(Debug)]
pub enum WallTimers {}

/// Marks a [`ProcessContext`] that can set timers in event time and on the wall clock.
#[derive(Debug)]
pub enum EventTimers {}

#[diagnostic::on_unimplemented(
    message = "this `process` has no timers",
    note = "write `.with_wall_timers().process(..).on_timer(..)`"
)]
pub trait HasWallTimers {}

impl HasWallTimers for WallTimers {}
impl HasWallTimers for EventTimers {}

#[diagnostic::on_unimplemented(
    message = "this `process` has no timers in event time",
    note = "write `.with_timers().process(..).on_timer(..)`, on a stream that has an `event_time`"
)]
pub trait HasEventTimers {}

impl HasEventTimers for EventTimers {}

/// The outputs and the timers of one key, during one call. If the call fails, all that it did here
/// is undone.
///
/// Times are milliseconds since the epoch. A key has at most one timer for a time on each clock.
pub struct ProcessContext<'a, K, U, Timers = NoTimers> {
    pub(super) key: &'a K,
    pub(super) time: Option<i64>,
    pub(super) watermark: i64,
    pub(super) wall: i64,
    pub(super) outputs: &'a mut Outputs<U>,
    pub(super) changes: &'a mut Changes,
    pub(super) timers: PhantomData<Timers>,
}

impl<K, U> ProcessContext<'_, K, U, EventTimers> {
    /// The [`event_time`](Self::event_time), which a stream with such timers always has.
    pub fn time(&self) -> i64 {
        self.time.unwrap_or(self.watermark)
    }
}

impl<'a, K, U, Timers> ProcessContext<'a, K, U, Timers> {
    /// The key whose record or timer this is.
    pub fn key(&self) -> &'a K {
        self.key
    }

    /// The event time of the record or the timer, if the stream has event times. Outputs get it too.
    pub fn event_time(&self) -> Option<i64> {
        self.time
    }

    /// The watermark, once there is one.
    pub fn watermark(&self) -> Option<i64> {
        Some(self.watermark).filter(|&watermark| watermark > BEFORE_TIME)
    }

    /// The wall clock. In a test it is the test's clock.
    pub fn now(&self) -> i64 {
        self.wall
    }

    /// Adds a record to the main output.
    #[inline]
    pub fn emit(&mut self, output: U) {
        self.outputs.main.push(output);
    }

    /// Adds a record to a side output, which must be read from this operator with
    /// [`Stream::side_output`](crate::Stream::side_output).
    #[track_caller]
    pub fn emit_to<V: Record>(&mut self, side: SideOutput<V>, output: V) {
        let rows = self.outputs.side(side);
        rows.expect("this side output is read from another operator")
            .push(output);
    }

    /// Drops the key's state when this call ends, whatever it then holds. Its timers stay.
    pub fn clear_state(&mut self) {
        self.changes.clears_state = true;
    }

    /// Has `on_timer` called once the watermark reaches `time`.
    pub fn set_timer(&mut self, time: impl EventTime)
    where
        Timers: HasEventTimers,
    {
        self.change(Clock::Event, time, true);
    }

    /// Takes back the timer that [`set_timer`](Self::set_timer) set for `time`, if there is one.
    pub fn cancel_timer(&mut self, time: impl EventTime)
    where
        Timers: HasEventTimers,
    {
        self.change(Clock::Event, time, false);
    }

    /// Has `on_timer` called once the wall clock reaches `time`.
    pub fn set_wall_timer(&mut self, time: impl EventTime)
    where
        Timers: HasWallTimers,
    {
        self.change(Clock::Wall, time, true);
    }

    /// Takes back the timer that [`set_wall_timer`](Self::set_wall_timer) set for `time`, if there
    /// is one.
    pub fn cancel_wall_timer(&mut self, time: impl EventTime)
    where
        Timers: HasWallTimers,
    {
        self.change(Clock::Wall, time, false);
    }

    fn change(&mut self, clock: Clock, time: impl EventTime, is_set: bool) {
        let time = (time.epoch_millis()).clamp(*VALID_TIMES.start(), *VALID_TIMES.end());
        self.changes.timers.push((Timer { time, clock }, is_set));
    }
}
