//! The threads that make connections and read them.

use std::io::{self, ErrorKind, Read};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};

use super::Tcp;
use super::reader::{Message, Peer};
use crate::connector::Subtask;
use crate::files::read::cutter::Cutter;
use crate::files::read::feed::Outbox;
use crate::files::read::open::{open, reason};
use crate::files::read::records::ByLine;
use crate::files::{Format, Options};
use crate::sync::lock;
use crate::time::{millis, secs};

/// The standard library cannot break off a wait for a client, so the listener is asked in turns.
const ACCEPT_PAUSE: Duration = millis(20);

const CONNECT_TIMEOUT: Duration = secs(5);
const SHORTEST_RETRY: Duration = millis(100);
const LONGEST_RETRY: Duration = secs(5);

/// After this silence the system checks that the peer is still there.
const KEEPALIVE: Duration = secs(60);

/// A source's sockets, which can be closed under the threads that use them.
pub(super) struct Sockets {
    listener: Mutex<Option<TcpListener>>,
    /// Made at the start, and not yet read.
    first: Mutex<Option<TcpStream>>,
    /// `None` once they are closed.
    streams: Mutex<Option<Vec<Weak<TcpStream>>>>,
}

impl Sockets {
    pub(super) fn listening(listener: TcpListener) -> Self {
        Sockets::new(Some(listener), None)
    }

    pub(super) fn connected(stream: TcpStream) -> Self {
        Sockets::new(None, Some(stream))
    }

    fn new(listener: Option<TcpListener>, first: Option<TcpStream>) -> Self {
        Sockets {
            listener: Mutex::new(listener),
            first: Mutex::new(first),
            streams: Mutex::new(Some(Vec::new())),
        }
    }

    pub(super) fn local_addr(&self) -> Option<SocketAddr> {
        lock(&self.listener).as_ref()?.local_addr().ok()
    }

    pub(super) fn close(&self) {
        lock(&self.listener).take();
        let streams = lock(&self.streams).take().unwrap_or_default();
        for stream in streams.iter().filter_map(Weak::upgrade) {
            // It fails if the peer has closed it already.
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    fn count(&self) -> usize {
        lock(&self.streams).as_mut().map_or(0, |streams| {
            streams.retain(|stream| stream.strong_count() > 0);
            streams.len()
        })
    }

    fn add(&self, stream: TcpStream) -> io::Result<Arc<TcpStream>> {
        stream.set_nonblocking(false)?;
        SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
        let (stream, mut streams) = (Arc::new(stream), lock(&self.streams));
        let streams = streams.as_mut().ok_or(ErrorKind::BrokenPipe)?;
        streams.retain(|stream| stream.strong_count() > 0);
        streams.push(Arc::downgrade(&stream));
        Ok(stream)
    }
}

pub(super) fn connect(address: &str) -> io::Result<TcpStream> {
    let mut outcome = Err(io::Error::other("the name has no address"));
    for address in address.to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
    }
    outcome
}

pub(super) fn stay_connected<F: Format>(
    source: &Tcp<F>,
    sockets: &Sockets,
    subtask: &Subtask,
    outbox: &Outbox<Message<F::Decoder>>,
) -> io::Result<()> {
    let address = &source.address;
    let mut pause = SHORTEST_RETRY;
    loop {
        let first = lock(&sockets.first).take();
        let stream = first.map_or_else(|| connect(address), Ok);
        match stream.and_then(|stream| sockets.add(stream)) {
            Ok(stream) => {
                subtask.end_outage();
                read(stream, address, &source.options, outbox)?;
                pause = SHORTEST_RETRY;
            }
            Err(error) => {
                subtask.report_outage(format!("cannot connect to {address}: {error}"));
                pause = LONGEST_RETRY.min(2 * pause);
            }
        }
        outbox.pause(pause)?;
    }
}

/// Clients over the limit wait in the system's queue.
pub(super) fn accept_all<F: Format>(
    source: &Tcp<F>,
    sockets: &Sockets,
    subtask: &Subtask,
    outbox: &Outbox<Message<F::Decoder>>,
) -> io::Result<()> {
    let accept = || -> io::Result<()> {
        if sockets.count() >= source.max_connections {
            return Err(ErrorKind::WouldBlock.into());
        }
        let accepted = lock(&sockets.listener).as_ref().map(TcpListener::accept);
        let (stream, peer) = accepted.ok_or(ErrorKind::WouldBlock)??;
        let (stream, options, outbox) =
            (sockets.add(stream)?, source.options.clone(), outbox.clone());
        let thread = thread::Builder::new().name("jobflow-tcp".to_owned());
        thread.spawn(move || read(stream, &peer.to_string(), &options, &outbox))?;
        Ok(())
    };
    let mut has_failed = false;
    loop {
        let accepted = accept();
        match &accepted {
            Err(error) if error.kind() != ErrorKind::WouldBlock => {
                has_failed = true;
                subtask.report_outage(format!(
                    "cannot take a client at {}: {error}",
                    source.address
                ));
            }
            _ if std::mem::take(&mut has_failed) => subtask.end_outage(),
            _ => {}
        }
        if accepted.is_err() {
            outbox.pause(ACCEPT_PAUSE)?;
        }
    }
}

/// Reads a connection to its end. It fails only if the reader has gone.
fn read<F: Format>(
    stream: Arc<TcpStream>,
    address: &str,
    options: &Options<F>,
    outbox: &Outbox<Message<F::Decoder>>,
) -> io::Result<()> {
    let name = format!("tcp://{address}");
    let read = || {
        let mut opened = open(UntilBroken(stream), Path::new(""), options)?;
        io::copy(
            &mut (&mut opened.text).take(opened.start.offset),
            &mut io::sink(),
        )?;
        let mut cutter = Cutter::new(opened.text, opened.start, opened.layout.framing);
        let peer = Arc::new(Peer {
            locator: Arc::new(ByLine(name.clone())),
            layout: Mutex::new(opened.layout),
        });
        while let Some(chunk) = cutter.next(u64::MAX)? {
            outbox.send(Message::Chunk(peer.clone(), chunk))?;
        }
        Ok(())
    };
    read().or_else(|error| outbox.send(Message::Unreadable(name, reason(&error))))
}

/// A connection that breaks has ended, with whatever it had sent.
struct UntilBroken(Arc<TcpStream>);

impl Read for UntilBroken {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match (&*self.0).read(buffer) {
            Err(error) if error.kind() != ErrorKind::Interrupted => Ok(0),
            read => read,
        }
    }
}
