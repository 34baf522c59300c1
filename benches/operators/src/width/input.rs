//! The records that both sides of a case get.

use jobflow::prelude::*;
use serde::{Deserialize, Serialize};

use crate::digest::{mix, row, text};

const EVENTS_PER_MILLI: u64 = 10;
const EVENTS_PER_KEY: u64 = 10;
/// Few and fixed, so that what a group holds grows with the input.
const GROUPS: u64 = 100;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Event {
    pub(super) id: u64,
    pub(super) key: u64,
    pub(super) value: u64,
    /// It never falls.
    pub(super) time: i64,
}

impl Event {
    #[inline]
    pub(super) fn new(id: u64, keys: u64) -> Self {
        let draw = mix(id);
        Event {
            id,
            // A division would be most of the cheaper loops' time.
            key: ((draw >> 32) * keys) >> 32,
            value: draw & 0xFFFF,
            time: (id / EVENTS_PER_MILLI) as i64,
        }
    }

    pub(super) fn group(&self) -> u64 {
        self.value % GROUPS
    }

    pub(super) fn row(&self) -> u64 {
        row([self.id, self.key, self.value, self.time as u64])
    }

    pub(super) fn customer(&self) -> String {
        format!("customer-{:07}", self.key)
    }
}

/// The record of the files.
#[derive(Serialize, Deserialize)]
pub(super) struct Sale {
    id: u64,
    customer: String,
    country: String,
    cents: u64,
    is_gift: bool,
    time: i64,
}

impl From<Event> for Sale {
    fn from(event: Event) -> Self {
        Sale {
            id: event.id,
            customer: event.customer(),
            country: ["Norway", "Peru", "Japan", "Kenya"][event.value as usize % 4].to_owned(),
            cents: event.value,
            is_gift: event.value.is_multiple_of(7),
            time: event.time,
        }
    }
}

impl Sale {
    pub(super) fn row(&self) -> u64 {
        let (customer, country) = (text(&self.customer), text(&self.country));
        row([
            self.id,
            customer,
            country,
            self.cents,
            self.is_gift.into(),
            self.time as u64,
        ])
    }
}

#[derive(Clone, Default)]
pub(super) struct Input {
    pub(super) records: u64,
    /// Where the cases that read files have them.
    pub(super) folder: PathBuf,
}

impl Input {
    /// It grows with the input, so that a cost for each key shows as growth.
    pub(super) fn keys(&self) -> u64 {
        self.records.div_ceil(EVENTS_PER_KEY)
    }

    /// The milliseconds of event time that the input covers.
    pub(super) fn span(&self) -> i64 {
        self.records.div_ceil(EVENTS_PER_MILLI) as i64
    }

    /// The mean milliseconds between a key's events. As the length of a window or a timeout, it
    /// keeps most keys live at any size.
    pub(super) fn period(&self) -> i64 {
        (self.span() / EVENTS_PER_KEY as i64).max(1)
    }

    pub(super) fn events(&self) -> impl Iterator<Item = Event> + Send + Sync + Clone + use<> {
        let keys = self.keys();
        (0..self.records).map(move |id| Event::new(id, keys))
    }

    /// [`Self::events`] for a flow.
    #[operators]
    pub(super) fn stream(&self, env: &Env) -> Stream<Event> {
        let keys = self.keys();
        env.source(Generator::new(self.records, move |id| Event::new(id, keys)))
    }
}

/// With watermarks, so that state is let go on the way, as the loops do.
#[operators]
pub(super) fn in_time(events: Stream<Event>) -> Stream<Event> {
    events
        .event_time(|event| event.time)
        .out_of_order(millis(0))
}
