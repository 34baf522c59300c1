//! This process's one port, and its calls to those of others.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

use crossbeam_channel::Sender;
use serde::{Deserialize, Serialize};

use super::Cluster;
use super::facts::Facts;
use super::link::{Key, Link, Side};
use super::roster::Roster;
use crate::plan::Plan;
use crate::runtime::{ClusterReport, PeerChange, Run, StartError};
use crate::shell::Retry;
use crate::sync::lock;
use crate::threads;
use crate::time::{millis, secs};

/// Beyond this many callers that have yet to prove the secret, the oldest is dropped. A peer needs
/// one round trip, so strangers who hold the line cannot keep it out.
const MOST_STRANGERS: usize = 128;

/// A peer that takes less to answer is only starting, as all are.
pub(super) const WORTH_TELLING: Duration = millis(500);

/// Short, as TCP's own second try at a peer that has come back takes ever longer.
const CONNECT_TIMEOUT: Duration = secs(1);
const REDIAL: Retry = Retry::attempts(u32::MAX)
    .backoff(millis(5))
    .max_backoff(millis(150));

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Purpose {
    /// A follower wants to hear about the job.
    Join,
    /// The leader has an attempt at this flow.
    Attempt(String),
    /// For the batches of the attempt with this id.
    Data(String),
}

/// Why a call was not put through.
pub(super) enum Rebuff {
    /// The two cannot work together.
    Differs(String),
    Absent(String),
}

pub(super) type Arrival = (usize, Arc<Link>);

pub(crate) struct Door {
    pub(super) cluster: Cluster,
    pub(super) roster: Roster,
    key: Key,
    facts: Facts,
    listener: Mutex<Option<TcpListener>>,
    address: SocketAddr,
    strangers: Mutex<VecDeque<Weak<TcpStream>>>,
    /// By their ids, the attempts that wait for their mesh.
    pub(super) expected: Mutex<HashMap<String, Sender<Arrival>>>,
    is_shut: AtomicBool,
}

/// Shuts the door when it is dropped, and frees the port.
pub(super) struct Porter(Arc<Door>, Option<thread::JoinHandle<()>>);

impl Door {
    /// Takes the port. Callers wait until it is [attended](Self::attend).
    pub(in crate::runtime) fn open(
        cluster: &Cluster,
        run: &Run,
        plans: &[Plan],
    ) -> Result<Arc<Self>, StartError> {
        let key = cluster.key().map_err(StartError::Cluster)?;
        let facts = Facts::of(cluster, run, plans).map_err(|error| {
            StartError::Cluster(format!("cannot read this program's file: {error}"))
        })?;
        let address = (cluster.listen.as_ref()).unwrap_or(&cluster.peers[cluster.process]);
        let bound = TcpListener::bind(address).and_then(|it| Ok((it.local_addr()?, it)));
        let (address, listener) = bound.map_err(|error| {
            StartError::Cluster(format!(
                "cannot listen on {address}: {error}; `--process` must be this machine's place among \
                 the peers, or `--peer-listen` an address that it has"
            ))
        })?;
        Ok(Arc::new(Door {
            cluster: cluster.clone(),
            roster: Roster::new(cluster),
            key,
            facts,
            listener: Mutex::new(Some(listener)),
            address,
            strangers: Mutex::default(),
            expected: Mutex::default(),
            is_shut: AtomicBool::new(false),
        }))
    }

    pub(in crate::runtime) fn report(&self) -> ClusterReport {
        self.roster.report()
    }

    /// Calls `serve`, on a thread of its own, for each peer that calls about anything but data.
    pub(super) fn attend(
        self: &Arc<Self>,
        serve: impl Fn(Purpose, Arrival) + Send + Sync + 'static,
    ) -> io::Result<Porter> {
        let listener = (lock(&self.listener).take()).ok_or(io::ErrorKind::AddrInUse)?;
        let door = Arc::downgrade(self);
        let tick = move || {
            while let Some(pause) = door.upgrade().map(|door| door.roster.tick()) {
                thread::sleep(pause);
            }
        };
        thread::Builder::new()
            .name("roster".to_owned())
            .spawn(tick)?;
        let (door, serve) = (self.clone(), Arc::new(serve));
        let accept = move || {
            for socket in listener
                .incoming()
                .take_while(|_| !door.is_shut.load(SeqCst))
            {
                let (door, serve) = (door.clone(), serve.clone());
                let thread = threads::for_user_code("peer");
                let spawned = socket.and_then(|socket| {
                    let socket = door.note_stranger(socket);
                    // Junk is not worth a word, and a peer will call again.
                    thread.spawn(move || drop(door.admit(socket, &*serve)))
                });
                if spawned.is_err() {
                    // Handles or threads have run out, for now.
                    thread::sleep(millis(20));
                }
            }
        };
        let thread = thread::Builder::new()
            .name("door".to_owned())
            .spawn(accept)?;
        Ok(Porter(self.clone(), Some(thread)))
    }

