//! Decoding a dead letter's value again.

use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use rdkafka::Message;
use rdkafka::error::KafkaError;

use super::Decoder;
use super::feed::Feed;
use crate::connector::{DecodeAgain, Origin};
use crate::kafka::cluster::Partition;
use crate::kafka::{KafkaBrokers, check_topic_name};

pub(super) fn decode<'a, T>(
    decoder: &'a Decoder<T>,
    brokers: &'a KafkaBrokers,
) -> DecodeAgain<'a, T> {
    let decode = match decoder {
        Decoder::Values(decode) => return Box::new(|bytes, _| decode(bytes)),
        Decoder::Messages(decode) => decode,
    };
    // A letter holds only the value, so the key and the headers are fetched.
    let mut feed = Feed::new(brokers, usize::MAX, true).ok().map(Arc::new);
    Box::new(move |bytes, origin| {
        let (partition, offset) = origin.and_then(place_of).ok_or("it is not from Kafka")?;
        let unreachable = || format!("cannot fetch its key and headers from {brokers}");
        let tap = feed.as_ref().and_then(|feed| {
            let waker = Waker::noop().clone();
            feed.tap(&partition, offset, waker).ok()
        });
        let tap = tap.ok_or_else(unreachable)?;
        let deadline = Instant::now() + brokers.timeout;
        loop {
            match (tap.queue).poll(deadline.saturating_duration_since(Instant::now())) {
                Some(Ok(message))
                    if message.offset() == offset
                        && message.payload().unwrap_or_default() == bytes =>
                {
                    return decode(&message);
                }
                Some(Ok(_) | Err(KafkaError::MessageConsumption(_))) => {
                    return Err("the message, with its key and headers, has left Kafka".into());
                }
                Some(Err(_)) => {}
                None => {
                    // The other letters need not each wait as long.
                    feed = None;
                    return Err(unreachable().into());
                }
            }
        }
    })
}

fn place_of(origin: &Origin) -> Option<(Partition, i64)> {
    let (topic, number) = origin.source.strip_suffix(']')?.split_once('[')?;
    check_topic_name(topic).ok()?;
    let (topic, number) = (topic.to_owned(), number.parse().ok()?);
    Some((Partition { topic, number }, origin.offset? as i64))
}
