//! A window, and a result that belongs to one.

use serde::{Deserialize, Serialize};

/// The times from `start` up to, but not including, `end`.
///
/// They are milliseconds since the epoch or, in a window of records, the numbers of those records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Window {
    /// The first time in the window.
    pub start: i64,
    /// The first time after it.
    pub end: i64,
}

/// One key's result for one window. Its event time is the window's last, `end - 1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Windowed<K, V> {
    /// The key, or `()` on a stream that has none.
    pub key: K,
    /// The window.
    pub window: Window,
    /// The result.
    pub value: V,
}
