//! Threads on which users' code runs.

use std::{io, panic, thread};

/// As much as a main thread has, so that code which works there works in a closure. It is only
/// reserved, so hundreds of threads cost little.
const STACK_BYTES: usize = 8 << 20;

pub(crate) fn for_user_code(name: impl Into<String>) -> thread::Builder {
    (thread::Builder::new().name(name.into())).stack_size(STACK_BYTES)
}

/// Waits for `work` on another thread. The caller's may be that of an async runtime, on which a
/// connector could not block on a runtime of its own.
pub(crate) fn run_apart<R: Send>(work: impl FnOnce() -> R + Send) -> io::Result<R> {
    thread::scope(|scope| {
        let outcome = for_user_code("starter").spawn_scoped(scope, work)?.join();
        Ok(outcome.unwrap_or_else(|panic| panic::resume_unwind(panic)))
    })
}
