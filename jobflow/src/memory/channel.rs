//! Records that the application sends while the job runs.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::Waker;

use crossbeam_channel::{Receiver, Sender, TryRecvError, bounded};

use crate::connector::{ConnectorError, Emitter, Reader, Source, Status, Subtask};
use crate::record::Record;
use crate::sync::lock;

/// A source that the application feeds through a [`ChannelSender`].
///
/// It counts as endless, though it does end when every sender has been dropped. Clones are handles
/// on the same channel, and one source may read it.
///
/// ```
/// # jobflow::__doc_flow!(|env| {
/// let (sender, channel) = Channel::bounded(100);
/// std::thread::spawn(move || sender.send(7));
/// env.source(channel)
/// # } => [7]);
/// ```
pub struct Channel<T>(Arc<Shared<T>>);

struct Shared<T> {
    /// Taken away when the flow is over, so that senders do not wait for ever.
    receiver: Mutex<Option<Receiver<T>>>,
    is_claimed: AtomicBool,
    bell: Arc<Bell>,
}

/// Wakes the reader, if it is waiting.
#[derive(Default)]
struct Bell {
    is_awaited: AtomicBool,
    waker: Mutex<Option<Waker>>,
}

impl Bell {
    fn ring(&self) {
        if self.is_awaited.swap(false, SeqCst) {
            lock(&self.waker).iter().for_each(Waker::wake_by_ref);
        }
    }
}

impl<T> Channel<T> {
    /// A channel that holds `capacity` records, at least one, before senders have to wait.
    pub fn bounded(capacity: usize) -> (ChannelSender<T>, Self) {
        let (sender, receiver) = bounded(capacity.max(1));
        let bell = Arc::<Bell>::default();
        let shared = Shared {
            receiver: Mutex::new(Some(receiver)),
            is_claimed: AtomicBool::new(false),
            bell: bell.clone(),
        };
        let bell = RingOnDrop(bell);
        (ChannelSender { sender, bell }, Channel(Arc::new(shared)))
    }
}

/// A channel with no senders, which ends at once.
impl<T> Default for Channel<T> {
    fn default() -> Self {
        Channel::bounded(1).1
    }
}

impl<T> Clone for Channel<T> {
    fn clone(&self) -> Self {
        Channel(self.0.clone())
    }
}

/// Feeds a [`Channel`], from any thread.
pub struct ChannelSender<T> {
    sender: Sender<T>,
    /// Dropped after the sender, so that the reader wakes to find it gone.
    bell: RingOnDrop,
}

#[derive(Clone)]
struct RingOnDrop(Arc<Bell>);

impl Drop for RingOnDrop {
    fn drop(&mut self) {
        self.0.ring();
    }
}

impl<T> ChannelSender<T> {
    /// Sends a record, and waits while the channel is full.
    pub fn send(&self, record: T) -> Result<(), ChannelClosed<T>> {
        self.sender
            .send(record)
            .map_err(|error| ChannelClosed(error.0))?;
        self.bell.0.ring();
        Ok(())
    }
}

impl<T> Clone for ChannelSender<T> {
    fn clone(&self) -> Self {
        ChannelSender {
            sender: self.sender.clone(),
            bell: self.bell.clone(),
        }
    }
}

/// The flow that read a [`Channel`] is over. This holds the record that was not sent.
#[derive(thiserror::Error)]
#[error("the flow that read this channel is over")]
pub struct ChannelClosed<T>(pub T);

impl<T> fmt::Debug for ChannelClosed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ChannelClosed(..)")
    }
}

impl<T: Record> Source for Channel<T> {
    type Record = T;
    /// A channel cannot be read again, so it has no position.
    type Split = ();
    type Reader = Receiving<T>;

    fn describe(&self) -> String {
        "a channel".to_owned()
    }

    fn is_bounded(&self) -> bool {
        false
    }

    fn max_parallelism(&self) -> usize {
        1
    }

    fn splits(&self, _: usize) -> Result<Vec<()>, ConnectorError> {
        if self.0.is_claimed.swap(true, SeqCst) {
            return Err(
                "a channel can feed only one source; `clone` the stream to read it twice".into(),
            );
        }
        Ok(vec![()])
    }

    fn open(&self, (): (), subtask: &Subtask) -> Result<Receiving<T>, ConnectorError> {
        *lock(&self.0.bell.waker) = Some(subtask.waker.clone());
        Ok(Receiving {
            receiver: lock(&self.0.receiver)
                .clone()
                .ok_or("the channel is closed")?,
            bell: self.0.bell.clone(),
        })
    }

    fn replays(&self, (): &()) -> bool {
        false
    }

    fn close(&self) {
        self.0.is_claimed.store(false, SeqCst);
    }

    fn retire(&self) {
        lock(&self.0.receiver).take();
    }
}

/// Reads a [`Channel`].
pub struct Receiving<T> {
    receiver: Receiver<T>,
    bell: Arc<Bell>,
}

impl<T: Record> Reader for Receiving<T> {
    type Record = T;
    type Split = ();

    fn poll(&mut self, out: &mut Emitter<'_, T>) -> Result<Status, ConnectorError> {
        while out.room() > 0 {
            match self.receiver.try_recv() {
                Ok(record) => out.push(record),
                Err(TryRecvError::Disconnected) => return Ok(Status::Ended),
                // Look once more after asking to be woken, or a record sent in between would wait.
                Err(TryRecvError::Empty) if self.bell.is_awaited.swap(true, SeqCst) => {
                    return Ok(Status::Pending);
                }
                Err(TryRecvError::Empty) => {}
            }
        }
        Ok(Status::Ready)
    }

    fn position(&self) {}
}
