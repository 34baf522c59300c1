//! The state and the timers of all keys of one operator's subtask.

use serde::de::IgnoredAny;

use super::slot::{Bare, CLEARED, Deadlines, NEVER, Slot};
use super::{Guess, Guesses, Id, KeyedMap, Place, Restore, Saved, State, StateError};
use crate::record::{Key, Record};
use crate::shell::{Failure, guard};
use crate::time::{Clock, Schedule, Timer};

/// How long state outlives the last record that changed it.
#[derive(Clone, Copy)]
pub(crate) struct Lifetime {
    pub(crate) length: i64,
    pub(crate) clock: Clock,
}

/// What a call asks for besides changing the state. It counts only if the call succeeds.
#[derive(Default)]
pub(crate) struct Changes {
    /// In order, each with whether it is set or cancelled.
    pub(crate) timers: Vec<(Timer, bool)>,
    pub(crate) clears_state: bool,
    /// The call does not give the state a new lifetime.
    pub(crate) keeps_expiry: bool,
}

/// What came of looking for a timer.
pub(crate) enum Due<K> {
    Nothing,
    /// A key came up that has no timer due. Look again.
    Tidied,
    /// The timer has been used up.
    Timer(K, Guess, Timer),
}

pub(crate) struct States<K, S> {
    store: Store<K, S>,
    changes: Changes,
}

enum Store<K, S> {
    Bare(KeyedMap<K, Bare<S>>),
    Timed(KeyedMap<K, Slot<S>>, Box<Agenda>),
}

struct Agenda {
    /// For each [`Clock`].
    schedules: [Schedule; 2],
    lifetime: Option<Lifetime>,
    /// How many of the keys that are due next have been asked for.
    loading: usize,
}

const LOADED_AT_ONCE: usize = 256;

impl<K: Key, S: State + Default> States<K, S> {
    pub(crate) fn new(lifetime: Option<Lifetime>, has_timers: bool) -> Self {
        let schedules = [Schedule::new(), Schedule::new()];
        let store = if has_timers || lifetime.is_some() {
            let agenda = Agenda {
                schedules,
                lifetime,
                loading: 0,
            };
            Store::Timed(KeyedMap::new(), Box::new(agenda))
        } else {
            Store::Bare(KeyedMap::new())
        };
        let changes = Changes::default();
        States { store, changes }
    }

    /// Calls `call` on a clone of the key's state, and keeps what it did only if it succeeds.
    /// `now` gives the time on the clock of the state's lifetime.
    #[inline(always)]
    pub(crate) fn update<R>(
        &mut self,
        (key, guess): (&K, Guess),
        now: impl FnOnce(Clock) -> i64,
        call: impl FnOnce(&mut S, &mut Changes) -> Result<R, Failure>,
    ) -> Result<R, Failure> {
        let changes = &mut self.changes;
        changes.clears_state = false;
        match &mut self.store {
            Store::Bare(slots) => BareStates(slots).update((key, guess), changes, call),
            Store::Timed(slots, agenda) => {
                changes.timers.clear();
                changes.keeps_expiry = false;
                let now = agenda.lifetime.map_or(0, |lifetime| now(lifetime.clock));
                let mut place = slots.place(key, guess);
                let kept = match &mut place {
                    Place::Taken(taken) => Some(&*taken.value()).filter(|slot| now < slot.1.expiry),
                    Place::Free(_) => None,
                };
                let expiry = kept.map(|slot| slot.1.expiry);
                let mut state = kept.map_or_else(S::default, |slot| slot.0.clone());
                let value = call(&mut state, changes)?;
                let expiry = agenda.expiry_after(changes, expiry, now);
                let state = if expiry == CLEARED {
                    S::default()
                } else {
                    state
                };
                agenda.store(place, key, state, expiry, changes);
                Ok(value)
            }
        }
    }

