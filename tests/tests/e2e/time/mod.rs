//! Event time, watermarks, windows and tables, and the mistakes that a plan refuses.

mod joins;
mod mistakes;
mod tables;
mod watermarks;
mod windows;

use jobflow::prelude::*;
use jobflow::{Key, WindowedStream};

/// A window's start, its end and its number of records.
type Counted = (i64, i64, u64);

fn counted<K: Key>(windows: WindowedStream<K, i64>) -> Stream<Counted> {
    (windows.count()).map(|result| (result.window.start, result.window.end, result.value))
}

fn by_tens(times: Stream<i64>) -> Stream<Counted> {
    counted(times.key_by(|_| 0).window(Tumbling::of(millis(10))))
}
