//! Tumbling and sliding windows. A record goes into one pane, however many windows share that.

use serde::{Deserialize, Serialize};

use super::{Arrival, Layout, late};
use crate::operator::fold::Fold;
use crate::record::prefetch;
use crate::shell::Failure;
use crate::time::{Grid, Pane, Timeline, Window};

/// Windows of up to this many panes merge them afresh, which is cheaper than keeping [`Stacks`].
const FEW_PANES: i64 = 8;

#[derive(Clone)]
pub(super) struct Panes {
    grid: Grid,
    lateness: i64,
    has_many_panes: bool,
    // Key after key asks about the same times, and a time zone makes the answers costly.
    last_pane: Pane,
    last_windows: [(i64, Window); 3],
}

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct PaneSlot<V> {
    /// By their starts.
    panes: Timeline<V>,
    #[serde(skip, default = "Option::default")]
    stacks: Option<Box<Stacks<V>>>,
}

impl<V> Default for PaneSlot<V> {
    fn default() -> Self {
        PaneSlot {
            panes: Timeline::default(),
            stacks: None,
        }
    }
}

/// Merges that successive windows share, so that each costs a few whatever its number of panes.
struct Stacks<V> {
    /// For each of the older panes, its merge with the later ones among them. The oldest is last.
    older: Vec<(i64, V)>,
    /// The merge of the panes after those, up to `reached`.
    newer: Option<V>,
    reached: i64,
}

#[inline]
fn merge_into<F: Fold>(fold: &F, total: &mut Option<F::Value>, later: F::Value) {
    match total {
        Some(total) => fold.merge(total, later),
        None => *total = Some(later),
    }
}

impl<V: Clone> PaneSlot<V> {
    pub(super) fn merged<F: Fold<Value = V>>(&self, fold: &F, window: Window) -> Option<V> {
        let mut total = None;
        for (_, pane) in self.panes.range(window.start..window.end) {
            merge_into(fold, &mut total, pane.clone());
        }
        total
    }

    /// As `merged`, for a window that is later than the one before.
    fn slide_to<F: Fold<Value = V>>(&mut self, fold: &F, window: Window) -> Option<V> {
        let stacks = self.stacks.get_or_insert_with(|| {
            Box::new(Stacks {
                older: Vec::new(),
                newer: None,
                reached: window.end,
            })
        });
        while stacks.older.pop_if(|pane| pane.0 < window.start).is_some() {}
        if stacks.older.is_empty() {
            stacks.newer = None;
            for (start, pane) in self.panes.range(window.start..window.end).rev() {
                let mut total = pane.clone();
                if let Some((_, later)) = stacks.older.last() {
                    fold.merge(&mut total, later.clone());
                }
                stacks.older.push((start, total));
            }
        } else {
            for (_, pane) in self.panes.range(stacks.reached..window.end) {
                merge_into(fold, &mut stacks.newer, pane.clone());
            }
        }
        stacks.reached = window.end;
        let mut total = stacks.older.last()?.1.clone();
        if let Some(newer) = &stacks.newer {
            fold.merge(&mut total, newer.clone());
        }
        Some(total)
    }
}

impl Panes {
    pub(super) fn new(grid: Grid, lateness: i64) -> Self {
        Panes {
            has_many_panes: grid.overlap() > FEW_PANES,
            last_pane: Pane::default(),
            last_windows: [(0, grid.first_ending_after(0)); 3],
            grid,
            lateness,
        }
    }

    #[inline]
    fn pane_of(&mut self, time: i64) -> Pane {
        if !self.last_pane.holds(time) {
            self.last_pane = self.grid.pane_of(time);
        }
        self.last_pane
    }

    #[inline]
    pub(super) fn first_ending_after(&mut self, time: i64) -> Window {
        if let Some(known) = self.last_windows.iter().find(|known| known.0 == time) {
            return known.1;
        }
        self.last_windows.rotate_right(1);
        self.last_windows[0] = (time, self.grid.first_ending_after(time));
        self.last_windows[0].1
    }

