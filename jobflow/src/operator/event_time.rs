//! Giving records their event times, and making watermarks of those, split by split.

use std::ops::RangeInclusive;
use std::sync::Arc;

use hashbrown::HashMap;

use super::{
    Context, Factory, NO_SPLIT, Operator, Outcome, Signal, SplitId, SplitNews, Step, factory,
};
use crate::record::{Batch, Record};
use crate::shell::{Failure, Kind};
use crate::state::{Restore, Saved, StateError};
use crate::time::{BEFORE_TIME, Extent, Frontier, VALID_TIMES, mins, show, span};

/// On an endless source. It allows for clocks that are a little wrong, and not for a wrong time zone.
const DEFAULT_MAX_FUTURE: std::time::Duration = mins(15);

pub(crate) fn event_time<T: Record>(
    time_of: impl Fn(&T) -> Result<i64, Failure> + Send + Sync + 'static,
) -> Factory {
    let stamp: Arc<Stamp> = Arc::new(move |batch, cx, valid, lag| {
        let (times, mut pass) = cx.shell.collect_simple(batch, &time_of);
        let mut passed = pass.take_passed(batch);
        let mut extent = Extent::of(&times, lag);
        if times.is_empty() || valid.contains(&extent.lowest) && valid.contains(&extent.highest) {
            passed.times = times;
        } else {
            // They go with their records as keys, so that no letter has one as its event time.
            passed = passed.with_keys(times);
            let check = |passed: &Batch, row: usize| match passed.keys::<i64>()[row] {
                time if valid.contains(&time) => Ok(()),
                time => Err(invalid(time)),
            };
            pass.hold = cx.shell.vet::<T>(&mut passed, &check).or(pass.hold);
            passed.times = passed.keys::<i64>().to_vec();
            passed = passed.map_records(|records: Vec<T>| records);
            extent = Extent::of(&passed.times, lag);
        }
        cx.count_ok(passed.len());
        Stamped {
            batch: passed,
            extent,
            step: Step::after(pass, batch),
        }
    });
    factory(move |setup| {
        let options = setup.options;
        let default_future = setup.is_endless.then_some(DEFAULT_MAX_FUTURE);
        let mut frontier = Frontier::new();
        frontier.advance(0, BEFORE_TIME);
        EventTimes {
            stamp: stamp.clone(),
            lag: (setup.gives_watermarks()).then(|| options.out_of_order.map_or(0, span)),
            max_future: options.max_future.or(default_future).map(span),
            idle_after: options.idle_after.map(span),
            shares_marks: setup.shares_marks,
            frontier,
            droughts: HashMap::new(),
            highest: BEFORE_TIME,
        }
    })
}

/// The part that knows the record's type. It takes the times that are valid, and the lag.
type Stamp = dyn Fn(&mut Batch, &mut Context, RangeInclusive<i64>, i64) -> Stamped + Send + Sync;

struct Stamped {
    batch: Batch,
    extent: Extent,
    step: Step,
}

#[cold]
fn invalid(time: i64) -> Failure {
    let message = if VALID_TIMES.contains(&time) {
        format!(
            "the event time {} is further ahead of the clock than `max_future` allows",
            show(time)
        )
    } else {
        format!("the event time {time} is out of range; it must be in milliseconds since 1970")
    };
    Failure::of_kind(Kind::Time, message)
}

struct EventTimes {
    stamp: Arc<Stamp>,
    /// `None` if records do not move the watermark.
    lag: Option<i64>,
    max_future: Option<i64>,
    idle_after: Option<i64>,
    shares_marks: bool,
    frontier: Frontier,
    /// For each lane, how long its split has been drained since a record came from it.
    droughts: HashMap<u64, i64>,
    highest: i64,
}

impl EventTimes {
    fn advance(&mut self, lane: u64, mark: i64, cx: &mut Context) {
        self.frontier.advance(lane, mark);
        if self.shares_marks {
            cx.board.raise_mark(lane as SplitId, mark, false);
        }
        self.announce(cx);
    }

