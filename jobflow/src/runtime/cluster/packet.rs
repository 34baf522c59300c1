//! An event as bytes: its records and then its keys in the codec, a header, and where that starts.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::operator::{Casualty, Event, Signal};
use crate::record::{Batch, Cargo, Locator, Origin, Ticket, codec, mask};
use crate::shell::{Description, Failure, Kind, Stored, Subject, Veil, guard};
use crate::sync::lock;

#[derive(Serialize, Deserialize)]
enum Header {
    Signal(Signal),
    Records(Manifest),
}

#[derive(Default, Serialize, Deserialize)]
struct Manifest {
    count: usize,
    /// Where the keys start, if there are any.
    keys: Option<usize>,
    /// Each as its difference from the one before, which is short.
    times: Vec<i64>,
    lane: u64,
    origins: Origins,
    /// Its ticket's age, and the number by which it is given back if its source waits for that.
    ticket: Option<(Duration, Option<u64>)>,
    /// The rows that could not be encoded.
    missing: Vec<(usize, Description)>,
}

#[derive(Default, Serialize, Deserialize)]
struct Origins {
    sources: IndexSet<String>,
    /// For each row, its source, line and offset.
    places: Vec<(usize, Option<u64>, Option<u64>)>,
}

impl Manifest {
    /// Whether its numbers can be trusted to index with, and to reserve memory by.
    fn fits(&self, columns: &[u8]) -> bool {
        let Origins { sources, places } = &self.origins;
        let is_whole = |rows: usize| rows == 0 || rows == self.count;
        // A record takes a byte or more.
        self.count <= columns.len() + self.missing.len()
            && self.keys.is_none_or(|start| start <= columns.len())
            && is_whole(self.times.len())
            && is_whole(places.len())
            && places.iter().all(|place| place.0 < sources.len())
    }
}

impl Locator for Origins {
    fn locate(&self, row: u64) -> Origin {
        let (source, line, offset) = self.places[row as usize];
        let source = self.sources[source].clone();
        Origin {
            source,
            line,
            offset,
        }
    }
}

/// The tickets of one worker's batches that are now in other processes, and the next one's number.
#[derive(Clone, Default)]
pub(super) struct Loans(Arc<Mutex<(Tickets, u64)>>);

type Tickets = HashMap<u64, Arc<Ticket>>;

impl Loans {
    fn lend(&self, ticket: Arc<Ticket>) -> u64 {
        let (tickets, number) = &mut *lock(&self.0);
        *number += 1;
        tickets.insert(*number, ticket);
        *number
    }

    pub(super) fn end(&self, number: u64) {
        let ticket = lock(&self.0).0.remove(&number);
        drop(ticket);
    }
}

/// The subtask that lent a ticket, and its number.
pub(super) type Return = (usize, u64);

/// Tells a worker's bridge to give a ticket back to a subtask.
#[derive(Clone)]
pub(super) struct Lender {
    pub(super) subtask: usize,
    pub(super) returns: Sender<Return>,
    pub(super) waker: Waker,
}

struct Loan(Lender, u64);

impl Drop for Loan {
    fn drop(&mut self) {
        // With no bridge, the attempt is over.
        let _ = self.0.returns.send((self.0.subtask, self.1));
        self.0.waker.wake_by_ref();
    }
}

pub(super) fn pack(event: Event, cargo: &Cargo, loans: &Loans, bytes: &mut Vec<u8>) {
    let header = match event {
        Event::Signal(signal) => Header::Signal(signal),
        Event::Records(batch) => Header::Records(pack_batch(batch, cargo, loans, bytes)),
        Event::Casualty(_) => unreachable!("the first operator of a chain takes it"),
    };
    let start = bytes.len() as u64;
    codec::append(bytes, &header).expect("a header is plain data");
    bytes.extend(start.to_le_bytes());
}

fn pack_batch(batch: Batch, cargo: &Cargo, loans: &Loans, bytes: &mut Vec<u8>) -> Manifest {
    let mut manifest = Manifest {
        count: batch.len(),
        lane: batch.lane,
        ..Manifest::default()
    };
    let encode = |rows: Range<usize>, records: &mut Vec<u8>, keys: &mut Vec<u8>| {
        let ends = (records.len(), keys.len());
        guard(|| Ok((cargo.encode)(&batch, rows, records, keys)?)).inspect_err(|_| {
            records.truncate(ends.0);
            keys.truncate(ends.1);
        })
    };
    let mut keys = Vec::new();
    if encode(0..batch.len(), bytes, &mut keys).is_err() {
        for row in 0..batch.len() {
            if let Err(failure) = encode(row..row + 1, bytes, &mut keys) {
                manifest.missing.push((row, failure.describe()));
            }
        }
    }
    manifest.keys = (!keys.is_empty()).then_some(bytes.len());
    bytes.append(&mut keys);
    let before = [0].iter().chain(&batch.times);
    let steps = batch.times.iter().zip(before);
    manifest.times = steps
        .map(|(time, before)| time.wrapping_sub(*before))
        .collect();
    for origin in (0..batch.len()).map_while(|row| batch.origin(row)) {
        let (source, _) = manifest.origins.sources.insert_full(origin.source);
        (manifest.origins.places).push((source, origin.line, origin.offset));
    }
    manifest.ticket = batch.ticket.map(|ticket| {
        let (age, is_awaited) = (ticket.read_at.elapsed(), ticket.held.is_some());
        (age, is_awaited.then(|| loans.lend(ticket)))
    });
    manifest
}

