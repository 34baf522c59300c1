//! A connection to a peer: authenticated, encrypted, and known to be dead when it is.
//!
//! After a greeting it speaks Noise, with the cluster's secret as the pre-shared key. A message is a
//! run of chunks, each with its length before it, and ends with the first that is not full. An empty
//! message is a heartbeat, which TCP's own keepalive cannot replace: a frozen process answers that.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use snow::{Builder, StatelessTransportState};

use super::settings::SECRET_VARIABLE;
use crate::record::codec;
use crate::sync::lock;

pub(super) type Key = [u8; 32];

/// It never changes, so that any two versions get far enough to name their difference.
const GREETING: &[u8; 8] = b"jobflow1";
const PATTERN: &str = "Noise_NNpsk0_25519_AESGCM_SHA256";
/// Each of the pattern's two messages has this length.
const HANDSHAKE_BYTES: usize = 48;

const TAG_BYTES: usize = 16;
const FULL_CHUNK: usize = u16::MAX as usize - TAG_BYTES;
const HEARTBEATS_PER_TIMEOUT: u32 = 8;

pub(super) struct Link {
    socket: TcpStream,
    cipher: StatelessTransportState,
    timeout: Duration,
    /// Each has its next nonce and a buffer. One thread reads while another writes.
    outward: Mutex<(u64, Vec<u8>)>,
    inward: Mutex<(u64, Vec<u8>, BufReader<TcpStream>)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Caller,
    Called,
}

impl Link {
    /// One who is called reads a fixed few bytes, and says nothing, until the secret is proved.
    pub(super) fn shake_hands(
        mut socket: TcpStream,
        side: Side,
        key: &Key,
        timeout: Duration,
    ) -> io::Result<Link> {
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(timeout))?;
        let start = || {
            let builder = Builder::new(PATTERN.parse()?)
                .prologue(GREETING)?
                .psk(0, key)?;
            match side {
                Side::Caller => builder.build_initiator(),
                Side::Called => builder.build_responder(),
            }
        };
        let mut state = start().map_err(io::Error::other)?;
        let mut message = [0; GREETING.len() + HANDSHAKE_BYTES];
        while !state.is_handshake_finished() {
            if state.is_my_turn() {
                let (greeting, rest) = message.split_at_mut(GREETING.len());
                greeting.copy_from_slice(GREETING);
                state.write_message(&[], rest).map_err(io::Error::other)?;
                socket.write_all(&message)?;
                continue;
            }
            let read = socket.read_exact(&mut message);
            let is_proved = read.is_ok()
                && (message.strip_prefix(GREETING))
                    .is_some_and(|rest| state.read_message(rest, &mut []).is_ok());
            match read {
                _ if is_proved => {}
                Err(error) if error.kind() != ErrorKind::UnexpectedEof => {
                    return Err(in_words(error, timeout));
                }
                _ => {
                    return Err(io::Error::other(format!(
                        "it did not complete the handshake; is {SECRET_VARIABLE} the same there?"
                    )));
                }
            }
        }
        Ok(Link {
            cipher: (state.into_stateless_transport_mode()).map_err(io::Error::other)?,
            timeout,
            outward: Mutex::default(),
            inward: Mutex::new((0, Vec::new(), BufReader::new(socket.try_clone()?))),
            socket,
        })
    }

    /// Sends heartbeats for as long as it is in use. Call it once the peer has said something.
    pub(super) fn keep_alive(self) -> io::Result<Arc<Link>> {
        let (pause, link) = (self.timeout / HEARTBEATS_PER_TIMEOUT, Arc::new(self));
        let weak = Arc::downgrade(&link);
        let beat = move || {
            thread::sleep(pause);
            while weak
                .upgrade()
                .is_some_and(|link| link.send_bytes(&[]).is_ok())
            {
                thread::sleep(pause);
            }
        };
        let thread = thread::Builder::new().name("heartbeat".to_owned());
        thread.spawn(beat).map(|_| link)
    }

    pub(super) fn send(&self, message: &impl Serialize) -> io::Result<()> {
        self.send_bytes(&codec::encode(message).map_err(io::Error::other)?)
    }

    pub(super) fn receive<T: DeserializeOwned>(&self) -> io::Result<T> {
        let mut bytes = Vec::new();
        self.receive_bytes(&mut bytes)?;
        codec::decode(&bytes).map_err(io::Error::other)
    }

    /// It waits while the peer does not read, until the link is closed.
    pub(super) fn send_bytes(&self, bytes: &[u8]) -> io::Result<()> {
        let (nonce, buffer) = &mut *lock(&self.outward);
        let end = bytes.len().is_multiple_of(FULL_CHUNK).then_some(&[][..]);
        for chunk in bytes.chunks(FULL_CHUNK).chain(end) {
            let length = chunk.len() + TAG_BYTES;
            buffer.resize(buffer.len().max(2 + length), 0);
            buffer[..2].copy_from_slice(&(length as u16).to_le_bytes());
            (self.cipher.write_message(*nonce, chunk, &mut buffer[2..]))
                .map_err(io::Error::other)?;
            *nonce += 1;
            (&self.socket).write_all(&buffer[..2 + length])?;
        }
        Ok(())
    }

    /// Appends the next message that is not empty. An error closes the link, and reads as a reason
    /// for having lost the peer.
    pub(super) fn receive_bytes(&self, bytes: &mut Vec<u8>) -> io::Result<()> {
        let (nonce, buffer, socket) = &mut *lock(&self.inward);
        let start = bytes.len();
        let mut receive = || loop {
            let mut length = [0; 2];
            socket.read_exact(&mut length)?;
            buffer.resize(u16::from_le_bytes(length).into(), 0);
            socket.read_exact(buffer)?;
            let end = bytes.len();
            bytes.resize(end + buffer.len(), 0);
            let length = self.cipher.read_message(*nonce, buffer, &mut bytes[end..]);
            let length = length.map_err(|_| io::Error::other("its traffic was tampered with"))?;
            *nonce += 1;
            bytes.truncate(end + length);
            if length < FULL_CHUNK && bytes.len() > start {
                return Ok(());
            }
        };
        receive().map_err(|error| {
            self.close();
            in_words(error, self.timeout)
        })
    }

    /// Ends any call that is waiting.
    pub(super) fn close(&self) {
        // It may be closed already.
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}

fn in_words(error: io::Error, timeout: Duration) -> io::Error {
    match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => io::Error::other(format!(
            "it has been silent for {}, so it is frozen or cut off",
            humantime::format_duration(timeout)
        )),
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => {
            io::Error::other("it has closed the connection")
        }
        _ => error,
    }
}
