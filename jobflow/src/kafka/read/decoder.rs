//! From a message to a record.

use std::sync::Arc;

use rdkafka::Message;
use rdkafka::message::BorrowedMessage;

use crate::Failure;
use crate::kafka::KafkaMessage;

type OfValue<T> = dyn Fn(&[u8]) -> Result<T, Failure> + Send + Sync;
type OfMessage<T> = dyn Fn(&BorrowedMessage<'_>) -> Result<T, Failure> + Send + Sync;

pub(in crate::kafka) enum Decoder<T> {
    /// It has no record for a tombstone.
    Values(Arc<OfValue<T>>),
    Messages(Arc<OfMessage<T>>),
}

impl<T: 'static> Decoder<T> {
    pub(in crate::kafka) fn of_messages(self) -> Decoder<KafkaMessage<T>> {
        Decoder::Messages(Arc::new(move |message| {
            let value = match &self {
                Decoder::Values(decode) => message.payload().map(&**decode).transpose()?,
                Decoder::Messages(decode) => Some(decode(message)?),
            };
            Ok(KafkaMessage::around(value, message))
        }))
    }
}

impl<T> Clone for Decoder<T> {
    fn clone(&self) -> Self {
        match self {
            Decoder::Values(decode) => Decoder::Values(decode.clone()),
            Decoder::Messages(decode) => Decoder::Messages(decode.clone()),
        }
    }
}
