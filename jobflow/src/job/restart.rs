//! Whether, and when, a flow that has failed is restarted.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::shell::Retry;
use crate::time::{millis, mins, secs};

/// How often a bounded run is restarted by default without getting further.
const TRIES_WITHOUT_PROGRESS: u32 = 3;

/// When a flow is restarted from its last checkpoint, after
/// [`Directive::Escalate`](crate::Directive::Escalate) or a failure that is no record's fault. Dead
/// letters never count as failures.
///
/// A restart loses what a source that cannot replay, such as a [`Channel`](crate::Channel), has given
/// since the checkpoint. So such a flow is restarted only if a strategy has been set, and never if
/// that input is bounded, as a pipe is.
///
/// ```
/// use jobflow::prelude::*;
///
/// let careful = RestartStrategy::failure_rate(3, mins(5)).delay(secs(10));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct RestartStrategy {
    rule: Rule,
    delay: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Rule {
    Times(u32),
    Rate(u32, Duration),
    Exponential(Duration),
}

impl RestartStrategy {
    #[doc(hidden)]
    pub const DEFAULT: Self = RestartStrategy::exponential_delay(mins(1));

    /// The first failure ends the flow.
    pub const fn none() -> Self {
        RestartStrategy::fixed_delay(0, Duration::ZERO)
    }

    /// At most this many restarts in all, each after `delay`.
    pub const fn fixed_delay(restarts: u32, delay: Duration) -> Self {
        let rule = Rule::Times(restarts);
        RestartStrategy { rule, delay }
    }

    /// Restarts after a second, until there are more than `failures` within `period`.
    pub const fn failure_rate(failures: u32, period: Duration) -> Self {
        let (rule, delay) = (Rule::Rate(failures, period), secs(1));
        RestartStrategy { rule, delay }
    }

    /// The default. The delay starts at 100 ms and doubles up to `max_delay`, by default a minute,
    /// and each is lengthened by a random amount up to its own length. It starts again once the flow
    /// has got further.
    ///
    /// A flow whose input is bounded gives up after three restarts that got no further, unless the disk
    /// is full or a server is away. Others never give up.
    pub const fn exponential_delay(max_delay: Duration) -> Self {
        let (rule, delay) = (Rule::Exponential(max_delay), millis(100));
        RestartStrategy { rule, delay }
    }

    /// Sets the delay before a restart, or before the first if it grows.
    pub const fn delay(self, delay: Duration) -> Self {
        RestartStrategy { delay, ..self }
    }
}

impl Default for RestartStrategy {
    fn default() -> Self {
        RestartStrategy::DEFAULT
    }
}

/// Which flows are restarted when one fails.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Supervision {
    /// That one. The others go on, even if it is given up.
    #[default]
    OneForOne,
    /// All that are still running, each from its last checkpoint. If that one is given up, they fail
    /// with it. An optional flow's failure is only its own.
    AllForOne,
}

/// What a strategy is told about a failure.
#[derive(Clone, Copy)]
pub(crate) struct Setback {
    pub(crate) time: Instant,
    /// Whether a checkpoint has got further since the failure before.
    pub(crate) has_progressed: bool,
    /// Whether it is worth waiting for without end.
    pub(crate) is_patient: bool,
}

/// A strategy with its memory.
pub(crate) struct Restarts {
    strategy: RestartStrategy,
    count: u32,
    /// Those that a bounded run can give up after.
    fruitless: u32,
    recent: VecDeque<Instant>,
}

impl Restarts {
    pub(crate) fn new(strategy: RestartStrategy) -> Self {
        Restarts {
            strategy,
            count: 0,
            fruitless: 0,
            recent: VecDeque::new(),
        }
    }

    /// The job has got further, whatever its checkpoints say.
    pub(crate) fn note_progress(&mut self) {
        if let Rule::Exponential(_) = self.strategy.rule {
            (self.count, self.fruitless) = (0, 0);
        }
    }

    /// How long to wait, or `None` to give up.
    pub(crate) fn after(&mut self, setback: Setback) -> Option<Duration> {
        // A deadline further off could overflow an `Instant`.
        let delay = self.strategy.delay.min(crate::time::days(365));
        if setback.has_progressed {
            self.note_progress();
        }
        self.count = self.count.saturating_add(1);
        match self.strategy.rule {
            Rule::Times(restarts) => (self.count <= restarts).then_some(delay),
            Rule::Rate(failures, period) => {
                self.recent
                    .retain(|&earlier| setback.time - earlier < period);
                self.recent.push_back(setback.time);
                (self.recent.len() <= failures as usize).then_some(delay)
            }
            Rule::Exponential(max_delay) => {
                self.fruitless += u32::from(!setback.is_patient);
                let retry = Retry::attempts(u32::MAX)
                    .backoff(delay)
                    .max_backoff(max_delay);
                (retry.pause_after(self.count)).filter(|_| self.fruitless <= TRIES_WITHOUT_PROGRESS)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each failure is its time in seconds, and whether there was progress before it.
    fn delays(
        strategy: RestartStrategy,
        is_patient: bool,
        failures: &[(u64, bool)],
    ) -> Vec<Option<Duration>> {
        let (start, mut restarts) = (Instant::now(), Restarts::new(strategy));
        let after = |&(time, has_progressed): &(u64, bool)| {
            let time = start + secs(time);
            restarts.after(Setback {
                time,
                has_progressed,
                is_patient,
            })
        };
        failures.iter().map(after).collect()
    }

    #[test]
    fn a_fixed_delay_counts_all_restarts() {
        let (strategy, two) = (RestartStrategy::fixed_delay(2, secs(2)), Some(secs(2)));
        assert_eq!(delays(strategy, true, &[(0, true); 3]), [two, two, None]);
        assert_eq!(delays(RestartStrategy::none(), true, &[(0, true)]), [None]);
    }

    #[test]
    fn a_failure_rate_forgets_old_failures() {
        let (strategy, one) = (RestartStrategy::failure_rate(2, secs(10)), Some(secs(1)));
        let failures = [0, 5, 10, 16, 19].map(|time| (time, false));
        assert_eq!(
            delays(strategy, true, &failures),
            [one, one, one, one, None]
        );
    }

    #[test]
    fn a_bounded_run_gives_up_without_progress_and_an_endless_one_never() {
        let strategy = RestartStrategy::default();
        let failures = [false, false, true, false, false, false].map(|progress| (0, progress));
        let bounded = delays(strategy, false, &failures);
        for (delay, least) in bounded.iter().zip([99, 199, 99, 199, 399]) {
            assert!((millis(least)..millis(2 * least + 4)).contains(&delay.unwrap()));
        }
        assert_eq!(bounded[5], None);
        let endless = delays(strategy, true, &[(0, false); 100]);
        assert!((secs(59)..=secs(121)).contains(&endless[99].unwrap()));
    }
}
