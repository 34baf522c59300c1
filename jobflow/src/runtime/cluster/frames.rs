//! A link as timely wants a socket.
//!
//! Timely panics at any error, and then aborts the process. So it is never shown one: it gets only
//! whole frames, and when the peer is lost, the frame with which a peer says goodbye.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::sync::Arc;

use timely::communication::allocator::zero_copy::stream::Stream;
use timely::communication::networking::MessageHeader;

use super::link::Link;

/// A header for no bytes.
const GOODBYE: [u8; 48] = [0; 48];

pub(super) struct Frames {
    link: Arc<Link>,
    on_loss: Arc<dyn Fn(io::Error) + Send + Sync>,
    buffer: Vec<u8>,
    /// The part of the buffer that is whole frames, and has yet to be read.
    ready: std::ops::Range<usize>,
    has_ended: bool,
}

impl Frames {
    pub(super) fn new(link: Arc<Link>, on_loss: Arc<dyn Fn(io::Error) + Send + Sync>) -> Self {
        Frames {
            link,
            on_loss,
            buffer: Vec::new(),
            ready: 0..0,
            has_ended: false,
        }
    }

    fn refill(&mut self) {
        self.buffer.drain(..self.ready.end);
        if let Err(error) = self.link.receive_bytes(&mut self.buffer) {
            (self.on_loss)(error);
            self.buffer = GOODBYE.to_vec();
        }
        self.ready = 0..0;
        while !self.has_ended
            && let Some(header) = MessageHeader::try_read(&self.buffer[self.ready.end..])
        {
            self.ready.end += header.required_bytes();
            self.has_ended = header.length == 0;
        }
    }
}

impl Read for Frames {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.ready.is_empty() && !self.has_ended {
            self.refill();
        }
        let length = (&self.buffer[self.ready.clone()]).read(out)?;
        self.ready.start += length;
        Ok(length)
    }
}

impl Write for Frames {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.link.send_bytes(bytes).is_err() {
            // The reader finds out, and says why.
            self.link.close();
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Frames {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(Frames::new(self.link.clone(), self.on_loss.clone()))
    }

    fn set_nonblocking(&self, _: bool) -> io::Result<()> {
        Ok(())
    }

    /// The link stays open until the attempt is over, so that a process whose tasks have failed is
    /// not also taken for lost.
    fn shutdown(&self, _: Shutdown) -> io::Result<()> {
        Ok(())
    }
}
