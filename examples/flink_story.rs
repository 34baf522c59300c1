//! Why a `try`/`catch` around a Flink job catches nothing, and what jobflow does instead.
//!
//! The function that describes a flow has returned before the first record is read. Its closures
//! run later, on other threads, so a handler around it never sees their errors. In Flink each such
//! error fails a task, and enough of them end the job. Here each closure has a shell around it, and
//! an error is handled on the thread that holds the record.
//!
//! ```text
//! cargo run --example flink_story
//! ```

use std::thread;

use jobflow::prelude::*;

/// Ships twelve orders, of which four fail.
#[derive(Job)]
#[job(parallelism = 3)]
struct FlinkStory;

#[job_flow(FlinkStory)]
fn orders(env: &Env) {
    env.source(Generator::new(12, |index| index + 1))
        .rebalance()
        .map(|&order| ship(order)?)
        .name("ship")
        .on_error(|fault: &Fault| {
            eprintln!("handled on thread `{}`: {fault}", this_thread());
            Directive::DeadLetter
        })
        .print();
    eprintln!(
        "described on thread `{}`: no order has been read yet",
        this_thread()
    );
}

fn ship(order: u64) -> Result<String, String> {
    assert!(order != 7, "order {order} hit a bug");
    match order % 4 {
        0 => Err(format!("order {order} is out of stock")),
        _ => Ok(format!(
            "order {order} shipped on thread `{}`",
            this_thread()
        )),
    }
}

fn this_thread() -> String {
    thread::current().name().unwrap_or("unnamed").to_owned()
}

fn main() -> ExitCode {
    jobflow::main()
}
