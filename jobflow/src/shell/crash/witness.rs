//! What a supervised process tells its supervisor, and when a flow may stop being careful.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};

use super::notes::{Case, Footing, Hang, Orders, Status, Trace, Turn};
use super::slip::Slip;
use crate::sync::lock;

/// A supervised process has one.
pub(crate) struct Witness {
    orders: Orders,
    status: Mutex<Statement>,
    trace: Mutex<Slip<Option<Trace>>>,
    /// Held for a careful call, so that a death has one call to be blamed on.
    floor: Mutex<()>,
}

struct Statement {
    status: Status,
    slip: Slip<Status>,
    has_begun: bool,
}

impl Witness {
    pub(crate) fn open(folder: &Path) -> io::Result<Self> {
        let unreadable = || io::Error::other("its orders are missing, or of another version");
        Ok(Witness {
            orders: Slip::open(folder)?.read().ok_or_else(unreadable)?,
            status: Mutex::new(Statement {
                status: Status::default(),
                slip: Slip::open(folder)?,
                has_begun: false,
            }),
            trace: Mutex::new(Slip::open(folder)?),
            floor: Mutex::new(()),
        })
    }

    pub(crate) fn is_sequel(&self) -> bool {
        self.orders.is_sequel
    }

    /// Call it when every flow has its first checkpoint, and before any reads a record.
    pub(crate) fn begin(&self) {
        lock(&self.status).has_begun = true;
        self.state(|_| {});
    }

    fn state(&self, change: impl FnOnce(&mut Status)) {
        let statement = &mut *lock(&self.status);
        change(&mut statement.status);
        if statement.has_begun {
            // A full disk must not end the job. A death is then only restarted, with nobody blamed.
            let _ = statement.slip.write(&statement.status);
        }
    }

    pub(super) fn write_trace(&self, trace: &Option<Trace>) {
        let _ = lock(&self.trace).write(trace);
    }

    pub(crate) fn trace(&self) -> Option<Trace> {
        lock(&self.trace).read().flatten()
    }

    /// Whether the process can end now with nothing lost.
    pub(crate) fn can_replay(&self) -> bool {
        let statement = lock(&self.status);
        statement.status.flows.values().all(|flow| flow.replays)
    }

    pub(crate) fn note_hang(&self, hang: Hang) {
        self.state(|status| status.hang = Some(hang));
    }
}

/// The witness's view of one attempt at a flow.
pub(crate) struct Inquiry {
    pub(super) witness: &'static Witness,
    flow: String,
    start: u64,
    case: Option<&'static Case>,
    is_careful: AtomicBool,
    /// For each suspect, how many records equal to it have come.
    met: Vec<AtomicU64>,
    /// How many checkpoints have been stored since the latest culprit was met, if it has been.
    since_culprit: Mutex<Option<u32>>,
}

impl Inquiry {
    pub(crate) fn open(witness: &'static Witness, flow: &str, footing: Footing) -> Arc<Self> {
        let start = footing.start;
        let case = (witness.orders.cases.get(flow)).filter(|case| start <= case.read);
        let footing = Footing {
            saved: start,
            read: start,
            is_careful: case.is_some(),
            ..footing
        };
        witness.state(|status| status.flows.extend([(flow.to_owned(), footing)]));
        let suspects = case.iter().flat_map(|case| &case.suspects);
        Arc::new(Inquiry {
            witness,
            flow: flow.to_owned(),
            start,
            case,
            is_careful: AtomicBool::new(case.is_some()),
            met: suspects.map(|_| AtomicU64::new(0)).collect(),
            since_culprit: Mutex::new(None),
        })
    }

    fn state(&self, change: impl FnOnce(&mut Footing)) {
        (self.witness).state(|status| status.flows.get_mut(&self.flow).map_or((), change));
    }

    pub(super) fn note_read(&self, records: u64) {
        self.state(|footing| footing.read += records);
    }

    /// A checkpoint has been stored, up to which the sources had `read` this many records.
    pub(crate) fn note_checkpoint(&self, read: u64) {
        let mut since_culprit = lock(&self.since_culprit);
        *since_culprit = since_culprit.map(|count| count.saturating_add(1));
        // The barrier of the first may have been ahead of the culprit.
        if *since_culprit >= Some(2) || self.case.is_some_and(|case| read > case.read) {
            self.is_careful.store(false, SeqCst);
        }
        let is_careful = self.is_careful.load(SeqCst);
        self.state(|footing| (footing.saved, footing.is_careful) = (read, is_careful));
    }

    /// If the flow is careful, waits until no other call is.
    pub(super) fn take_floor(&self) -> Option<MutexGuard<'static, ()>> {
        (self.is_careful.load(SeqCst)).then(|| lock(&self.witness.floor))
    }

    /// Gives the record's turn if it is a suspect, or the error that it is to fail with.
    pub(super) fn meet(&self, node: usize, record: &[u8]) -> Result<Option<Turn>, &'static str> {
        let suspects = self.case.map_or(&[][..], |case| &case.suspects);
        let Some(index) = suspects.iter().position(|suspect| suspect.is(node, record)) else {
            return Ok(None);
        };
        let turn = Turn {
            start: self.start,
            earlier: self.met[index].fetch_add(1, SeqCst),
        };
        let verdicts = &suspects[index].verdicts;
        let Some(found) = (verdicts.iter()).position(|v| v.turn.is_none_or(|its| its == turn))
        else {
            return Ok(Some(turn));
        };
        if (index + 1, found + 1) == (suspects.len(), verdicts.len()) {
            *lock(&self.since_culprit) = Some(0);
        }
        Err(&verdicts[found].error)
    }
}
