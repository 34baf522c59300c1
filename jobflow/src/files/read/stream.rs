//! Input that can only be read from its start. A thread of its own waits for it, decompresses it
//! and cuts it, while the subtask decodes.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::sync::Arc;
use std::task::Waker;
use std::thread;

use crossbeam_channel::{Receiver, Sender, TryRecvError, bounded};

use super::cutter::{Chunk, Cutter};
use super::open::{Input, Layout, open};
use super::split::{Access, FileSplit};
use crate::files::{Format, Options};

/// Enough to even out the two threads' pace.
const QUEUED_CHUNKS: usize = 4;

pub(super) enum Message<D> {
    /// It comes first.
    Layout(Layout<D>),
    /// With how many more of the file's own bytes have been read.
    Chunk(Chunk, u64),
    End,
}

/// Dropping it ends the thread, once the read that it is in returns.
pub(super) struct Stream<D>(Receiver<io::Result<Message<D>>>);

impl<D: Send + 'static> Stream<D> {
    pub(super) fn spawn<F: Format<Decoder = D>>(
        split: FileSplit,
        options: Options<F>,
        waker: Waker,
    ) -> io::Result<Self> {
        let (sender, receiver) = bounded(QUEUED_CHUNKS);
        let waker = WakeOnDrop(waker);
        let outbox = Outbox { sender, waker };
        thread::Builder::new()
            .name("jobflow-read".to_owned())
            .spawn(move || outbox.send(pump(&split, &options, &outbox).map(|()| Message::End)))?;
        Ok(Stream(receiver))
    }

    /// After `None` the subtask will be woken.
    pub(super) fn next(&self) -> io::Result<Option<Message<D>>> {
        match self.0.try_recv() {
            Ok(message) => message.map(Some),
            Err(TryRecvError::Empty) => Ok(None),
            Err(TryRecvError::Disconnected) => Err(io::Error::other("its thread has panicked")),
        }
    }
}

struct Outbox<D> {
    sender: Sender<io::Result<Message<D>>>,
    /// Dropped after the sender, so that after a panic the subtask wakes to find it gone.
    waker: WakeOnDrop,
}

struct WakeOnDrop(Waker);

impl Drop for WakeOnDrop {
    fn drop(&mut self) {
        self.0.wake_by_ref();
    }
}

impl<D> Outbox<D> {
    /// It fails if the reader has gone.
    fn send(&self, message: io::Result<Message<D>>) -> io::Result<()> {
        let sent = self.sender.send(message);
        self.waker.0.wake_by_ref();
        sent.map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

fn pump<F: Format>(
    split: &FileSplit,
    options: &Options<F>,
    outbox: &Outbox<F::Decoder>,
) -> io::Result<()> {
    // The file's own offset says how far decompression has got.
    let (input, mut gauge): (Input, _) = match split.access {
        Access::Stdin => (Box::new(io::stdin()), None),
        Access::Pipe => (Box::new(File::open(split.path())?), None),
        Access::Stream(listed) | Access::Stripe(listed, _) => {
            let file = Arc::new(split.open(listed)?);
            let gauge = file.clone();
            let length = Some(listed.length).filter(|&length| length > 0);
            (Box::new(file.take(length.unwrap_or(u64::MAX))), Some(gauge))
        }
    };
    let mut opened = open(input, split.path(), options)?;
    let place = opened.start.max(split.place);
    io::copy(&mut (&mut opened.text).take(place.offset), &mut io::sink())?;
    let mut cutter = Cutter::new(opened.text, place, opened.layout.framing);
    outbox.send(Ok(Message::Layout(opened.layout)))?;
    let mut reported = 0;
    while let Some(chunk) = cutter.next(u64::MAX)? {
        let read = gauge.as_mut().map_or(Ok(0), Seek::stream_position)?;
        outbox.send(Ok(Message::Chunk(chunk, read - reported)))?;
        reported = read;
    }
    Ok(())
}
