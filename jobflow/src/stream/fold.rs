//! Wiring the operators that give a result for each group of records, with or without a window.

use super::{KeyedStream, Tip};
use crate::aggregate::Aggregate;
use crate::operator::Factory;
use crate::operator::combine::combine;
use crate::operator::finale::finale;
use crate::operator::fold::{self, Fold};
use crate::operator::join::{Side, tag};
use crate::operator::key_by::KeyAccess;
use crate::operator::window::{combine_panes, windows};
use crate::plan::{Closes, Input, Node, Placement, Route, TimeUse, Work};
use crate::record::{Key, Record};
use crate::shell::Failure;
use crate::time::{Clock, Shape};

/// Which of a key's records make one group.
pub(super) struct Grouping {
    /// `None` for all of them.
    pub(super) shape: Option<Shape>,
    pub(super) lateness: i64,
    /// If not, one subtask has all groups.
    pub(super) is_keyed: bool,
}

impl Grouping {
    pub(super) const WHOLE_INPUT: Self = Grouping {
        shape: None,
        lateness: 0,
        is_keyed: true,
    };

    pub(super) fn is_in_event_time(&self) -> bool {
        self.shape.as_ref().and_then(Shape::clock) == Some(Clock::Event)
    }

    fn time_use(&self) -> TimeUse {
        match self.is_in_event_time() {
            true => TimeUse::Watches,
            false => TimeUse::Drops,
        }
    }

    fn factory<K: Key, F: Fold>(&self, keys: KeyAccess<K, F::Input>, fold: F) -> Factory {
        match self.shape.clone() {
            Some(shape) => windows(keys, fold, shape, self.lateness),
            None => finale(keys, fold),
        }
    }

    /// Makes `node` the one that holds the groups.
    fn holding(&self, mut node: Node) -> Node {
        for input in &mut node.inputs {
            input.route = Route::ByKey;
        }
        Node {
            placement: match self.is_keyed {
                true => Placement::Spread,
                false => Placement::Single,
            },
            time: self.time_use(),
            state: Some(
                self.shape
                    .as_ref()
                    .map_or_else(|| "no window".to_owned(), Shape::to_string),
            ),
            closes: Some(Closes::of_grouping(self.shape.as_ref(), self.lateness)),
            needs_end: self.shape.is_none(),
            needs_order: node.needs_order || matches!(self.shape, Some(Shape::Counted(_))),
            ..node
        }
    }

    /// Adds an operator to which every record is shuffled.
    #[track_caller]
    pub(super) fn fold<K: Key, F: Fold>(
        &self,
        stream: KeyedStream<K, F::Input>,
        kind: &'static str,
        fold: F,
    ) -> Tip {
        let work = Work::Step(self.factory(stream.keys, fold));
        let node = Node {
            needs_order: kind == "reduce",
            ..stream.tip.next_node(kind, work)
        };
        stream.tip.then(self.holding(node))
    }

    /// Adds an operator that combines records before the shuffle, where the result is the same.
    #[track_caller]
    pub(super) fn aggregate<K: Key, T: Record, A: Aggregate, V: Record>(
        &self,
        stream: KeyedStream<K, T>,
        kind: &'static str,
        lift: impl Fn(&T) -> Result<A, Failure> + Send + Sync + 'static,
        finish: fn(A) -> V,
    ) -> Tip {
        let tip = &stream.tip;
        // Lateness and idleness are known only after the shuffle.
        let is_strict = self.lateness == 0 && !tip.graph.borrow().may_idle(tip.port.node);
        let combine = match &self.shape {
            None => combine(stream.keys, lift),
            Some(Shape::Grid(grid, Clock::Event)) if is_strict => {
                combine_panes(stream.keys, lift, grid.clone())
            }
            Some(_) => {
                let lift = move |record: &T| lift(record).map(Ok);
                return self.fold(stream, kind, fold::merging(lift, finish));
            }
        };
        let combine = Node {
            placement: Placement::Attached,
            part: Some("combines before the shuffle"),
            time: self.time_use(),
            ..tip.next_node(kind, Work::Step(combine))
        };
        let tip = stream.tip.then(combine).holding::<K, fold::Partial<A>>();
        let merge = self.factory(KeyAccess::<K, _>::column(), fold::partials(finish));
        let merge = tip.next_part("merges partial results", merge);
        tip.then(self.holding(merge))
    }

    /// Adds an operator that gathers each group from two streams, and has `pair` emit its pairs.
    #[track_caller]
    pub(super) fn join<K: Key, L: Record + Clone, R: Record + Clone>(
        &self,
        (left, right): (KeyedStream<K, L>, KeyedStream<K, R>),
        kind: &'static str,
        pair: Factory,
    ) -> Tip {
        let gather = self.factory(KeyAccess::<K, Side<L, R>>::column(), fold::gathering());
        let mut gather = left.tip.next_node(kind, Work::Step(gather));
        let operator = gather.operator;
        let tagged = |tip: &Tip, part: &'static str, factory: Factory| -> Input {
            let node = Node {
                operator,
                placement: Placement::Attached,
                ..tip.next_part(part, factory)
            };
            tip.clone().then(node).holding::<K, Side<L, R>>().input()
        };
        let left_side = tag(left.keys, Side::<L, R>::Left);
        gather.inputs = vec![tagged(&left.tip, "left side", left_side)];
        if left.tip.can_meet(&right.tip) {
            let right_side = tag(right.keys, Side::<L, R>::Right);
            gather
                .inputs
                .push(tagged(&right.tip, "right side", right_side));
        }
        gather.part = Some("gathers both sides");
        left.tip
            .then(self.holding(gather))
            .finished("pairs them", pair)
    }
}

impl Tip {
    /// Adds a last part to the operator that was added last, on the same subtasks.
    pub(super) fn finished(self, part: &'static str, factory: Factory) -> Tip {
        let node = Node {
            placement: Placement::Attached,
            ..self.next_part(part, factory)
        };
        self.then(node)
    }
}
