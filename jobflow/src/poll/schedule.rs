//! When a poll ticks.

use std::time::{Duration, Instant};

use croner::Cron;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::time::{days, millis, mins};
use crate::zone;

/// The wall clock can be set, so a cron schedule looks at it again this often.
const LONGEST_WAIT: Duration = mins(1);

/// After a longer gap, such as a machine's sleep, the missed ticks of a pattern are not all counted.
const MOST_MISSED: usize = 10_000;

/// As the user gave it.
pub(super) enum Timing {
    Every(Duration),
    Cron(String),
}

/// With its next tick, once it has seen the time.
pub(super) enum Schedule {
    Every(Duration, Option<Instant>),
    Cron(Box<Cron>, TimeZone, Option<i64>),
}

impl Schedule {
    pub(super) fn new(timing: &Timing, zone: Option<&str>) -> Result<Self, String> {
        match timing {
            Timing::Every(_) if zone.is_some() => Err("`in_zone` is for `Poll::cron`".into()),
            Timing::Every(period) if *period < millis(1) => {
                Err("a poll's period must be at least 1 ms".into())
            }
            Timing::Every(period) => Ok(Schedule::Every(days(36_500).min(*period), None)),
            Timing::Cron(pattern) => {
                let cron: Cron = (pattern.parse())
                    .map_err(|error| format!("{pattern:?} is not a cron pattern: {error}"))?;
                let zone = zone.map_or(Ok(TimeZone::UTC), zone::named)?;
                match first_after(&cron, &zone, Timestamp::now().as_millisecond()) {
                    i64::MAX => Err(format!("the cron pattern {pattern:?} never comes due")),
                    _ => Ok(Schedule::Cron(Box::new(cron), zone, None)),
                }
            }
        }
    }

    /// Takes the ticks that have come due, and returns how many they are.
    pub(super) fn take_due(&mut self, (now, wall): (Instant, i64)) -> usize {
        match self {
            Schedule::Every(period, next) => {
                let next = next.get_or_insert(now);
                let Some(since) = now.checked_duration_since(*next) else {
                    return 0;
                };
                let into_period =
                    Duration::from_nanos((since.as_nanos() % period.as_nanos()) as u64);
                *next = now + (*period - into_period);
                1 + (since.as_nanos() / period.as_nanos()) as usize
            }
            Schedule::Cron(cron, zone, next) => {
                let next = next.get_or_insert_with(|| first_after(cron, zone, wall));
                let mut due = 0;
                while *next <= wall {
                    due += 1;
                    *next = first_after(cron, zone, if due < MOST_MISSED { *next } else { wall });
                }
                due
            }
        }
    }

    /// When to ask again.
    pub(super) fn wake_at(&self, (now, wall): (Instant, i64)) -> Instant {
        match self {
            Schedule::Every(_, next) => next.unwrap_or(now),
            Schedule::Cron(.., next) => {
                let wait = next.map_or(0, |next| next.saturating_sub(wall).max(0));
                now + millis(wait as u64).min(LONGEST_WAIT)
            }
        }
    }
}

/// `i64::MAX` if there is none.
fn first_after(cron: &Cron, zone: &TimeZone, time: i64) -> i64 {
    let next = || {
        let time = Timestamp::from_second(time.div_euclid(1000)).ok()?;
        let next = cron.find_next_occurrence(&jiff::ZonedDateTime::new(time, zone.clone()), false);
        Some(next.ok()?.timestamp().as_millisecond())
    };
    next().unwrap_or(i64::MAX)
}
