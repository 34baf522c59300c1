//! A connection that asks about topics and offsets, and tells an outage from a refusal.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::{ClientContext, Offset, TopicPartitionList};
use serde::{Deserialize, Serialize};

use super::KafkaBrokers;
use super::describe::{Description, TopicInfo};
use crate::connector::ConnectorError;
use crate::sync::lock;

/// librdkafka assigns partitions only to a consumer with a group. Nothing joins this one or commits to it.
const NO_GROUP: &str = "jobflow";

/// The shortest wait in which `poll` gets past the log's events.
const MOMENT: Duration = Duration::from_millis(2);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Partition {
    pub(super) topic: String,
    pub(super) number: i32,
}

impl std::fmt::Display for Partition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}[{}]", self.topic, self.number)
    }
}

pub(super) type Offsets = BTreeMap<Partition, i64>;

/// Topics by name.
pub(super) type Listing = BTreeMap<String, TopicInfo>;

pub(super) struct Cluster {
    pub(super) brokers: KafkaBrokers,
    pub(super) consumer: Arc<BaseConsumer<Complaints>>,
}

/// Keeps why a connection failed. The call that needed it says only that it timed out.
#[derive(Default)]
pub(super) struct Complaints(Mutex<Option<Complaint>>);

struct Complaint {
    reason: String,
    is_refusal: bool,
}

impl ClientContext for Complaints {
    fn error(&self, error: KafkaError, reason: &str) {
        let is_refusal = match error.rdkafka_error_code() {
            // A broker that goes down in the middle of a handshake has refused nothing.
            Some(Code::Authentication) => !reason.contains("Local: "),
            Some(Code::SSL) => reason.contains("certificate"),
            Some(Code::BrokerTransportFailure | Code::Resolve) => false,
            _ => return,
        };
        let mut latest = lock(&self.0);
        if latest.as_ref().is_none_or(|latest| !latest.is_refusal) {
            let reason = reason.to_owned();
            *latest = Some(Complaint { reason, is_refusal });
        }
    }
}

impl ConsumerContext for Complaints {}

