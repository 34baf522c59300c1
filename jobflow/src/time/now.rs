//! The present, as a value. Tasks are handed it and never read a clock.

use std::time::Instant;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Now {
    /// For delays and deadlines.
    pub(crate) instant: Instant,
    /// Milliseconds since the epoch, for what people read.
    pub(crate) wall: i64,
}

impl Now {
    pub(crate) fn read() -> Self {
        Now {
            instant: Instant::now(),
            wall: jiff::Timestamp::now().as_millisecond(),
        }
    }
}
