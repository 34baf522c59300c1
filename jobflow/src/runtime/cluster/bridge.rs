//! One timely worker's dataflow, which carries its tasks' events to and from other processes.
//!
//! Timely's channels have no bound, so its progress is the bound. A sender ends each lap of its output
//! with a marker to those who got any of it, and they hold that marker's capability until their tasks
//! have taken what came before. A sender may be only a few laps ahead of the frontier. One that waits
//! blocks its task, and so on as far back as the source.
//!
//! Only markers have timestamps, since timely tells every process of each step in their progress.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::io::Write;
use std::rc::Rc;
use std::time::Instant;

use timely::communication::Push;
use timely::dataflow::ProbeHandle;
use timely::dataflow::channels::pact::DistributorPact;
use timely::dataflow::channels::pushers::exchange::Distributor;
use timely::dataflow::channels::{ContainerBytes, Message, Stamp};
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::dataflow::operators::{CapabilitySet, Probe};
use timely::scheduling::Activator;

use super::ends::{Ends, Packet, Track};
use super::lap::Lap;
use crate::operator::Spread;
use crate::runtime::worker::Host;

/// The edge of a packet that gives a ticket back.
const RETURNS: u32 = u32::MAX;

/// What timely adds to a packet.
const FRAMING_BYTES: usize = 96;

/// How many laps a sender may be ahead.
const WINDOW: u64 = 4;

/// With how many packets came before it.
type Marker = (usize, CapabilitySet<Lap>);

/// What the two operators share with the worker's loop.
struct Shared {
    ends: Ends,
    /// By edge.
    laps: HashMap<u32, CapabilitySet<Lap>>,
    /// By edge and sender.
    markers: HashMap<(u32, u32), VecDeque<Marker>>,
    frontier: ProbeHandle<Lap>,
    has_moved: bool,
}

impl Shared {
    fn may_send(frontier: &ProbeHandle<Lap>, held: &CapabilitySet<Lap>) -> bool {
        let lap = *held[0].time();
        let oldest = lap.number.checked_sub(WINDOW);
        oldest.is_none_or(|number| !frontier.less_equal(&Lap { number, ..lap }))
    }

    fn has_departures(&self) -> bool {
        let is_ready = |(edge, (_, track)): (&u32, &(_, Track))| {
            let may_send = |lap| Shared::may_send(&self.frontier, lap);
            !track.packets.is_empty() && self.laps.get(edge).is_some_and(may_send)
        };
        self.ends.outward.iter().any(is_ready) || !self.ends.returns.1.is_empty()
    }

    fn depart(&mut self, mut give: impl FnMut(&CapabilitySet<Lap>, Packet)) {
        let (timeless, from) = (CapabilitySet::new(), self.ends.subtask as u32);
        for (&edge, (_, track)) in &mut self.ends.outward {
            while let Some(held) = self.laps.get_mut(&edge)
                && Shared::may_send(&self.frontier, held)
                && let Ok(packet) = track.packets.try_recv()
            {
                self.has_moved = true;
                track.sent += packet.bytes.len() + FRAMING_BYTES;
                track.receivers.insert(packet.to);
                give(&timeless, packet);
                if track.sent >= track.lap_bytes {
                    track.sent = 0;
                    for to in std::mem::take(&mut track.receivers) {
                        give(
                            held,
                            Packet {
                                to,
                                edge,
                                from,
                                bytes: vec![0],
                            },
                        );
                    }
                    let mut next = *held[0].time();
                    next.number += 1;
                    held.downgrade([next]);
                }
            }
        }
        for (to, number) in self.ends.returns.1.try_iter() {
            let (edge, bytes) = (RETURNS, number.to_le_bytes().to_vec());
            give(
                &timeless,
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
        let channel = (packet.edge, packet.from);
        match (
            self.ends.inward.get_mut(&channel),
            packet.bytes.first_chunk(),
        ) {
            (Some(inward), _) if !capability.is_empty() => {
                let markers = self.markers.entry(channel).or_default();
                markers.push_back((inward.arrived, capability));
            }
            (Some(inward), _) => {
                self.has_moved = true;
                inward.arrived += 1;
                // If the task has left, it counts as taken.
                let _ = inward.inlet.send(packet.bytes);
            }
            (None, number) => (self.ends.loans).end(number.map_or(0, |it| u64::from_le_bytes(*it))),
        }
    }

    /// Lets go of the markers that tasks have got to. Returns whether there were any.
    fn release(&mut self) -> bool {
        let mut has_released = false;
        self.markers.retain(|channel, markers| {
            let inward = &self.ends.inward[channel];
            let taken = inward.arrived - inward.inlet.len();
            while markers.pop_front_if(|marker| marker.0 <= taken).is_some() {
                has_released = true;
            }
            !markers.is_empty()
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
        // With no capability at all, timely would end the sending operator.
        let edges: Vec<u32> = ends.outward.keys().copied().chain([RETURNS]).collect();
        let shared = Rc::new(RefCell::new(Shared {
            ends,
            laps: HashMap::new(),
            markers: HashMap::new(),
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
                    state
                        .borrow_mut()
                        .laps
                        .insert(edge, CapabilitySet::from_elem(lap));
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
