//! Topics as another program would fill and read them, with the bare client.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use jobflow::Record;
use jobflow::prelude::*;
use jobflow_tests::{KAFKA, PATIENCE, wait_until};
use rdkafka::admin::{
    AdminClient, AdminOptions, AlterConfig, NewPartitions, NewTopic, ResourceSpecifier,
    TopicReplication,
};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::OwnedMessage;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

pub(super) fn brokers() -> String {
    format!("127.0.0.1:{}", KAFKA.setting("port"))
}

pub(super) fn config() -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", brokers());
    config.set("reconnect.backoff.max.ms", "100");
    config.set("retry.backoff.ms", "10");
    config
}

static ADMIN: LazyLock<AdminClient<DefaultClientContext>> =
    LazyLock::new(|| config().create().unwrap());

fn block_on<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    runtime.unwrap().block_on(future)
}

fn options() -> AdminOptions {
    AdminOptions::new().operation_timeout(Some(PATIENCE))
}

/// A name that no other test or run has.
pub(super) fn fresh_name() -> &'static str {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    format!("t{:08x}-{}", fastrand::u32(..), COUNT.fetch_add(1, SeqCst)).leak()
}

#[derive(Clone, Copy)]
pub(super) struct Topic {
    pub(super) name: &'static str,
    partitions: i32,
}

impl Topic {
    pub(super) fn new(partitions: i32) -> Self {
        Topic::create(fresh_name(), partitions, &[])
    }

    pub(super) fn create(name: &'static str, partitions: i32, settings: &[(&str, &str)]) -> Self {
        let mut wanted = NewTopic::new(name, partitions, TopicReplication::Fixed(1));
        // Tests use timestamps from 1970.
        wanted.config = [&[("retention.ms", "-1")], settings].concat();
        let created = block_on(ADMIN.create_topics([&wanted], &options()));
        created.unwrap().remove(0).unwrap();
        Topic { name, partitions }.once_ready()
    }

    pub(super) fn grow_to(self, partitions: i32) -> Self {
        let wanted = NewPartitions::new(self.name, partitions as usize);
        let grown = block_on(ADMIN.create_partitions([&wanted], &options()));
        grown.unwrap().remove(0).unwrap();
        Topic { partitions, ..self }.once_ready()
    }

    /// Returns once the broker has it. Other settings go back to their defaults.
    pub(super) fn set(self, name: &str, value: &str) {
        let topic = [ResourceSpecifier::Topic(self.name)];
        let change = AlterConfig::new(topic[0]).set(name, value);
        block_on(ADMIN.alter_configs([&change], &AdminOptions::new())).unwrap();
        wait_until(|| {
            let found = block_on(ADMIN.describe_configs(&topic, &AdminOptions::new()));
            let found = found.unwrap().remove(0).unwrap();
            found.get(name).unwrap().value.as_deref() == Some(value)
        });
    }

    fn once_ready(self) -> Self {
        wait_until(|| self.listed_partitions() == self.partitions as usize);
        self
    }

    fn listed_partitions(self) -> usize {
        let all = ADMIN.inner().fetch_metadata(None, PATIENCE).unwrap();
        let found = all.topics().iter().find(|found| found.name() == self.name);
        found.map_or(0, |found| found.partitions().len())
    }

    pub(super) fn exists(name: &'static str) -> bool {
        let partitions = 0;
        Topic { name, partitions }.listed_partitions() > 0
    }

    pub(super) fn delete(self) {
        let deleted = block_on(ADMIN.delete_topics(&[self.name], &options()));
        deleted.unwrap().remove(0).unwrap();
        wait_until(|| !Topic::exists(self.name));
    }

    /// As retention does.
    pub(super) fn delete_before(self, offset: i64) {
        let list = self.all_at(Offset::Offset(offset));
        block_on(ADMIN.delete_records(&list, &options())).unwrap();
    }

