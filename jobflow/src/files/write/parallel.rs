//! Overlapping calls that mostly wait, such as syncs and requests.

use std::sync::{Mutex, OnceLock};
use std::{io, thread};

use crate::sync::lock;

const MOST_THREADS: usize = 16;

/// Stops at the first error. A single item needs no thread.
pub(super) fn in_parallel<I: Send>(
    items: impl IntoIterator<Item = I>,
    call: impl Fn(I) -> io::Result<()> + Sync,
) -> io::Result<()> {
    let items = Vec::from_iter(items);
    let threads = items.len().min(MOST_THREADS);
    let (items, error) = (Mutex::new(items.into_iter()), OnceLock::new());
    let next = || lock(&items).next().filter(|_| error.get().is_none());
    let work = || {
        if let Err(failed) = std::iter::from_fn(next).try_for_each(&call) {
            let _ = error.set(failed);
        }
    };
    thread::scope(|scope| {
        for _ in 1..threads {
            // If there is no thread to be had, the others do its share.
            let _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
    error.into_inner().map_or(Ok(()), Err)
}
