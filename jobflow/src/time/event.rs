//! What counts as an event time, and the limits that keep arithmetic on times from overflowing.

use std::ops::RangeInclusive;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;

/// From the year -9000 to the year 9000. A time outside is a mistake, such as another unit.
pub(crate) const VALID_TIMES: RangeInclusive<i64> = -346_179_744_000_000..=221_845_392_000_000;

/// The watermark before any is known.
pub(crate) const BEFORE_TIME: i64 = i64::MIN / 4;

/// The watermark once the input has ended. Nothing is due later.
pub(crate) const END_OF_TIME: i64 = i64::MAX / 4;

/// Longer than all valid times together, so cutting a duration to it changes no result.
const LONGEST_SPAN: i64 = 1 << 50;

/// A duration in whole milliseconds.
pub(crate) fn span(duration: Duration) -> i64 {
    duration.as_millis().min(LONGEST_SPAN as u128) as i64
}

/// A time for people to read.
pub(crate) fn show(time: i64) -> String {
    Timestamp::from_millisecond(time).map_or_else(|_| time.to_string(), |time| time.to_string())
}

/// What `event_time`'s closure may return.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an event time",
    note = "return milliseconds since the epoch as an integer, a `SystemTime`, a `jiff::Timestamp` or, with the feature `chrono`, a `chrono::DateTime`",
    note = "to parse text, write `text.parse::<jiff::Timestamp>()?`"
)]
pub trait EventTime {
    /// Milliseconds since the epoch, rounded down, or the nearest `i64` if they do not fit.
    fn epoch_millis(&self) -> i64;
}

macro_rules! integer_times {
    ($($kind:ty),*) => {$(
        impl EventTime for $kind {
            #[inline]
            fn epoch_millis(&self) -> i64 {
                (*self as i128).min(i64::MAX.into()) as i64
            }
        }
    )*};
}

integer_times!(i32, i64, u32, u64, usize);

fn floor_millis(nanoseconds: i128) -> i64 {
    let millis = nanoseconds.div_euclid(1_000_000);
    millis.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

impl EventTime for SystemTime {
    fn epoch_millis(&self) -> i64 {
        floor_millis(match self.duration_since(SystemTime::UNIX_EPOCH) {
            Ok(after) => after.as_nanos() as i128,
            Err(before) => -(before.duration().as_nanos() as i128),
        })
    }
}

impl EventTime for Timestamp {
    #[inline]
    fn epoch_millis(&self) -> i64 {
        self.as_second() * 1000 + i64::from(self.subsec_nanosecond().div_euclid(1_000_000))
    }
}

impl EventTime for jiff::ZonedDateTime {
    fn epoch_millis(&self) -> i64 {
        self.timestamp().epoch_millis()
    }
}

#[cfg(feature = "chrono")]
impl<Zone: chrono::TimeZone> EventTime for chrono::DateTime<Zone> {
    fn epoch_millis(&self) -> i64 {
        self.timestamp_millis()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_round_down_and_saturate() {
        let just_before = SystemTime::UNIX_EPOCH - Duration::from_nanos(1);
        assert_eq!(just_before.epoch_millis(), -1);
        assert_eq!(Timestamp::try_from(just_before).unwrap().epoch_millis(), -1);
        assert_eq!(u64::MAX.epoch_millis(), i64::MAX);
        #[cfg(feature = "chrono")]
        {
            let just_before = chrono::DateTime::from_timestamp_nanos(-1);
            assert_eq!(just_before.epoch_millis(), -1);
        }
    }

    #[test]
    fn valid_times_are_as_documented() {
        assert_eq!(show(*VALID_TIMES.start()), "-009000-01-01T00:00:00Z");
        assert_eq!(show(*VALID_TIMES.end()), "9000-01-01T00:00:00Z");
    }
}
