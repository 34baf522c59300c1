//! Windows of a number of records. They are panes in which a record's time is its number.

use super::panes::{PaneSlot, Panes};
use super::{Arrival, Layout};
use crate::operator::fold::Fold;
use crate::shell::Failure;
use crate::time::{END_OF_TIME, Grid, Window};

#[derive(Clone)]
pub(super) struct Counted(Panes);

impl Counted {
    pub(super) fn new(grid: Grid) -> Self {
        Counted(Panes::new(grid, 0))
    }
}

/// Cuts a window to the records that there are.
fn within(window: Window, count: i64) -> Window {
    Window {
        start: window.start.max(0),
        end: window.end.min(count),
    }
}

impl<F: Fold> Layout<F> for Counted {
    /// How many records the key has had, and its panes.
    type Slot = (i64, PaneSlot<F::Value>);

    #[inline]
    fn add(
        &mut self,
        fold: &F,
        (count, panes): &mut Self::Slot,
        arrival: Arrival<'_, F::Input>,
        mut emit: impl FnMut(Window, F::Value),
    ) -> Result<Option<i64>, Failure> {
        let number = *count;
        let arrival = Arrival {
            record: arrival.record,
            time: number,
            watermark: number - 1,
        };
        self.0.add(fold, panes, arrival, |_, _| ())?;
        *count += 1;
        self.0.fire(fold, panes, number, |window, value| {
            emit(within(window, number + 1), value);
        });
        Ok(Some(END_OF_TIME))
    }

    /// The input has ended: gives the next window, if there are records that no result has had.
    fn fire(
        &mut self,
        fold: &F,
        (count, panes): &mut Self::Slot,
        _: i64,
        mut emit: impl FnMut(Window, F::Value),
    ) {
        let window = self.0.first_ending_after(*count - 1);
        if window.end > *count
            && let Some(value) = panes.merged(fold, window)
        {
            emit(within(window, *count), value);
        }
    }

    fn due_after(&mut self, _: &Self::Slot, time: i64) -> Option<i64> {
        (time < END_OF_TIME).then_some(END_OF_TIME)
    }
}