impl Cluster {
    /// It connects in the background.
    pub(super) fn new(
        brokers: &KafkaBrokers,
        group: Option<&str>,
        defaults: &[(&str, &str)],
    ) -> Result<Self, ConnectorError> {
        let fixed = [
            ("group.id", group.unwrap_or(NO_GROUP)),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "error"),
        ];
        Ok(Cluster {
            consumer: Arc::new(brokers.client(Complaints::default(), defaults, &fixed)?),
            brokers: brokers.clone(),
        })
    }

    /// Those of these topics that exist.
    pub(super) fn describe(&self, names: &[String]) -> Result<Listing, ConnectorError> {
        let mut listing = Listing::new();
        if names.is_empty() {
            return Ok(listing);
        }
        let asked = Description::ask(self.consumer.client(), names, self.brokers.timeout)?;
        let answer = loop {
            if let Some(answer) = asked.wait(10 * MOMENT) {
                break answer;
            }
            self.take_events();
            if matches!(&*lock(&self.consumer.context().0), Some(found) if found.is_refusal) {
                break Err(Code::Authentication);
            }
        };
        let topics = self.check("look up topics", answer.map_err(KafkaError::MetadataFetch))?;
        for (name, info) in topics {
            if !matches!(info, Err(Code::UnknownTopicOrPartition)) {
                let info = info.map_err(KafkaError::MetadataFetch);
                let info = self.check(&format!("look up the topic {name}"), info)?;
                listing.insert(name, info);
            }
        }
        Ok(listing)
    }

    pub(super) fn topic_names(&self) -> Result<Vec<String>, ConnectorError> {
        let metadata = self.consumer.fetch_metadata(None, self.brokers.timeout);
        let metadata = self.check("list topics", metadata)?;
        let names = metadata.topics().iter().map(|topic| topic.name());
        Ok(names.map(String::from).collect())
    }

    pub(super) fn no_topic(&self, name: &str) -> String {
        format!(
            "{} has no topic {name}; check the name, or create it",
            self.brokers
        )
    }

    /// The offsets at the beginning, at the end, or of the first message from a time on, which is
    /// given as `Offset::Offset`. Partitions with no such message are left out.
    pub(super) fn offsets_at(
        &self,
        partitions: &[Partition],
        at: Offset,
    ) -> Result<Offsets, ConnectorError> {
        if partitions.is_empty() {
            return Ok(Offsets::new());
        }
        let wanted = list_of(partitions.iter().map(|partition| (partition, at)))?;
        let found = (self.consumer).offsets_for_times(wanted, self.brokers.timeout);
        self.check("look up offsets", found.and_then(|list| offsets_in(&list)))
    }

    /// The beginning or the end of one partition.
    pub(super) fn offset_at(
        &self,
        partition: &Partition,
        at: Offset,
    ) -> Result<i64, ConnectorError> {
        let offsets = self.offsets_at(std::slice::from_ref(partition), at)?;
        let unknown = || format!("{} gives no offset for {partition}", self.brokers);
        Ok(offsets.into_values().next().ok_or_else(unknown)?)
    }

    /// What the group has committed.
    pub(super) fn committed(
        &self,
        partitions: &[Partition],
    ) -> Result<TopicPartitionList, ConnectorError> {
        let wanted = list_of(partitions.iter().map(|each| (each, Offset::Invalid)))?;
        let found = (self.consumer).committed_offsets(wanted, self.brokers.timeout);
        let found = found.and_then(|list| offsets_in(&list).map(|_| list));
        self.check("read the group's offsets", found)
    }

    /// Empties the queue of events, which would otherwise grow.
    pub(super) fn take_events(&self) {
        while self.consumer.poll(MOMENT).is_some() {}
    }

    /// Words the failure of a call, which was to `task`.
    pub(super) fn check<T>(&self, task: &str, result: KafkaResult<T>) -> Result<T, ConnectorError> {
        if result.is_err() {
            self.take_events();
        }
        let complaint = lock(&self.consumer.context().0).take();
        result.map_err(|error| {
            let brokers = &self.brokers;
            let (code, reason) = match &error {
                KafkaError::Transaction(error) => (Some(error.code()), error.to_string()),
                _ => match code_of(&error) {
                    Some(code) => (Some(code), code.to_string()),
                    None => (None, error.to_string()),
                },
            };
            let say = |text: String| brokers.hide(text).into();
            match complaint {
                Some(Complaint { reason, is_refusal }) if is_refusal => {
                    ConnectorError::Failed(say(format!(
                        "cannot sign in to {brokers}; check the credentials and certificates: {reason}"
                    )))
                }
                _ if code.is_none_or(is_refusal) => {
                    ConnectorError::Failed(say(format!("cannot {task} in {brokers}: {reason}")))
                }
                _ => {
                    let reason = complaint.map_or(reason, |complaint| complaint.reason);
                    let text = format!("{brokers} is not available to {task}: {reason}");
                    ConnectorError::Unavailable(say(text))
                }
            }
        })
    }
}

impl Drop for Cluster {
    /// The consumer would do this itself, in steps of 100 ms.
    fn drop(&mut self) {
        if self.consumer.close_queue().is_ok() {
            while !self.consumer.closed() {
                self.consumer.poll(MOMENT);
            }
        }
    }
}

fn code_of(error: &KafkaError) -> Option<Code> {
    match error {
        KafkaError::AdminOp(code) => Some(*code),
        other => other.rdkafka_error_code(),
    }
}

/// Whether asking again would get the same answer.
fn is_refusal(code: Code) -> bool {
    matches!(
        code,
        Code::TopicAuthorizationFailed
            | Code::GroupAuthorizationFailed
            | Code::ClusterAuthorizationFailed
            | Code::TransactionalIdAuthorizationFailed
            | Code::InvalidTransactionTimeout
            | Code::InvalidTopic
            | Code::InvalidGroupId
            | Code::InvalidArgument
            | Code::InvalidRequest
            | Code::InvalidRecord
            | Code::InvalidTimestamp
            | Code::PolicyViolation
            | Code::UnsupportedFeature
            | Code::UnsupportedVersion
            | Code::UnsupportedCompressionType
            | Code::UnsupportedForMessageFormat
            | Code::MessageSizeTooLarge
            | Code::MessageBatchTooLarge
    )
}

pub(super) fn list_of<'a>(
    offsets: impl IntoIterator<Item = (&'a Partition, Offset)>,
) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in offsets {
        list.add_partition(&partition.topic, partition.number)
            .set_offset(offset)?;
    }
    Ok(list)
}

/// Those that are numbers.
pub(super) fn offsets_in(list: &TopicPartitionList) -> KafkaResult<Offsets> {
    let mut offsets = Offsets::new();
    for element in list.elements() {
        element.error()?;
        if let Offset::Offset(offset) = element.offset() {
            let (topic, number) = (element.topic().to_owned(), element.partition());
            offsets.insert(Partition { topic, number }, offset);
        }
    }
    Ok(offsets)
}
