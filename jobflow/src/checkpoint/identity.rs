//! How the operators of a plan are known in a checkpoint, and found again in a changed program.
//! Line numbers play no part.

use std::collections::BTreeSet;

use xxhash_rust::xxh3::xxh3_64;

use super::{SavedOperator, SavedState};
use crate::plan::Plan;
use crate::shell::Counts;

impl SavedOperator {
    /// Sinks and `event_time` save something too, but a flow is the same with more or fewer of them.
    pub(super) fn is_in_outline(&self) -> bool {
        self.state.is_some() && is_outlined(&self.kind)
    }
}

fn is_outlined(kind: &str) -> bool {
    !matches!(kind, "sink" | "print" | "event_time")
}

/// The plan's operators, with nothing counted or saved.
pub(crate) fn identify(plan: &Plan) -> Vec<SavedOperator> {
    // For each node, the nearest operators with state at or before it, and a hash of the code since.
    let mut trails: Vec<(BTreeSet<&str>, u64)> = Vec::new();
    let operators = plan.operators.iter().map(|operator| SavedOperator {
        name: operator.name.clone(),
        is_named: operator.is_named,
        kind: operator.kind.to_owned(),
        code: xxh3_64(
            operator
                .site
                .text
                .split_whitespace()
                .collect::<String>()
                .as_bytes(),
        ),
        counts: Counts::default(),
        state: None,
    });
    let mut operators: Vec<SavedOperator> = operators.collect();
    for node in &plan.nodes {
        let operator = &mut operators[node.operator];
        let (mut after, mut code) = (BTreeSet::new(), 0_u64);
        for (before, before_code) in node.inputs.iter().map(|input| &trails[input.from.node]) {
            after.extend(before);
            code = code.rotate_left(7) ^ before_code;
        }
        if node.counts_records {
            code = code.rotate_left(13) ^ operator.code;
        }
        if let Some(shape) = &node.state {
            operator.code = code;
            operator.state = Some(SavedState {
                shape: shape.clone(),
                after: after.iter().map(|&name: &&str| name.to_owned()).collect(),
                ..SavedState::default()
            });
            if is_outlined(&operator.kind) {
                (after, code) = ([&*plan.operators[node.operator].name].into(), 0);
            }
        }
        trails.push((after, code));
    }
    operators
}

/// Whether the operators that have state, and the order that they feed each other in, are the same.
pub(super) fn have_same_outline(old: &[SavedOperator], new: &[SavedOperator]) -> bool {
    fn outline(operators: &[SavedOperator]) -> BTreeSet<(&str, &str, &[String])> {
        let outlined = operators.iter().filter(|operator| operator.is_in_outline());
        outlined
            .filter_map(|o| Some((&*o.name, &*o.kind, &*o.state.as_ref()?.after)))
            .collect()
    }
    outline(old) == outline(new)
}

/// For each new operator, the old one that it is.
pub(super) fn pair_up(old: &[SavedOperator], new: &[SavedOperator]) -> Vec<Option<usize>> {
    let count = |operators: &[SavedOperator], like: &dyn Fn(&SavedOperator) -> bool| {
        operators.iter().filter(|operator| like(operator)).count()
    };
    let by_name = |operator: &SavedOperator| old.iter().position(|old| old.name == operator.name);
    let by_code = |operator: &SavedOperator| {
        let like = |other: &SavedOperator| {
            !other.is_named && other.kind == operator.kind && other.code == operator.code
        };
        (count(old, &like) == 1 && count(new, &like) == 1).then(|| old.iter().position(like))?
    };
    // The name that it was given tells its place among those of its kind.
    let by_place = |operator: &SavedOperator| {
        let like = |other: &SavedOperator| other.kind == operator.kind;
        let is_as_many = count(old, &like) == count(new, &like);
        by_name(operator).filter(|_| is_as_many || operator.is_in_outline())
    };
    let mut pairs = vec![None; new.len()];
    type Rule<'a> = &'a dyn Fn(&SavedOperator) -> Option<usize>;
    let rules: [(bool, Rule<'_>); 3] = [(true, &by_name), (false, &by_code), (false, &by_place)];
    for (is_for_named, rule) in rules {
        for (index, operator) in new.iter().enumerate() {
            if pairs[index].is_none() && operator.is_named == is_for_named {
                pairs[index] = rule(operator).filter(|&old| !pairs.contains(&Some(old)));
            }
        }
    }
    pairs
}
