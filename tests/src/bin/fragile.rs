//! A job whose input says how its process is to die, for the tests of `--supervise`.

use std::collections::HashMap;
use std::hint::black_box;
use std::time::Duration;
use std::{fs, process, thread};

use jobflow::prelude::*;
use serde::{Deserialize, Deserializer, Serialize};

/// Dies on request.
#[derive(Job)]
struct Fragile {
    /// JSON Lines, or `-` for stdin.
    #[job(default = "in.jsonl")]
    input: PathBuf,
    /// The time limit of the operator `first`.
    first_limit: Option<Duration>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Step {
    key: u64,
    /// What is to happen where, such as `"first": "abort"`.
    #[serde(default, deserialize_with = "decode_plan")]
    plan: HashMap<String, String>,
}

fn decode_plan<'de, D: Deserializer<'de>>(input: D) -> Result<HashMap<String, String>, D::Error> {
    let plan = HashMap::deserialize(input)?;
    act(plan.get("decode"));
    Ok(plan)
}

fn act(deed: Option<&String>) {
    match deed.map(String::as_str) {
        Some("abort") => process::abort(),
        Some("overflow") => drop(descend(0)),
        Some("loop") => loop {
            thread::park();
        },
        Some("kill") => {
            let own = rustix::process::getpid();
            rustix::process::kill_process(own, rustix::process::Signal::KILL).unwrap();
        }
        Some("exit") => process::exit(7),
        Some("dawdle") => thread::sleep(millis(20)),
        // Says which process has come here, and waits for the test.
        Some("gate") => {
            fs::write("arriving", process::id().to_string()).unwrap();
            fs::rename("arriving", "arrived").unwrap();
            while !fs::exists("open").unwrap() {
                thread::sleep(millis(2));
            }
        }
        _ => {}
    }
}

fn descend(depth: u64) -> Vec<u64> {
    let frame = black_box([depth; 512]);
    match black_box(true) {
        true => [descend(depth + 1), frame.to_vec()].concat(),
        false => Vec::new(),
    }
}

#[derive(Clone, Default, Serialize, Deserialize, State)]
struct Seen {
    count: u64,
    timer_deed: Option<String>,
}

/// Numbers each key's steps.
#[job_flow(Fragile)]
fn steps(env: &Env, job: &Fragile) {
    let steps = match job.input.to_str() {
        Some("-") => env.source(Stdin::json_lines::<Step>()),
        _ => env.source(Files::json_lines::<Step>(&job.input)),
    };
    let mut steps = steps
        .name("read")
        .event_time(|_| 0)
        .inspect(|step| act(step.plan.get("first")))
        .name("first");
    if let Some(limit) = job.first_limit {
        steps = steps.time_limit(limit);
    }
    steps
        .key_by(|step| step.key)
        .with_timers()
        .process(|seen: &mut Seen, step, cx| {
            seen.count += 1;
            act(step.plan.get("keyed"));
            act(step.plan.get(&format!("at {}", seen.count)));
            if let Some(deed) = step.plan.get("timer") {
                seen.timer_deed = Some(deed.clone());
                cx.set_timer(5);
            }
            cx.emit((step.key, seen.count));
        })
        .on_timer(|seen, _, _| act(seen.timer_deed.as_ref()))
        .name("keyed")
        .sink(Files::json_lines("out"));
}

/// Dies where no record can be blamed, if the file `doomed` exists.
#[job_flow(Fragile)]
fn doomed(env: &Env, _: &Fragile) {
    let make = |number| match fs::exists("doomed") {
        Ok(true) => process::abort(),
        _ => number,
    };
    env.source(Generator::new(1, make))
        .name("make")
        .for_each(|_| {});
}

fn main() -> ExitCode {
    use rustix::process::{Resource, Rlimit, setrlimit};
    let (current, maximum) = (Some(0), Some(0));
    setrlimit(Resource::Core, Rlimit { current, maximum }).unwrap();
    jobflow::main()
}