    /// The states, if there are no timers and no TTL. A loop over these alone is much tighter.
    pub(crate) fn bare(&mut self) -> Option<BareStates<'_, K, S>> {
        match &mut self.store {
            Store::Bare(slots) => Some(BareStates(slots)),
            Store::Timed(..) => None,
        }
    }

    /// See [`KeyedMap::guess`].
    pub(crate) fn guess(&self, keys: &[&K]) -> Guesses {
        match &self.store {
            Store::Bare(slots) => slots.guess(keys),
            Store::Timed(slots, _) => slots.guess(keys),
        }
    }

    /// See [`KeyedMap::save`].
    pub(crate) fn save<L: Record>(&mut self, local: &L) -> Result<Option<Saved>, StateError> {
        match &mut self.store {
            Store::Bare(slots) => slots.save(local),
            Store::Timed(slots, _) => slots.save(local),
        }
    }

    pub(crate) fn restore(&mut self, saved: &Restore<'_>) -> Result<(), StateError> {
        match &mut self.store {
            Store::Bare(slots) => {
                *slots = KeyedMap::with_capacity(saved.keys());
                saved.entries(|_: &IgnoredAny, key, slot| _ = slots.insert(key, slot))
            }
            Store::Timed(slots, agenda) => {
                *slots = KeyedMap::with_capacity(saved.keys());
                saved.entries(|_: &IgnoredAny, key, mut slot: Slot<S>| {
                    if agenda.lifetime.is_none() && slot.1.expiry != CLEARED {
                        slot.1.expiry = NEVER;
                    }
                    let mut taken = slots.insert(key, slot);
                    agenda.book(taken.id, &mut taken.value().1);
                })
            }
        }
    }

    /// When a key next needs attention on this clock.
    #[inline]
    pub(crate) fn next_due(&self, clock: Clock) -> Option<i64> {
        match &self.store {
            Store::Bare(_) => None,
            Store::Timed(_, agenda) => agenda.schedules[clock as usize].next(),
        }
    }

    /// Attends to the key that is due first, up to `limit`: drops its state if that has expired, and
    /// takes its timer if it has one.
    pub(crate) fn take_due(&mut self, clock: Clock, limit: i64) -> Due<K> {
        let Store::Timed(slots, agenda) = &mut self.store else {
            return Due::Nothing;
        };
        if agenda.loading == 0 {
            let upcoming = agenda.schedules[clock as usize]
                .upcoming(limit)
                .take(LOADED_AT_ONCE);
            agenda.loading = upcoming.inspect(|&id| slots.prefetch(id)).count();
        }
        agenda.loading = agenda.loading.saturating_sub(1);
        let Some((time, id)) = agenda.schedules[clock as usize].pop(limit) else {
            return Due::Nothing;
        };
        let Some(mut taken) = slots.at(id) else {
            return Due::Tidied;
        };
        let (key, Slot(state, deadlines)) = taken.pair();
        if !deadlines.bookings[clock as usize].redeem(time) {
            return Due::Tidied;
        }
        if agenda.expiry_on(clock, deadlines) == Some(time) {
            (*state, deadlines.expiry) = (S::default(), CLEARED);
        }
        let mut due = Due::Tidied;
        if deadlines.first_timer(clock) == Some(time) {
            deadlines.timers_mut(clock).pop_first();
            due = Due::Timer(key.clone(), Guess::at(id), Timer { time, clock });
        }
        if deadlines.is_spent() {
            taken.remove();
        } else {
            agenda.book(id, deadlines);
        }
        due
    }

    /// Sets a timer that `take_due` gave again, so that it is the next to be given.
    pub(crate) fn put_back(&mut self, (key, guess): (&K, Guess), timer: Timer) {
        let Store::Timed(slots, agenda) = &mut self.store else {
            return;
        };
        let mut taken = match slots.place(key, guess) {
            Place::Taken(taken) => taken,
            Place::Free(free) => {
                let mut deadlines = Deadlines::default();
                deadlines.expiry = CLEARED;
                free.insert(key.clone(), Slot(S::default(), deadlines))
            }
        };
        let (id, deadlines) = (taken.id, &mut taken.value().1);
        deadlines.timers_mut(timer.clock).insert(timer.time, ());
        agenda.book(id, deadlines);
    }
}

