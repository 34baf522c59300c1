//! One subtask's splits, and which of them is read next.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Split;
use super::pacer::{LAP, Pacer};
use crate::connector::{ConnectorError, Emitter, Reader, Source, Status};
use crate::operator::{Context, Operator, Outcome, Setup, Signal, SplitId, SplitNews, Step};
use crate::record::{Batch, Record, codec, mask};
use crate::state::{Saved, StateError};
use crate::time::{BEFORE_TIME, END_OF_TIME, span};

/// Splits that end are read this many at a time if watermarks depend on them, and else one by one,
/// so that ten thousand files need few handles.
const MAX_OPEN: usize = 32;

/// For all of a source's subtasks together, as a process often has only 1,024 handles.
const MAX_OPEN_IN_ALL: usize = 128;

/// How often the latency of a batch is measured. It costs an allocation, and small batches in a shuffle.
const SAMPLE_EVERY: Duration = Duration::from_millis(100);

pub(super) struct Reading<S: Source> {
    source: Arc<S>,
    setup: Setup,
    unopened: VecDeque<Split>,
    /// The next to be polled is in front.
    open: VecDeque<Open<S::Reader>>,
    ended: Vec<Split>,
    pacer: Pacer,
    /// What it last told the board.
    front: i64,
    next_sample: Option<Instant>,
    has_started: bool,
    has_caught_up: bool,
}

struct Open<R> {
    split: Split,
    reader: R,
    mark: i64,
    /// Records read since `mark` moved. After a lap of them, waiting for this split is of no use.
    unmoved: usize,
    drought: Option<Drought>,
    is_idle: bool,
    has_caught_up: bool,
}

/// A time in which a split has had nothing to give. It is known only from polls, so time spent under
/// backpressure counts only if the split is empty afterwards too.
struct Drought {
    since: Instant,
    reported: Duration,
}

impl<R: Reader<Split: Record>> Open<R> {
    fn as_it_stands(&self, cx: &Context) -> Result<Split, StateError> {
        let (position, is_masked) = mask::watching(|| codec::encode(&self.reader.position()));
        Ok(Split {
            position: position?,
            is_masked,
            mark: cx.board.mark(self.split.id),
            ..self.split.clone()
        })
    }
}

impl<S: Source> Reading<S> {
    pub(super) fn new(source: Arc<S>, splits: Vec<Split>, setup: Setup) -> Self {
        let (ended, unopened): (Vec<Split>, _) =
            splits.into_iter().partition(|split| split.has_ended);
        Reading {
            source,
            setup,
            ended,
            unopened: unopened.into(),
            open: VecDeque::new(),
            pacer: Pacer::new(),
            front: BEFORE_TIME,
            next_sample: None,
            has_started: false,
            has_caught_up: false,
        }
    }

    fn pull(&mut self, room: usize, cx: &mut Context) -> Outcome {
        cx.wake_at = None;
        if !self.has_started {
            self.start(cx);
        }
        self.open_due(cx)?;
        let is_needless =
            self.setup.feeds_only_tables && self.has_caught_up && cx.board.main_input_has_ended();
        if self.open.is_empty() || is_needless {
            return self.end(cx);
        }
        if self.setup.shares_marks {
            self.put_slowest_first(cx);
            let least = || cx.board.least_front(&self.setup.paced_with);
            if let Some(time) = self
                .pacer
                .must_wait(self.front, least, cx.shell.now.instant)
            {
                cx.wake_by(time);
                return Ok(Step::Idle);
            }
        }
        let step = self.poll_in_turn(room, cx)?;
        if matches!(step, Step::Idle) {
            self.set_front(END_OF_TIME, cx);
        }
        if !self.has_caught_up
            && self.setup.feeds_a_table
            && !self.source.is_bounded()
            && self.unopened.is_empty()
            && self.open.iter().all(|open| open.has_caught_up)
        {
            self.has_caught_up = true;
            cx.send(Signal::CaughtUp);
        }
        Ok(step)
    }

    fn start(&mut self, cx: &mut Context) {
        self.has_started = true;
        for split in &self.unopened {
            self.tell(split.id, SplitNews::Exists, cx);
        }
        self.tell(0, SplitNews::Ended, cx);
    }

    fn end(&mut self, cx: &mut Context) -> Outcome {
        self.set_front(END_OF_TIME, cx);
        if !self.setup.feeds_only_tables {
            cx.board.main_reader_ended();
        }
        cx.forward(Signal::End)
    }

    fn tell(&self, split: SplitId, news: SplitNews, cx: &mut Context) {
        if self.setup.wants.splits {
            cx.send(Signal::Split(split.into(), news));
        }
    }

    fn open_due(&mut self, cx: &Context) -> Result<(), ConnectorError> {
        let most = match (self.source.is_bounded(), self.setup.shares_marks) {
            (false, _) => usize::MAX,
            (true, true) => MAX_OPEN.min(MAX_OPEN_IN_ALL.div_ceil(cx.subtask.count)),
            (true, false) => 1,
        };
        while self.open.len() < most
            && let Some(split) = self.unopened.pop_front()
        {
            let position = codec::decode(&split.position)?;
            self.open.push_back(Open {
                reader: self.source.open(position, &cx.subtask)?,
                split,
                mark: BEFORE_TIME,
                unmoved: 0,
                drought: None,
                is_idle: false,
                has_caught_up: false,
            });
        }
        Ok(())
    }

