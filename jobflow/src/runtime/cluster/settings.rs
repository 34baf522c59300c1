//! What the user says about a cluster.

use std::net::ToSocketAddrs;
use std::time::Duration;

use ring::digest::{SHA256, digest};

use super::link::Key;
use crate::job::Secret;
use crate::operator::Spread;
use crate::time::secs;

pub(crate) const SECRET_VARIABLE: &str = "JOBFLOW_CLUSTER_SECRET";

/// Whoever records a handshake can try secrets at leisure.
const SHORTEST_SECRET: usize = 16;

/// The processes that run a job together, for [`Runner::cluster`](crate::Runner::cluster).
///
/// Each runs the same program with the same settings and the same list of peers, and they may start
/// in any order.
///
/// ```
/// let cluster = jobflow::Cluster::new(["10.0.0.1:7070", "10.0.0.2:7070"], 1);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Cluster {
    pub(super) peers: Vec<String>,
    pub(super) process: usize,
    pub(super) listen: Option<String>,
    pub(super) timeout: Duration,
    secret: Option<Secret>,
    /// By name, the text of the job's settings, where that is known.
    pub(crate) job_settings: Vec<(String, Vec<String>, bool)>,
}

impl Cluster {
    /// `peers` has the `HOST:PORT` of each process, and `process` is this one's place among them, from 0.
    pub fn new(peers: impl IntoIterator<Item = impl Into<String>>, process: usize) -> Self {
        Cluster {
            peers: peers.into_iter().map(Into::into).collect(),
            process,
            listen: None,
            timeout: secs(5),
            secret: std::env::var(SECRET_VARIABLE).ok().map(Secret::new),
            job_settings: Vec::new(),
        }
    }

    /// What peers prove that they know, of at least 16 characters. The default is the environment
    /// variable `JOBFLOW_CLUSTER_SECRET`. Only a cluster that is all on loopback may have none.
    pub fn secret(mut self, secret: Secret) -> Self {
        self.secret = Some(secret);
        self
    }

    /// Listens here, where the address by which the peers know this process is not its own.
    pub fn listen(mut self, address: impl Into<String>) -> Self {
        self.listen = Some(address.into());
        self
    }

    /// How long a peer may be silent before it counts as lost, by default 5 seconds.
    pub fn peer_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout.max(Duration::from_millis(100));
        self
    }

    pub(in crate::runtime) fn spread(&self) -> Result<Spread, String> {
        let (process, processes) = (self.process, self.peers.len());
        let has_port = |peer: &&String| {
            let port = peer.rsplit_once(':').map(|(_, port)| port.parse::<u16>());
            matches!(port, Some(Ok(1..)))
        };
        if let Some(peer) = self.peers.iter().find(|peer| !has_port(peer)) {
            return Err(format!("the peer {peer:?} must be given as HOST:PORT"));
        }
        if let Some(at) = (1..processes).find(|&at| self.peers[..at].contains(&self.peers[at])) {
            return Err(format!("the peer {} is given twice", self.peers[at]));
        }
        if process >= processes {
            return Err(format!(
                "there is no process {process} among {processes} peers; they count from 0"
            ));
        }
        Ok(Spread { process, processes })
    }

    pub(super) fn key(&self) -> Result<Key, String> {
        let secret = self
            .secret
            .as_ref()
            .map_or("", |secret| secret.expose().trim());
        let is_loopback = |address: &&String| {
            let found = address.to_socket_addrs();
            found.is_ok_and(|mut found| found.all(|it| it.ip().is_loopback()))
        };
        let advice =
            format!("set {SECRET_VARIABLE} in each process, as from `openssl rand -hex 32`");
        let mut addresses = self.peers.iter().chain(&self.listen);
        match secret.len() {
            0 if let Some(open) = addresses.find(|it| !is_loopback(it)) => {
                return Err(format!(
                    "{open} is not on loopback, so the cluster needs a secret; {advice}"
                ));
            }
            1..SHORTEST_SECRET => {
                return Err(format!(
                    "the cluster's secret is under {SHORTEST_SECRET} characters; {advice}"
                ));
            }
            _ => {}
        }
        let mut key = Key::default();
        key.copy_from_slice(digest(&SHA256, secret.as_bytes()).as_ref());
        Ok(key)
    }

    /// For messages.
    pub(super) fn name(&self, process: usize) -> String {
        format!("process {process} at {}", self.peers[process])
    }
}

#[cfg(feature = "cli")]
pub(crate) fn new_secret() -> Result<String, &'static str> {
    let random = ring::rand::generate::<[u8; 16]>(&ring::rand::SystemRandom::new());
    let random = random.map_err(|_| "the system gives no random numbers")?;
    Ok(format!("{:032x}", u128::from_le_bytes(random.expose())))
}
