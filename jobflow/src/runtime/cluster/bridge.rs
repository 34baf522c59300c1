//! One timely worker's dataflow, which carries its tasks' events to and from other processes.
//!
//! Timely's channels have no bound, so its progress is the bound. A receiver holds a capability for
//! each packet until its task has taken that, and a sender may be only a few laps ahead of the
//! frontier. A sender that waits blocks its task, and so on as far back as the source.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::io::Write;
use std::rc::Rc;
use std::task::Waker;
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use timely::communication::Push;
use timely::dataflow::ProbeHandle;
use timely::dataflow::channels::pact::DistributorPact;
use timely::dataflow::channels::pushers::exchange::Distributor;
use timely::dataflow::channels::{ContainerBytes, Message, Stamp};
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::dataflow::operators::{Capability, CapabilitySet, Probe};
use timely::scheduling::Activator;

use super::lap::Lap;
use super::packet::{Lender, Loans, Unpacker, pack};
use crate::operator::Event;
use crate::operator::Spread;
use crate::plan::{Plan, Route};
use crate::record::Cargo;
use crate::runtime::wiring::Border;
use crate::runtime::worker::Host;
use crate::task::{Inlet, Outlet};

/// With the window, it keeps about a megabyte in flight, which fills a gigabit link over 8 ms.
const LAP_BYTES: usize = 256 << 10;
const WINDOW: u64 = 4;
/// What timely adds to a packet.
const FRAMING_BYTES: usize = 96;
const QUEUED_PACKETS: usize = 8;

/// The edge of a packet that gives a ticket back.
const RETURNS: u32 = u32::MAX;

#[derive(Clone, Default)]
struct Packet {
    /// A subtask. It is not sent.
    to: usize,
    edge: u32,
    from: u32,
    bytes: Vec<u8>,
}

/// The ends of one subtask's channels to other processes.
pub(super) struct Ends {
    subtask: usize,
    /// One queue for all receivers of an edge keeps the order, so that no barrier waits behind
    /// records that follow it to another receiver.
    outward: HashMap<u32, (Sender<Packet>, Track)>,
    inward: HashMap<(u32, u32), Inward>,
    loans: Loans,
    returns: (Sender<(usize, u64)>, Receiver<(usize, u64)>),
    waker: Waker,
}

struct Track {
    packets: Receiver<Packet>,
    lap_bytes: usize,
    /// In this lap.
    sent: usize,
}