    /// Fires again each window of `pane` that has fired and still takes records.
    #[cold]
    fn fire_again<F: Fold>(
        &mut self,
        fold: &F,
        slot: &PaneSlot<F::Value>,
        pane: Pane,
        watermark: i64,
        mut emit: impl FnMut(Window, F::Value),
    ) {
        let mut window = self.first_ending_after(pane.start.max(watermark + 1 - self.lateness));
        while window.end <= pane.last_end.min(watermark + 1) {
            if let Some(value) = slot.merged(fold, window) {
                emit(window, value);
            }
            window = self.first_ending_after(window.end);
        }
    }
}

impl<F: Fold> Layout<F> for Panes {
    type Slot = PaneSlot<F::Value>;

    fn depth(&self) -> usize {
        usize::from(self.grid.overlap() > 1 || F::GROWS) + usize::from(self.has_many_panes)
    }

    #[inline(always)]
    fn prefetch(slot: &Self::Slot, depth: usize) {
        if depth == 1 {
            slot.panes.prefetch(F::prefetch);
        }
        match (&slot.stacks, depth) {
            (None, _) => {}
            (Some(stacks), 1) => prefetch(&**stacks),
            (Some(stacks), _) => stacks
                .older
                .iter()
                .rev()
                .take(2)
                .for_each(|pane| prefetch(pane)),
        }
    }

    #[inline(always)]
    fn add(
        &mut self,
        fold: &F,
        slot: &mut Self::Slot,
        arrival: Arrival<'_, F::Input>,
        emit: impl FnMut(Window, F::Value),
    ) -> Result<Option<i64>, Failure> {
        let (time, watermark) = (arrival.time, arrival.watermark);
        let pane = self.pane_of(time);
        if pane.is_in_no_window() {
            return Ok(None);
        }
        if pane.last_end - 1 + self.lateness <= watermark {
            return Err(late(time, watermark));
        }
        match slot.panes.get_mut(pane.start) {
            Some(value) => fold.add(value, arrival.record, time)?,
            None => {
                let value = fold.start(arrival.record, time)?;
                slot.panes.insert(pane.start, value);
            }
        }
        slot.stacks.take_if(|stacks| pane.start < stacks.reached);
        if pane.first_end - 1 > watermark {
            return Ok(Some(pane.first_end - 1));
        }
        self.fire_again(fold, slot, pane, watermark, emit);
        Ok(Layout::<F>::due_after(self, slot, watermark))
    }

    #[inline(always)]
    fn fire(
        &mut self,
        fold: &F,
        slot: &mut Self::Slot,
        time: i64,
        mut emit: impl FnMut(Window, F::Value),
    ) {
        let window = self.first_ending_after(time);
        let kept_from = self.first_ending_after(time + 1 - self.lateness).start;
        let ends_now = window.end - 1 == time;
        let uses_stacks = self.has_many_panes && !F::GROWS;
        let mut total = None;
        if ends_now && uses_stacks {
            total = slot.slide_to(fold, window);
        }
        let merges_afresh = ends_now && !uses_stacks;
        while let Some((start, _)) = slot.panes.first()
            && start < kept_from
            && let Some(pane) = slot.panes.pop_first()
        {
            // Its last window needs no copy of it.
            if merges_afresh && (window.start..window.end).contains(&start) {
                merge_into(fold, &mut total, pane);
            }
        }
        if merges_afresh {
            for (_, pane) in slot.panes.range(window.start..window.end) {
                merge_into(fold, &mut total, pane.clone());
            }
        }
        if let Some(total) = total {
            emit(window, total);
        }
    }

    #[inline(always)]
    fn due_after(&mut self, slot: &Self::Slot, time: i64) -> Option<i64> {
        let (first, _) = slot.panes.first()?;
        let next = self.first_ending_after(time + 1);
        let firing = match slot.panes.first_from(next.start) {
            Some((start, _)) if start < next.end => next.end - 1,
            Some((start, _)) => self.pane_of(start).first_end - 1,
            None => i64::MAX,
        };
        // Otherwise a pane goes when its last window fires.
        let expiry = match self.lateness {
            0 if firing != i64::MAX => firing,
            _ => self.pane_of(first).last_end - 1 + self.lateness,
        };
        Some(firing.min(expiry))
    }
}