/// One channel's way of making events of bytes.
pub(super) struct Unpacker {
    pub(super) cargo: Cargo,
    pub(super) lender: Lender,
    /// Which input of its operator it is.
    pub(super) input: usize,
    /// Whether results would be wrong without one of its rows, as with partial results or a table.
    pub(super) is_vital: bool,
}

impl Unpacker {
    pub(super) fn unpack(&self, bytes: &[u8], events: &mut VecDeque<Event>) {
        match split(bytes) {
            Some((Header::Signal(signal), _)) => events.push_back(Event::Signal(signal)),
            Some((Header::Records(manifest), columns)) if manifest.fits(columns) => {
                self.unpack_batch(manifest, columns, events);
            }
            _ => events.push_back(malformed()),
        }
    }

    fn unpack_batch(&self, mut manifest: Manifest, columns: &[u8], events: &mut VecDeque<Event>) {
        let mut time = 0_i64;
        for step in &mut manifest.times {
            time = time.wrapping_add(*step);
            *step = time;
        }
        let (records, keys) = columns.split_at(manifest.keys.unwrap_or(columns.len()));
        let whole =
            (manifest.missing.is_empty()).then(|| self.decode(records, keys, manifest.count));
        let mut rows = Vec::from_iter(0..manifest.count as u64);
        let mut batch = match whole {
            Some(Ok(batch)) => batch,
            _ => {
                let Some(batch) = self.salvage(&manifest, (records, keys), &mut rows, events)
                else {
                    return;
                };
                let times = rows
                    .iter()
                    .filter_map(|&row| manifest.times.get(row as usize));
                manifest.times = times.copied().collect();
                batch
            }
        };
        (batch.times, batch.lane) = (manifest.times, manifest.lane);
        if !manifest.origins.places.is_empty() {
            batch.origins.marks = rows;
            batch.origins.locator = Some(Arc::new(manifest.origins));
        }
        batch.ticket = manifest.ticket.map(|(age, loan)| {
            let now = Instant::now();
            Arc::new(Ticket {
                read_at: now.checked_sub(age).unwrap_or(now),
                held: loan.map(|number| Box::new(Loan(self.lender.clone(), number)) as _),
            })
        });
        events.push_back(Event::Records(batch));
    }

    fn decode(&self, records: &[u8], keys: &[u8], count: usize) -> Result<Batch, Failure> {
        guard(|| Ok((self.cargo.decode)(records, keys, count)?))
    }

    /// Decodes row by row, and leaves in `rows` those that have made it.
    #[cold]
    fn salvage(
        &self,
        manifest: &Manifest,
        (mut records, mut keys): (&[u8], &[u8]),
        rows: &mut Vec<u64>,
        events: &mut VecDeque<Event>,
    ) -> Option<Batch> {
        let mut missing = manifest.missing.iter().peekable();
        let mut saved: Option<Batch> = None;
        let mut is_masked = (self.cargo.has_masked_field)();
        rows.retain(|&row| {
            let (kind, verb, cause, record) = match missing.next_if(|it| it.0 == row as usize) {
                Some((_, cause)) => {
                    let record = Stored::Unavailable(cause.error.clone());
                    (Kind::Encode, "sent to", cause.clone(), record)
                }
                None => {
                    let record = codec::split_first(&mut records);
                    let key = codec::split_first(&mut keys);
                    let (decoded, was_met) = mask::watching(|| match (manifest.keys, key) {
                        (Some(_), []) => Err("its key is missing".into()),
                        _ => self.decode(record, key, 1),
                    });
                    is_masked |= was_met;
                    match decoded {
                        Ok(one) => {
                            match &mut saved {
                                Some(saved) => saved.append(one),
                                None => saved = Some(one),
                            }
                            return true;
                        }
                        Err(failure) => {
                            let record = Stored::Record(record.to_vec());
                            (Kind::Decode, "read back in", failure.describe(), record)
                        }
                    }
                }
            };
            let origins = &manifest.origins;
            let message = format!("the record cannot be {verb} another process: {cause}");
            events.push_back(Event::Casualty(Box::new(Casualty {
                failure: Failure::of_kind(kind, message),
                is_vital: self.is_vital,
                subject: Subject {
                    record,
                    veil: is_masked.then_some(Veil::Whole),
                    origin: (!origins.places.is_empty()).then(|| origins.locate(row)),
                    event_time: manifest.times.get(row as usize).copied(),
                    input: Some(self.input),
                },
            })));
            false
        });
        saved
    }
}

fn split(bytes: &[u8]) -> Option<(Header, &[u8])> {
    let (bytes, start) = bytes.split_last_chunk()?;
    let (columns, header) = bytes.split_at_checked(u64::from_le_bytes(*start) as usize)?;
    Some((codec::decode(header).ok()?, columns))
}

/// There is no telling what it held, so the flow fails.
#[cold]
fn malformed() -> Event {
    let reason = "another process has sent a malformed packet";
    Event::Casualty(Box::new(Casualty {
        failure: Failure::of_kind(Kind::Infrastructure, reason),
        subject: Subject::new(Stored::Unavailable(reason.to_owned()), None),
        is_vital: true,
    }))
}
