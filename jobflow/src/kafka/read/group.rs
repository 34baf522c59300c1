//! Telling the consumer group how far the checkpoints have got. No guarantee rests on it.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use rdkafka::Offset;
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::RDKafkaErrorCode as Code;

use crate::connector::claim_terminal;
use crate::kafka::cluster::{Cluster, Offsets, list_of};
use crate::logs;

/// Offsets that stand still are committed this often, as Kafka forgets old ones.
const RENEWAL: Duration = Duration::from_secs(60);

/// Commits the latest of what comes, until no more can.
pub(super) fn commit_all(cluster: &Cluster, group: &str, checkpoints: &Receiver<Offsets>) {
    let (mut committed, mut committed_at) = (Offsets::new(), Instant::now());
    let mut has_warned = false;
    while let Ok(offsets) = checkpoints.recv() {
        let offsets = checkpoints.try_iter().last().unwrap_or(offsets);
        if offsets.is_empty() || (offsets == committed && committed_at.elapsed() < RENEWAL) {
            continue;
        }
        let list = list_of(offsets.iter().map(|(at, &next)| (at, Offset::Offset(next))));
        match list.and_then(|list| cluster.consumer.commit(&list, CommitMode::Sync)) {
            Ok(()) => (committed, committed_at) = (offsets, Instant::now()),
            Err(error) => {
                let reason = match error.rdkafka_error_code() {
                    Some(Code::UnknownMemberId) => "other consumers are in it",
                    Some(Code::GroupAuthorizationFailed) => "this user may not",
                    _ => continue,
                };
                if !std::mem::replace(&mut has_warned, true) {
                    warn(&format!(
                        "offsets are not committed to the Kafka group {group:?}: {reason}"
                    ));
                }
            }
        }
    }
}

fn warn(message: &str) {
    if logs::replaces_prose() {
        return tracing::warn!(target: logs::FLOW, "{message}");
    }
    claim_terminal();
    let _ = writeln!(io::stderr(), "warning: {message}");
}