    fn announce(&mut self, cx: &mut Context) {
        while let Some(progress) = self.frontier.progress() {
            cx.send(progress.into());
        }
    }

    /// Emits the front of `batch` in pieces, each followed by the watermark that the next record
    /// is behind. So whether a record is late does not depend on where batches happen to end.
    fn cut_at_stragglers(&mut self, batch: &mut Batch, lane: u64, lag: i64, cx: &mut Context) {
        let limit = self.frontier.limit_beside(lane);
        let mut mark = self.frontier.mark_of(lane);
        let mut row = 0;
        while let Some(&time) = batch.times.get(row) {
            let watermark = mark.min(limit);
            if time <= watermark && watermark > self.frontier.watermark() {
                cx.emit(batch.split_front(row));
                self.advance(lane, mark, cx);
                row = 0;
            }
            mark = mark.max(time - lag - 1);
            row += 1;
        }
    }

    fn hear(&mut self, lane: u64, news: SplitNews, cx: &mut Context) {
        let split = if self.shares_marks {
            lane as SplitId
        } else {
            0
        };
        match news {
            SplitNews::Exists => self.advance(lane, cx.board.first_mark(split), cx),
            SplitNews::Reached(time) => {
                self.droughts.remove(&lane);
                self.advance(lane, time.clamp(BEFORE_TIME, *VALID_TIMES.end()), cx);
            }
            SplitNews::Drained(time) => {
                let drought = self.droughts.entry(lane).or_default();
                *drought += time;
                if self.idle_after.is_some_and(|limit| *drought >= limit) {
                    return self.hear(lane, SplitNews::Idle, cx);
                }
            }
            SplitNews::Idle => {
                self.droughts.entry(lane).or_default();
                self.frontier.idle(lane);
                cx.board.raise_mark(split, BEFORE_TIME, true);
            }
            SplitNews::Ended => {
                self.droughts.remove(&lane);
                self.frontier.end(lane);
                cx.board.end_split(split);
            }
        }
        self.announce(cx);
    }
}

impl Operator for EventTimes {
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Outcome {
        let lane = batch.lane;
        let (earliest, mut latest) = VALID_TIMES.into_inner();
        if let Some(max_future) = self.max_future {
            latest = latest.min(cx.shell.now.wall + max_future);
        }
        let stamped = (self.stamp)(batch, cx, earliest..=latest, self.lag.unwrap_or(0));
        let mut passed = stamped.batch;
        passed.lane = 0;
        self.highest = self.highest.max(stamped.extent.highest);
        match self.lag {
            Some(lag) if !passed.is_empty() && lane as SplitId != NO_SPLIT => {
                // Those downstream learn that the lane is no longer idle before they get its records.
                if self.droughts.remove(&lane).is_some() {
                    self.advance(lane, BEFORE_TIME, cx);
                }
                if stamped.extent.has_straggler {
                    self.cut_at_stragglers(&mut passed, lane, lag, cx);
                }
                cx.emit(passed);
                self.advance(lane, stamped.extent.highest - lag - 1, cx);
            }
            _ => cx.emit(passed),
        }
        Ok(stamped.step)
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Outcome {
        match signal {
            Signal::Split(lane, news) => {
                self.hear(lane, news, cx);
                return Ok(Step::Done);
            }
            // Timers up to the last record's time fire as they would have on a longer input.
            Signal::End if self.highest > self.frontier.watermark() => {
                cx.send(Signal::Watermark(self.highest));
            }
            _ => {}
        }
        cx.forward(signal)
    }

    /// The splits' watermarks are saved with their positions.
    fn save(&mut self, _: &Context) -> Result<Option<Saved>, StateError> {
        Saved::of(&self.highest).map(Some)
    }

    fn restore(&mut self, saved: &Restore<'_>) -> Result<(), StateError> {
        self.highest = saved.latest_time()?;
        Ok(())
    }
}
