//! The source on one subtask beside a plain `rdkafka` loop. Both connect, read a topic and parse JSON.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{env, fs};

use anyhow::{Context, Result, anyhow};
use jobflow::prelude::*;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

use crate::payment::{Payment, payment};
use crate::{compare, run, timed};

impl Payment {
    fn checksum(&self) -> u64 {
        self.id + self.cents + self.customer.len() as u64
    }
}

pub(crate) fn source(records: u64) -> Result<()> {
    let services = env::var_os("JOBFLOW_TEST_SERVICES").context("use `tests/with-services`")?;
    let port = fs::read_to_string(Path::new(&services).join("kafka/port"))?;
    let brokers = format!("127.0.0.1:{}", port.trim());
    let topic = format!("bench-{:x}", fastrand::u64(..));
    fill(&brokers, &topic, records)?;
    compare(
        records,
        || timed(|| plain_loop(&brokers, &topic, records)),
        || timed(|| flow(brokers.clone(), topic.clone())),
    )
}

/// The broker creates the topic, with one partition.
fn fill(brokers: &str, topic: &str, records: u64) -> Result<()> {
    let producer: BaseProducer = ClientConfig::new()
        .set("bootstrap.servers", brokers)
        .set("enable.idempotence", "true")
        .create()?;
    for id in 0..records {
        let value = serde_json::to_vec(&payment(id))?;
        let record = BaseRecord::<(), _>::to(topic).partition(0).payload(&value);
        producer.send(record).map_err(|(error, _)| error)?;
        if id % 90_000 == 89_999 {
            producer.flush(mins(1))?;
        }
    }
    Ok(producer.flush(mins(1))?)
}

fn plain_loop(brokers: &str, topic: &str, records: u64) -> Result<u64> {
    let consumer: BaseConsumer = ClientConfig::new()
        .set("bootstrap.servers", brokers)
        .set("group.id", "bench")
        .set("enable.auto.commit", "false")
        .set("enable.auto.offset.store", "false")
        .set("check.crcs", "true")
        // By default it would rest for a second whenever its queue is full.
        .set("fetch.queue.backoff.ms", "5")
        .create()?;
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_offset(topic, 0, Offset::Offset(0))?;
    consumer.assign(&partitions)?;
    let mut checksum = 0;
    for _ in 0..records {
        let message = consumer.poll(mins(1));
        let message = message.ok_or_else(|| anyhow!("messages are missing"))??;
        let text = str::from_utf8(message.payload().unwrap_or_default())?;
        checksum += serde_json::from_str::<Payment>(text)?.checksum();
    }
    Ok(checksum)
}

fn flow(brokers: String, topic: String) -> Result<u64> {
    let checksum = Arc::new(AtomicU64::new(0));
    let total = checksum.clone();
    run(1, move |env| {
        let total = total.clone();
        env.source(Kafka::json::<Payment>(&brokers, &topic).end_at_latest())
            .for_each(move |payment| {
                total.fetch_add(payment.checksum(), Relaxed);
            });
    })?;
    Ok(checksum.load(Relaxed))
}
