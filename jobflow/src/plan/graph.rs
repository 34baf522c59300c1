//! A flow as its function builds it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::{Closes, PlanError};
use crate::operator::sink::AnySink;
use crate::operator::source::AnySource;
use crate::operator::stateful::SideSpec;
use crate::operator::{self, Factory, Options};
use crate::record::{Batch, Cargo, Decode};
use crate::shell::{CodeSpan, Handler};

/// A node comes after those that feed it.
#[derive(Default)]
pub(crate) struct Graph {
    pub(crate) operators: Vec<OperatorSpec>,
    pub(crate) nodes: Vec<Node>,
    /// The node that gives the flow's dead letters as a stream.
    pub(crate) letters: Option<usize>,
    /// For each side output, where it was made, until it is read.
    pub(crate) unread_sides: Vec<Option<CodeSpan>>,
    /// The first mistake that the builder met.
    pub(super) mistake: Option<PlanError>,
    /// For each port whose stream was cloned, the node that copies it.
    fan_outs: HashMap<Port, FanOut>,
}

struct FanOut {
    node: usize,
    factory: fn(usize) -> Factory,
}

/// An operator as the user knows it. It runs as one node, or as one on each side of a shuffle.
pub(crate) struct OperatorSpec {
    /// The method that added it.
    pub(crate) kind: &'static str,
    /// Empty until the user or the plan gives it one.
    pub(crate) name: String,
    /// Whether the user gave it.
    pub(crate) is_named: bool,
    pub(crate) site: CodeSpan,
    pub(crate) parallelism: Option<usize>,
    pub(crate) on_error: Option<Handler>,
    pub(crate) time_limit: Option<Duration>,
    pub(crate) masks_records: bool,
    pub(crate) options: Options,
}

pub(crate) struct Node {
    pub(crate) operator: usize,
    pub(crate) work: Work,
    pub(crate) inputs: Vec<Input>,
    pub(crate) ports: usize,
    pub(crate) placement: Placement,
    /// What it does, if its operator has several nodes.
    pub(crate) part: Option<&'static str>,
    /// One node of each operator counts the records. The others count only their failures.
    pub(crate) counts_records: bool,
    /// Set on the one node that holds its operator's state: what must be as it was for that state to
    /// fit, such as the window. It is stored, so its wording is fixed.
    pub(crate) state: Option<String>,
    pub(crate) time: TimeUse,
    /// Whether its output has event times. The graph works it out.
    pub(crate) is_timed: bool,
    /// What its ports after the first carry.
    pub(crate) sides: Vec<SideSpec>,
    /// Copies a batch of its output, if that is broadcast.
    pub(crate) copy: Option<fn(&Batch) -> Batch>,
    /// Set if it makes slow calls.
    pub(crate) calls_at_once: Option<usize>,
    /// It emits only when its input ends.
    pub(crate) needs_end: bool,
    /// Its result depends on the order of its input.
    pub(crate) needs_order: bool,
    /// Set if there comes a time when a dead letter that is redriven would be too late for it.
    pub(crate) closes: Option<Closes>,
}

/// What a node does with event times.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TimeUse {
    /// Each output has the time of the record that it was made of.
    Passes,
    Assigns,
    /// It acts on watermarks, if its input has event times.
    Watches,
    /// Its outputs have no event times.
    Drops,
}

#[derive(Clone)]
pub(crate) enum Work {
    Source(Arc<dyn AnySource>),
    Step(Factory),
    Sink(Arc<dyn AnySink>),
}

/// How many subtasks a node has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Placement {
    /// Its operator's parallelism, or else the flow's.
    Spread,
    /// Its operator's parallelism, or else its input's.
    Follow,
    /// Always its input's: it is the part of its operator that runs before a shuffle.
    Attached,
    /// Always one.
    Single,
}

/// One of a node's outputs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Port {
    pub(crate) node: usize,
    pub(crate) index: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Input {
    pub(crate) from: Port,
    pub(crate) route: Route,
    /// Set if it carries plain records, with no keys beside them.
    pub(crate) decode: Option<Decode>,
    #[cfg_attr(not(feature = "cluster"), expect(dead_code, reason = "for clusters"))]
    pub(crate) cargo: Cargo,
}

/// Which subtask gets a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    /// Each sender has one receiver, so order is kept.
    Forward,
    /// Any, evenly.
    Rebalance,
    /// The owner of its key group.
    ByKey,
    /// All of them. This is how a table reaches a lookup.
    Broadcast,
}

impl Node {
    pub(crate) fn new(operator: usize, work: Work) -> Self {
        Node {
            operator,
            ports: usize::from(!matches!(work, Work::Sink(_))),
            state: (!matches!(work, Work::Step(_))).then(String::new),
            work,
            inputs: Vec::new(),
            placement: Placement::Spread,
            part: None,
            counts_records: true,
            time: TimeUse::Passes,
            is_timed: false,
            sides: Vec::new(),
            copy: None,
            calls_at_once: None,
            needs_end: false,
            needs_order: false,
            closes: None,
        }
    }

    /// Whether its input is partial results, so that a result which lacked one would be wrong.
    pub(crate) fn takes_partials(&self) -> bool {
        self.state.is_some() && !self.counts_records
    }

