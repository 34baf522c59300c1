//! The half of a windowed aggregate that runs before the shuffle: a partial for each key and pane.
//!
//! It judges lateness by its own watermark, which is never behind the one after the shuffle. So a
//! partial is never late, and a late record's letter has the record and its origin.

use std::collections::BTreeMap;
use std::hint::select_unpredictable;
use std::mem;
use std::sync::Arc;

use super::late;
use crate::aggregate::Aggregate;
use crate::operator::key_by::KeyAccess;
use crate::operator::totals::{MAX_KEYS, Parcel, Totals};
use crate::operator::{Context, Factory, Operator, Outcome, Signal, Step, factory};
use crate::record::{Batch, Key, Record, vectorized};
use crate::shell::Failure;
use crate::state::{Restore, StateError};
use crate::time::{BEFORE_TIME, END_OF_TIME, Grid, Pane};

/// Beyond this many, panes are sent on unfinished: each has a table of its own.
const MAX_PANES: usize = 4096;

/// Tables that are kept for the next panes, so that those need not grow them again.
const SPARE_TABLES: usize = 2;

pub(crate) fn combine_panes<K: Key, T: Record, A: Aggregate>(
    keys: KeyAccess<K, T>,
    lift: impl Fn(&T) -> Result<A, Failure> + Send + Sync + 'static,
    grid: Grid,
) -> Factory {
    let lift = Arc::new(lift);
    factory(move |_| CombinePanes {
        keys: keys.clone(),
        lift: lift.clone(),
        open: OpenPanes {
            grid: grid.clone(),
            panes: Vec::new(),
            by_start: BTreeMap::new(),
            recent: Default::default(),
            spare: Vec::new(),
            watermark: BEFORE_TIME,
            next_closing: BEFORE_TIME,
        },
    })
}

struct CombinePanes<K, T, A, F> {
    keys: KeyAccess<K, T>,
    lift: Arc<F>,
    open: OpenPanes<K, A>,
}

struct OpenPanes<K, A> {
    grid: Grid,
    panes: Vec<(Pane, Totals<K, A>)>,
    by_start: BTreeMap<i64, usize>,
    /// Two, as records that are out of order go to either side of a pane's edge.
    recent: [(Pane, usize); 2],
    spare: Vec<Totals<K, A>>,
    watermark: i64,
    /// The watermark that closes the next window.
    next_closing: i64,
}

impl<K: Key, A: Aggregate> OpenPanes<K, A> {
    /// The place in `panes` for a record, unless it is in no window.
    #[inline(always)]
    fn find(&mut self, time: i64) -> Result<Option<usize>, Failure> {
        let [first, second] = &self.recent;
        let (pane, index) = select_unpredictable(first.0.holds(time), first, second);
        if pane.holds(time) {
            return Ok(Some(*index));
        }
        self.search(time)
    }

    /// The place in `panes` for all these times, if they share one, as most batches' do.
    fn find_all(&mut self, times: &[i64]) -> Option<usize> {
        let index = self.find(*times.first()?).ok()??;
        let Pane { start, end, .. } = self.panes[index].0;
        // A difference is negative for a time outside. Sign bits vectorize where comparisons do not.
        let outside = |signs, time: &i64| signs | (time - start) | (end - 1 - time);
        (vectorized(
            #[inline(always)]
            |_| times.iter().fold(0, outside),
        ) >= 0)
            .then_some(index)
    }

    #[inline(never)]
    fn search(&mut self, time: i64) -> Result<Option<usize>, Failure> {
        let before = self.by_start.range(..=time).next_back();
        let index = match before.filter(|&(_, &index)| self.panes[index].0.holds(time)) {
            Some((_, &index)) => index,
            None => {
                let pane = self.grid.pane_of(time);
                if pane.is_in_no_window() {
                    return Ok(None);
                }
                if pane.last_end - 1 <= self.watermark {
                    return Err(late(time, self.watermark));
                }
                self.by_start.insert(pane.start, self.panes.len());
                self.panes
                    .push((pane, self.spare.pop().unwrap_or_default()));
                self.panes.len() - 1
            }
        };
        self.recent = [(self.panes[index].0, index), self.recent[0]];
        Ok(Some(index))
    }

    /// Sends the panes that are in a window which `watermark` closes.
    fn send(&mut self, watermark: i64, cx: &mut Context) {
        let mut parcel = Parcel::new();
        self.recent = Default::default();
        self.by_start.clear();
        for (pane, mut totals) in mem::take(&mut self.panes) {
            if pane.first_end - 1 > watermark {
                self.by_start.insert(pane.start, self.panes.len());
                self.panes.push((pane, totals));
                continue;
            }
            totals.send(Some(pane.start), &mut parcel, cx);
            if self.spare.len() < SPARE_TABLES {
                self.spare.push(totals);
            }
        }
        parcel.emit(cx);
    }

    fn advance(&mut self, watermark: i64, cx: &mut Context) {
        self.watermark = self.watermark.max(watermark);
        if self.watermark >= self.next_closing {
            self.send(self.watermark, cx);
            self.next_closing = self.grid.first_ending_after(self.watermark + 1).end - 1;
        }
    }
}

impl<K: Key, T: Record, A: Aggregate, F: Fn(&T) -> Result<A, Failure>> Operator
    for CombinePanes<K, T, A, F>
{
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Outcome {
        let (keys, lift, open) = (self.keys.of(batch), &*self.lift, &mut self.open);
        let key_of = keys.by_row();
        let times = &batch.times[..];
        let mut in_no_window = 0;
        let pass = match open.find_all(times) {
            Some(index) => open.panes[index].1.add_all(batch, &keys, lift, cx),
            None => cx.shell.pass(batch, |row, record| {
                match open.find(times[row])? {
                    Some(index) => open.panes[index].1.add(key_of(row, record)?, lift(record)?),
                    None => in_no_window += 1,
                }
                Ok(true)
            }),
        };
        cx.count_ok(pass.drop_passed(batch) - in_no_window);
        cx.count_filtered(in_no_window);
        let keys: usize = open.panes.iter().map(|(_, totals)| totals.len()).sum();
        if keys > MAX_KEYS || open.panes.len() > MAX_PANES {
            open.send(END_OF_TIME, cx);
        }
        Ok(Step::after(pass, batch))
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Outcome {
        match signal {
            Signal::Watermark(time) => self.open.advance(time, cx),
            _ if signal.precedes_save() => self.open.send(END_OF_TIME, cx),
            _ => {}
        }
        cx.forward(signal)
    }

    /// It has no state, but must know how far the windows after it have closed.
    fn restore(&mut self, saved: &Restore<'_>) -> Result<(), StateError> {
        self.open.watermark = saved.latest_time()?;
        Ok(())
    }
}
