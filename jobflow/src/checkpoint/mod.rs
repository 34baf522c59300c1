//! Checkpoints: what they hold, where they are kept, and how a changed program finds its state in
//! one. Nothing here knows of threads or tasks.

mod format;
#[cfg(all(test, feature = "disk"))]
mod fuzz;
mod identity;
mod inherit;
#[cfg(feature = "s3")]
mod remote;
mod store;
mod vault;

pub(crate) use format::{Checkpoint, SavedOperator, SavedState, Stage};
pub(crate) use identity::{heirs_of, identify, labels_of};
pub use inherit::Misfit;
pub(crate) use inherit::{Inheritance, Thoroughness};
pub use store::CheckpointError;
pub(crate) use store::Store;
