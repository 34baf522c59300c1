//! Operators that keep state for each key. One operator runs the clocks for them all: it fires
//! timers and drops what has expired.

mod context;
mod outputs;
mod process;
mod simple;

pub use context::{EventTimers, NoTimers, ProcessContext, WallTimers};
pub use outputs::SideOutput;
pub(crate) use outputs::SideSpec;
pub(crate) use process::{OnTimer, process};
pub(crate) use simple::{dedup, map_with_state};

use super::{Context, Factory, Operator, Outcome, Setup, Signal, Step, factory};
use crate::record::{BATCH, Batch, Key};
use crate::shell::Hold;
use crate::state::{Due, Guess, Lifetime, Restore, Saved, State, StateError, States};
use crate::time::{BEFORE_TIME, Clock, END_OF_TIME, Timer, span};

/// Where the clocks stand.
#[derive(Clone, Copy)]
struct Times {
    watermark: i64,
    /// The highest event time that a batch has ended with.
    latest: i64,
    /// The input has ended, so a timer that is set now would never be reached.
    has_ended: bool,
}

/// What one kind of stateful operator does with records and timers.
trait Behaviour<K, S>: 'static {
    fn has_timers(&self) -> bool {
        false
    }

    fn on_records(
        &mut self,
        states: &mut States<K, S>,
        times: Times,
        batch: &mut Batch,
        cx: &mut Context,
    ) -> Step;

    fn on_timer(
        &mut self,
        _states: &mut States<K, S>,
        _times: Times,
        _due: (&K, Guess, Timer),
        _cx: &mut Context,
    ) -> Result<(), Hold> {
        Ok(())
    }

    /// Emits what timers have given.
    fn after_timers(&mut self, _cx: &mut Context) {}
}

fn stateful<K: Key, S: State + Default, B: Behaviour<K, S>>(
    behaviour: impl Fn(&Setup) -> B + Send + Sync + 'static,
) -> Factory {
    factory(move |setup| {
        let behaviour = behaviour(setup);
        let lifetime = setup.options.state_ttl.map(|length| Lifetime {
            length: span(length),
            clock: if setup.is_timed {
                Clock::Event
            } else {
                Clock::Wall
            },
        });
        Stateful {
            states: States::new(lifetime, behaviour.has_timers()),
            behaviour: Box::new(behaviour),
            times: Times {
                watermark: BEFORE_TIME,
                latest: BEFORE_TIME,
                has_ended: false,
            },
        }
    })
}

struct Stateful<K, S> {
    states: States<K, S>,
    behaviour: Box<dyn Behaviour<K, S>>,
    times: Times,
}

impl<K: Key, S: State + Default> Stateful<K, S> {
    /// Does some of what is due on a clock up to `limit`. Returns `None` once all of it is done.
    fn advance(&mut self, clock: Clock, limit: i64, cx: &mut Context) -> Option<Step> {
        self.states.next_due(clock).filter(|&due| due <= limit)?;
        let mut step = Some(Step::Again);
        for _ in 0..BATCH {
            match self.states.take_due(clock, limit) {
                Due::Tidied => {}
                Due::Nothing => {
                    step = None;
                    break;
                }
                Due::Timer(key, guess, timer) => {
                    let (states, due) = (&mut self.states, (&key, guess, timer));
                    if let Err(hold) = self.behaviour.on_timer(states, self.times, due, cx) {
                        self.states.put_back((&key, guess), timer);
                        step = Some(Step::Hold(hold));
                        break;
                    }
                }
            }
        }
        self.behaviour.after_timers(cx);
        step
    }

    /// Fires the timers that were set for a time which the watermark has passed.
    fn catch_up(&mut self, cx: &mut Context) -> Option<Step> {
        self.advance(Clock::Event, self.times.watermark, cx)
    }

    fn set_alarm(&self, cx: &mut Context) {
        if let Some(time) = self.states.next_due(Clock::Wall) {
            cx.wake_by_wall(time);
        }
    }
}

impl<K: Key, S: State + Default> Operator for Stateful<K, S> {
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Outcome {
        if let Some(step) = self.catch_up(cx) {
            return Ok(step);
        }
        if let Some(&time) = batch.times.last() {
            self.times.latest = self.times.latest.max(time);
        }
        let step = (self.behaviour).on_records(&mut self.states, self.times, batch, cx);
        self.set_alarm(cx);
        Ok(match step {
            Step::Done => self.catch_up(cx).unwrap_or(Step::Done),
            step => step,
        })
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Outcome {
        let step = match signal {
            Signal::Watermark(time) => {
                self.times.watermark = self.times.watermark.max(time);
                self.catch_up(cx)
            }
            Signal::Tick => self
                .advance(Clock::Wall, cx.shell.now.wall, cx)
                .or_else(|| self.catch_up(cx)),
            Signal::End if self.behaviour.has_timers() => {
                self.times.has_ended = true;
                self.advance(Clock::Event, END_OF_TIME, cx)
                    .or_else(|| self.advance(Clock::Wall, END_OF_TIME, cx))
            }
            _ => None,
        };
        if let Some(step) = step {
            return Ok(step);
        }
        self.set_alarm(cx);
        if signal == Signal::End {
            self.times.has_ended = true;
        }
        cx.forward(signal)
    }

    fn save(&mut self, cx: &Context) -> Result<Option<Saved>, StateError> {
        // After the end only a dead letter that is redriven could need it.
        if self.times.has_ended && !cx.board.has_letters() {
            return Ok(Some(Saved::default()));
        }
        self.states.save(&(self.times.watermark, self.times.latest))
    }

    fn restore(&mut self, saved: &Restore<'_>) -> Result<(), StateError> {
        for (watermark, latest) in saved.locals::<(i64, i64)>()? {
            self.times.watermark = self.times.watermark.max(watermark);
            self.times.latest = self.times.latest.max(latest);
        }
        self.states.restore(saved)
    }
}

/// For [`States::update`]: the time of a record on either clock.
#[inline(always)]
fn time_of(times: &[i64], row: usize, wall: i64) -> impl FnOnce(Clock) -> i64 {
    move |clock| match clock {
        Clock::Event => times[row],
        Clock::Wall => wall,
    }
}