    /// Orders the splits by their watermarks, unless one is stuck and would starve the others.
    fn put_slowest_first(&mut self, cx: &Context) {
        for open in &mut self.open {
            let mark = cx.board.mark(open.split.id);
            if mark > open.mark {
                (open.mark, open.unmoved) = (mark, 0);
            }
        }
        if self.open.iter().all(|open| open.unmoved < LAP) {
            self.open.make_contiguous().sort_by_key(|open| open.mark);
        }
        let is_moving = |open: &&Open<_>| open.unmoved < LAP && open.drought.is_none();
        let marks = self.open.iter().filter(is_moving).map(|open| open.mark);
        self.set_front(marks.min().unwrap_or(END_OF_TIME), cx);
    }

    fn set_front(&mut self, front: i64, cx: &Context) {
        self.front = front;
        cx.board.set_front(self.setup.node, cx.subtask.index, front);
    }

    /// Polls the splits until one gives something.
    fn poll_in_turn(&mut self, room: usize, cx: &mut Context) -> Outcome {
        for _ in 0..self.open.len() {
            let Some(mut open) = self.open.pop_front() else {
                break;
            };
            let now = cx.shell.now.instant;
            let mut out = Emitter::new(&mut cx.shell, room);
            out.is_side_by_side = self.setup.shares_marks;
            let status = open.reader.poll(&mut out);
            let (read, promised, is_idle) = (room - out.room(), out.promised, out.is_idle);
            let is_sample = read > 0 && self.next_sample.is_none_or(|time| time <= now);
            if is_sample {
                self.next_sample = Some(now + SAMPLE_EVERY);
            }
            let (mut batch, hold) = out.finish(self.setup.has_sla || is_sample);
            if self.setup.wants.splits {
                batch.lane = open.split.id.into();
            }
            cx.emit(batch);
            if let Some(hold) = hold {
                return Ok(Step::Hold(hold));
            }
            let status = status?;
            if let Some(time) = promised {
                self.tell(open.split.id, SplitNews::Reached(time), cx);
            }
            let has_found = self.adopt(open.reader.take_new_splits(), cx)?;
            open.is_idle &= read == 0 && promised.is_none();
            if is_idle && !std::mem::replace(&mut open.is_idle, true) {
                self.tell(open.split.id, SplitNews::Idle, cx);
            }
            self.pacer.advance(read, open.mark, cx.board.spread());
            open.unmoved += read;
            if read > 0 {
                open.drought = None;
            }
            match status {
                Status::Ended | Status::Withdrawn => {
                    self.tell(open.split.id, SplitNews::Ended, cx);
                    if status == Status::Ended {
                        self.ended.push(Split {
                            has_ended: true,
                            ..open.as_it_stands(cx)?
                        });
                    }
                    return Ok(Step::Done);
                }
                Status::Ready => {}
                Status::Pending => self.note_drought(&mut open, cx),
                Status::PendingUntil(time) => {
                    cx.wake_by(time);
                    self.note_drought(&mut open, cx);
                }
            }
            self.open.push_back(open);
            if read > 0 || has_found || status == Status::Ready {
                return Ok(Step::Done);
            }
        }
        Ok(Step::Idle)
    }

    /// Takes on the splits that a reader has found. Returns whether there were any.
    fn adopt(&mut self, found: Vec<S::Split>, cx: &mut Context) -> Result<bool, ConnectorError> {
        let is_watched = self.setup.shares_marks && !self.setup.feeds_only_tables;
        for split in &found {
            let number = self.ended.len() + self.open.len() + self.unopened.len() + 1;
            let mut split = Split::of(&*self.source, number, split)?;
            let label = is_watched.then(|| split.label(cx.shell.name()));
            split.id = cx.board.add_found_split(label);
            self.tell(split.id, SplitNews::Exists, cx);
            self.unopened.push_back(split);
        }
        Ok(!found.is_empty())
    }

    /// Reports it in parts, which `event_time` adds up: the records between two droughts may all be
    /// filtered out before they get there.
    fn note_drought(&self, open: &mut Open<S::Reader>, cx: &mut Context) {
        open.has_caught_up = open.has_caught_up || open.reader.has_caught_up();
        let now = cx.shell.now.instant;
        let drought = open.drought.get_or_insert(Drought {
            since: now,
            reported: Duration::ZERO,
        });
        let Some((least, greatest)) = self.setup.idle_after else {
            return;
        };
        let part = Duration::from_millis(span(least / 8).max(1) as u64);
        let unreported = span((now - drought.since) - drought.reported);
        if unreported >= span(part) {
            drought.reported += Duration::from_millis(unreported as u64);
            self.tell(open.split.id, SplitNews::Drained(unreported), cx);
        }
        if drought.reported < greatest {
            cx.wake_by(drought.since + drought.reported + part);
        }
    }
}

impl<S: Source> Operator for Reading<S> {
    /// Its only input is dead letters that have decoded at last.
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Outcome {
        cx.count_ok(batch.len());
        cx.emit(batch.take());
        Ok(Step::Done)
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Outcome {
        match signal {
            Signal::Pull(room) => self.pull(room, cx),
            _ => cx.forward(signal),
        }
    }

    fn save(&mut self, cx: &Context) -> Result<Option<Saved>, StateError> {
        let open = self.open.iter().map(|open| open.as_it_stands(cx));
        let mut splits = open.collect::<Result<Vec<Split>, _>>()?;
        splits.extend(self.unopened.iter().chain(&self.ended).cloned());
        Saved::of(&splits).map(Some)
    }
}
