//! Showing the watchdog, and a supervisor if there is one, which call the shell is in.

use super::crash::Probe;
use super::{Activity, Counters, Failure, Shell, Stored};

pub(crate) struct Watch {
    /// What the operator does while it is not at a record.
    pub(crate) between_records: Activity,
    /// Set in a supervised process.
    pub(crate) probe: Option<Box<Probe>>,
    /// Whether the probe is to see each record of this call.
    is_careful: bool,
}

impl Default for Watch {
    fn default() -> Self {
        Watch {
            between_records: Activity::Work,
            probe: None,
            is_careful: false,
        }
    }
}

impl Shell {
    /// Called before the operator is handed an event.
    pub(crate) fn enter(&mut self) {
        Counters::discard();
        // The wait for another careful call is not this one's time.
        self.watch.is_careful = (self.watch.probe.as_mut()).is_some_and(|probe| probe.enter());
        self.meter.pulse.beat(self.watch.between_records);
    }

    pub(crate) fn leave(&mut self) {
        self.meter.pulse.beat(Activity::Rest);
        self.meter.counters.collect();
        if let Some(probe) = &mut self.watch.probe {
            probe.leave(self.now.instant, self.meter.input.get());
        }
    }

    #[inline]
    pub(crate) fn is_careful(&self) -> bool {
        self.watch.is_careful
    }

    /// Says that users' code is about to get this record. It fails if the record is known to kill
    /// the process, and the call must then not be made.
    #[inline]
    pub(crate) fn approach(&mut self, record: &dyn Fn() -> Stored) -> Result<(), Failure> {
        self.meter.pulse.beat(Activity::Work);
        match &mut self.watch.probe {
            Some(probe) if self.watch.is_careful => probe.show(record),
            _ => Ok(()),
        }
    }

    /// As [`approach`](Self::approach), for a run of records that starts with this one. Returns
    /// how many may pass before it is asked again.
    pub(super) fn approach_run(&mut self, record: &dyn Fn() -> Stored) -> Result<usize, Failure> {
        self.approach(record)?;
        Ok(match self.watch.is_careful {
            true => 1,
            false => self.meter.pulse.next_stride(),
        })
    }

    /// Says that users' code is done with the records that were approached.
    #[inline]
    pub(crate) fn withdraw(&mut self) {
        self.meter.pulse.beat(self.watch.between_records);
        if let (true, Some(probe)) = (self.watch.is_careful, &mut self.watch.probe) {
            probe.clear();
        }
    }
}
