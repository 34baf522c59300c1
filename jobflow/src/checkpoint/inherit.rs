//! Handing a checkpoint's state to the operators of a plan, or saying why it does not fit.

use std::fmt;

use super::identity::{have_same_outline, identify, pair_up};
use super::{SavedOperator, SavedState};
use crate::operator::Fatal;
use crate::plan::{Plan, Work};
use crate::shell::{Counts, Tally, guard};
use crate::state::Restore;

/// Saved state that the program, as it is now, cannot take over.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Misfit {
    /// The name that the state was saved under.
    pub operator: String,
    /// Why it does not fit.
    pub reason: String,
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`: {}", self.operator, self.reason)
    }
}

/// How much of the state is decoded to see whether its types fit.
#[derive(Clone, Copy)]
pub(crate) struct Thoroughness {
    keys_per_group: usize,
}

impl Thoroughness {
    /// For a run, which goes on to decode all of it anyway.
    pub(crate) const SAMPLE: Self = Thoroughness { keys_per_group: 8 };
    /// For a verdict that must hold for every key.
    pub(crate) const FULL: Self = Thoroughness {
        keys_per_group: usize::MAX,
    };
}

pub(crate) struct Inheritance {
    /// For each operator of the plan.
    pub(crate) counts: Vec<Counts>,
    pub(crate) tallies: Vec<Tally>,
    /// For each operator of the plan, its state and the name that it was saved under.
    pub(crate) states: Vec<Option<(String, SavedState)>>,
    /// None of these is among `states`.
    pub(crate) misfits: Vec<Misfit>,
}

impl Inheritance {
    pub(crate) fn of(old: &[SavedOperator], plan: &Plan, thoroughness: Thoroughness) -> Self {
        let new = identify(plan);
        let pairs = pair_up(old, &new);
        let is_same_outline = have_same_outline(old, &new, &pairs);
        let mut inheritance = Inheritance {
            counts: vec![Counts::default(); new.len()],
            tallies: vec![Tally::default(); new.len()],
            states: vec![None; new.len()],
            misfits: Vec::new(),
        };
        for (index, saved) in old.iter().enumerate() {
            let heir = pairs.iter().position(|&pair| pair == Some(index));
            if let Some(heir) = heir {
                // Records that were pending are in the state, and are counted in again with it.
                let counts = &mut inheritance.counts[heir];
                *counts = saved.counts;
                counts.input -= std::mem::take(&mut counts.pending);
                inheritance.tallies[heir] = saved.counters.clone();
            }
            let Some(state) = &saved.state else {
                continue;
            };
            let claim = |heir: usize| {
                // A source checks its own positions, so a flow's only one needs no name.
                let is_only_source = |operators: &[SavedOperator]| {
                    saved.kind == "source"
                        && operators.iter().filter(|o| o.kind == "source").count() == 1
                };
                let is_known = new[heir].is_named
                    || is_same_outline
                    || !saved.is_in_outline()
                    || (is_only_source(old) && is_only_source(&new));
                if !is_known {
                    return Err(format!(
                        "it has no name, and the flow's operators that have state have changed; \
                         give the one that it belongs to `.name({:?})`",
                        saved.name
                    ));
                }
                compare(saved, &new[heir])?;
                try_restoring(state, plan, heir, thoroughness).map(|()| heir)
            };
            let unclaimed = || format!("no operator claims the state of this `{}`", saved.kind);
            match heir.ok_or_else(unclaimed).and_then(claim) {
                Ok(heir) => inheritance.states[heir] = Some((saved.name.clone(), state.clone())),
                Err(_) if state.is_empty() || saved.kind == "event_time" => {}
                Err(reason) => inheritance.misfits.push(Misfit {
                    operator: saved.name.clone(),
                    reason,
                }),
            }
        }
        inheritance
    }

    /// Takes back an operator's state, which has turned out not to fit.
    pub(crate) fn refuse(&mut self, operator: usize, reason: String) {
        if let Some((operator, _)) = self.states[operator].take() {
            self.misfits.push(Misfit { operator, reason });
        }
    }
}

fn compare(old: &SavedOperator, new: &SavedOperator) -> Result<(), String> {
    match (&old.state, &new.state) {
        (Some(was), Some(is)) if old.kind == new.kind => match was.shape == is.shape {
            true => Ok(()),
            false => Err(format!("it had {}, and now has {}", was.shape, is.shape)),
        },
        _ => Err(format!(
            "it was a `{}`, and is now a `{}`",
            old.kind, new.kind
        )),
    }
}

fn try_restoring(
    state: &SavedState,
    plan: &Plan,
    operator: usize,
    thoroughness: Thoroughness,
) -> Result<(), String> {
    let holder = plan.holder_of(operator);
    let Some((node, Work::Step(factory))) = holder.map(|node| (node, &plan.nodes[node].work))
    else {
        return Ok(());
    };
    let saved = Restore {
        parts: &state.parts,
        subtask: 0,
        subtasks: 1,
        most_per_group: thoroughness.keys_per_group,
    };
    let restore = || -> Result<(), Fatal> { Ok(factory(&plan.setups[node])?.restore(&saved)?) };
    guard(|| restore().map_err(Fatal::into_failure)).map_err(|failure| failure.to_string())
}
