//! Slow calls and polling: on a fake clock with stubs, and on real threads.

mod breaker;
mod order;
mod poll;
#[path = "../../../../examples/support/service.rs"]
mod service;
mod stories;
mod threads;

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jobflow::prelude::*;
use jobflow::testing::{TestJob, TestSink, TestSource};
use jobflow::{Kind, MaybeFallback};

/// The records that a closure has been called with, in order.
#[derive(Clone, Default)]
struct Log<T = u64>(Arc<Mutex<Vec<T>>>);

impl<T: Clone> Log<T> {
    fn add(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    fn all(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }
}

#[derive(Debug, thiserror::Error, DomainError)]
#[error("the service is down")]
#[domain(wait)]
struct Down;

fn refused() -> Failure {
    io::Error::from(io::ErrorKind::ConnectionRefused).into()
}

/// How long a call takes, and its result.
type Response = (Duration, Result<u64, Failure>);

struct Rig {
    test: TestJob,
    input: TestSource<u64>,
    output: TestSink<u64>,
    calls: Log,
}

/// A flow from numbers to numbers, whose operator `call` is answered by `service`.
fn rig(
    flow: impl Fn(Stream<u64>) -> Stream<u64> + Send + Sync + 'static,
    service: impl Fn(u64) -> Response + Send + Sync + 'static,
) -> Rig {
    let test = TestJob::with_flow(move |env| drop(flow(env.source(Channel::default())).print()));
    let calls = Log::default();
    let log = calls.clone();
    test.stub_slowly("call", move |n: &u64| {
        log.add(*n);
        service(*n)
    });
    Rig {
        input: test.source("source"),
        output: test.sink("print"),
        test,
        calls,
    }
}

fn called(numbers: Stream<u64>, call: Call<impl MaybeFallback<u64, u64>>) -> Stream<u64> {
    numbers
        .map_blocking(call, |_| unreachable!("it has a stub"))
        .name("call")
}

/// Takes as many milliseconds as the number says.
fn slow(n: u64) -> Response {
    (millis(n), Ok(n))
}

impl Rig {
    fn letters(&self) -> Vec<(Kind, u32)> {
        let letters = self.test.dead_letters();
        letters
            .iter()
            .map(|letter| (letter.failure.kind, letter.attempts))
            .collect()
    }
}
