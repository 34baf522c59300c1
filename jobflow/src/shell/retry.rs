//! How often, and how patiently, a failed call is repeated.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use serde::{Deserialize, Serialize};

/// A bounded number of attempts, with a pause between them that doubles each time.
///
/// Each pause is lengthened by a random amount, up to its own length, so that subtasks do not
/// retry in step. The records behind the failed one wait, and keep their order.
///
/// ```
/// use jobflow::prelude::*;
///
/// let patient = Directive::Retry(Retry::attempts(5).backoff(millis(200)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
pub struct Retry {
    attempts: u32,
    backoff: Duration,
    max_backoff: Duration,
}

impl Retry {
    /// Three attempts in all, the first two 100 ms apart, and no pause over 30 s.
    pub const DEFAULT: Retry = Retry {
        attempts: 3,
        backoff: Duration::from_millis(100),
        max_backoff: Duration::from_secs(30),
    };

    /// At most this many calls for one record, the first included.
    pub const fn attempts(attempts: u32) -> Self {
        Retry::DEFAULT.with_attempts(attempts)
    }

    #[doc(hidden)]
    pub const fn with_attempts(self, attempts: u32) -> Self {
        Retry { attempts, ..self }
    }

    /// The pause after the first attempt.
    pub const fn backoff(self, backoff: Duration) -> Self {
        Retry { backoff, ..self }
    }

    /// The length at which the pause stops doubling.
    pub const fn max_backoff(self, max_backoff: Duration) -> Self {
        Retry {
            max_backoff,
            ..self
        }
    }

    /// The pause after `failed` attempts, or `None` if that was the last.
    pub(crate) fn pause_after(self, failed: u32) -> Option<Duration> {
        // Any pause has reached its cap after this many doublings.
        const DOUBLINGS: u32 = 64;
        // A deadline further off could overflow an `Instant`.
        const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);
        if failed >= self.attempts {
            return None;
        }
        ExponentialBuilder::new()
            .with_min_delay(self.backoff.min(LONGEST))
            .with_max_delay(self.max_backoff.max(self.backoff).min(LONGEST))
            .without_max_times()
            .with_jitter()
            .build()
            .nth(failed.saturating_sub(1).min(DOUBLINGS) as usize)
    }
}

impl Default for Retry {
    fn default() -> Self {
        Retry::DEFAULT
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::millis;

    #[test]
    fn pauses_double_up_to_the_cap_and_then_end() {
        let retry = Retry::attempts(5)
            .backoff(millis(100))
            .max_backoff(millis(300));
        for (failed, least) in [(1, 99), (2, 199), (3, 299), (4, 299)] {
            let pause = retry.pause_after(failed).unwrap();
            assert!(
                (millis(least)..millis(2 * least + 4)).contains(&pause),
                "{pause:?}"
            );
        }
        assert_eq!(retry.pause_after(5), None);
    }
}
