//! Deadlines, so that a hang fails its test and the others still run.

use std::panic;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use jobflow::{millis, secs};

/// How long a test waits for a condition before it fails.
pub const PATIENCE: Duration = secs(60);

/// Gives the result of `work`, or panics if it takes longer than [`PATIENCE`].
///
/// A `Running` waits for its job when it is dropped, so all of a test that holds one belongs in here.
#[track_caller]
pub fn in_time<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    within(PATIENCE, work).expect("it hangs: there is no end after `PATIENCE`")
}

/// Looks until `is_so` holds, for what gives no signal to wait on. Panics after [`PATIENCE`].
#[track_caller]
pub fn wait_until(mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !is_so() {
        assert!(Instant::now() < deadline, "it never came about");
        thread::sleep(millis(2));
    }
}

/// Work that is late is left running on its thread.
fn within<T: Send + 'static>(
    limit: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    let (sender, result) = mpsc::channel();
    let worker = thread::spawn(move || drop(sender.send(work())));
    match result.recv_timeout(limit) {
        Ok(result) => Some(result),
        Err(RecvTimeoutError::Timeout) => None,
        Err(RecvTimeoutError::Disconnected) => panic::resume_unwind(worker.join().unwrap_err()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_hangs_is_given_up() {
        let (_held, never) = mpsc::channel::<()>();
        assert_eq!(within(millis(10), move || never.recv()), None);
    }

    #[test]
    #[should_panic(expected = "inside")]
    fn a_panic_inside_fails_the_test() {
        in_time(|| panic!("inside"));
    }
}
