//! Logging one operator's failed records: each error once, and then how often it has come again.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use tracing::{Level, Span};
use xxhash_rust::xxh3::xxh3_64;

use super::RECORD;
use super::pattern::pattern;
use crate::shell::{CodeSpan, Entry, Kind};
use crate::sync::lock;

/// Errors of further kinds are counted together.
const MOST_GROUPS: usize = 16;
/// How often counts are logged.
const INTERVAL: Duration = Duration::from_secs(10);

/// What has become of a record that failed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    Dead,
    Waiting,
    Skipped,
    Retried,
}

/// The level of an event must be a constant.
macro_rules! by_fate {
    ($fate:expr, $macro:ident!($($before:tt)*), $($after:tt)*) => {
        match $fate {
            Fate::Dead | Fate::Waiting => tracing::$macro!($($before)*, Level::WARN $($after)*),
            Fate::Skipped | Fate::Retried => tracing::$macro!($($before)*, Level::DEBUG $($after)*),
        }
    };
}

impl Fate {
    #[inline]
    pub(crate) fn is_logged(self) -> bool {
        by_fate!(self, event_enabled!(target: RECORD),)
    }

    fn name(self) -> &'static str {
        match self {
            Fate::Dead => "dead",
            Fate::Waiting => "waiting",
            Fate::Skipped => "skipped",
            Fate::Retried => "retried",
        }
    }
}

pub(crate) struct FailureLog {
    flow: Span,
    operator: String,
    site: String,
    groups: Mutex<Groups>,
}

struct Groups {
    counted_at: Instant,
    list: Vec<Group>,
}

struct Group {
    fate: Fate,
    /// The kind and the hash of the pattern. `None` for all that found no room.
    key: Option<(Kind, u64)>,
    /// The first one's.
    error: String,
    /// Since the last line about it.
    repeats: u64,
    /// Whether it has not come in the whole of the last interval, and so may give up its room.
    is_stale: bool,
    has_come: bool,
}

impl FailureLog {
    pub(crate) fn new(flow: Span, operator: &str, site: &CodeSpan) -> Self {
        FailureLog {
            flow,
            operator: operator.to_owned(),
            site: site.to_string(),
            groups: Mutex::new(Groups {
                counted_at: Instant::now(),
                list: Vec::new(),
            }),
        }
    }

    pub(crate) fn note(
        &self,
        fate: Fate,
        entry: &Entry,
        subtask: usize,
        letter: impl FnOnce() -> Option<String>,
    ) {
        if !fate.is_logged() {
            return;
        }
        let failure = &entry.failure;
        let key = (failure.kind, xxh3_64(pattern(&failure.error).as_bytes()));
        if lock(&self.groups).admit(fate, key, &failure.error) {
            let (letter, site) = (letter(), &*self.site);
            by_fate!(fate, event!(target: RECORD, parent: &self.flow), ,
                operator = &*self.operator, subtask, outcome = fate.name(), kind = %failure.kind,
                error = %failure, site, raised_at = failure.raised_at.as_ref().map(display),
                origin = entry.origin.as_ref().map(display), letter, "a record failed");
        }
    }

    /// Logs the counts, if it is time.
    pub(crate) fn tick(&self, now: Instant) {
        if lock(&self.groups).begin_interval(now) {
            self.flush();
        }
    }

    pub(crate) fn flush(&self) {
        // A subscriber may be slow, and must not hold up the subtasks that only count.
        let counts = lock(&self.groups).take_counts();
        for (fate, error, count) in counts {
            let message = match error {
                Some(_) => "more records failed in the same way",
                None => "more records failed in other ways",
            };
            by_fate!(fate, event!(target: RECORD, parent: &self.flow), ,
                operator = &*self.operator, outcome = fate.name(), count, error, "{message}");
        }
    }
}

impl Groups {
    /// Returns whether it is news. If not, it is counted.
    fn admit(&mut self, fate: Fate, key: (Kind, u64), error: &str) -> bool {
        if self.count(fate, Some(key)) {
            return false;
        }
        if self.list.len() >= MOST_GROUPS
            && let Some(stale) = self.list.iter().position(|group| group.is_stale)
        {
            self.list.remove(stale);
        }
        let has_room = self.list.len() < MOST_GROUPS;
        if has_room || !self.count(fate, None) {
            self.list.push(Group {
                fate,
                key: has_room.then_some(key),
                error: error.to_owned(),
                repeats: u64::from(!has_room),
                is_stale: false,
                has_come: true,
            });
        }
        has_room
    }

    fn count(&mut self, fate: Fate, key: Option<(Kind, u64)>) -> bool {
        let group = (self.list.iter_mut()).find(|group| group.fate == fate && group.key == key);
        group.is_some_and(|group| {
            (group.repeats, group.is_stale, group.has_come) = (group.repeats + 1, false, true);
            true
        })
    }

    fn begin_interval(&mut self, now: Instant) -> bool {
        let is_time = now >= self.counted_at + INTERVAL;
        if is_time {
            self.counted_at = now;
            for group in &mut self.list {
                group.is_stale = !std::mem::take(&mut group.has_come);
            }
        }
        is_time
    }

    fn take_counts(&mut self) -> Vec<(Fate, Option<String>, u64)> {
        let repeated = self.list.iter_mut().filter(|group| group.repeats > 0);
        let count = |group: &mut Group| {
            let error = group.key.map(|_| group.error.clone());
            (group.fate, error, std::mem::take(&mut group.repeats))
        };
        let counts = repeated.map(count).collect();
        self.list.retain(|group| group.key.is_some());
        counts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ever_new_errors_are_all_counted_in_few_lines() {
        let start = Instant::now();
        let mut groups = Groups {
            counted_at: start,
            list: Vec::new(),
        };
        let mut news = Vec::new();
        for interval in 0..4 {
            let errors = interval * 1000..(interval + 1) * 1000;
            let told = errors.filter(|&hash| groups.admit(Fate::Dead, (Kind::Error, hash), ""));
            let told = told.count();
            assert_eq!(groups.list.len(), MOST_GROUPS + 1);
            assert!(groups.begin_interval(start + INTERVAL * (interval as u32 + 1)));
            let counted: u64 = groups.take_counts().iter().map(|count| count.2).sum();
            assert_eq!(counted + told as u64, 1000);
            news.push(told);
        }
        assert_eq!(news, [MOST_GROUPS, 0, MOST_GROUPS, 0]);
    }
}
