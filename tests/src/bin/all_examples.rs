//! Every example's job in one binary, which links once and is also the test of `--job`.

#![expect(dead_code, reason = "each example has a `main` of its own")]
#![allow(clippy::duplicate_mod, reason = "each example includes what it needs")]

#[path = "../../../examples/akka_story.rs"]
mod akka_story;
#[path = "../../../examples/flights.rs"]
mod flights;
#[path = "../../../examples/flink_story.rs"]
mod flink_story;
#[path = "../../../examples/fraud.rs"]
mod fraud;
#[path = "../../../examples/payments.rs"]
mod payments;
#[path = "../../../examples/poller_story.rs"]
mod poller_story;
#[path = "../../../examples/shop.rs"]
mod shop;
#[path = "../../../examples/storm_story.rs"]
mod storm_story;
#[cfg(all(feature = "kafka", feature = "postgres"))]
#[path = "../../../examples/takings.rs"]
mod takings;
#[path = "../../../examples/wordcount.rs"]
mod wordcount;

fn main() -> std::process::ExitCode {
    jobflow::main()
}
