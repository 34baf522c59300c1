//! Whether a call may start: the concurrency, the rate and the breaker, which all of an operator's
//! subtasks share.
//!
//! A subtask can be held up by what is downstream, so none ever waits for another to take its turn:
//! a place is freed by the thread that made the call.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Waker;
use std::time::{Duration, Instant};

use super::settings::Rules;
use crate::logs::BREAKER;
use crate::shell::{BreakerState, Meter};
use crate::sync::lock;
use crate::time::days;

pub(super) struct Limits {
    rules: Rules,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    running: usize,
    /// When the latest attempts started, if there is a rate.
    starts: VecDeque<Instant>,
    outages_in_a_row: u32,
    /// When the breaker becomes half-open, and the pause that led there. `None` if it is closed.
    opened: Option<(Instant, Duration)>,
    is_probing: bool,
    waiting: Vec<Waker>,
    /// Where the breaker's state is shown. Any subtask's will do, as they share the breaker.
    meter: Option<Arc<Meter>>,
}

impl State {
    fn show_breaker(&self) {
        let breaker = match self.opened {
            None => BreakerState::Closed,
            Some(_) if self.is_probing => BreakerState::HalfOpen,
            Some(_) => BreakerState::Open,
        };
        (self.meter.iter()).for_each(|meter| meter.gauges.note_breaker(breaker));
    }
}

pub(super) enum Admission {
    Now(Permit),
    /// Ask again then, or when woken.
    Later(Option<Instant>),
    /// The same, because of the breaker.
    Refused(Option<Instant>),
}

/// A place among the calls under way.
pub(super) struct Permit {
    limits: Arc<Limits>,
    pub(super) is_probe: bool,
}

impl Limits {
    pub(super) fn new(rules: Rules) -> Arc<Self> {
        let state = Mutex::default();
        Arc::new(Limits { rules, state })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(super) fn show_breaker_on(&self, meter: Arc<Meter>) {
        if self.rules.breaker.failures.is_some() {
            let state = &mut *self.state();
            state.meter.get_or_insert(meter);
            state.show_breaker();
        }
    }

    pub(super) fn admit(self: &Arc<Self>, now: Instant, waker: &Waker) -> Admission {
        let state = &mut *self.state();
        let full_until = self.rules.rate.and_then(|(calls, period)| {
            while state
                .starts
                .pop_front_if(|start| *start + period <= now)
                .is_some()
            {}
            Some(*state.starts.front()? + period).filter(|_| state.starts.len() >= calls)
        });
        let refusal = match state.opened {
            Some((until, _)) if now < until => Admission::Refused(Some(until)),
            Some(_) if state.is_probing => Admission::Refused(None),
            _ if state.running == self.rules.concurrency => Admission::Later(None),
            _ if full_until.is_some() => Admission::Later(full_until),
            _ => {
                state.running += 1;
                if state.opened.is_some() {
                    state.is_probing = true;
                    state.show_breaker();
                }
                state.starts.extend(self.rules.rate.map(|_| now));
                let (limits, is_probe) = (self.clone(), state.opened.is_some());
                return Admission::Now(Permit { limits, is_probe });
            }
        };
        if !state.waiting.iter().any(|known| known.will_wake(waker)) {
            state.waiting.push(waker.clone());
        }
        refusal
    }

    pub(super) fn is_open(&self) -> bool {
        self.state().opened.is_some()
    }

    /// Tells the breaker that a call has succeeded, or met an outage. While it is not closed, only
    /// a probe counts: other calls started before it opened.
    pub(super) fn judge(&self, is_outage: bool, is_probe: bool, now: Instant) {
        let (state, breaker) = (&mut *self.state(), self.rules.breaker);
        let pause = match state.opened {
            Some(_) if !is_probe => return,
            Some((_, pause)) => (pause * 2).min(breaker.max_pause.clamp(breaker.pause, days(365))),
            None => breaker.pause,
        };
        let was_open = state.opened.is_some();
        state.outages_in_a_row = if is_outage {
            state.outages_in_a_row.saturating_add(1)
        } else {
            0
        };
        let opens = breaker
            .failures
            .is_some_and(|most| state.outages_in_a_row >= most);
        state.opened = opens.then_some((now + pause, pause));
        if opens && !was_open {
            let (failures, pause_seconds) = (state.outages_in_a_row, pause.as_secs_f64());
            tracing::warn!(target: BREAKER, failures, pause_seconds, "the breaker has opened");
        } else if was_open && !opens {
            tracing::info!(target: BREAKER, "the breaker has closed");
        }
        if opens || was_open {
            state.show_breaker();
            state.waiting.drain(..).for_each(Waker::wake);
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut state = self.limits.state();
        state.running -= 1;
        if self.is_probe {
            state.is_probing = false;
            state.show_breaker();
        }
        let waiting = std::mem::take(&mut state.waiting);
        drop(state);
        waiting.into_iter().for_each(Waker::wake);
    }
}
