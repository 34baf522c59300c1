//! Windows that have fired, until they are emitted.

use crate::operator::Context;
use crate::operator::fold::{Partial, Spoiled};
use crate::record::{Batch, Key, Record};
use crate::shell::{Hold, Subject};
use crate::time::{Clock, Window, Windowed};

pub(super) struct Results<K, V> {
    good: Vec<Windowed<K, V>>,
    spoiled: Vec<(K, Window, Box<Spoiled>)>,
}

impl<K: Key, V: Record> Results<K, V> {
    pub(super) fn new() -> Self {
        Results {
            good: Vec::new(),
            spoiled: Vec::new(),
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.good.len()
    }

    pub(super) fn reserve(&mut self, results: usize) {
        self.good
            .reserve((self.len() + results).next_power_of_two() - self.len());
    }

    #[inline(always)]
    pub(super) fn push(&mut self, key: &K, window: Window, result: Partial<V>) {
        let key = key.clone();
        match result {
            Ok(value) => self.good.push(Windowed { key, window, value }),
            Err(spoiled) => self.spoiled.push((key, window, spoiled)),
        }
    }

    /// Only windows in event time give their results an event time.
    pub(super) fn emit(self, clock: Option<Clock>, cx: &mut Context) -> Result<(), Hold> {
        let time_of = |window: Window| (clock == Some(Clock::Event)).then_some(window.end - 1);
        if !self.good.is_empty() {
            let timed = if clock == Some(Clock::Event) {
                &self.good[..]
            } else {
                &[]
            };
            let times = timed.iter().map(|result| result.window.end - 1).collect();
            cx.emit(Batch::new(self.good).with_times(times));
        }
        for (key, window, spoiled) in self.spoiled {
            let (key, value) = (&key, ());
            let subject = || Subject {
                event_time: time_of(window),
                ..Subject::of(&Windowed { key, window, value })
            };
            cx.shell.settle_once(&spoiled.into_failure(), &subject)?;
        }
        Ok(())
    }
}
