use std::collections::{HashMap, HashSet};

use jobflow::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, State, Serialize, Deserialize)]
struct Account {
    history: Vec<i64>, // mistake
    limits: Option<HashMap<String, i64>>, // mistake
    #[state(clone)]
    tags: HashSet<String>,
    #[state(copy)] // mistake
    name: String,
}

fn main() {}
