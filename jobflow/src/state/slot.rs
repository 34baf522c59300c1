//! One key's state, with its expiry and its timers.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::time::{Booking, Clock, Timeline};

/// The expiry of state that is kept for good.
pub(super) const NEVER: i64 = i64::MAX;

/// The expiry of state that has been cleared, while its key waits for a timer.
pub(super) const CLEARED: i64 = i64::MIN;

/// A [`Slot`] in an operator that has no timers and no TTL. Each is stored so that it reads as the
/// other, which lets a program gain or lose a TTL.
#[derive(Serialize, Deserialize)]
pub(super) struct Bare<S>(
    pub(super) S,
    #[serde(default, skip_serializing)] pub(super) IgnoredAny,
);

#[derive(Serialize, Deserialize)]
pub(super) struct Slot<S>(pub(super) S, #[serde(default)] pub(super) Deadlines);

/// Its timers and bookings are indexed by [`Clock`].
#[derive(Serialize, Deserialize)]
pub(super) struct Deadlines {
    #[serde(rename = "e")]
    pub(super) expiry: i64,
    #[serde(rename = "t")]
    timers: Option<Box<[Timeline<()>; 2]>>,
    #[serde(skip)]
    pub(super) bookings: [Booking; 2],
}

impl Default for Deadlines {
    fn default() -> Self {
        Deadlines {
            expiry: NEVER,
            timers: None,
            bookings: Default::default(),
        }
    }
}

impl Deadlines {
    pub(super) fn timers_mut(&mut self, clock: Clock) -> &mut Timeline<()> {
        &mut self.timers.get_or_insert_default()[clock as usize]
    }

    pub(super) fn first_timer(&self, clock: Clock) -> Option<i64> {
        Some(self.timers.as_ref()?[clock as usize].first()?.0)
    }

    /// Whether the key has neither state nor timers.
    pub(super) fn is_spent(&self) -> bool {
        self.expiry == CLEARED
            && self.first_timer(Clock::Event).is_none()
            && self.first_timer(Clock::Wall).is_none()
    }
}
