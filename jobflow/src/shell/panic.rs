//! Turning a panic into a [`Failure`] that knows its line, without printing it.

use std::any::Any;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use super::{Failure, Location};

#[cfg(panic = "abort")]
compile_error!(
    "jobflow needs `panic = \"unwind\"`: it catches a panic in an operator so that it costs one \
     record, and with `panic = \"abort\"` it would end the whole process. Remove that setting from \
     the profile in Cargo.toml, or `-C panic=abort` from RUSTFLAGS."
);

thread_local! {
    static CAPTURING: Cell<bool> = const { Cell::new(false) };
    static LAST_PANIC: Cell<Option<Location>> = const { Cell::new(None) };
}

/// While this lives, panics on this thread are noted and not printed. Other threads keep the
/// program's own hook.
pub(crate) struct CapturePanics {
    was_capturing: bool,
}

impl CapturePanics {
    pub(crate) fn start() -> Self {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let earlier_hook = panic::take_hook();
            panic::set_hook(Box::new(move |info| {
                if CAPTURING.get() {
                    LAST_PANIC.set(info.location().map(Location::from));
                } else {
                    earlier_hook(info);
                }
            }));
        });
        CapturePanics {
            was_capturing: CAPTURING.replace(true),
        }
    }
}

impl Drop for CapturePanics {
    fn drop(&mut self) {
        CAPTURING.set(self.was_capturing);
    }
}

/// Runs users' code. It costs nothing unless the code panics.
///
/// Asserting unwind safety is sound because callers discard or undo whatever `call` was changing.
#[inline(always)]
pub(crate) fn guard<R>(call: impl FnOnce() -> Result<R, Failure>) -> Result<R, Failure> {
    match panic::catch_unwind(AssertUnwindSafe(call)) {
        Ok(result) => result,
        Err(payload) => Err(failure_of(payload)),
    }
}

#[cold]
#[inline(never)]
fn failure_of(payload: Box<dyn Any + Send>) -> Failure {
    let message = match payload.downcast::<String>() {
        Ok(text) => *text,
        Err(payload) => payload
            .downcast_ref::<&str>()
            .map_or("a panic with no message", |text| text)
            .to_owned(),
    };
    Failure::panic(message, LAST_PANIC.take())
}
