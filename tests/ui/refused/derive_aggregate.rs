use jobflow::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize, Aggregate)]
enum Either { // mistake
    Left(Count),
    Right(Count),
}

fn main() {}
