//! Kafka as a sink.

mod deliveries;
mod row;
mod rules;
mod session;

use std::sync::{Arc, OnceLock};

use super::{Kafka, KafkaMessage, check_topic_name, lasting};
use crate::connector::{ConnectorError, Sink, SinkStart, Subtask};
use crate::write_ahead::{Guarantee, RowWriter, Rows, WriteAhead};
use crate::{Failure, Record};
use row::RowBuilder;
use session::Topic;

pub(super) type Encoder<T> =
    Arc<dyn Fn(&T, &mut RowBuilder<'_>) -> Result<(), Failure> + Send + Sync>;

#[derive(Default)]
pub(super) struct Writing {
    is_at_least_once: bool,
    transaction_prefix: String,
    protocol: OnceLock<WriteAhead<Topic>>,
}

pub(super) fn of_messages<T: 'static>(encode: Encoder<T>) -> Encoder<KafkaMessage<T>> {
    Arc::new(move |message, row| {
        if let Some(key) = &message.key {
            row.key(key)?;
        }
        if let Some(time) = message.timestamp {
            row.timestamp(time)?;
        }
        for (name, value) in &message.headers {
            row.header(name, value.as_deref())?;
        }
        (message.value.as_ref()).map_or(Ok(()), |value| encode(value, row))
    })
}

/// Options of a sink.
impl<T: Record> Kafka<T> {
    /// Gives each message a key, such as a `String`. It chooses the partition as in the Java client.
    pub fn key<K: AsRef<[u8]>>(self, key: impl Fn(&T) -> K + Send + Sync + 'static) -> Self {
        self.adding("key", move |record, row| row.key(key(record).as_ref()))
    }

    /// Gives each message a header.
    pub fn header<V: AsRef<[u8]>>(
        self,
        name: impl Into<String>,
        value: impl Fn(&T) -> V + Send + Sync + 'static,
    ) -> Self {
        let name = name.into();
        self.adding("header", move |record, row| {
            row.header(&name, Some(value(record).as_ref()))
        })
    }

    /// Writes with no transactions, from every subtask. Consumers see a record at once, and after a
    /// crash or an outage may see it again.
    pub fn at_least_once(mut self) -> Self {
        self.writing.is_at_least_once = true;
        self.only_as_sink("at_least_once")
    }

    /// Goes before the transactional id and the consumer group of the same name, which otherwise start
    /// with `jobflow-`. It is for clusters that grant rights by prefix.
    pub fn transaction_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.writing.transaction_prefix = prefix.into();
        self.only_as_sink("transaction_prefix")
    }

    fn adding(
        mut self,
        option: &'static str,
        add: impl Fn(&T, &mut RowBuilder<'_>) -> Result<(), Failure> + Send + Sync + 'static,
    ) -> Self {
        if let Some(encode) = self.encoder.take() {
            self.encoder = Some(Arc::new(move |record, row| {
                encode(record, row)?;
                add(record, row)
            }));
        }
        self.only_as_sink(option)
    }

    fn protocol(&self) -> &WriteAhead<Topic> {
        self.writing.protocol.get_or_init(|| {
            let topic = Topic {
                brokers: self.place.brokers.clone(),
                name: self.place.topics[0].clone(),
                transaction_prefix: self.writing.transaction_prefix.clone(),
            };
            let guarantee = match self.writing.is_at_least_once {
                true => Guarantee::AtLeastOnce,
                false => Guarantee::ExactlyOnce,
            };
            WriteAhead::new(topic, guarantee)
        })
    }
}

impl<T: Record> Sink<T> for Kafka<T> {
    type Commit = Rows;
    type Writer = RowWriter<T>;

    fn describe(&self) -> String {
        self.place.describe()
    }

    fn max_parallelism(&self) -> usize {
        self.protocol().max_parallelism()
    }

    fn start(&self, start: &SinkStart) -> Result<(), ConnectorError> {
        if let Some(option) = self.place.source_option {
            let message = format!("`{option}` is for a Kafka source, and this is a sink");
            return Err(lasting(message));
        }
        check_topic_name(&self.place.topics[0])?;
        self.protocol().start(start)
    }

    fn recover(&self, start: &SinkStart, prepared: Vec<Rows>) -> Result<(), ConnectorError> {
        self.protocol().recover(start, prepared)
    }

    fn open(&self, subtask: &Subtask) -> Result<RowWriter<T>, ConnectorError> {
        let encode = self
            .encoder
            .clone()
            .ok_or("this Kafka sink has no encoder")?;
        let encode =
            move |record: &T, buffer: &mut Vec<u8>| encode(record, &mut RowBuilder::new(buffer));
        self.protocol().open(subtask, Box::new(encode))
    }

    fn commit(&self, checkpoint: u64, prepared: Vec<Rows>) -> Result<(), ConnectorError> {
        self.protocol().commit(checkpoint, prepared)
    }

    fn close(&self) {
        self.protocol().close();
    }
}
