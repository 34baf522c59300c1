//! What one process of a cluster has seen of the others.

use serde::{Deserialize, Serialize};

/// The part of a [`Report`](super::Report) that is not the same in all processes of a cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClusterReport {
    /// This process's place among the peers.
    pub process: usize,
    /// How often it has seen a process get lost. That is no restart of a flow.
    pub losses: u64,
    /// The latest comings and goings, at most 20.
    pub events: Vec<PeerEvent>,
}

/// A process has come or gone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PeerEvent {
    /// Which event this is, from 1.
    pub number: u64,
    /// When it was noticed, as RFC 3339 text in UTC.
    pub time: String,
    /// The process that it is about.
    pub process: usize,
    /// What has become of that.
    pub change: PeerChange,
    /// The same in words, with the address and the reason.
    pub message: String,
}

/// What has become of a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PeerChange {
    /// It has died, frozen or been cut off, so the job goes back to its last checkpoint.
    Lost,
    /// It has not started yet, or has left in order.
    Awaited,
    /// It has another program or other settings.
    Refused,
    /// It is there, after one of the others.
    Joined,
}
