//! End-to-end tests, as one binary so that they link once.

mod api;
mod calls;
mod cli;
#[cfg(feature = "cluster")]
mod cluster;
mod connectors;
mod examples;
mod files;
mod letters;
mod logs;
mod macros;
mod masking;
mod metrics;
mod models;
mod operators;
mod recovery;
mod redrive;
mod runtime;
mod shell;
mod state;
mod supervise;
mod supervision;
mod testing;
mod time;
