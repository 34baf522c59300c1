//! x
#[path = "e2e/cluster/mod.rs"]
mod cluster;
