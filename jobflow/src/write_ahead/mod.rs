//! Exactly-once output to a server whose transactions do not outlive their connection.
//!
//! Rows are written in an open transaction as they come, so the server rejects a row before the
//! checkpoint that would hold it. The rows that it accepts go in that checkpoint too. The commit
//! stores the checkpoint's number in the same transaction, and after a crash or an outage that number
//! says whether the rows must be written again.

mod courier;
mod link;
mod rows;
mod writer;

use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

pub(crate) use rows::Rows;
pub(crate) use writer::{Encode, RowWriter};

use crate::Failure;
use crate::connector::{ConnectorError, SinkStart, Subtask};
use crate::sync::lock;
use courier::{Courier, Queue};
use link::Link;

/// How often a record may be written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Guarantee {
    /// One subtask writes, and its rows show at each checkpoint.
    ExactlyOnce,
    /// Each subtask writes, with no transaction.
    AtLeastOnce,
}

/// A table, a topic or the like.
pub(crate) trait Destination: Send + Sync + 'static {
    type Session: Session;

    /// Checks that it can be written to. `key` names a sink's output for as long as the sink keeps its
    /// state, and any earlier session with that key loses its transaction. With no key, there are no
    /// transactions.
    fn connect(&self, key: Option<&str>) -> Result<Self::Session, ConnectorError>;
}

/// One connection. A call may block for a few seconds. After an error the session is dropped, which
/// rolls back; if that is `Unavailable`, another takes its place.
pub(crate) trait Session: Send + 'static {
    /// The number that the last commit stored. No transaction is open.
    fn last_commit(&mut self) -> Result<Option<u64>, ConnectorError>;

    /// Begins a transaction, unless one is open. The rows are a few megabytes at most.
    fn write(&mut self, rows: &[&[u8]]) -> Result<Written, ConnectorError>;

    /// Stores the number and commits, whether or not a transaction is open.
    fn commit(&mut self, checkpoint: u64) -> Result<(), ConnectorError>;

    /// A transaction may or may not be open.
    fn roll_back(&mut self) -> Result<(), ConnectorError>;

    /// Whether another client waits for the open transaction. It is then rolled back and written again
    /// later, or two sinks of one flow that touch the same row would wait for each other for ever.
    fn is_in_the_way(&mut self) -> Result<bool, ConnectorError> {
        Ok(false)
    }
}

/// The rows that a server has rejected, by their places.
pub(crate) enum Written {
    /// The others are in.
    Rejected(Vec<(usize, Failure)>),
    /// The transaction must be rolled back, and written again without these.
    #[cfg_attr(not(feature = "kafka"), allow(dead_code))]
    Spoiled(Vec<(usize, Failure)>),
}

/// The part of a sink that is the same for all such servers.
pub(crate) struct WriteAhead<D: Destination> {
    destination: Arc<D>,
    guarantee: Guarantee,
    /// The one that commits, once the sink has recovered.
    courier: Mutex<Option<Arc<Courier<D>>>>,
    threads: Mutex<Vec<(Arc<Queue>, JoinHandle<()>)>>,
}

impl<D: Destination> WriteAhead<D> {
    pub(crate) fn new(destination: D, guarantee: Guarantee) -> Self {
        WriteAhead {
            destination: Arc::new(destination),
            guarantee,
            courier: Mutex::default(),
            threads: Mutex::default(),
        }
    }

    pub(crate) fn max_parallelism(&self) -> usize {
        match self.guarantee {
            Guarantee::ExactlyOnce => 1,
            Guarantee::AtLeastOnce => usize::MAX,
        }
    }

    pub(crate) fn start(&self, _: &SinkStart) -> Result<(), ConnectorError> {
        self.destination.connect(None).map(drop)
    }

    pub(crate) fn recover(
        &self,
        start: &SinkStart,
        prepared: Vec<Rows>,
    ) -> Result<(), ConnectorError> {
        // The sink may have been exactly-once when these were prepared.
        if self.guarantee == Guarantee::ExactlyOnce || !prepared.is_empty() {
            let key = format!("jobflow-{}-{}", start.lineage, start.id);
            let mut link = Link::new(self.destination.clone(), Some(key));
            link.recover(start, &prepared)?;
            if self.guarantee == Guarantee::ExactlyOnce {
                *lock(&self.courier) = Some(Arc::new(Courier::new(link)));
            }
        }
        Ok(())
    }

    pub(crate) fn open<T>(
        &self,
        subtask: &Subtask,
        encode: Encode<T>,
    ) -> Result<RowWriter<T>, ConnectorError> {
        let courier = match self.guarantee {
            Guarantee::ExactlyOnce => self.courier()?,
            Guarantee::AtLeastOnce => {
                Arc::new(Courier::new(Link::new(self.destination.clone(), None)))
            }
        };
        let (queue, subtask) = (courier.queue.clone(), subtask.clone());
        let thread = std::thread::Builder::new().name("jobflow-write".to_owned());
        let thread = thread.spawn(move || courier.run(&subtask))?;
        lock(&self.threads).push((queue.clone(), thread));
        let packer = (self.guarantee == Guarantee::ExactlyOnce).then(rows::packer);
        Ok(RowWriter::new(queue, encode, packer.transpose()?))
    }

    pub(crate) fn commit(
        &self,
        checkpoint: u64,
        prepared: Vec<Rows>,
    ) -> Result<(), ConnectorError> {
        match prepared.is_empty() {
            true => Ok(()),
            false => self.courier()?.commit(checkpoint, &prepared),
        }
    }

    /// Waits for the threads, as one that connected later would end the next attempt's transaction.
    pub(crate) fn close(&self) {
        let threads = std::mem::take(&mut *lock(&self.threads));
        threads.iter().for_each(|(queue, _)| queue.close());
        for (_, thread) in threads {
            // A panic there has dropped a receipt, which has failed the flow.
            let _ = thread.join();
        }
        lock(&self.courier).take();
    }

    fn courier(&self) -> Result<Arc<Courier<D>>, ConnectorError> {
        Ok((lock(&self.courier).clone()).ok_or("the sink has not started")?)
    }
}
