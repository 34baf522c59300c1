//! Deciding which letters go back and where, and packing those into parcels.

use std::collections::HashMap;
use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::sync::Arc;

use super::{Order, RedriveReport, Standing, StayReason};
use crate::checkpoint::{Checkpoint, heirs_of};
use crate::letters::{Filed, LetterStore, StoreError};
use crate::operator::NO_SPLIT;
use crate::operator::source::{ErasedDecode, Split};
use crate::plan::{Plan, Work};
use crate::record::{BATCH, Batch, Locator, Origin};
use crate::shell::{Failure, Stored, guard};
use crate::task::Parcel;

/// A flow at a checkpoint.
pub(super) struct Sorter<'a> {
    pub(super) plan: &'a Plan,
    /// For each node.
    pub(super) splits: &'a [Vec<Split>],
    pub(super) checkpoint: &'a Checkpoint,
    /// For each operator.
    pub(super) standings: &'a [Standing],
    /// Whether any task of a node's chain can still take letters.
    pub(super) is_open: &'a dyn Fn(usize) -> bool,
}

#[derive(Default)]
pub(super) struct Sorted {
    pub(super) parcels: Vec<Parcel>,
    /// Letters that are listed though the checkpoint has redriven them: its commit was cut short.
    pub(super) uncommitted: u64,
}

/// What is worked out once for many letters.
#[derive(Default)]
struct Known<'a> {
    /// For each segment, the operators of the plan that its own have become.
    heirs: HashMap<String, Vec<Option<usize>>>,
    closing: HashMap<usize, Vec<(usize, bool)>>,
    sources: HashMap<usize, Option<ErasedDecode<'a>>>,
}

/// A parcel that is being filled.
struct Packing {
    parcel: Parcel,
    origins: Vec<Origin>,
}

struct Listed(Vec<Origin>);

impl Locator for Listed {
    fn locate(&self, mark: u64) -> Origin {
        self.0[mark as usize].clone()
    }
}

impl<'a> Sorter<'a> {
    /// Notes in the report those that stay, and counts the others as resolved.
    pub(super) fn sort(
        &self,
        order: &Order,
        store: &LetterStore,
        report: &mut RedriveReport,
    ) -> Result<Sorted, StoreError> {
        let (mut sorted, mut known) = (Sorted::default(), Known::default());
        // Each node's letters keep the order in which one subtask failed them.
        let mut open: HashMap<usize, Packing> = HashMap::new();
        for run in order.selection.runs_among(&store.runs_of(&self.plan.flow)?) {
            for letter in order.selection.in_run(&run) {
                let letter = letter?;
                if (self.checkpoint.redriven).contains(&letter.header.segment, letter.number) {
                    sorted.uncommitted += 1;
                    report.resolved += 1;
                    continue;
                }
                let disowned = self.checkpoint.disowns(&run, &letter);
                match disowned.map_or_else(|| self.admit(&letter, &mut known), Err) {
                    Err(reason) => report.keep(&letter.operator().name, reason, || letter.id()),
                    Ok((node, record)) => {
                        report.resolved += 1;
                        if !order.is_dry_run {
                            sorted.parcels.extend(pack(&mut open, node, record, letter));
                        }
                    }
                }
            }
        }
        sorted
            .parcels
            .extend(open.into_values().map(Packing::close));
        Ok(sorted)
    }

