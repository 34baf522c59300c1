//! The near ends of channels to other processes. Tasks hold one side of each, and the bridge the other.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::task::Waker;

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

use super::packet::{Lender, Loans, Return, Unpacker, pack};
use crate::operator::Event;
use crate::plan::{Plan, Route};
use crate::record::Cargo;
use crate::runtime::wiring::Border;
use crate::task::{Inlet, Outlet};

/// With the window, it keeps about a megabyte in flight, which fills a gigabit link over 8 ms.
const LAP_BYTES: usize = 256 << 10;
/// With many receivers a lap is longer, so that each marker stands for this much.
const LAP_BYTES_PER_RECEIVER: usize = 64 << 10;
const QUEUED_PACKETS: usize = 8;

#[derive(Clone, Default)]
pub(super) struct Packet {
    /// A subtask. It is not sent.
    pub(super) to: usize,
    pub(super) edge: u32,
    pub(super) from: u32,
    pub(super) bytes: Vec<u8>,
}

/// The ends of one subtask's channels to other processes.
pub(super) struct Ends {
    pub(super) subtask: usize,
    /// One queue for all receivers of an edge keeps the order, so that no barrier waits behind
    /// records that follow it to another receiver.
    pub(super) outward: HashMap<u32, (Sender<Packet>, Track)>,
    pub(super) inward: HashMap<(u32, u32), Inward>,
    pub(super) loans: Loans,
    pub(super) returns: (Sender<Return>, Receiver<Return>),
    pub(super) waker: Waker,
}

pub(super) struct Track {
    pub(super) packets: Receiver<Packet>,
    pub(super) lap_bytes: usize,
    /// In this lap.
    pub(super) sent: usize,
    pub(super) receivers: BTreeSet<usize>,
}

pub(super) struct Inward {
    pub(super) inlet: Sender<Vec<u8>>,
    pub(super) arrived: usize,
}

impl Ends {
    pub(super) fn new(subtask: usize, waker: Waker) -> Self {
        Ends {
            subtask,
            outward: HashMap::new(),
            inward: HashMap::new(),
            loans: Loans::default(),
            returns: unbounded(),
            waker,
        }
    }
}

/// By worker of this process.
impl Border for Vec<Ends> {
    fn outlet(&mut self, plan: &Plan, edge: usize, from: usize, to: usize) -> Box<dyn Outlet> {
        let ends = &mut self[from / plan.spread.processes];
        let (packets, _) = ends.outward.entry(edge as u32).or_insert_with(|| {
            let receivers = plan.receivers(&plan.edges[edge], from).len();
            let (queued, lap_bytes) = match plan.leads_to_call(&plan.edges[edge]) {
                true => (1, 1),
                false => (
                    QUEUED_PACKETS,
                    LAP_BYTES.max(receivers * LAP_BYTES_PER_RECEIVER),
                ),
            };
            let (sender, packets) = bounded(queued);
            (
                sender,
                Track {
                    packets,
                    lap_bytes,
                    sent: 0,
                    receivers: BTreeSet::new(),
                },
            )
        });
        let (edge, from, bytes) = (edge as u32, from as u32, Vec::new());
        Box::new(Departure {
            packets: packets.clone(),
            label: Packet {
                to,
                edge,
                from,
                bytes,
            },
            cargo: plan.cargo_on(edge as usize),
            loans: ends.loans.clone(),
            largest: 0,
        })
    }

    fn inlet(&mut self, plan: &Plan, index: usize, from: usize, to: usize) -> Box<dyn Inlet> {
        let (ends, edge) = (&mut self[to / plan.spread.processes], &plan.edges[index]);
        let (inlet, packets) = unbounded();
        let inward = Inward { inlet, arrived: 0 };
        ends.inward.insert((index as u32, from as u32), inward);
        let head = &plan.nodes[plan.chains[edge.to].nodes[0]];
        let unpacker = Unpacker {
            cargo: plan.cargo_on(index),
            input: edge.input,
            is_vital: edge.route == Route::Broadcast || head.takes_partials(),
            lender: Lender {
                subtask: from,
                returns: ends.returns.0.clone(),
                waker: ends.waker.clone(),
            },
        };
        let events = VecDeque::new();
        Box::new(Arrival {
            packets,
            unpacker,
            events,
        })
    }
}

struct Departure {
    packets: Sender<Packet>,
    label: Packet,
    cargo: Cargo,
    loans: Loans,
    /// Of the last batch, as a guess for the next.
    largest: usize,
}

impl Outlet for Departure {
    fn try_send(&mut self, event: Event) -> Option<Event> {
        if self.packets.is_full() {
            return Some(event);
        }
        let is_batch = matches!(event, Event::Records(_));
        let mut bytes = Vec::with_capacity(if is_batch { self.largest } else { 64 });
        pack(event, &self.cargo, &self.loans, &mut bytes);
        if is_batch {
            self.largest = bytes.len() + bytes.len() / 8;
        }
        // Only this thread sends and receives, and the bridge outlives the task.
        let _ = self.packets.try_send(Packet {
            bytes,
            ..self.label
        });
        None
    }
}

struct Arrival {
    packets: Receiver<Vec<u8>>,
    unpacker: Unpacker,
    events: VecDeque<Event>,
}

impl Inlet for Arrival {
    fn try_receive(&mut self) -> Option<Event> {
        if self.events.is_empty() {
            let bytes = self.packets.try_recv().ok()?;
            self.unpacker.unpack(&bytes, &mut self.events);
        }
        self.events.pop_front()
    }
}
