//! How the operators of a plan are known in a checkpoint, and found again in a changed program.
//! Line numbers play no part.

use std::collections::BTreeSet;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::{SavedOperator, SavedState};
use crate::letters::OperatorLabel;
use crate::plan::{OperatorSpec, Plan};
use crate::shell::{Counts, Tally};

impl SavedOperator {
    /// Sinks, slow calls and `event_time` save something too, but a flow is the same with more or fewer of them.
    pub(super) fn is_in_outline(&self) -> bool {
        self.state.is_some() && is_outlined(&self.kind)
    }
}

fn is_outlined(kind: &str) -> bool {
    !matches!(
        kind,
        "sink" | "print" | "event_time" | "map_async" | "map_blocking" | "map_blocking_with"
    )
}

/// The plan's operators, with nothing counted or saved.
pub(crate) fn identify(plan: &Plan) -> Vec<SavedOperator> {
    let mut trails: Vec<Trail<'_>> = Vec::new();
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
        counters: Tally::default(),
        state: None,
    });
    let mut operators: Vec<SavedOperator> = operators.collect();
    for node in &plan.nodes {
        let operator = &mut operators[node.operator];
        let mut trail = Trail::default();
        for before in node.inputs.iter().map(|input| &trails[input.from.node]) {
            trail.after.extend(&before.after);
            trail.steps.extend(&before.steps);
            trail.code = trail.code.rotate_left(7) ^ before.code;
        }
        if node.counts_records {
            trail.steps.insert(operator.code);
            trail.code = trail.code.rotate_left(13) ^ operator.code;
        }
        if let Some(shape) = &node.state {
            operator.code = trail.code;
            operator.state = Some(SavedState {
                shape: shape.clone(),
                after: trail.after.iter().map(|&name| name.to_owned()).collect(),
                trail: trail.steps.iter().copied().collect(),
                ..SavedState::default()
            });
            if is_outlined(&operator.kind) {
                trail = Trail::default();
                trail.after.insert(&plan.operators[node.operator].name);
            }
        }
        trails.push(trail);
    }
    operators
}

/// What leads up to a node.
#[derive(Default)]
struct Trail<'a> {
    /// The nearest operators with state, at or before it.
    after: BTreeSet<&'a str>,
    /// The code since those: a hash for each operator, and one for all in their order.
    steps: BTreeSet<u64>,
    code: u64,
}

/// Whether the operators that have state, and the order that they feed each other in, are the same.
/// Unnamed ones may have changed places, and so names, as `pairs` says.
pub(super) fn have_same_outline(
    old: &[SavedOperator],
    new: &[SavedOperator],
    pairs: &[Option<usize>],
) -> bool {
    type Outline<'a> = BTreeSet<(Option<&'a str>, &'a str, BTreeSet<Option<&'a str>>)>;
    fn outline<'a>(
        operators: &'a [SavedOperator],
        old_name: impl Fn(&'a String) -> Option<&'a str>,
    ) -> Outline<'a> {
        let entry = |operator: &'a SavedOperator| {
            let after = operator.state.as_ref()?.after.iter().map(&old_name);
            Some((old_name(&operator.name), &*operator.kind, after.collect()))
        };
        let outlined = operators.iter().filter(|operator| operator.is_in_outline());
        outlined.filter_map(entry).collect()
    }
    let old_name = |name: &String| {
        let index = new.iter().position(|operator| operator.name == *name)?;
        Some(&*old[pairs[index]?].name)
    };
    outline(old, |name| Some(name)) == outline(new, old_name)
}

/// The one unnamed operator of its kind that has more code in common with this one than any other.
fn nearest(operator: &SavedOperator, among: &[SavedOperator]) -> Option<usize> {
    let trail = &operator.state.as_ref()?.trail;
    let shared = |other: &SavedOperator| {
        let is_like = !other.is_named && other.kind == operator.kind;
        let steps = other.state.as_ref().filter(|_| is_like)?.trail.iter();
        Some(steps.filter(|step| trail.contains(step)).count())
    };
    let most = among.iter().filter_map(shared).max()?;
    let mut best = (0..among.len()).filter(|&index| shared(&among[index]) == Some(most));
    best.next().filter(|_| best.next().is_none())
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
    let is_as_many = |operator: &SavedOperator| {
        let like = |other: &SavedOperator| other.kind == operator.kind;
        count(old, &like) == count(new, &like)
    };
    let by_likeness = |operator: &SavedOperator| {
        let found = nearest(operator, old).filter(|_| is_as_many(operator))?;
        (new[nearest(&old[found], new)?].name == operator.name).then_some(found)
    };
    // The name that it was given tells its place among those of its kind.
    let by_place = |operator: &SavedOperator| {
        by_name(operator).filter(|_| is_as_many(operator) || operator.is_in_outline())
    };
    let mut pairs = vec![None; new.len()];
    type Rule<'a> = &'a dyn Fn(&SavedOperator) -> Option<usize>;
    let rules: [(bool, Rule<'_>); 4] = [
        (true, &by_name),
        (false, &by_code),
        (false, &by_likeness),
        (false, &by_place),
    ];
    for (is_for_named, rule) in rules {
        for (index, operator) in new.iter().enumerate() {
            if pairs[index].is_none() && operator.is_named == is_for_named {
                pairs[index] = rule(operator).filter(|&old| !pairs.contains(&Some(old)));
            }
        }
    }
    pairs
}

/// The plan's operators, as dead letters name them.
pub(crate) fn labels_of(plan: &Plan) -> Arc<[OperatorLabel]> {
    let label = |(known, operator): (SavedOperator, &OperatorSpec)| OperatorLabel {
        name: known.name,
        site: operator.site.clone(),
        is_named: known.is_named,
        kind: known.kind,
        code: known.code,
    };
    identify(plan)
        .into_iter()
        .zip(&plan.operators)
        .map(label)
        .collect()
}

/// For each operator that dead letters name, the one of the plan that it is.
pub(crate) fn heirs_of(labels: &[OperatorLabel], plan: &Plan) -> Vec<Option<usize>> {
    let operator = |label: &OperatorLabel| SavedOperator {
        name: label.name.clone(),
        is_named: label.is_named,
        kind: label.kind.clone(),
        code: label.code,
        counts: Counts::default(),
        counters: Tally::default(),
        state: None,
    };
    let old: Vec<SavedOperator> = labels.iter().map(operator).collect();
    let pairs = pair_up(&old, &identify(plan));
    let heir = |old| pairs.iter().position(|&pair| pair == Some(old));
    (0..old.len()).map(heir).collect()
}
