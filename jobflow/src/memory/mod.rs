//! Sources and sinks inside the process.

mod channel;
mod collect;
mod generator;
mod iterator;

pub use channel::{Channel, ChannelClosed, ChannelSender};
pub use collect::Collect;
pub use generator::Generator;
