//! `List`, `Map` and `Set`, held against the standard library's collections.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use jobflow::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::testing::rig;

#[derive(Clone, Default, State, Serialize, Deserialize)]
struct Shared {
    list: List<u8>,
    map: Map<u8, u32>,
    set: Set<u8>,
}

#[derive(Default, Serialize)]
struct Model {
    list: VecDeque<u8>,
    map: BTreeMap<u8, u32>,
    set: BTreeSet<u8>,
}

const CHANGES: u8 = 13;

impl Shared {
    fn change(&mut self, change: u8, n: u8) -> Value {
        let Shared { list, map, set } = self;
        match change {
            0 | 1 => list.push(n),
            2 => list.push_front(n),
            3 => return json!(list.pop()),
            4 => return json!(list.pop_front()),
            5 => list.retain(|item| *item != n),
            6 => *map.get_or_default(n) += 1,
            7 => return json!(map.insert(n, 7)),
            8 => return json!(map.remove(&n)),
            9 => return json!(map.pop_first()),
            10 => return json!(set.insert(n)),
            11 => return json!(set.remove(&n)),
            _ => {
                let ends = (
                    list.first(),
                    list.last(),
                    map.last(),
                    set.first(),
                    set.last(),
                );
                let found = (list.get(n.into()), map.range(n..).next(), set.contains(&n));
                return json!((ends, found));
            }
        }
        json!(self)
    }
}

impl Model {
    fn change(&mut self, change: u8, n: u8) -> Value {
        let Model { list, map, set } = self;
        match change {
            0 | 1 => list.push_back(n),
            2 => list.push_front(n),
            3 => return json!(list.pop_back()),
            4 => return json!(list.pop_front()),
            5 => list.retain(|item| *item != n),
            6 => *map.entry(n).or_default() += 1,
            7 => return json!(map.insert(n, 7)),
            8 => return json!(map.remove(&n)),
            9 => return json!(map.pop_first()),
            10 => return json!(set.insert(n)),
            11 => return json!(set.remove(&n)),
            _ => {
                let ends = (
                    list.front(),
                    list.back(),
                    map.last_key_value(),
                    set.first(),
                    set.last(),
                );
                let found = (list.get(n.into()), map.range(n..).next(), set.contains(&n));
                return json!((ends, found));
            }
        }
        json!(self)
    }
}

#[test]
fn they_behave_as_if_the_failed_changes_had_never_been_made() {
    let mut random = fastrand::Rng::with_seed(1);
    let step = |_| (random.u8(..CHANGES), random.u8(..), random.u8(..4) == 0);
    let steps: Vec<(u8, u8, bool)> = (0..4000).map(step).collect();
    let (_test, input, output) = rig(1, |steps: Stream<(u8, u8, bool)>| {
        (steps.key_by(|_| 'k')).try_map_with_state(|state: &mut Shared, &(change, n, fails)| {
            let seen = state.change(change, n);
            Ok((!fails).then_some(seen).ok_or("on request")?)
        })
    });
    input.push(steps.clone());
    let mut model = Model::default();
    let good = steps.iter().filter(|step| !step.2);
    let expected: Vec<Value> = good.map(|step| model.change(step.0, step.1)).collect();
    let seen = output.take();
    assert_eq!(seen.len(), expected.len());
    for (step, (seen, expected)) in seen.iter().zip(&expected).enumerate() {
        assert_eq!(seen, expected, "step {step}");
    }
    assert!(model.list.len() > 100 && model.set.len() > 64);
}