/// With the old state gone, the new one shares nothing, and can take its changes in place.
#[inline(always)]
fn replace<S: State>(old: &mut S, new: S) {
    *old = new;
    // Changes that cannot be taken in stay noted, and the call has succeeded either way.
    let _ = guard(|| {
        old.settle();
        Ok(())
    });
}

pub(crate) struct BareStates<'a, K, S>(&'a mut KeyedMap<K, Bare<S>>);

impl<K: Key, S: State + Default> BareStates<'_, K, S> {
    /// See [`States::update`].
    #[inline(always)]
    pub(crate) fn update<R>(
        &mut self,
        (key, guess): (&K, Guess),
        changes: &mut Changes,
        call: impl FnOnce(&mut S, &mut Changes) -> Result<R, Failure>,
    ) -> Result<R, Failure> {
        let mut place = self.0.place(key, guess);
        let mut state = match &mut place {
            Place::Taken(taken) => taken.value().0.clone(),
            Place::Free(_) => S::default(),
        };
        let value = call(&mut state, changes)?;
        match (place, changes.clears_state) {
            (Place::Taken(mut taken), false) => replace(&mut taken.value().0, state),
            (Place::Taken(taken), true) => taken.remove(),
            (Place::Free(free), false) => _ = free.insert(key.clone(), Bare(state, IgnoredAny)),
            (Place::Free(_), true) => {}
        }
        Ok(value)
    }
}

impl Agenda {
    /// `before` is the expiry of the state that the call was given, unless that was new.
    fn expiry_after(&self, changes: &Changes, before: Option<i64>, now: i64) -> i64 {
        match (self.lifetime, before.filter(|&expiry| expiry != NEVER)) {
            _ if changes.clears_state => CLEARED,
            (None, _) => NEVER,
            (Some(_), Some(before)) if changes.keeps_expiry => before,
            (Some(lifetime), before) => (now + lifetime.length).max(before.unwrap_or(CLEARED)),
        }
    }

    #[inline]
    fn store<K: Key, S: State>(
        &mut self,
        place: Place<'_, K, Slot<S>>,
        key: &K,
        state: S,
        expiry: i64,
        changes: &Changes,
    ) {
        let mut taken = match place {
            Place::Taken(mut taken) => {
                replace(&mut taken.value().0, state);
                taken
            }
            Place::Free(free) => free.insert(key.clone(), Slot(state, Deadlines::default())),
        };
        if !self.apply(taken.id, &mut taken.value().1, expiry, changes) {
            taken.remove();
        }
    }

    /// Returns whether the key is still needed.
    fn apply(&mut self, id: Id, deadlines: &mut Deadlines, expiry: i64, changes: &Changes) -> bool {
        deadlines.expiry = expiry;
        for &(timer, is_set) in &changes.timers {
            let timers = deadlines.timers_mut(timer.clock);
            if is_set {
                timers.insert(timer.time, ());
            } else {
                timers.remove(timer.time);
            }
        }
        self.book(id, deadlines);
        !deadlines.is_spent()
    }

    fn expiry_on(&self, clock: Clock, deadlines: &Deadlines) -> Option<i64> {
        let is_on_clock = self.lifetime.is_some_and(|life| life.clock == clock);
        Some(deadlines.expiry).filter(|expiry| is_on_clock && ![NEVER, CLEARED].contains(expiry))
    }

    #[inline]
    fn book(&mut self, id: Id, deadlines: &mut Deadlines) {
        for clock in [Clock::Event, Clock::Wall] {
            let (timer, expiry) = (
                deadlines.first_timer(clock),
                self.expiry_on(clock, deadlines),
            );
            if let Some(time) = timer.into_iter().chain(expiry).min() {
                let booking = &mut deadlines.bookings[clock as usize];
                self.schedules[clock as usize].book(booking, time, id);
            }
        }
    }
}