    /// The node at which a letter enters, and its record.
    fn admit(&self, letter: &Filed, known: &mut Known<'a>) -> Result<(usize, Batch), StayReason> {
        let (plan, entry) = (self.plan, &letter.entry);
        let heirs = (known.heirs.entry(letter.header.segment.clone()))
            .or_insert_with(|| heirs_of(&letter.header.operators, plan));
        let operator = heirs[entry.operator].ok_or(StayReason::OperatorGone)?;
        let (failed_at, bytes) = match (entry.real_record(), entry.way) {
            (Stored::Shortened { .. } | Stored::Unavailable(_), _) => {
                return Err(StayReason::Incomplete);
            }
            (Stored::Record(_), None) => return Err(StayReason::NotARecord),
            (Stored::Record(bytes), Some(way)) => (plan.node_on(operator, way), bytes),
            (Stored::Raw(bytes), _) => (plan.holder_of(operator), bytes),
        };
        let failed_at = failed_at.ok_or(StayReason::OperatorGone)?;
        let closing =
            (known.closing.entry(failed_at)).or_insert_with(|| plan.closing_from(failed_at));
        for &(node, keeps_time) in &*closing {
            self.check_open(node, entry.event_time.filter(|_| keeps_time))?;
        }
        let (node, record) = match (&plan.nodes[failed_at].work, entry.real_record(), entry.way) {
            (Work::Source(source), Stored::Raw(_), _) => {
                let decode = known.sources.entry(failed_at).or_insert_with(|| {
                    guard(|| Ok(source.decode_again(&self.splits[failed_at]))).ok()?
                });
                let decode = decode.as_mut().ok_or(StayReason::NotARecord)?;
                (failed_at, guard(|| decode(bytes, entry.origin.as_ref())))
            }
            (_, Stored::Record(_), Some(way)) => {
                let (node, decode) = plan
                    .entrance(failed_at, way)
                    .ok_or(StayReason::NotARecord)?;
                (node, guard(|| Ok(decode(bytes)?)))
            }
            _ => return Err(StayReason::OperatorGone),
        };
        let undecodable = |failure: Failure| {
            StayReason::Undecodable(entry.discreetly(&failure.describe().to_string()))
        };
        let mut record = record.map_err(undecodable)?;
        if plan.setups[node].is_timed {
            record
                .times
                .push(entry.event_time.ok_or(StayReason::Untimed)?);
        }
        (self.is_open)(node)
            .then_some((node, record))
            .ok_or(StayReason::Ended)
    }

    fn check_open(&self, node: usize, time: Option<i64>) -> Result<(), StayReason> {
        let node = &self.plan.nodes[node];
        let standing = self.standings[node.operator];
        let name = || self.plan.operators[node.operator].name.clone();
        match (&node.closes, time) {
            (Some(closes), Some(time)) if closes.has_passed(time, standing.watermark) => {
                Err(StayReason::Closed(name()))
            }
            _ if standing.has_ended => Err(StayReason::Written(name())),
            _ => Ok(()),
        }
    }
}

/// Adds a record to its node's parcel. Returns the parcel before, if that had to be closed.
fn pack(
    open: &mut HashMap<usize, Packing>,
    node: usize,
    record: Batch,
    letter: Filed,
) -> Option<Parcel> {
    let (segment, origin) = (&letter.header.segment, letter.entry.origin);
    let closed = match open.entry(node) {
        Occupied(packing) if !packing.get().has_room_for(segment, origin.is_some()) => {
            Some(packing.remove().close())
        }
        _ => None,
    };
    let packing = match open.entry(node) {
        Occupied(packing) => {
            let packing = packing.into_mut();
            packing.parcel.batch.append(record);
            packing
        }
        Vacant(place) => place.insert(Packing {
            origins: Vec::new(),
            parcel: Parcel {
                node,
                batch: record,
                segment: segment.clone(),
                numbers: Vec::new(),
            },
        }),
    };
    packing.parcel.numbers.push(letter.number);
    packing.origins.extend(origin);
    closed
}

impl Packing {
    /// All of a batch's records have an origin, or none has.
    fn has_room_for(&self, segment: &str, has_origin: bool) -> bool {
        self.parcel.numbers.len() < BATCH
            && self.parcel.segment == segment
            && self.origins.is_empty() != has_origin
    }

    fn close(mut self) -> Parcel {
        let batch = &mut self.parcel.batch;
        batch.lane = NO_SPLIT.into();
        batch.origins.marks = (0..self.origins.len() as u64).collect();
        batch.origins.locator = Some(Arc::new(Listed(self.origins)));
        self.parcel
    }
}