struct Inward(Sender<Vec<u8>>);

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
            let (queued, lap_bytes) = match plan.leads_to_call(&plan.edges[edge]) {
                true => (1, 1),
                false => (QUEUED_PACKETS, LAP_BYTES),
            };
            let (sender, packets) = bounded(queued);
            (
                sender,
                Track {
                    packets,
                    lap_bytes,
                    sent: 0,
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
        let (sender, packets) = unbounded();
        ends.inward
            .insert((index as u32, from as u32), Inward(sender));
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

/// What the two operators share with the worker's loop.
struct Shared {
    ends: Ends,
    /// By edge.
    laps: HashMap<u32, Capability<Lap>>,
    /// By edge and sender, one for each packet that has not been taken.
    held: HashMap<(u32, u32), VecDeque<CapabilitySet<Lap>>>,
    frontier: ProbeHandle<Lap>,
    has_moved: bool,
}

impl Shared {
    fn may_send(frontier: &ProbeHandle<Lap>, lap: &Lap) -> bool {
        let oldest = lap.number.checked_sub(WINDOW);
        oldest.is_none_or(|number| !frontier.less_equal(&Lap { number, ..*lap }))
    }

    fn has_departures(&self) -> bool {
        let is_ready = |(edge, (_, track)): (&u32, &(_, Track))| {
            let may_send = |lap: &Capability<Lap>| Shared::may_send(&self.frontier, lap.time());
            !track.packets.is_empty() && self.laps.get(edge).is_some_and(may_send)
        };
        self.ends.outward.iter().any(is_ready) || !self.ends.returns.1.is_empty()
    }

    fn depart(&mut self, mut give: impl FnMut(&Capability<Lap>, Packet)) {
        for (edge, (_, track)) in &mut self.ends.outward {
            while let Some(lap) = self.laps.get_mut(edge)
                && Shared::may_send(&self.frontier, lap.time())
                && let Ok(packet) = track.packets.try_recv()
            {
                self.has_moved = true;
                track.sent += packet.bytes.len() + FRAMING_BYTES;
                give(lap, packet);
                if track.sent >= track.lap_bytes {
                    track.sent = 0;
                    let number = lap.time().number + 1;
                    lap.downgrade(&Lap {
                        number,
                        ..*lap.time()
                    });
                }
            }
        }
        for (to, number) in self.ends.returns.1.try_iter() {
            let (edge, from, bytes) = (RETURNS, 0, number.to_le_bytes().to_vec());
            give(
                &self.laps[&RETURNS],
                Packet {
                    to,
                    edge,
                    from,
                    bytes,
                },
            );
        }
    }

    fn arrive(&mut self, packet: Packet, capability: CapabilitySet<Lap>) {
        self.has_moved = true;
        let channel = (packet.edge, packet.from);
        match (self.ends.inward.get(&channel), packet.bytes.first_chunk()) {
            // A task that has left takes nothing more.
            (Some(Inward(inlet)), _) => {
                if inlet.send(packet.bytes).is_ok() {
                    self.held.entry(channel).or_default().push_back(capability);
                }
            }
            (None, number) => self
                .ends
                .loans
                .end(number.map_or(0, |it| u64::from_le_bytes(*it))),
        }
    }

    /// Lets go of the packets that have been taken. Returns whether there were any.
    fn release(&mut self) -> bool {
        let mut has_released = false;
        self.held.retain(|channel, held| {
            let taken = held.len() - self.ends.inward[channel].0.len();
            has_released |= taken > 0;
            held.drain(..taken);
            !held.is_empty()
        });
        has_released
    }
}

pub(super) struct Bridge {
    shared: Rc<RefCell<Shared>>,
    sender: Activator,
    receiver: Activator,
    worker: timely::worker::Worker,
}

impl Bridge {
    pub(super) fn new(mut worker: timely::worker::Worker, ends: Ends, spread: Spread) -> Self {
        let (subtask, frontier) = (ends.subtask as u64, ProbeHandle::new());
        let edges: Vec<u32> = ends.outward.keys().copied().chain([RETURNS]).collect();
        let shared = Rc::new(RefCell::new(Shared {
            ends,
            laps: HashMap::new(),
            held: HashMap::new(),
            frontier: frontier.clone(),
            has_moved: false,
        }));
        let (sender, receiver) = worker.dataflow::<Lap, _, _>(|scope| {
            let mut builder = OperatorBuilder::new("send".to_owned(), scope);
            let sender = scope.activator_for(builder.operator_info().address);
            let (mut output, packets) = builder.new_output::<Packet>();
            let state = shared.clone();
            builder.build(move |first| {
                for edge in edges {
                    let track = (subtask + 1) << u32::BITS | u64::from(edge);
                    let lap = first[0].delayed(&Lap { track, number: 0 });
                    state.borrow_mut().laps.insert(edge, lap);
                }
                move |_| {
                    let mut output = output.activate();
                    (state.borrow_mut()).depart(|lap, mut packet| output.give(lap, &mut packet));
                }
            });

            let mut builder = OperatorBuilder::new("receive".to_owned(), scope);
            let receiver = scope.activator_for(builder.operator_info().address);
            let mut input = builder.new_input(packets, DistributorPact(move |_| ToSubtask(spread)));
            let (_, taken) = builder.new_output::<Packet>();
            let state = shared.clone();
            builder.build(move |_| {
                move |_| {
                    input.for_each(|time, packet| {
                        (state.borrow_mut()).arrive(std::mem::take(packet), time.retain_stamp(0));
                    });
                }
            });
            taken.probe_with(&frontier);
            (sender, receiver)
        });
        Bridge {
            shared,
            sender,
            receiver,
            worker,
        }
    }

    fn activate(&mut self) {
        let shared = &mut *self.shared.borrow_mut();
        if shared.has_departures() {
            self.sender.activate();
        }
        if shared.release() {
            self.receiver.activate();
        }
    }
}

impl Host for Bridge {
    fn turn(&mut self) -> bool {
        self.activate();
        self.worker.step();
        std::mem::take(&mut self.shared.borrow_mut().has_moved)
    }

    fn park(&mut self, until: Option<Instant>) {
        self.activate();
        let time = until.map(|until| until.saturating_duration_since(Instant::now()));
        self.worker.step_or_park(time);
    }
}

struct ToSubtask(Spread);

impl Distributor<Packet> for ToSubtask {
    fn partition<T: Clone, P: Push<Message<T, Packet>>>(
        &mut self,
        packet: &mut Packet,
        stamp: &Stamp<T>,
        workers: &mut [P],
    ) {
        let Spread { processes, .. } = self.0;
        let worker = packet.to % processes * (workers.len() / processes) + packet.to / processes;
        Message::push_at(packet, stamp.clone(), &mut workers[worker]);
    }

    fn flush<T: Clone, P: Push<Message<T, Packet>>>(&mut self, _: &Stamp<T>, _: &mut [P]) {}
}

impl timely::Accountable for Packet {
    fn record_count(&self) -> i64 {
        i64::from(!self.bytes.is_empty())
    }
}

impl ContainerBytes for Packet {
    /// It is copied, or a small packet that waits would keep a megabyte of timely's buffer.
    fn from_bytes(bytes: timely::bytes::arc::Bytes) -> Self {
        let (words, _) = bytes[..8].as_chunks();
        let [edge, from] = [words[0], words[1]].map(u32::from_le_bytes);
        Packet {
            to: 0,
            edge,
            from,
            bytes: bytes[8..].to_vec(),
        }
    }

    fn length_in_bytes(&self) -> usize {
        8 + self.bytes.len()
    }

    fn into_bytes<W: Write>(&self, out: &mut W) {
        let parts = [
            &self.edge.to_le_bytes()[..],
            &self.from.to_le_bytes(),
            &self.bytes,
        ];
        (parts.iter().try_for_each(|part| out.write_all(part)))
            .expect("timely has made room for it");
    }
}
