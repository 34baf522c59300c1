//! A message with all that Kafka keeps beside its value.

use rdkafka::message::{BorrowedMessage, Headers, Message};
use serde::{Deserialize, Deserializer, Serialize};

/// A whole message, as [`Kafka::messages`](super::Kafka::messages) reads and writes it.
///
/// A sink pays no heed to `topic`, `partition` and `offset`.
///
/// ```
/// use jobflow::KafkaMessage;
///
/// let message = KafkaMessage::new(7).with_key("ann").with_header("trace", "1f");
/// assert_eq!(message.key_text(), Some("ann"));
/// assert_eq!(message.header("trace"), Some(&b"1f"[..]));
/// assert!(KafkaMessage::<u32>::tombstone("ann").value.is_none());
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(bound(deserialize = "T: Deserialize<'de>"))]
#[non_exhaustive]
pub struct KafkaMessage<T> {
    /// The key, if there is one.
    #[serde(with = "serde_bytes")]
    pub key: Option<Vec<u8>>,
    /// The value, or `None` for a tombstone.
    // Left out for a tombstone, which would otherwise be stored just as a value of `null` is.
    #[serde(default = "Option::default", deserialize_with = "some")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<T>,
    /// Names and values, in order. A name may repeat.
    pub headers: Vec<(String, Option<Vec<u8>>)>,
    /// Milliseconds since the epoch. For `None`, a sink takes the time of writing.
    pub timestamp: Option<i64>,
    /// The topic that it was read from.
    pub topic: String,
    /// The partition that it was read from.
    pub partition: i32,
    /// Its offset there.
    pub offset: i64,
}

fn some<'de, T: Deserialize<'de>, D: Deserializer<'de>>(from: D) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}

impl<T> KafkaMessage<T> {
    /// A message with only a value.
    pub fn new(value: T) -> Self {
        KafkaMessage::bare(Some(value))
    }

    /// A message with no value, which deletes its key from a compacted topic.
    pub fn tombstone(key: impl Into<Vec<u8>>) -> Self {
        KafkaMessage::bare(None).with_key(key)
    }

    /// Sets the key.
    pub fn with_key(mut self, key: impl Into<Vec<u8>>) -> Self {
        self.key = Some(key.into());
        self
    }

    /// Adds a header.
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<Vec<u8>>) -> Self {
        self.headers.push((name.into(), Some(value.into())));
        self
    }

    /// The key, if there is one and it is UTF-8.
    pub fn key_text(&self) -> Option<&str> {
        str::from_utf8(self.key.as_deref()?).ok()
    }

    /// The value of the last header with this name.
    pub fn header(&self, name: &str) -> Option<&[u8]> {
        let (_, value) = self.headers.iter().rfind(|(found, _)| found == name)?;
        value.as_deref()
    }

    fn bare(value: Option<T>) -> Self {
        KafkaMessage {
            key: None,
            value,
            headers: Vec::new(),
            timestamp: None,
            topic: String::new(),
            partition: 0,
            offset: 0,
        }
    }

    pub(super) fn around(value: Option<T>, message: &BorrowedMessage<'_>) -> Self {
        let headers = message.headers().into_iter().flat_map(Headers::iter);
        KafkaMessage {
            key: message.key().map(Vec::from),
            value,
            headers: headers
                .map(|header| (header.key.to_owned(), header.value.map(Vec::from)))
                .collect(),
            timestamp: message.timestamp().to_millis(),
            topic: message.topic().to_owned(),
            partition: message.partition(),
            offset: message.offset(),
        }
    }
}
