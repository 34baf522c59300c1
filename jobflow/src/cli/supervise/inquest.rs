//! What a supervisor makes of each death. It does no I/O.

use std::fmt;
use std::time::Duration;

use signal_hook::consts::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGKILL, SIGSEGV, SIGTRAP};
use signal_hook::low_level::signal_name;

use crate::shell::crash::{Case, Footing, Orders, Status, Suspect, Trace, Verdict};

/// Several subtasks may race to their own culprits. Beyond this many suspects that were each found
/// once, it is not records that kill the process.
const MAX_OPEN_SUSPECTS: usize = 32;

/// A careful stretch that ended just short of a death is followed by one this many times as long.
const WIDENING: u64 = 8;

#[derive(Clone, Copy)]
pub(super) enum Death {
    Signal(i32),
    /// It ended itself, as a call had not returned within this time.
    Hang(Duration),
}

impl Death {
    fn may_be_from_outside(self) -> bool {
        let faults = [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP];
        matches!(self, Death::Signal(signal) if !faults.contains(&signal))
    }
}

impl fmt::Display for Death {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Death::Hang(limit) => {
                let limit = humantime::format_duration(limit);
                write!(f, "a call did not return within {limit}")
            }
            Death::Signal(signal) => {
                match signal_name(signal) {
                    Some(name) => write!(f, "the process died of {name}")?,
                    None => write!(f, "the process died of signal {signal}")?,
                }
                f.write_str(match signal {
                    SIGABRT => " (an abort, a stack overflow or a failed allocation)",
                    SIGKILL => " (it ran out of memory, or was killed)",
                    _ => "",
                })
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Finding {
    /// The next process fails the record.
    Culprit,
    /// A record was in its call. It takes a second death to blame it, since the first may have come
    /// from another thread or from outside.
    Suspect,
    Nothing {
        has_progressed: bool,
    },
}

#[derive(Default)]
pub(super) struct Inquest {
    pub(super) orders: Orders,
    has_seen_death: bool,
}

impl Inquest {
    /// `status` is empty if the process died while it started.
    pub(super) fn examine(
        &mut self,
        death: Death,
        status: &Status,
        call: Option<&Trace>,
    ) -> Finding {
        let flows = || status.flows.values();
        let is_stalled = |flow: &Footing| flow.saved == flow.start && flow.read > flow.start;
        let has_progressed =
            flows().any(|flow| flow.saved > flow.start) && !flows().any(is_stalled);
        let is_repeat = std::mem::replace(&mut self.has_seen_death, true) && !has_progressed;
        let needs_care = is_repeat || !death.may_be_from_outside();
        self.orders.is_sequel |= !status.flows.is_empty();
        for (name, flow) in &status.flows {
            let case = match self.orders.cases.remove(name) {
                Some(case) if flow.is_careful => case,
                closed if needs_care => open_case(flow, closed),
                _ => continue,
            };
            let read = case.read.max(flow.read);
            self.orders
                .cases
                .insert(name.clone(), Case { read, ..case });
        }
        let finding = call.and_then(|call| self.accuse(death, call));
        finding.unwrap_or(Finding::Nothing { has_progressed })
    }

    fn accuse(&mut self, death: Death, call: &Trace) -> Option<Finding> {
        let record = call.record.as_ref()?;
        let suspects = &mut self.orders.cases.get_mut(&call.flow)?.suspects;
        let known = (suspects.iter()).position(|suspect| suspect.is(call.node, record));
        // The watchdog has seen the very call, but where there is state its turn is needed too.
        let is_guilty = known.is_some() || matches!(death, Death::Hang(_)) && !call.has_state;
        let open = suspects
            .iter()
            .filter(|suspect| suspect.verdicts.is_empty());
        if !is_guilty && open.count() >= MAX_OPEN_SUSPECTS {
            return None;
        }
        let mut suspect = match known {
            Some(index) => suspects.remove(index),
            None => Suspect {
                node: call.node,
                record: record.clone(),
                verdicts: Vec::new(),
            },
        };
        suspect.verdicts.extend(is_guilty.then(|| Verdict {
            turn: call.turn,
            error: death.to_string(),
        }));
        suspects.push(suspect);
        Some(match is_guilty {
            true => Finding::Culprit,
            false => Finding::Suspect,
        })
    }
}

/// `closed` is the flow's case before, if it ran carefully and then went back to full speed.
fn open_case(flow: &Footing, closed: Option<Case>) -> Case {
    // Subtasks get on at other rates in each process, so their sum can pass the point of the crash
    // while the one with the culprit has not.
    let fell_short = |case: &Case| {
        case.suspects
            .iter()
            .all(|suspect| suspect.verdicts.is_empty())
            && flow.saved.saturating_sub(case.read) <= WIDENING * case.span
    };
    let widened = closed
        .filter(fell_short)
        .map_or(0, |case| WIDENING * case.span);
    let span = widened.max(flow.read.saturating_sub(flow.saved));
    Case {
        read: flow.saved + span,
        span,
        suspects: Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KILL: Death = Death::Signal(SIGKILL);
    const ABORT: Death = Death::Signal(SIGABRT);
    const STUCK: Finding = Finding::Nothing {
        has_progressed: false,
    };

    /// A process that obeys its orders dies, with `saved` records in a new checkpoint.
    fn die(inquest: &mut Inquest, death: Death, saved: u64, record: u8) -> Finding {
        let is_careful = !inquest.orders.cases.is_empty();
        let footing = Footing {
            saved,
            read: 100,
            is_careful,
            ..Footing::default()
        };
        let status = Status {
            flows: [("flow".to_owned(), footing)].into(),
            hang: None,
        };
        let call = Trace {
            flow: "flow".to_owned(),
            node: 1,
            operator: "map".to_owned(),
            site: String::new(),
            has_state: false,
            record: Some(vec![record]),
            turn: None,
        };
        inquest.examine(death, &status, is_careful.then_some(&call))
    }

    #[test]
    fn kills_with_checkpoints_between_them_leave_the_job_at_full_speed() {
        let mut inquest = Inquest::default();
        for _ in 0..3 {
            let has_progressed = true;
            assert_eq!(
                die(&mut inquest, KILL, 50, 1),
                Finding::Nothing { has_progressed }
            );
            assert!(inquest.orders.cases.is_empty());
        }
    }

    #[test]
    fn a_careful_stretch_that_fell_short_is_widened_but_not_for_a_death_long_after() {
        let at = |saved| Footing {
            saved,
            read: saved + 10,
            ..Footing::default()
        };
        let first = open_case(&at(0), None);
        assert_eq!(first.read, 10);
        assert_eq!(
            open_case(&at(12), Some(first.clone())).read,
            12 + WIDENING * 10
        );
        assert_eq!(open_case(&at(5000), Some(first)).read, 5010);
    }

    #[test]
    fn a_record_is_blamed_when_it_is_found_twice() {
        let mut inquest = Inquest::default();
        let findings = [1, 1, 1, 2, 1].map(|record| die(&mut inquest, KILL, 0, record));
        let (suspect, culprit) = (Finding::Suspect, Finding::Culprit);
        assert_eq!(findings, [STUCK, STUCK, suspect, suspect, culprit]);
    }

    #[test]
    fn deaths_at_ever_new_records_come_to_count_as_failures() {
        let mut inquest = Inquest::default();
        assert_eq!(die(&mut inquest, ABORT, 0, 0), STUCK);
        for record in 0..MAX_OPEN_SUSPECTS as u8 {
            assert_eq!(die(&mut inquest, ABORT, 0, record), Finding::Suspect);
        }
        assert_eq!(die(&mut inquest, ABORT, 0, 100), STUCK);
    }
}
