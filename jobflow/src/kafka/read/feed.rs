//! One subtask's consumer, with a queue for each of its partitions.

use std::sync::{Arc, Mutex};
use std::task::Waker;

use rdkafka::Offset;
use rdkafka::consumer::Consumer;
use rdkafka::consumer::base_consumer::PartitionQueue;

use crate::connector::ConnectorError;
use crate::kafka::KafkaBrokers;
use crate::kafka::cluster::{Cluster, Complaints, Offsets, Partition, list_of, offsets_in};
use crate::sync::lock;

/// What a subtask fetches ahead, shared among its partitions. Each may get one fetch more.
const PREFETCH_KIB: usize = 32 * 1024;

/// A queued message costs some hundreds of bytes beside its own.
const PREFETCH_MESSAGES: usize = 100_000;

pub(super) struct Feed {
    pub(super) cluster: Cluster,
    /// Asking for one costs as much as for all, so they are kept until a reader has moved.
    positions: Mutex<Option<Offsets>>,
}

/// A partition is fetched for as long as this lives.
pub(super) struct Tap {
    pub(super) queue: PartitionQueue<Complaints>,
    partition: Partition,
    feed: Arc<Feed>,
}

impl Feed {
    pub(super) fn new(
        brokers: &KafkaBrokers,
        partitions: usize,
        is_bounded: bool,
    ) -> Result<Self, ConnectorError> {
        let kib = (PREFETCH_KIB / partitions.max(1)).max(64);
        let messages = (PREFETCH_MESSAGES / partitions.max(1)).max(500);
        let defaults = [
            ("queued.max.messages.kbytes", &*kib.to_string()),
            ("queued.min.messages", &*messages.to_string()),
            (
                "fetch.message.max.bytes",
                &(kib.min(1024) * 1024).to_string(),
            ),
            ("fetch.queue.backoff.ms", "5"),
            // A partition that has room again waits for the fetch that is out for the quiet ones.
            ("fetch.wait.max.ms", if is_bounded { "5" } else { "50" }),
            ("check.crcs", "true"),
        ];
        Ok(Feed {
            cluster: Cluster::new(brokers, None, &defaults)?,
            positions: Mutex::default(),
        })
    }

    /// Starts to fetch from `next`. It waits for no broker.
    pub(super) fn tap(
        self: &Arc<Self>,
        partition: &Partition,
        next: i64,
        waker: Waker,
    ) -> Result<Tap, ConnectorError> {
        let consumer = &self.cluster.consumer;
        // Split first, or messages might go to the common queue.
        let queue = consumer.split_partition_queue(&partition.topic, partition.number);
        let mut queue = queue.ok_or_else(|| format!("cannot make a queue for {partition}"))?;
        queue.set_nonempty_callback(move || waker.wake_by_ref());
        let offset = Offset::Offset(next);
        consumer.incremental_assign(&list_of([(partition, offset)])?)?;
        Ok(Tap {
            queue,
            partition: partition.clone(),
            feed: self.clone(),
        })
    }
}

impl Tap {
    /// Call it when the queue may have passed over markers of transactions.
    pub(super) fn forget_positions(&self) {
        *lock(&self.feed.positions) = None;
    }

    /// The offset after all that has left the queue, markers included.
    pub(super) fn position(&self) -> Option<i64> {
        let mut positions = lock(&self.feed.positions);
        if positions.is_none() {
            let list = self.feed.cluster.consumer.position();
            *positions = list.and_then(|list| offsets_in(&list)).ok();
        }
        positions.as_ref()?.get(&self.partition).copied()
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        if let Ok(list) = list_of([(&self.partition, Offset::Invalid)]) {
            let _ = self.feed.cluster.consumer.incremental_unassign(&list);
        }
    }
}
