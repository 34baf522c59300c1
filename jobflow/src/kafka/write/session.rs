//! A producer and its transactions.
//!
//! The number of the last commit is the metadata of an offset in a consumer group that has the name
//! of the transactional id. Kafka commits such an offset together with the messages.

use std::time::Duration;

use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer, PurgeConfig, ThreadedProducer};
use rdkafka::{Offset, TopicPartitionList};

use super::deliveries::Deliveries;
use super::row::Row;
use super::rules::Rules;
use crate::connector::ConnectorError;
use crate::kafka::cluster::{Cluster, Partition, list_of};
use crate::kafka::{KafkaBrokers, lasting};
use crate::write_ahead::{Destination, Session, Written};

/// What the checkpoint's number follows in the offset's metadata.
const MARK: &str = "jobflow 1 checkpoint ";

/// How long a session that is dropped tries to abort. The next one does it otherwise.
const FAREWELL: Duration = Duration::from_secs(1);

pub(super) struct Topic {
    pub(super) brokers: KafkaBrokers,
    pub(super) name: String,
    pub(super) transaction_prefix: String,
}

pub(super) struct Producing {
    producer: ThreadedProducer<Deliveries>,
    cluster: Cluster,
    rules: Rules,
    /// Partition 0, whose offset carries the number.
    first: Partition,
    is_transactional: bool,
    is_in_transaction: bool,
    /// The last offset that the open transaction has in `first`.
    last_offset: Option<i64>,
}

impl Destination for Topic {
    type Session = Producing;

    fn connect(&self, key: Option<&str>) -> Result<Producing, ConnectorError> {
        let id = key.map(|key| format!("{}{key}", self.transaction_prefix));
        // The number is read only once the transaction that may change it is over.
        let brokers = (self.brokers.clone()).property("isolation.level", "read_committed");
        let cluster = Cluster::new(&brokers, id.as_deref(), &[])?;
        if (cluster.describe(std::slice::from_ref(&self.name))?).is_empty() {
            return Err(cluster.no_topic(&self.name).into());
        }
        let rules = Rules::of(&cluster, &self.name)?;
        let defaults = [
            // As the Java client does, so that both send a key to the same partition.
            ("partitioner", "murmur2_random"),
            // Each write waits for its answers, so there is little to gain by lingering.
            ("linger.ms", "1"),
            // After starting over from the first addresses, librdkafka would wait for ever for the
            // group's coordinator that it has cached. An outage brings a new producer anyway.
            ("metadata.recovery.strategy", "none"),
        ];
        let asked_for = brokers.get("batch.size").and_then(|size| size.parse().ok());
        let batch_size = asked_for.unwrap_or(1_000_000).min(rules.max_bytes);
        let batch_size = batch_size.saturating_sub(128).max(1).to_string();
        let max_bytes = rules.max_bytes.max(1000).to_string();
        let mut fixed = vec![
            ("enable.idempotence", "true"),
            ("message.max.bytes", &max_bytes),
            ("batch.size", &batch_size),
            ("delivery.report.only.error", "false"),
            // A write's size is limited already.
            ("queue.buffering.max.messages", "0"),
            ("queue.buffering.max.kbytes", "2147483647"),
        ];
        fixed.extend(id.as_deref().map(|id| ("transactional.id", id)));
        let producer: ThreadedProducer<_> =
            (self.brokers).client(Deliveries::default(), &defaults, &fixed)?;
        if id.is_some() {
            let fenced = producer.init_transactions(brokers.timeout);
            cluster.check("start transactions", fenced)?;
        }
        Ok(Producing {
            producer,
            cluster,
            rules,
            first: Partition {
                topic: self.name.clone(),
                number: 0,
            },
            is_transactional: id.is_some(),
            is_in_transaction: false,
            last_offset: None,
        })
    }
}

impl Producing {
    fn begin(&mut self) -> Result<(), ConnectorError> {
        if self.is_transactional && !self.is_in_transaction {
            (self.cluster).check("begin a transaction", self.producer.begin_transaction())?;
            self.is_in_transaction = true;
        }
        Ok(())
    }

    fn send(&self, row: &Row<'_>, place: usize) -> Result<(), KafkaError> {
        let headers = (!row.headers.is_empty()).then(|| {
            let headers = OwnedHeaders::new_with_capacity(row.headers.len());
            (row.headers.iter()).fold(headers, |all, &(key, value)| {
                all.insert(Header { key, value })
            })
        });
        let record = BaseRecord {
            topic: &self.first.topic,
            partition: None,
            payload: row.value,
            key: row.key,
            timestamp: row.timestamp,
            headers,
            delivery_opaque: place,
        };
        self.producer.send(record).map_err(|(error, _)| error)
    }

