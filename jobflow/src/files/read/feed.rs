//! A thread that waits for input, and the bounded queue from it to a reader.

use std::convert::Infallible;
use std::io;
use std::task::Waker;
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TryRecvError, bounded};

/// Enough to even out the two threads' pace.
const QUEUED_MESSAGES: usize = 4;

/// Dropping it ends the thread, once the read that it is in returns.
pub(crate) struct Feed<M> {
    messages: Receiver<M>,
    /// Its end cuts a pause short.
    _presence: Sender<Infallible>,
}

/// The thread's end of a [`Feed`]. Its calls fail once the reader has gone.
pub(crate) struct Outbox<M> {
    sender: Sender<M>,
    reader: Receiver<Infallible>,
    /// Dropped after the sender, so that after a panic the subtask wakes to find it gone.
    waker: WakeOnDrop,
}

#[derive(Clone)]
struct WakeOnDrop(Waker);

impl Drop for WakeOnDrop {
    fn drop(&mut self) {
        self.0.wake_by_ref();
    }
}

impl<M: Send + 'static> Feed<M> {
    /// `work` must send a last message before it returns.
    pub(crate) fn spawn<R>(
        waker: &Waker,
        work: impl FnOnce(&Outbox<M>) -> R + Send + 'static,
    ) -> io::Result<Self> {
        let (sender, messages) = bounded(QUEUED_MESSAGES);
        let (_presence, reader) = bounded(0);
        let outbox = Outbox {
            sender,
            reader,
            waker: WakeOnDrop(waker.clone()),
        };
        let thread = thread::Builder::new().name("jobflow-read".to_owned());
        thread.spawn(move || drop(work(&outbox)))?;
        Ok(Feed {
            messages,
            _presence,
        })
    }

    /// After `None` the subtask will be woken.
    pub(crate) fn next(&self) -> io::Result<Option<M>> {
        match self.messages.try_recv() {
            Ok(message) => Ok(Some(message)),
            Err(TryRecvError::Empty) => Ok(None),
            Err(TryRecvError::Disconnected) => Err(io::Error::other("its thread has panicked")),
        }
    }
}

impl<M> Outbox<M> {
    pub(crate) fn send(&self, message: M) -> io::Result<()> {
        let sent = self.sender.send(message);
        self.waker.0.wake_by_ref();
        sent.map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    pub(crate) fn pause(&self, time: Duration) -> io::Result<()> {
        match self.reader.recv_timeout(time) {
            Err(RecvTimeoutError::Timeout) => Ok(()),
            _ => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }
}

impl<M> Clone for Outbox<M> {
    fn clone(&self) -> Self {
        Outbox {
            sender: self.sender.clone(),
            reader: self.reader.clone(),
            waker: self.waker.clone(),
        }
    }
}
