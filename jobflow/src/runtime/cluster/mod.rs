//! The cluster host: one job in several processes, on timely dataflow.
//!
//! Process 0 *leads*. It does all that an embedded job does: it holds the state, supervises the flows
//! and stores their checkpoints. The others *follow*, and keep nothing between attempts. For each
//! attempt at a flow the leader's [`escort`] calls each follower, whose [`deputy`] runs its share of
//! the tasks. All of them then join in a [`mesh`], over which timely carries the batches.
//!
//! A connection belongs to one attempt, and an attempt fails with any of its connections. So nothing
//! that a process says after it has been given up for dead reaches anyone.

mod bridge;
mod deputy;
mod door;
mod ends;
mod escort;
mod facts;
mod follower;
mod frames;
#[cfg(test)]
mod fuzz;
mod lap;
mod leader;
mod link;
mod mesh;
mod packet;
mod protocol;
mod roster;
mod settings;

pub(super) use door::Door;
pub(super) use follower::Follower;
pub(super) use leader::lead;
pub use settings::Cluster;
#[cfg(feature = "cli")]
pub(crate) use settings::{SECRET_VARIABLE, new_secret};
