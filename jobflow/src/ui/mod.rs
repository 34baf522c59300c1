//! The live page, its JSON API, the metrics and the probes.
//!
//! The [`server`] has one thread of its own. It only reads reports and the state location, so no
//! worker ever waits for a client. Each request passes the [`guard`] on its way to the [`routes`].

mod assets;
mod card;
#[cfg(feature = "cli")]
mod client;
mod connections;
mod guard;
mod history;
mod indexer;
mod letters;
mod metrics;
mod reply;
mod routes;
mod server;
mod settings;
mod site;

#[cfg(feature = "cli")]
pub(crate) use client::{Client, ClientError};
#[cfg(feature = "cli")]
pub(crate) use settings::DEFAULT_ADDRESS;
pub use settings::Ui;
#[cfg(feature = "cli")]
pub(crate) use {history::Sample, site::Status};
