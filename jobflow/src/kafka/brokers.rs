//! How to reach a cluster, and the making of its clients.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use rdkafka::config::FromClientConfigAndContext;
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, ClientContext};

use super::lasting;
use crate::Secret;
use crate::connector::ConnectorError;

/// The properties on which the guarantees rest, and what takes their place.
const RESERVED: [(&str, &str); 10] = [
    ("acks", "all replicas must have a record"),
    ("allow.auto.create.topics", "create the topic first"),
    ("auto.offset.reset", "see `start_at_latest` and `skip_gaps`"),
    ("enable.auto.commit", "checkpoints commit to the `group`"),
    ("enable.idempotence", "it keeps records in order"),
    ("enable.partition.eof", "see `end_at_latest`"),
    ("group.id", "use `group`"),
    ("bootstrap.servers", "give them to `KafkaBrokers::new`"),
    ("request.required.acks", "all replicas must have a record"),
    ("transactional.id", "use `transaction_prefix`"),
];

/// A property with one of these in its name is a secret, however it is given.
const SECRET_NAMES: [&str; 6] = [
    "password",
    "passphrase",
    "secret",
    "key.pem",
    "jaas",
    "oauthbearer.config",
];

/// How to reach a Kafka cluster. Where no more than addresses are needed, a string will do.
///
/// ```
/// use jobflow::{Kafka, KafkaBrokers, Secret};
///
/// # let password = Secret::new("");
/// let brokers = KafkaBrokers::new("a.example.com:9093,b.example.com:9093")
///     .sasl("SCRAM-SHA-512", "orders", &password)
///     .property("compression.type", "zstd");
/// let source = Kafka::text(&brokers, "orders");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct KafkaBrokers {
    addresses: Secret,
    properties: BTreeMap<String, Property>,
    has_tls: bool,
    has_sasl: bool,
    pub(super) timeout: Duration,
}

#[derive(Clone, Debug)]
struct Property {
    value: Secret,
    is_secret: bool,
}

impl KafkaBrokers {
    /// Brokers at `host:port`, with commas between them.
    pub fn new(addresses: impl Into<String>) -> Self {
        KafkaBrokers {
            addresses: Secret::new(addresses),
            properties: BTreeMap::new(),
            has_tls: false,
            has_sasl: false,
            timeout: Duration::from_secs(10),
        }
    }

    /// Connects with TLS, and checks the brokers' certificates against the system's authorities.
    pub fn tls(mut self) -> Self {
        self.has_tls = true;
        self
    }

    /// Connects with TLS, and trusts the certificates in this PEM file.
    pub fn tls_with_ca(self, file: impl AsRef<Path>) -> Self {
        let file = file.as_ref().to_string_lossy();
        self.tls().property("ssl.ca.location", file)
    }

    /// Signs in by `PLAIN`, `SCRAM-SHA-256` or `SCRAM-SHA-512`. It does so over TLS, unless the
    /// property `security.protocol` says otherwise.
    pub fn sasl(mut self, mechanism: &str, user: impl Into<String>, password: &Secret) -> Self {
        self.has_sasl = true;
        self.property("sasl.mechanism", mechanism)
            .property("sasl.username", user)
            .secret_property("sasl.password", password)
    }

    /// Sets a property of librdkafka. One that is unknown, or would break a guarantee, is an error
    /// at the start.
    pub fn property(self, name: &str, value: impl Into<String>) -> Self {
        let is_secret = SECRET_NAMES.iter().any(|part| name.contains(part));
        self.with(name, Secret::new(value), is_secret)
    }

    /// Sets a property whose value no message may show.
    pub fn secret_property(self, name: &str, value: &Secret) -> Self {
        self.with(name, value.clone(), true)
    }

    /// How long the brokers may take to answer before it counts as an outage, by default 10 seconds.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout.min(Duration::from_secs(3600));
        self
    }

    fn with(mut self, name: &str, value: Secret, is_secret: bool) -> Self {
        let property = Property { value, is_secret };
        self.properties.insert(name.to_owned(), property);
        self
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        Some(self.properties.get(name)?.value.expose())
    }

    /// Makes a client. The user's properties replace `defaults`, and not `fixed`.
    pub(super) fn client<C: ClientContext, T: FromClientConfigAndContext<C>>(
        &self,
        context: C,
        defaults: &[(&str, &str)],
        fixed: &[(&str, &str)],
    ) -> Result<T, ConnectorError> {
        self.check()?;
        let protocol = match (self.has_sasl, self.has_tls) {
            (true, _) => "sasl_ssl",
            (false, true) => "ssl",
            (false, false) => "plaintext",
        };
        let common = [
            ("bootstrap.servers", self.addresses.expose()),
            ("security.protocol", protocol),
            ("client.id", "jobflow"),
            ("allow.auto.create.topics", "false"),
            ("reconnect.backoff.max.ms", "1000"),
            ("socket.keepalive.enable", "true"),
        ];
        let mut config = ClientConfig::new();
        for &(name, value) in common.iter().chain(defaults) {
            config.set(name, value);
        }
        for (name, property) in &self.properties {
            config.set(name, property.value.expose());
        }
        for &(name, value) in fixed {
            config.set(name, value);
        }
        config.create_with_context(context).map_err(|error| {
            let reason = match error {
                KafkaError::ClientConfig(_, reason, name, _) => format!("`{name}`: {reason}"),
                other => other.to_string(),
            };
            lasting(self.hide(format!("the settings for {self} are wrong: {reason}")))
        })
    }

    fn check(&self) -> Result<(), ConnectorError> {
        let addresses = self.addresses.expose();
        if addresses.trim().is_empty() || addresses.contains('@') {
            return Err(lasting(
                "Kafka's brokers are `host:port`, with commas between them; \
                 a user and a password go to `KafkaBrokers::sasl`",
            ));
        }
        match RESERVED.iter().find(|(name, _)| self.get(name).is_some()) {
            Some((name, hint)) => Err(lasting(format!(
                "Kafka's property `{name}` cannot be set: {hint}"
            ))),
            None => Ok(()),
        }
    }

    /// Takes the secrets out of a text that librdkafka or a broker has had a part in.
    pub(super) fn hide(&self, text: String) -> String {
        let secrets = self.properties.values().filter(|found| found.is_secret);
        secrets
            .map(|secret| secret.value.expose())
            .filter(|secret| !secret.is_empty())
            .fold(text, |text, secret| text.replace(secret, "***"))
    }
}

impl fmt::Display for KafkaBrokers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // What comes before an `@` may be a password.
        let addresses = self.addresses.expose().rsplit('@').next();
        write!(f, "Kafka at {}", addresses.unwrap_or_default())
    }
}

impl From<&KafkaBrokers> for KafkaBrokers {
    fn from(brokers: &KafkaBrokers) -> Self {
        brokers.clone()
    }
}

impl From<&str> for KafkaBrokers {
    fn from(addresses: &str) -> Self {
        KafkaBrokers::new(addresses)
    }
}

impl From<&String> for KafkaBrokers {
    fn from(addresses: &String) -> Self {
        KafkaBrokers::new(addresses)
    }
}

impl From<String> for KafkaBrokers {
    fn from(addresses: String) -> Self {
        KafkaBrokers::new(addresses)
    }
}
