//! Decoding what the connections have sent.

use std::sync::{Arc, Mutex};

use crate::connector::{ConnectorError, Emitter, Locator, Reader, Status};
use crate::files::Decoder;
use crate::files::read::cutter::Chunk;
use crate::files::read::feed::Feed;
use crate::files::read::open::Layout;
use crate::files::read::records::Records;
use crate::sync::lock;

pub(super) enum Message<D> {
    Chunk(Arc<Peer<D>>, Chunk),
    /// The peer's name, and why the rest of what it sends cannot be unpacked.
    Unreadable(String, String),
}

pub(super) struct Peer<D> {
    pub(super) locator: Arc<dyn Locator>,
    pub(super) layout: Mutex<Layout<D>>,
}

/// Reads a [`Tcp`](super::Tcp).
pub struct TcpReader<D> {
    feed: Feed<Message<D>>,
    current: Option<(Arc<Peer<D>>, Records)>,
}

impl<D> TcpReader<D> {
    pub(super) fn new(feed: Feed<Message<D>>) -> Self {
        let current = None;
        TcpReader { feed, current }
    }
}

impl<D: Decoder> Reader for TcpReader<D> {
    type Record = D::Record;
    type Split = ();

    fn poll(&mut self, out: &mut Emitter<'_, D::Record>) -> Result<Status, ConnectorError> {
        if self.current.is_none() {
            match self.feed.next()? {
                None => return Ok(Status::Pending),
                Some(Message::Unreadable(name, reason)) => {
                    out.reject_request(&name, &format!("cannot read {name}: {reason}").into());
                }
                Some(Message::Chunk(peer, chunk)) if is_cut_off(&chunk, &lock(&peer.layout)) => {
                    out.locate_with(peer.locator.clone());
                    let failure = "the connection ended before this line did".into();
                    out.reject(chunk.start.line, &chunk.bytes, failure);
                }
                Some(Message::Chunk(peer, chunk)) => {
                    self.current = Some((peer, Records::new(chunk)))
                }
            }
        }
        if let Some((peer, records)) = &mut self.current {
            out.locate_with(peer.locator.clone());
            records.emit(&mut lock(&peer.layout), out);
            self.current.take_if(|(_, records)| records.is_done());
        }
        Ok(Status::Ready)
    }

    fn position(&self) {}
}

/// A line with no ending comes last, in a chunk of its own. A sender that is killed closes its
/// connection as one that has finished does, so the line may be half of one.
fn is_cut_off<D: Decoder>(chunk: &Chunk, layout: &Layout<D>) -> bool {
    !chunk.bytes.ends_with(&[layout.framing.newline])
        && chunk.too_long.is_none()
        && chunk.bytes.len() <= layout.framing.max_record_bytes
        && !layout.decoder.is_blank(&chunk.bytes)
}
