//! A limit on a flow's dead letters, past which it stops.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::Meter;
use crate::sync::lock;

/// A share is taken of at least this many records, so that the first one to fail is not "all".
pub(crate) const LEAST_RECORDS: u64 = 100;

/// How many dead letters a flow may have. The record that would be one too many stops the flow as
/// [`Directive::Stop`](crate::Directive::Stop) does, and stays in its input.
///
/// Without one, a flow goes on whatever fails, and ends over budget if an operator failed more than
/// half of its records.
///
/// ```
/// use jobflow::prelude::*;
///
/// let strict = ErrorBudget::count(10);
/// let steady = ErrorBudget::ratio(0.01).per(mins(5));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct ErrorBudget {
    limit: Limit,
    period: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Limit {
    Count(u64),
    Ratio(f64),
}

impl ErrorBudget {
    /// At most this many in the whole run, with what came before a resume.
    pub const fn count(letters: u64) -> Self {
        let (limit, period) = (Limit::Count(letters), None);
        ErrorBudget { limit, period }
    }

    /// At most this share, from 0 to 1, of the records that the sources have read so far, or of 100
    /// if they have read fewer.
    pub const fn ratio(share: f64) -> Self {
        let (limit, period) = (Limit::Ratio(share), None);
        ErrorBudget { limit, period }
    }

    /// Starts counting again each time this long has passed on the wall clock.
    pub const fn per(self, period: Duration) -> Self {
        let period = Some(period);
        ErrorBudget { period, ..self }
    }
}

impl fmt::Display for ErrorBudget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.limit {
            Limit::Count(letters) => write!(f, "{letters} dead letters")?,
            Limit::Ratio(share) => write!(f, "{}% dead letters", (share * 100.0) as f32)?,
        }
        let period = self.period.map(humantime::format_duration);
        period.map_or(Ok(()), |period| write!(f, " in {period}"))
    }
}

/// What all of a flow's subtasks have used of its budget.
pub(crate) struct Spending {
    pub(super) budget: ErrorBudget,
    sources: Vec<Arc<Meter>>,
    period: Mutex<Period>,
    judge: OnceLock<Judge>,
}

/// How a cluster keeps to one budget.
#[cfg_attr(not(feature = "cluster"), expect(dead_code, reason = "for clusters"))]
pub(crate) enum Judge {
    /// This process keeps it. Before it says no, it waits to hear what the others have read.
    Patient,
    /// Asks the process that does.
    Remote(Box<dyn Fn(usize) -> bool + Send + Sync>),
}

#[derive(Default)]
struct Period {
    start: Option<Instant>,
    dead: u64,
    /// Before this attempt.
    read_earlier: u64,
    /// In this attempt, before the period and up to the last failure.
    read_before: u64,
    read_at_last_failure: u64,
}

impl Spending {
    /// `earlier` has how many records were read, and how many died, before the checkpoint.
    pub(crate) fn new(budget: ErrorBudget, sources: Vec<Arc<Meter>>, earlier: (u64, u64)) -> Self {
        let (read_earlier, dead) = budget.period.map_or(earlier, |_| (0, 0));
        let period = Mutex::new(Period {
            dead,
            read_earlier,
            ..Period::default()
        });
        Spending {
            budget,
            sources,
            period,
            judge: OnceLock::new(),
        }
    }

    #[cfg(feature = "cluster")]
    pub(crate) fn defer_to(&self, judge: Judge) {
        self.judge.get_or_init(|| judge);
    }

    /// Takes one letter from the budget, if there is one left. `uncounted` records have been read
    /// that the sources' meters do not show yet.
    pub(crate) fn spend(&self, now: Instant, uncounted: usize) -> bool {
        const PATIENCE: Duration = Duration::from_millis(50);
        match self.judge.get() {
            Some(Judge::Remote(ask)) => ask(uncounted),
            _ if self.spend_here(now, uncounted) => true,
            Some(Judge::Patient) => {
                std::thread::sleep(PATIENCE);
                self.spend_here(now, uncounted)
            }
            None => false,
        }
    }

    fn spend_here(&self, now: Instant, uncounted: usize) -> bool {
        let read: u64 = self.sources.iter().map(|meter| meter.input.get()).sum();
        let period = &mut *lock(&self.period);
        let start = *period.start.get_or_insert(now);
        if self
            .budget
            .period
            .is_some_and(|length| now - start >= length)
        {
            (period.start, period.dead) = (Some(now), 0);
            period.read_before = period.read_at_last_failure;
        }
        period.read_at_last_failure = read.max(period.read_at_last_failure);
        let read = period.read_earlier + period.read_at_last_failure - period.read_before;
        let allowed = match self.budget.limit {
            Limit::Count(letters) => letters,
            Limit::Ratio(share) => {
                (share * LEAST_RECORDS.max(read + uncounted as u64) as f64) as u64
            }
        };
        let is_left = period.dead < allowed;
        period.dead += u64::from(is_left);
        is_left
    }
}
