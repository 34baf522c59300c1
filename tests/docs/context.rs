// What the manual's blocks use without showing it. A block's own items hide these.

use jobflow::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Job)]
struct Orders {
    input: PathBuf,
    output: PathBuf,
    scale: u64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Order {
    customer: String,
    cents: String,
}

#[derive(Clone, Serialize, Deserialize)]
struct Click {
    user: String,
    page: String,
    time: i64,
}

struct Inputs {
    lines: Stream<String>,
}

fn open_inputs(_: &Orders) -> Inputs {
    unreachable!("the blocks are not run")
}

fn limit_for(_: &Env) -> Option<u64> {
    None
}

fn main() {}
