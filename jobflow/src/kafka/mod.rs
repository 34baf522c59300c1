//! Apache Kafka as a source and a sink.

mod brokers;
mod cluster;
mod describe;
mod message;
mod read;
mod write;

use std::sync::Arc;

pub use brokers::KafkaBrokers;
pub use message::KafkaMessage;

use crate::connector::ConnectorError;
use crate::files::write_json;
use crate::{Failure, Record};
use read::{Decoder, Reading};
use write::{Encoder, Writing};

/// Topics of Apache Kafka, to read or to write. It needs the feature `kafka`.
///
/// As a source it reads committed messages from the earliest on, without end. As a sink it writes
/// each record exactly once, for consumers with `isolation.level=read_committed`.
///
/// ```no_run
/// # use jobflow::prelude::*;
/// # #[derive(serde::Serialize, serde::Deserialize)]
/// # struct Order { customer: String, cents: u64 }
/// # fn flow(env: &Env) {
/// env.source(Kafka::json::<Order>("localhost:9092", "orders").group("large-orders"))
///     .filter(|order| order.cents > 100_000)
///     .sink(Kafka::json::<Order>("localhost:9092", "large").key(|order| order.customer.clone()));
/// # }
/// ```
#[must_use = "it does nothing until a flow reads or writes it"]
pub struct Kafka<T = ()> {
    place: Place,
    decoder: Option<Decoder<T>>,
    encoder: Option<Encoder<T>>,
    reading: Reading,
    writing: Writing,
}

/// What is read or written.
#[derive(Clone)]
struct Place {
    brokers: KafkaBrokers,
    topics: Vec<String>,
    format: &'static str,
    /// An option that was given and that only a source has.
    source_option: Option<&'static str>,
    sink_option: Option<&'static str>,
}

impl Kafka {
    /// Messages whose value is JSON.
    pub fn json<T: Record>(brokers: impl Into<KafkaBrokers>, topic: impl Into<String>) -> Kafka<T> {
        Kafka::new(brokers.into(), topic.into(), "JSON")
            .decoding(|bytes| Ok(crate::record::from_json(utf8(bytes)?)?))
            .encoding(write_json)
    }

    /// Messages whose value is UTF-8 text.
    pub fn text(brokers: impl Into<KafkaBrokers>, topic: impl Into<String>) -> Kafka<String> {
        Kafka::new(brokers.into(), topic.into(), "text")
            .decoding(|bytes| Ok(utf8(bytes)?.to_owned()))
            .encoding(copy)
    }

    /// Messages with their values as they are.
    pub fn bytes(brokers: impl Into<KafkaBrokers>, topic: impl Into<String>) -> Kafka<Vec<u8>> {
        Kafka::new(brokers.into(), topic.into(), "bytes")
            .decoding(|bytes| Ok(bytes.to_vec()))
            .encoding(copy)
    }

    /// A source of what `decode` makes of each value. If it fails or panics, the value becomes a dead
    /// letter.
    pub fn decode_with<T: Record>(
        brokers: impl Into<KafkaBrokers>,
        topic: impl Into<String>,
        decode: impl Fn(&[u8]) -> Result<T, Failure> + Send + Sync + 'static,
    ) -> Kafka<T> {
        Kafka::new(brokers.into(), topic.into(), "values")
            .decoding(decode)
            .only_as_source("decode_with")
    }

    /// A sink whose values `encode` appends to a buffer. If it fails or panics, the record becomes a
    /// dead letter.
    pub fn encode_with<T: Record>(
        brokers: impl Into<KafkaBrokers>,
        topic: impl Into<String>,
        encode: impl Fn(&T, &mut Vec<u8>) -> Result<(), Failure> + Send + Sync + 'static,
    ) -> Kafka<T> {
        Kafka::new(brokers.into(), topic.into(), "values")
            .encoding(encode)
            .only_as_sink("encode_with")
    }
}

impl<T: Record> Kafka<T> {
    /// Reads or writes whole messages, with key, headers and timestamp, and tombstones too.
    pub fn messages(self) -> Kafka<KafkaMessage<T>> {
        Kafka {
            place: self.place,
            decoder: self.decoder.map(Decoder::of_messages),
            encoder: self.encoder.map(write::of_messages),
            reading: self.reading,
            writing: self.writing,
        }
    }

    fn new(brokers: KafkaBrokers, topic: String, format: &'static str) -> Self {
        Kafka {
            place: Place {
                brokers,
                topics: vec![topic],
                format,
                source_option: None,
                sink_option: None,
            },
            decoder: None,
            encoder: None,
            reading: Reading::default(),
            writing: Writing::default(),
        }
    }

    fn decoding(
        mut self,
        decode: impl Fn(&[u8]) -> Result<T, Failure> + Send + Sync + 'static,
    ) -> Self {
        self.decoder = Some(Decoder::Values(Arc::new(decode)));
        self
    }

    fn encoding(
        mut self,
        encode: impl Fn(&T, &mut Vec<u8>) -> Result<(), Failure> + Send + Sync + 'static,
    ) -> Self {
        self.encoder = Some(Arc::new(move |record, row| {
            row.value(|buffer| encode(record, buffer))
        }));
        self
    }

    fn only_as_source(mut self, option: &'static str) -> Self {
        self.place.source_option = Some(option);
        self
    }

    fn only_as_sink(mut self, option: &'static str) -> Self {
        self.place.sink_option = Some(option);
        self
    }
}

impl Place {
    fn describe(&self) -> String {
        let (format, topics) = (self.format, self.topics.join(", "));
        format!("{format} in {topics} of {}", self.brokers)
    }
}

fn check_topic_name(name: &str) -> Result<(), ConnectorError> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    if (1..=249).contains(&name.len()) && name.bytes().all(is_allowed) {
        return Ok(());
    }
    Err(lasting(format!(
        "{name:?} is not the name of a topic, which is up to 249 letters, digits, `.`, `_` and `-`; \
         a source reads several with `and_topic` or `by_pattern`"
    )))
}

fn lasting(message: impl Into<String>) -> ConnectorError {
    ConnectorError::Lasting(message.into().into())
}

#[inline]
fn utf8(bytes: &[u8]) -> Result<&str, Failure> {
    simdutf8::basic::from_utf8(bytes).map_err(|_| "the value is not UTF-8".into())
}

fn copy(value: &impl AsRef<[u8]>, buffer: &mut Vec<u8>) -> Result<(), Failure> {
    buffer.extend_from_slice(value.as_ref());
    Ok(())
}