    /// Takes no more calls.
    pub(super) fn shut(&self) {
        if !self.is_shut.swap(true, SeqCst) {
            // Only a caller ends `accept`.
            let _ = TcpStream::connect_timeout(&self.address, CONNECT_TIMEOUT);
        }
    }

    fn note_stranger(&self, socket: TcpStream) -> Arc<TcpStream> {
        let (socket, mut strangers) = (Arc::new(socket), lock(&self.strangers));
        strangers.retain(|stranger| stranger.strong_count() > 0);
        strangers.push_back(Arc::downgrade(&socket));
        if strangers.len() > MOST_STRANGERS
            && let Some(oldest) = strangers.pop_front().and_then(|oldest| oldest.upgrade())
        {
            let _ = oldest.shutdown(Shutdown::Both);
        }
        socket
    }

    pub(super) fn admit(
        &self,
        socket: Arc<TcpStream>,
        serve: &dyn Fn(Purpose, Arrival),
    ) -> io::Result<()> {
        let (cluster, here) = (&self.cluster, self.cluster.process);
        let link = Link::shake_hands(
            socket.try_clone()?,
            Side::Called,
            &self.key,
            cluster.timeout,
        )?;
        let (facts, from, to): (Facts, usize, usize) = link.receive()?;
        drop(socket);
        let is_misled = to != here || from == here || from >= cluster.peers.len();
        let misled = || format!("process {from} called process {to}, and reached process {here}");
        let difference = self.facts.difference(here, &facts, from);
        let difference = difference.or_else(|| is_misled.then(misled));
        link.send(&difference)?;
        if let Some(difference) = difference {
            if here == 0 && !is_misled {
                self.miss(from, &Rebuff::Differs(difference));
            }
            return Ok(());
        }
        match link.receive()? {
            Purpose::Data(attempt) => {
                let mesh = lock(&self.expected).get(&attempt).cloned();
                link.send(&mesh.is_some())?;
                let arrival = (from, link.keep_alive()?);
                // If that attempt is over by now, the caller will notice.
                let _ = mesh.map(|mesh| mesh.send(arrival));
            }
            purpose => {
                link.send(&true)?;
                serve(purpose, (from, link.keep_alive()?));
            }
        }
        Ok(())
    }

    /// Calls a peer until it answers, or until `goes_on`, which is told why not, says no.
    pub(super) fn call(
        &self,
        to: usize,
        purpose: &Purpose,
        mut goes_on: impl FnMut(Rebuff) -> bool,
    ) -> Option<Arc<Link>> {
        for attempts in 1.. {
            let rebuff = match self.call_once(to, purpose) {
                Ok(Ok(link)) => return Some(link),
                Ok(Err(rebuff)) => rebuff,
                Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
                    Rebuff::Absent("nothing listens there".to_owned())
                }
                Err(error) => Rebuff::Absent(error.to_string()),
            };
            if !goes_on(rebuff) {
                break;
            }
            thread::sleep(
                REDIAL
                    .pause_after(u32::min(attempts, 100))
                    .unwrap_or_default(),
            );
        }
        None
    }

    fn call_once(&self, to: usize, purpose: &Purpose) -> io::Result<Result<Arc<Link>, Rebuff>> {
        let cluster = &self.cluster;
        // It is looked up each time, since a machine's replacement has another address.
        let mut socket = Err(io::Error::other("its name has no address"));
        for address in cluster.peers[to].to_socket_addrs()? {
            socket = socket.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
        }
        let link = Link::shake_hands(socket?, Side::Caller, &self.key, cluster.timeout)?;
        link.send(&(&self.facts, cluster.process, to))?;
        if let Some(difference) = link.receive()? {
            return Ok(Err(Rebuff::Differs(difference)));
        }
        link.send(purpose)?;
        Ok(match link.receive()? {
            true => Ok(link.keep_alive()?),
            false => Err(Rebuff::Absent("it is not ready".to_owned())),
        })
    }

    /// Notes that this process waits for another, and returns why.
    pub(super) fn miss(&self, process: usize, rebuff: &Rebuff) -> String {
        let (peer, here) = (self.cluster.name(process), self.cluster.process);
        let (change, reason) = match rebuff {
            Rebuff::Differs(difference) => (
                PeerChange::Refused,
                format!("{peer} cannot work with process {here}: {difference}"),
            ),
            // The leader will pass it on, and may itself reach both.
            Rebuff::Absent(reason) if here > 0 && process > 0 => (
                PeerChange::Awaited,
                format!("process {here} is waiting for {peer}: {reason}"),
            ),
            Rebuff::Absent(reason) => {
                (PeerChange::Awaited, format!("waiting for {peer}: {reason}"))
            }
        };
        self.roster.note(process, change, reason.clone());
        reason
    }

    pub(super) fn loss(&self, process: usize, reason: &io::Error) -> String {
        format!("lost {}: {reason}", self.cluster.name(process))
    }
}

impl Drop for Porter {
    fn drop(&mut self) {
        self.0.shut();
        let _ = self.1.take().map(thread::JoinHandle::join);
    }
}
