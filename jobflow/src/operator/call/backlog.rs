//! The records that a subtask has taken and not yet emitted: which may be called next, and which may
//! go out.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry as Slot;

use super::request::{Provenance, Request};
use crate::operator::{Context, Signal};
use crate::record::{Batch, Key, Record};
use crate::shell::Failure;

pub(super) struct Entry<K, T, U> {
    pub(super) key: K,
    pub(super) request: Arc<Request<T>>,
    /// How many attempts have failed, and how the last did.
    pub(super) attempts: u32,
    pub(super) failure: Option<Failure>,
    /// Until when a retry waits for that attempt to return. `None` is for ever.
    pub(super) patience: Option<Instant>,
    pub(super) is_probe: bool,
    pub(super) result: Option<U>,
}

/// Ids rise in order of arrival, and the lowest goes first everywhere.
type Queue<T> = BinaryHeap<Reverse<T>>;

pub(super) struct Backlog<K, T, U> {
    pub(super) entries: BTreeMap<u64, Entry<K, T, U>>,
    next_id: u64,
    is_ordered: bool,
    /// For each key that has a call under way, the records behind that one. `None` without keys.
    lines: Option<HashMap<K, VecDeque<u64>>>,
    pub(super) ready: Queue<u64>,
    /// Ready too, but the fallback has no answer for them.
    pub(super) declined: Queue<u64>,
    resting: Queue<(Instant, u64)>,
    finished: Queue<u64>,
    /// Signals that no result may cross, each with the id of the first record behind it.
    fences: VecDeque<(u64, Signal)>,
}

impl<K: Key, T: Record, U: Record> Backlog<K, T, U> {
    pub(super) fn new(is_ordered: bool, is_keyed: bool) -> Self {
        Backlog {
            entries: BTreeMap::new(),
            next_id: 0,
            is_ordered,
            lines: is_keyed.then(HashMap::new),
            ready: Queue::new(),
            declined: Queue::new(),
            resting: Queue::new(),
            finished: Queue::new(),
            fences: VecDeque::new(),
        }
    }

    /// `result` and `attempts` are those of a record that is restored.
    pub(super) fn add(&mut self, key: K, request: Request<T>, attempts: u32, result: Option<U>) {
        let id = self.next_id;
        self.next_id += 1;
        match self
            .lines
            .as_mut()
            .filter(|_| result.is_none())
            .map(|lines| lines.entry(key.clone()))
        {
            _ if result.is_some() => self.finished.push(Reverse(id)),
            Some(Slot::Occupied(mut line)) => line.get_mut().push_back(id),
            Some(Slot::Vacant(line)) => {
                line.insert(VecDeque::new());
                self.ready.push(Reverse(id));
            }
            None => self.ready.push(Reverse(id)),
        }
        let request = Arc::new(request);
        let entry = Entry {
            key,
            request,
            attempts,
            failure: None,
            patience: None,
            is_probe: false,
            result,
        };
        self.entries.insert(id, entry);
    }

    pub(super) fn add_fence(&mut self, signal: Signal) {
        let is_outdated = |last: &mut (u64, Signal)| {
            last.0 == self.next_id
                && matches!(
                    (last.1, signal),
                    (Signal::Watermark(_), Signal::Watermark(_))
                )
        };
        self.fences.pop_back_if(is_outdated);
        self.fences.push_back((self.next_id, signal));
    }

    pub(super) fn entry(&mut self, id: u64) -> &mut Entry<K, T, U> {
        self.entries
            .get_mut(&id)
            .expect("an id is queued only while its entry exists")
    }

    pub(super) fn rest(&mut self, id: u64, until: Instant) {
        self.resting.push(Reverse((until, id)));
    }

    /// Makes ready those that have rested. Returns when the next will have.
    pub(super) fn rouse(&mut self, now: Instant) -> Option<Instant> {
        while let Some(&Reverse((until, id))) = self.resting.peek() {
            if until > now {
                return Some(until);
            }
            self.resting.pop();
            self.ready.push(Reverse(id));
        }
        None
    }

    /// Gives a record its result, or removes one that will have none. Its key's next can then go.
    pub(super) fn finish(&mut self, id: u64, result: Option<U>) {
        if let (Some(lines), Some(Entry { key, .. })) = (&mut self.lines, self.entries.get(&id)) {
            match lines.get_mut(key).and_then(VecDeque::pop_front) {
                Some(next) => self.ready.push(Reverse(next)),
                None => drop(lines.remove(key)),
            }
        }
        if result.is_some() {
            self.entry(id).result = result;
            self.finished.push(Reverse(id));
        } else {
            self.entries.remove(&id);
        }
    }

    /// Emits the results and the signals whose turn has come.
    pub(super) fn emit(&mut self, cx: &mut Context) {
        let mut run: Option<Run<U>> = None;
        loop {
            let oldest = self
                .entries
                .first_key_value()
                .map_or(u64::MAX, |(&id, _)| id);
            if let Some((_, signal)) = self.fences.pop_front_if(|fence| fence.0 <= oldest) {
                Run::emit(run.take(), cx);
                cx.send(signal);
                continue;
            }
            let limit = match self.is_ordered {
                true => oldest.saturating_add(1),
                false => self.fences.front().map_or(u64::MAX, |fence| fence.0),
            };
            let next = self.finished.peek().filter(|next| next.0 < limit);
            let Some(entry) = next.and_then(|next| self.entries.remove(&next.0)) else {
                return Run::emit(run, cx);
            };
            self.finished.pop();
            let request = &entry.request;
            Run::emit(
                run.take_if(|run| !Arc::ptr_eq(&run.provenance, &request.provenance)),
                cx,
            );
            let run = run.get_or_insert_with(|| Run {
                provenance: request.provenance.clone(),
                results: Vec::new(),
                times: Vec::new(),
                marks: Vec::new(),
            });
            run.results.extend(entry.result);
            run.times.extend(request.time);
            run.marks.extend(request.mark);
        }
    }
}

/// Results of records that came in one batch.
struct Run<U> {
    provenance: Arc<Provenance>,
    results: Vec<U>,
    times: Vec<i64>,
    marks: Vec<u64>,
}

impl<U: Record> Run<U> {
    fn emit(run: Option<Self>, cx: &mut Context) {
        if let Some(run) = run {
            cx.count_ok(run.results.len());
            let mut batch = Batch::new(run.results).with_times(run.times);
            batch.origins = run.provenance.origins(run.marks);
            (batch.lane, batch.ticket) = (run.provenance.lane, run.provenance.ticket.clone());
            cx.emit(batch);
        }
    }
}
