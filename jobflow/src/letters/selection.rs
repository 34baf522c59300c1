//! Choosing letters.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{DeadLetter, Filed, LetterRun, LetterSet, LetterStore, StoreError};
use crate::shell::Kind;
use crate::time::{Now, span};

/// Which dead letters to read, redrive or discard: at first, all of each flow's latest run.
///
/// A letter must meet every condition. Calling a method again adds an alternative.
///
/// ```
/// use jobflow::{Kind, Selection, hours};
///
/// let recent_panics = Selection::new().kind(Kind::Panic).newer_than(hours(2));
/// ```
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[must_use]
pub struct Selection {
    flows: Vec<String>,
    operators: Vec<String>,
    kinds: Vec<Kind>,
    ids: BTreeSet<String>,
    /// In milliseconds since the epoch.
    since: Option<i64>,
    until: Option<i64>,
    has_earlier_runs: bool,
    #[serde(default)]
    among: Option<LetterSet>,
}

impl Selection {
    /// All letters of each flow's latest run.
    pub fn new() -> Self {
        Selection::default()
    }

    /// Only those of this flow.
    pub fn flow(mut self, name: impl Into<String>) -> Self {
        self.flows.push(name.into());
        self
    }

    /// Only those that failed at this operator.
    pub fn operator(mut self, name: impl Into<String>) -> Self {
        self.operators.push(name.into());
        self
    }

    /// Only those that failed in this way.
    pub fn kind(mut self, kind: Kind) -> Self {
        self.kinds.push(kind);
        self
    }

    /// Only the letter with this id, whichever run it is in.
    pub fn id(mut self, id: impl Into<String>) -> Self {
        self.ids.insert(id.into());
        self.earlier_runs()
    }

    /// Only those that failed at most this long before now.
    pub fn newer_than(mut self, age: Duration) -> Self {
        self.since = Some(Now::read().wall - span(age));
        self
    }

    /// Only those that failed at least this long before now.
    pub fn older_than(mut self, age: Duration) -> Self {
        self.until = Some(Now::read().wall - span(age));
        self
    }

    /// Those of earlier runs too.
    pub fn earlier_runs(mut self) -> Self {
        self.has_earlier_runs = true;
        self
    }

    /// Only these letters. It takes far less room than their ids.
    #[cfg(feature = "ui")]
    pub(crate) fn among(mut self, letters: LetterSet) -> Self {
        self.among = Some(letters);
        self
    }

    /// Keeps the chosen ones among runs that are sorted by flow, and then oldest first.
    pub(crate) fn runs_among(&self, runs: &[LetterRun]) -> Vec<LetterRun> {
        let flows = runs.chunk_by(|a, b| a.flow == b.flow);
        let chosen = flows.flat_map(|runs| match self.has_earlier_runs {
            true => runs,
            false => &runs[runs.len() - 1..],
        });
        let chosen = chosen.filter(|run| passes(&self.flows, &run.flow));
        chosen.cloned().collect()
    }

    /// The chosen letters of one run, and the errors in reading it.
    pub(crate) fn in_run(
        &self,
        run: &LetterRun,
    ) -> impl Iterator<Item = Result<Filed, StoreError>> + use<'_> {
        let letters = run.unresolved();
        letters.filter(|letter| letter.as_ref().map_or(true, |letter| self.admits(letter)))
    }

    fn admits(&self, letter: &Filed) -> bool {
        let time = letter.entry.time;
        passes(&self.operators, &letter.operator().name)
            && passes(&self.kinds, &letter.entry.failure.kind)
            && self.since.is_none_or(|since| time >= since)
            && self.until.is_none_or(|until| time <= until)
            && (self.among.as_ref())
                .is_none_or(|among| among.contains(&letter.header.segment, letter.number))
            && (self.ids.is_empty() || self.ids.contains(&letter.id()))
    }
}

fn passes<T: PartialEq>(wanted: &[T], value: &T) -> bool {
    wanted.is_empty() || wanted.contains(value)
}

impl LetterStore {
    /// Reads the chosen letters one at a time. A damaged file gives one error, and the others follow.
    pub fn letters<'a>(
        &self,
        selection: &'a Selection,
    ) -> Result<impl Iterator<Item = Result<DeadLetter, StoreError>> + use<'a>, StoreError> {
        let runs = selection.runs_among(&self.runs()?).into_iter();
        let letters = runs.flat_map(|run| selection.in_run(&run));
        Ok(letters.filter_map(|letter| letter.map(Filed::into_letter).transpose()))
    }
}