    fn all_at(self, offset: Offset) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        list.add_partition_range(self.name, 0, self.partitions - 1);
        list.set_all_offsets(offset).unwrap();
        list
    }

    pub(super) fn json<T: Record>(self) -> Kafka<T> {
        Kafka::json(brokers(), self.name)
    }

    pub(super) fn numbers(self) -> Kafka<u64> {
        self.json()
    }

    pub(super) fn record<'a>(self) -> BaseRecord<'a, [u8], [u8]> {
        BaseRecord::to(self.name).partition(0)
    }

    pub(super) fn send<'a>(self, records: impl IntoIterator<Item = BaseRecord<'a, [u8], [u8]>>) {
        let producer = config().set("enable.idempotence", "true").create().unwrap();
        send_by(&producer, records);
    }

    /// `n` goes to partition `n % partitions`, with the timestamp `n + 1`.
    pub(super) fn send_numbers(self, numbers: impl IntoIterator<Item = u64>) {
        let producer = config().set("enable.idempotence", "true").create().unwrap();
        self.send_numbers_by(&producer, numbers);
    }

    pub(super) fn send_numbers_by(
        self,
        producer: &BaseProducer,
        numbers: impl IntoIterator<Item = u64>,
    ) {
        let texts = Vec::from_iter(numbers.into_iter().map(|n| (n, n.to_string())));
        let records = texts.iter().map(|(n, text)| {
            let record = self.record().partition(*n as i32 % self.partitions);
            record.payload(text.as_bytes()).timestamp(*n as i64 + 1)
        });
        send_by(producer, records);
    }

    /// Leaves the transaction open.
    pub(super) fn begin_with(self, numbers: impl IntoIterator<Item = u64>) -> BaseProducer {
        let producer: BaseProducer = config()
            .set("transactional.id", fresh_name())
            .create()
            .unwrap();
        producer.init_transactions(PATIENCE).unwrap();
        producer.begin_transaction().unwrap();
        self.send_numbers_by(&producer, numbers);
        producer
    }

    /// Past all messages and markers of partition 0, committed or not.
    pub(super) fn end(self) -> i64 {
        let mut config = config();
        let consumer: BaseConsumer = config
            .set("isolation.level", "read_uncommitted")
            .create()
            .unwrap();
        consumer.fetch_watermarks(self.name, 0, PATIENCE).unwrap().1
    }

    /// All that is committed, once it is at least `count` messages.
    pub(super) fn messages(self, count: usize) -> Vec<OwnedMessage> {
        let consumer = consumer_in("reader");
        consumer.assign(&self.all_at(Offset::Beginning)).unwrap();
        let (mut messages, mut at_end) = (Vec::new(), vec![false; self.partitions as usize]);
        while messages.len() < count || at_end.contains(&false) {
            match consumer.poll(PATIENCE / 2) {
                Some(Ok(message)) => {
                    at_end[message.partition() as usize] = false;
                    messages.push(message.detach());
                }
                Some(Err(KafkaError::PartitionEOF(partition))) => at_end[partition as usize] = true,
                Some(Err(_)) => {}
                None => panic!("{} has {} of {count} messages", self.name, messages.len()),
            }
        }
        messages
    }

    pub(super) fn values<T: Record>(self, count: usize) -> Vec<T> {
        let decode = |message: &OwnedMessage| serde_json::from_slice(message.payload().unwrap());
        self.messages(count)
            .iter()
            .map(|it| decode(it).unwrap())
            .collect()
    }

    pub(super) fn offsets_of(self, group: &str) -> Vec<Offset> {
        let list = consumer_in(group).committed_offsets(self.all_at(Offset::Invalid), PATIENCE);
        Vec::from_iter(list.unwrap().elements().iter().map(|found| found.offset()))
    }

    pub(super) fn commit_for(self, group: &str, offset: i64) {
        let (consumer, list) = (consumer_in(group), self.all_at(Offset::Offset(offset)));
        wait_until(|| consumer.commit(&list, CommitMode::Sync).is_ok());
    }
}

fn consumer_in(group: &str) -> BaseConsumer {
    config()
        .set("group.id", group)
        .set("enable.auto.commit", "false")
        .set("enable.partition.eof", "true")
        .set("fetch.wait.max.ms", "10")
        .create()
        .unwrap()
}

fn send_by<'a>(
    producer: &BaseProducer,
    records: impl IntoIterator<Item = BaseRecord<'a, [u8], [u8]>>,
) {
    for record in records {
        producer.send(record).map_err(|(error, _)| error).unwrap();
    }
    producer.flush(PATIENCE).unwrap();
}
