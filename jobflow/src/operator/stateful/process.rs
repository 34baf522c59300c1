//! State, timers and any number of outputs.

use std::marker::PhantomData;
use std::sync::Arc;

use serde::Serialize;

use super::outputs::Outputs;
use super::{Behaviour, ProcessContext, Times, stateful};
use crate::operator::key_by::KeyAccess;
use crate::operator::{Context, Factory, Step};
use crate::record::{BATCH, Batch, Key, Record};
use crate::shell::{Failure, Hold, Subject, guard};
use crate::state::{Guess, State, States};
use crate::time::{Clock, Timer};

pub(crate) type OnTimer<K, S, U, C> =
    dyn Fn(&mut S, Timer, &mut ProcessContext<'_, K, U, C>) -> Result<(), Failure> + Send + Sync;

pub(crate) fn process<K: Key, S: State + Default, T: Record, U: Record, C: 'static>(
    keys: KeyAccess<K, T>,
    on_record: impl Fn(&mut S, &T, &mut ProcessContext<'_, K, U, C>) -> Result<(), Failure>
    + Send
    + Sync
    + 'static,
    on_timer: Option<Arc<OnTimer<K, S, U, C>>>,
) -> Factory {
    let on_record = Arc::new(on_record);
    stateful(move |setup| Process {
        keys: keys.clone(),
        on_record: on_record.clone(),
        on_timer: on_timer.clone(),
        outputs: Outputs::new(&setup.sides),
        is_timed: setup.is_timed,
    })
}

struct Process<K, S, T, U, C, F> {
    keys: KeyAccess<K, T>,
    on_record: Arc<F>,
    on_timer: Option<Arc<OnTimer<K, S, U, C>>>,
    outputs: Outputs<U>,
    is_timed: bool,
}

/// The circumstances of one call.
struct Call<'a, K> {
    key: &'a K,
    guess: Guess,
    time: Option<i64>,
    times: Times,
    wall: i64,
}

impl<K: Key> Call<'_, K> {
    /// Keeps all that `call` does, or none of it.
    #[inline(always)]
    fn make<S: State + Default, U: Record, C>(
        self,
        states: &mut States<K, S>,
        outputs: &mut Outputs<U>,
        call: impl FnOnce(&mut S, &mut ProcessContext<'_, K, U, C>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let now = |clock| match (clock, self.time) {
            (Clock::Event, Some(time)) => time,
            _ => self.wall,
        };
        let outcome = guard(|| {
            states.update((self.key, self.guess), now, |state, changes| {
                let mut cx = ProcessContext {
                    key: self.key,
                    time: self.time,
                    watermark: self.times.watermark,
                    wall: self.wall,
                    outputs,
                    changes,
                    timers: PhantomData,
                };
                call(state, &mut cx)?;
                if self.times.has_ended {
                    // Or a timer that sets the next would keep the job from ending.
                    changes.timers.retain(|&(_, is_set)| !is_set);
                }
                Ok(())
            })
        });
        outputs.settle(outcome.is_ok(), self.time);
        outcome
    }
}

/// What the letter of a failed timer holds.
#[derive(Serialize)]
struct FailedTimer<'a, K> {
    key: &'a K,
    time: i64,
    clock: Clock,
}

impl<K: Key, S: State + Default, T: Record, U: Record, C: 'static, F> Behaviour<K, S>
    for Process<K, S, T, U, C, F>
where
    F: Fn(&mut S, &T, &mut ProcessContext<'_, K, U, C>) -> Result<(), Failure> + 'static,
{
    fn has_timers(&self) -> bool {
        self.on_timer.is_some()
    }

    fn on_records(
        &mut self,
        states: &mut States<K, S>,
        times: Times,
        batch: &mut Batch,
        cx: &mut Context,
    ) -> Step {
        let keys = self.keys.of(batch);
        let guesses = states.guess(&keys.known);
        let (key_of, guess) = (keys.by_row(), guesses.by_row());
        let (on_record, outputs) = (&*self.on_record, &mut self.outputs);
        let (event_times, wall) = (&batch.times[..], cx.shell.now.wall);
        let pass = cx.shell.pass(batch, move |row, record| {
            let call = Call {
                key: key_of(row, record)?,
                guess: guess(row),
                time: event_times.get(row).copied(),
                times,
                wall,
            };
            call.make(states, outputs, |state, cx| on_record(state, record, cx))?;
            let due = states.next_due(Clock::Event);
            Ok(outputs.length < BATCH && due.is_none_or(|due| due > times.watermark))
        });
        cx.count_ok(pass.drop_passed(batch));
        self.outputs.emit(cx);
        Step::after(pass, batch)
    }

    fn on_timer(
        &mut self,
        states: &mut States<K, S>,
        times: Times,
        (key, guess, timer): (&K, Guess, Timer),
        cx: &mut Context,
    ) -> Result<(), Hold> {
        let Some(on_timer) = &self.on_timer else {
            return Ok(());
        };
        let Timer { time, clock } = timer;
        let event_time = match clock {
            Clock::Event => Some(time),
            // As near the present of the stream as is known, and never late.
            Clock::Wall => self.is_timed.then(|| times.latest.max(times.watermark + 1)),
        };
        let call = Call {
            key,
            guess,
            time: event_time,
            times,
            wall: cx.shell.now.wall,
        };
        let outputs = &mut self.outputs;
        let subject = || Subject {
            event_time,
            ..Subject::of(&FailedTimer { key, time, clock })
        };
        let call = || call.make(states, outputs, |state, cx| on_timer(state, timer, cx));
        cx.shell.attempt(call, &subject)
    }

    fn after_timers(&mut self, cx: &mut Context) {
        self.outputs.emit(cx);
    }
}
