//! What a checkpoint says about letters, and about how far its operators have closed.

use std::iter;

use super::{Order, RedriveReport, StayReason};
use crate::checkpoint::{Checkpoint, SavedState};
use crate::letters::{Filed, LetterRun, LetterSet, LetterStore, Resolution, StoreError};
use crate::plan::{Closes, Plan};
use crate::time::BEFORE_TIME;

/// One operator at a checkpoint.
#[derive(Clone, Copy)]
pub(in crate::runtime) struct Standing {
    pub(in crate::runtime) has_ended: bool,
    /// Of its windows or its interval, on the subtask that is furthest on.
    pub(super) watermark: i64,
}

impl Standing {
    /// Takes and gives one for each operator of the plan.
    pub(in crate::runtime) fn of_all<'a>(
        plan: &Plan,
        states: impl Iterator<Item = Option<&'a SavedState>>,
    ) -> Vec<Standing> {
        let standing = |(operator, state): (usize, Option<&SavedState>)| {
            let holder = plan.holder_of(operator).map(|node| &plan.nodes[node]);
            let closes = holder.and_then(|node| node.closes.as_ref());
            let timed =
                state.filter(|_| matches!(closes, Some(Closes::Windows(..) | Closes::Interval)));
            let parts = timed.iter().flat_map(|state| &state.parts);
            let watermarks = parts.filter_map(|part| part.local::<i64>().ok()?);
            Standing {
                has_ended: state.is_some_and(|state| state.has_ended),
                watermark: watermarks.fold(BEFORE_TIME, i64::max),
            }
        };
        states.enumerate().map(standing).collect()
    }
}

/// Has the letter store say what the checkpoint says. It is safe to repeat.
pub(in crate::runtime) fn mark_redriven(
    checkpoint: &Checkpoint,
    current: &LetterRun,
) -> Result<(), StoreError> {
    let own = iter::once((&checkpoint.run, &checkpoint.letters));
    for (run, extents) in own.chain(&checkpoint.inherited_letters) {
        let redriven = (checkpoint.redriven).within(|segment| extents.contains_key(segment));
        current
            .sibling(run)
            .resolve(Resolution::Redriven, &redriven)?;
    }
    Ok(())
}

impl Checkpoint {
    /// Why a letter of this run is not one that the checkpoint goes on from, if it is not.
    pub(super) fn disowns(&self, run: &LetterRun, letter: &Filed) -> Option<StayReason> {
        let (extents, otherwise) = match run.name == self.run {
            true => (Some(&self.letters), StayReason::AfterCheckpoint),
            false => (
                self.inherited_letters.get(&run.name),
                StayReason::EarlierRun,
            ),
        };
        let length = extents.and_then(|extents| extents.get(&letter.header.segment));
        length
            .is_none_or(|&length| length < letter.end)
            .then_some(otherwise)
    }
}

/// The holder of the flow's lock calls it, with the flow's last checkpoint.
pub(super) fn discard(
    order: &Order,
    store: &LetterStore,
    checkpoint: Option<&Checkpoint>,
    report: &mut RedriveReport,
) -> Result<(), StoreError> {
    for run in order.selection.runs_among(&store.runs_of(&report.flow)?) {
        let mut discarded = LetterSet::default();
        for letter in order.selection.in_run(&run) {
            let letter = letter?;
            // It would come back under another id.
            let may_be_read_again = checkpoint.is_some_and(|checkpoint| {
                checkpoint.replays
                    && checkpoint.disowns(&run, &letter) == Some(StayReason::AfterCheckpoint)
            });
            match may_be_read_again {
                true => report.keep(&letter.operator().name, StayReason::AfterCheckpoint, || {
                    letter.id()
                }),
                false => discarded.insert(&letter.header.segment, letter.number),
            }
        }
        let count = discarded.len();
        if count > 0 && !order.is_dry_run {
            discarded.add_all(&run.resolved_as(Resolution::Discarded)?);
            run.resolve(Resolution::Discarded, &discarded)?;
        }
        report.resolved += count;
    }
    Ok(())
}
