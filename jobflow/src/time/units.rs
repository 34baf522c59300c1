//! Short ways to write a [`Duration`].

use std::time::Duration;

/// `count` milliseconds.
pub const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// `count` seconds.
pub const fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// `count` minutes.
pub const fn mins(count: u64) -> Duration {
    secs(count.saturating_mul(60))
}

/// `count` hours.
pub const fn hours(count: u64) -> Duration {
    mins(count.saturating_mul(60))
}

/// `count` times 24 hours.
pub const fn days(count: u64) -> Duration {
    hours(count.saturating_mul(24))
}