    /// On a thread of its own, since librdkafka keeps to no timeout here while a broker is away. If that
    /// thread gets through later, the transaction is still never committed.
    fn add_offsets(&self, list: TopicPartitionList) -> Result<KafkaResult<()>, ConnectorError> {
        let group = self.cluster.consumer.group_metadata();
        let group = group.ok_or("the sink's consumer has no group")?;
        let (producer, timeout) = (self.producer.clone(), self.cluster.brokers.timeout);
        let (reply, answer) = crossbeam_channel::bounded(1);
        let add = move || {
            let added = producer.send_offsets_to_transaction(&list, &group, timeout);
            drop(producer);
            let _ = reply.send(added);
        };
        std::thread::Builder::new().spawn(add)?;
        let late = KafkaError::ConsumerCommit(Code::OperationTimedOut);
        Ok(answer.recv_timeout(timeout).unwrap_or(Err(late)))
    }

    fn fail<T>(&self, error: KafkaError) -> Result<T, ConnectorError> {
        let task = format!("write to the topic {}", self.first.topic);
        self.cluster.check(&task, Err(error))
    }

    fn abort(&mut self, timeout: Duration) -> Result<(), KafkaError> {
        self.last_offset = None;
        if !std::mem::take(&mut self.is_in_transaction) {
            return Ok(());
        }
        self.producer.abort_transaction(timeout)
    }
}

impl Session for Producing {
    fn last_commit(&mut self) -> Result<Option<u64>, ConnectorError> {
        let list = self.cluster.committed(std::slice::from_ref(&self.first))?;
        let elements = list.elements();
        let Some(found) = (elements.iter()).find(|found| found.offset() != Offset::Invalid) else {
            return Ok(None);
        };
        let number = found.metadata().strip_prefix(MARK);
        match number.and_then(|number| number.parse().ok()) {
            Some(number) => Ok(Some(number)),
            None => Err(lasting(format!(
                "the offset of {} in this sink's consumer group has been changed by something else, \
                 so it is not known what has been committed",
                self.first
            ))),
        }
    }

    fn write(&mut self, rows: &[&[u8]]) -> Result<Written, ConnectorError> {
        self.begin()?;
        let now = jiff::Timestamp::now().as_millisecond();
        let (mut rejected, mut sent, mut unsent) = (Vec::new(), 0, None);
        for (place, bytes) in rows.iter().enumerate() {
            let row = Row::parse(bytes)
                .ok_or_else(|| lasting("the checkpoint's messages are not this version's"))?;
            if let Err(failure) = self.rules.check(&row, &self.first.topic, now) {
                rejected.push((place, failure));
            } else if let Err(error) = self.send(&row, place) {
                // The answers so far may tell why.
                unsent = Some(error);
                break;
            } else {
                sent += 1;
            }
        }
        let deliveries = self.producer.client().context();
        let Some(answers) = deliveries.wait_for(sent, self.cluster.brokers.timeout) else {
            return self.fail(KafkaError::MessageProduction(Code::MessageTimedOut));
        };
        self.last_offset = answers.last_offset.or(self.last_offset);
        let refused = answers.refused_rows();
        if !refused.is_empty() {
            rejected.extend(refused);
            rejected.sort_by_key(|&(place, _)| place);
            return Ok(Written::Spoiled(rejected));
        }
        let is_purged = |error: &KafkaError| {
            let code = error.rdkafka_error_code();
            matches!(code, Some(Code::PurgeQueue | Code::PurgeInflight))
        };
        let errors = answers.errors.into_iter().map(|(_, error)| error);
        match errors.chain(unsent).min_by_key(is_purged) {
            Some(error) => self.fail(error),
            None => Ok(Written::Rejected(rejected)),
        }
    }

    fn commit(&mut self, checkpoint: u64) -> Result<(), ConnectorError> {
        self.begin()?;
        // The end of the partition, after the commit's marker, so that the group shows no lag.
        let offset = match self.last_offset.take() {
            Some(last) => last + 2,
            None => self.cluster.offset_at(&self.first, Offset::End)?,
        };
        let list = list_of([(&self.first, Offset::Offset(offset))])?;
        for mut element in list.elements() {
            element.set_metadata(format!("{MARK}{checkpoint}"));
        }
        let timeout = self.cluster.brokers.timeout;
        let committed =
            (self.add_offsets(list)?).and_then(|()| self.producer.commit_transaction(timeout));
        self.cluster.check("commit a transaction", committed)?;
        self.is_in_transaction = false;
        self.cluster.take_events();
        Ok(())
    }

    fn roll_back(&mut self) -> Result<(), ConnectorError> {
        let aborted = self.abort(self.cluster.brokers.timeout);
        self.cluster.check("abort a transaction", aborted)
    }
}

impl Drop for Producing {
    /// An open transaction would hold up the topic's readers.
    fn drop(&mut self) {
        (self.producer).purge(PurgeConfig::default().queue().inflight());
        let _ = self.abort(FAREWELL);
    }
}
