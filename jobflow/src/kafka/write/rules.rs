//! What a topic would refuse. A broker refuses whole batches, so it is better known beforehand.

use rdkafka::admin::{AdminClient, AdminOptions, ResourceSpecifier};
use rdkafka::client::DefaultClientContext;

use super::row::Row;
use crate::connector::ConnectorError;
use crate::kafka::cluster::Cluster;
use crate::{Failure, Kind};

/// Kafka's own default, for a user who may not see the topic's settings.
const USUAL_LIMIT: usize = 1_048_588;

pub(super) struct Rules {
    pub(super) max_bytes: usize,
    needs_key: bool,
    /// How many milliseconds a timestamp may be behind the present, and ahead of it.
    leeway: [i64; 2],
}

impl Rules {
    pub(super) fn of(cluster: &Cluster, topic: &str) -> Result<Self, ConnectorError> {
        let brokers = &cluster.brokers;
        let admin: AdminClient<_> = brokers.client(DefaultClientContext, &[], &[])?;
        let options = AdminOptions::new().request_timeout(Some(brokers.timeout));
        let wanted = [ResourceSpecifier::Topic(topic)];
        let asked = admin.describe_configs(&wanted, &options);
        let answer = cluster.check("read the topic's settings", pollster::block_on(asked))?;
        let setting = |name: &str| {
            let mut entries = answer.iter().flatten().flat_map(|found| &found.entries);
            entries.find(|entry| entry.name == name)?.value.as_deref()
        };
        let limits = [
            setting("max.message.bytes"),
            brokers.get("message.max.bytes"),
        ];
        let limits = limits.into_iter().filter_map(|limit| limit?.parse().ok());
        let is_checked = setting("message.timestamp.type") == Some("CreateTime");
        let leeway = [
            "message.timestamp.before.max.ms",
            "message.timestamp.after.max.ms",
        ]
        .map(|name| {
            let limit = setting(name).filter(|_| is_checked);
            limit
                .and_then(|limit| limit.parse().ok())
                .unwrap_or(i64::MAX)
        });
        Ok(Rules {
            leeway,
            max_bytes: limits.min().unwrap_or(USUAL_LIMIT).min(1_000_000_000),
            needs_key: setting("cleanup.policy").is_some_and(|policy| policy.contains("compact")),
        })
    }

    pub(super) fn check(&self, row: &Row<'_>, topic: &str, now: i64) -> Result<(), Failure> {
        let (size, limit) = (row.size(), self.max_bytes);
        if size > limit {
            let message = format!(
                "the message takes {size} bytes, and the limit of the topic {topic} is {limit}"
            );
            return Err(Failure::of_kind(Kind::TooLarge, message));
        }
        if self.needs_key && row.key.is_none() {
            return Err(format!("the topic {topic} is compacted, so a message needs a key").into());
        }
        let [behind, ahead] = self.leeway;
        match row.timestamp {
            Some(time) if now - time > behind || time - now > ahead => Err(format!(
                "the timestamp {time} is further from the present than the topic {topic} allows"
            )
            .into()),
            _ => Ok(()),
        }
    }
}