    /// Its inputs other than a table.
    pub(crate) fn main_inputs(&self) -> impl Iterator<Item = &Input> {
        let inputs = self.inputs.iter();
        inputs.filter(|input| input.route != Route::Broadcast)
    }

    /// Whether each output belongs to the same source split as the record that it was made of.
    pub(super) fn keeps_splits(&self) -> bool {
        self.time == TimeUse::Passes && self.inputs.iter().all(|input| input.route != Route::ByKey)
    }
}

impl Graph {
    pub(crate) fn add_operator(&mut self, kind: &'static str, site: CodeSpan) -> usize {
        self.operators.push(OperatorSpec {
            kind,
            name: String::new(),
            is_named: false,
            site,
            parallelism: None,
            on_error: None,
            time_limit: None,
            masks_records: false,
            options: Options::default(),
        });
        self.operators.len() - 1
    }

    /// Returns the node's first port.
    pub(crate) fn add_node(&mut self, mut node: Node) -> Port {
        for input in &mut node.inputs {
            input.from = self.claim(input.from);
        }
        node.is_timed = match node.time {
            TimeUse::Passes | TimeUse::Watches => self.has_timed_input(&node),
            TimeUse::Assigns => true,
            TimeUse::Drops => false,
        };
        self.nodes.push(node);
        Port {
            node: self.nodes.len() - 1,
            index: 0,
        }
    }

    pub(super) fn has_timed_input(&self, node: &Node) -> bool {
        let is_timed = |input: &Input| self.nodes[input.from.node].is_timed;
        !node.inputs.is_empty() && node.main_inputs().all(is_timed)
    }

    /// Whether the watermarks that reach `node` can pass a split that has gone idle.
    pub(crate) fn may_idle(&self, node: usize) -> bool {
        let idles = |node: &Node| self.operators[node.operator].options.idle_after.is_some();
        self.downstream_of(|_, node| idles(node))[node]
    }

    pub(crate) fn is_read(&self, port: Port) -> bool {
        let mut inputs = self.nodes.iter().flat_map(|node| &node.inputs);
        inputs.any(|input| input.from == port)
    }

    /// Lets any number of nodes read `port`, through the node that `factory` makes for that many.
    pub(crate) fn fan_out(&mut self, port: Port, site: CodeSpan, factory: fn(usize) -> Factory) {
        if !self.fan_outs.contains_key(&port) {
            let operator = self.add_operator("clone", site);
            self.add_fan_out(port, operator, factory);
        }
    }

    /// As `fan_out`, where the copying is a part of the operator that `port` belongs to.
    pub(crate) fn share(&mut self, port: Port, factory: fn(usize) -> Factory) {
        if !self.fan_outs.contains_key(&port) {
            let node = self.add_fan_out(port, self.nodes[port.node].operator, factory);
            node.part = Some("sends it to each lookup");
            node.counts_records = false;
        }
    }

    fn add_fan_out(
        &mut self,
        port: Port,
        operator: usize,
        factory: fn(usize) -> Factory,
    ) -> &mut Node {
        let route = Route::Forward;
        let Port { node, .. } = self.add_node(Node {
            inputs: vec![Input {
                from: port,
                route,
                decode: None,
                // It is in the same chain as its input.
                cargo: Cargo::of::<(), ()>(),
            }],
            placement: Placement::Attached,
            copy: self.nodes[port.node].copy,
            ports: 0,
            ..Node::new(operator, Work::Step(operator::identity()))
        });
        self.fan_outs.insert(port, FanOut { node, factory });
        &mut self.nodes[node]
    }

    /// The port from which one more reader of `port` reads.
    fn claim(&mut self, port: Port) -> Port {
        let Some(&FanOut { node, factory }) = self.fan_outs.get(&port) else {
            return port;
        };
        let index = self.nodes[node].ports;
        self.nodes[node].ports = index + 1;
        self.nodes[node].work = Work::Step(factory(index + 1));
        Port { node, index }
    }

    /// Notes a mistake, to be reported when the plan is made.
    pub(crate) fn refuse(&mut self, site: CodeSpan, message: impl Into<String>) {
        let message = message.into();
        self.mistake.get_or_insert(PlanError { site, message });
    }

    /// For each node, whether it is marked or lies downstream of one that is.
    pub(super) fn downstream_of(&self, marked: impl Fn(usize, &Node) -> bool) -> Vec<bool> {
        let mut reached = Vec::with_capacity(self.nodes.len());
        for (index, node) in self.nodes.iter().enumerate() {
            let fed = node.inputs.iter().any(|input| reached[input.from.node]);
            reached.push(fed || marked(index, node));
        }
        reached
    }

    /// The nodes from which `start` can be reached through nodes that it `passes`, itself first.
    pub(super) fn upstream_of(
        &self,
        start: usize,
        passes: impl Fn(&Node, &Input) -> bool,
    ) -> Vec<usize> {
        let mut reached = vec![false; start + 1];
        reached[start] = true;
        for (index, node) in self.nodes[..=start].iter().enumerate().rev() {
            for input in node.inputs.iter().filter(|input| passes(node, input)) {
                reached[input.from.node] |= reached[index];
            }
        }
        (0..=start).rev().filter(|&node| reached[node]).collect()
    }

    pub(super) fn is_source(&self, node: usize) -> bool {
        matches!(self.nodes[node].work, Work::Source(_))
    }
}
