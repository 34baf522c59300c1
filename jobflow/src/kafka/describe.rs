//! Asking for topics' ids, which `rdkafka` does not wrap.
//!
//! Only its id tells a topic from an earlier one of the same name. librdkafka would read the new one
//! from the old one's offset, and so pass over its first messages without a word.

use std::ffi::{CStr, CString};
use std::marker::PhantomData;
use std::time::Duration;

use rdkafka::ClientContext;
use rdkafka::bindings as c;
use rdkafka::client::Client;
use rdkafka::error::RDKafkaErrorCode as Code;

use crate::connector::ConnectorError;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct TopicInfo {
    /// Zeros from brokers before Kafka 2.8.
    pub(super) id: [i64; 2],
    pub(super) partitions: i32,
}

impl TopicInfo {
    pub(super) fn has_replaced(&self, id: [i64; 2]) -> bool {
        self.id != id && self.id != [0; 2] && id != [0; 2]
    }
}

type Answer = Result<Vec<(String, Result<TopicInfo, Code>)>, Code>;

/// A request that is under way. It is answered within its timeout.
pub(super) struct Description<'client> {
    queue: *mut c::rd_kafka_queue_t,
    client: PhantomData<&'client ()>,
}

impl<'client> Description<'client> {
    pub(super) fn ask(
        client: &'client Client<impl ClientContext>,
        names: &[String],
        timeout: Duration,
    ) -> Result<Self, ConnectorError> {
        let names = names.iter().map(|name| CString::new(name.as_str()));
        let names = names.collect::<Result<Vec<_>, _>>()?;
        let mut pointers = Vec::from_iter(names.iter().map(|name| name.as_ptr()));
        let (client, mut error) = (client.native_ptr(), [0; 256]);
        // SAFETY: the client is alive, and the lengths are those of the buffers. The collection copies
        // the names, and the request copies it and the options, so both can be destroyed at once.
        let queue = unsafe {
            let topics =
                c::rd_kafka_TopicCollection_of_topic_names(pointers.as_mut_ptr(), pointers.len());
            let kind = c::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS;
            let options = c::rd_kafka_AdminOptions_new(client, kind);
            c::rd_kafka_AdminOptions_set_request_timeout(
                options,
                millis(timeout),
                error.as_mut_ptr(),
                error.len(),
            );
            let queue = c::rd_kafka_queue_new(client);
            c::rd_kafka_DescribeTopics(client, topics, options, queue);
            c::rd_kafka_AdminOptions_destroy(options);
            c::rd_kafka_TopicCollection_destroy(topics);
            queue
        };
        let client = PhantomData;
        Ok(Description { queue, client })
    }

    pub(super) fn wait(&self, time: Duration) -> Option<Answer> {
        // SAFETY: the queue is alive, and gets no event but the one result. All that is read from the
        // event is copied before it is destroyed.
        unsafe {
            let event = c::rd_kafka_queue_poll(self.queue, millis(time));
            if event.is_null() {
                return None;
            }
            let answer = match Code::from(c::rd_kafka_event_error(event)) {
                Code::NoError => {
                    let (result, mut count) = (c::rd_kafka_event_DescribeTopics_result(event), 0);
                    let topics = c::rd_kafka_DescribeTopics_result_topics(result, &mut count);
                    Ok((0..count).map(|at| read(*topics.add(at))).collect())
                }
                code => Err(code),
            };
            c::rd_kafka_event_destroy(event);
            Some(answer)
        }
    }
}

impl Drop for Description<'_> {
    fn drop(&mut self) {
        // SAFETY: this owns the queue, and its client is still alive. A later result is discarded.
        unsafe { c::rd_kafka_queue_destroy(self.queue) }
    }
}

/// # Safety
///
/// `topic` must belong to an event that is alive.
unsafe fn read(topic: *const c::rd_kafka_TopicDescription_t) -> (String, Result<TopicInfo, Code>) {
    // SAFETY: a description always has a name and an id. Its error may be null, which has the code 0.
    unsafe {
        let name = CStr::from_ptr(c::rd_kafka_TopicDescription_name(topic));
        let error = c::rd_kafka_error_code(c::rd_kafka_TopicDescription_error(topic));
        let (id, mut partitions) = (c::rd_kafka_TopicDescription_topic_id(topic), 0);
        c::rd_kafka_TopicDescription_partitions(topic, &mut partitions);
        let info = match Code::from(error) {
            Code::NoError => Ok(TopicInfo {
                id: [
                    c::rd_kafka_Uuid_most_significant_bits(id),
                    c::rd_kafka_Uuid_least_significant_bits(id),
                ],
                partitions: partitions as i32,
            }),
            code => Err(code),
        };
        (name.to_string_lossy().into_owned(), info)
    }
}

fn millis(time: Duration) -> i32 {
    time.as_millis().try_into().unwrap_or(i32::MAX)
}
