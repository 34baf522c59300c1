//! The thread that builds indexes of letters. There is none, and no index, until somebody asks.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::reply::Refusal;
use crate::letters::LetterStore;
use crate::letters::index::{Index, Scope};
use crate::shell::Description;
use crate::sync::lock;
use crate::time::{millis, mins, secs};

/// How many searches have an index at a time.
const MOST: usize = 4;
/// How long an index is kept after it was last asked for.
const KEPT: Duration = mins(5);
/// How long one is worked on before the next has its turn.
const SLICE: Duration = millis(200);
/// Long enough for a small store to be read, so that most answers are up to date.
const BRIEF_WAIT: Duration = millis(50);
/// An index that is no further behind counts as complete, and a search that has been asked for
/// within this time is still being watched.
const RECENT: Duration = secs(3);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Patience {
    Brief,
    /// Until the index has every letter that is in the store now.
    Endless,
}

/// Dropping it ends the thread.
pub(super) struct Indexer(Arc<Shared>);

struct Shared {
    store: LetterStore,
    flows: Vec<String>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The one that was asked for last is last.
    wishes: Vec<Wish>,
    /// When letters were last resolved from here.
    outdated: Option<Instant>,
    has_thread: bool,
    is_closed: bool,
}

struct Wish {
    index: Arc<Index>,
    asked: Instant,
    /// When the last slice began, and why it failed if it did.
    tried: Option<Instant>,
    error: Option<String>,
}

impl Wish {
    fn is_due(&self, is_latest: bool) -> bool {
        let is_watched = is_latest || self.asked.elapsed() < RECENT;
        let has_failed = self.error.is_some() && self.tried >= Some(self.asked);
        is_watched && !has_failed && self.index.as_of() < Some(self.asked)
    }
}

impl Indexer {
    pub(super) fn new(store: LetterStore, flows: Vec<String>) -> Self {
        Indexer(Arc::new(Shared {
            store,
            flows,
            state: Mutex::default(),
            changed: Condvar::new(),
        }))
    }

    pub(super) fn flows(&self) -> &[String] {
        &self.0.flows
    }

    /// No index counts as complete until it has looked at the store again.
    pub(super) fn outdate(&self) {
        lock(&self.0.state).outdated = Some(Instant::now());
    }

    /// Returns the index, and whether it is complete.
    pub(super) fn consult(
        &self,
        scope: Scope,
        patience: Patience,
    ) -> Result<(Arc<Index>, bool), Refusal> {
        let (asked, mut state) = (Instant::now(), lock(&self.0.state));
        let known = state.wishes.iter().find(|wish| wish.index.scope == scope);
        let index = known.map_or_else(|| Arc::new(Index::new(scope)), |wish| wish.index.clone());
        loop {
            state.wish_for(&index);
            if !state.has_thread {
                let (shared, thread) = (self.0.clone(), thread::Builder::new());
                let thread = thread.name("letter-index".to_owned());
                thread
                    .spawn(move || shared.work())
                    .map_err(Refusal::failure)?;
                state.has_thread = true;
            }
            self.0.changed.notify_all();
            let is_open = |_: &mut State| index.as_of() < Some(asked);
            let waited = self
                .0
                .changed
                .wait_timeout_while(state, BRIEF_WAIT, is_open);
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
            let as_of = index.as_of();
            let wish = state
                .wishes
                .iter()
                .find(|wish| Arc::ptr_eq(&wish.index, &index));
            let is_telling = |it: &&Wish| patience == Patience::Brief || it.tried >= Some(asked);
            if let Some(error) = wish.filter(is_telling).and_then(|wish| wish.error.as_ref()) {
                return Err(Refusal::unavailable(error));
            }
            if patience == Patience::Brief || as_of >= Some(asked) {
                let is_recent = as_of.is_some_and(|as_of| as_of + RECENT >= asked);
                return Ok((index, is_recent && as_of >= state.outdated));
            }
        }
    }
}

impl Drop for Indexer {
    fn drop(&mut self) {
        lock(&self.0.state).is_closed = true;
        self.0.changed.notify_all();
    }
}

impl State {
    fn wish_for(&mut self, index: &Arc<Index>) {
        let is_it = |wish: &mut Wish| wish.index.scope == index.scope;
        let before = self.wishes.extract_if(.., is_it).next();
        let (tried, error) = before.map_or((None, None), |wish| (wish.tried, wish.error));
        if self.wishes.len() == MOST {
            self.wishes.remove(0);
        }
        self.wishes.push(Wish {
            index: index.clone(),
            asked: Instant::now(),
            tried,
            error,
        });
    }

    /// Of those that are due, the one that has waited longest.
    fn next(&self) -> Option<Arc<Index>> {
        let wishes = self.wishes.iter().rev().enumerate();
        let due = wishes.filter(|(age, wish)| wish.is_due(*age == 0));
        let (_, wish) = due.min_by_key(|(_, wish)| wish.tried)?;
        Some(wish.index.clone())
    }
}

impl Shared {
    fn work(&self) {
        let mut state = lock(&self.state);
        loop {
            state.wishes.retain(|wish| wish.asked.elapsed() < KEPT);
            if state.is_closed || state.wishes.is_empty() {
                state.has_thread = false;
                return;
            }
            let Some(index) = state.next() else {
                let waited = self.changed.wait_timeout(state, KEPT / 10);
                state = waited.unwrap_or_else(PoisonError::into_inner).0;
                continue;
            };
            drop(state);
            let began = Instant::now();
            let outcome = index.advance(&self.store, &self.flows, SLICE);
            state = lock(&self.state);
            if let Some(wish) = state
                .wishes
                .iter_mut()
                .find(|it| Arc::ptr_eq(&it.index, &index))
            {
                wish.tried = Some(began);
                wish.error = outcome.err().map(|error| Description::text_of(&error));
            }
            self.changed.notify_all();
        }
    }
}
