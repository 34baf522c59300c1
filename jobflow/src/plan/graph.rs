//! A flow as its function builds it.

use std::collections::HashMap;
use std::sync::Arc;

use super::PlanError;
use crate::operator::sink::AnySink;
use crate::operator::source::AnySource;
use crate::operator::{self, Factory};
use crate::shell::{CodeSpan, Handler};

/// A node comes after those that feed it.
#[derive(Default)]
pub(crate) struct Graph {
    pub(crate) operators: Vec<OperatorSpec>,
    pub(crate) nodes: Vec<Node>,
    /// The node that gives the flow's dead letters as a stream.
    pub(crate) letters: Option<usize>,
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
    pub(crate) site: CodeSpan,
    pub(crate) parallelism: Option<usize>,
    pub(crate) on_error: Option<Handler>,
}

pub(crate) struct Node {
    pub(crate) operator: usize,
    pub(crate) work: Work,
    pub(crate) inputs: Vec<Input>,
    pub(crate) ports: usize,
    pub(crate) placement: Placement,
    /// Its input is its operator's own partial results, which are not counted as records.
    pub(crate) takes_partials: bool,
    /// It emits only when its input ends.
    pub(crate) needs_end: bool,
    /// Its result depends on the order of its input.
    pub(crate) needs_order: bool,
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
}

impl Node {
    pub(crate) fn new(operator: usize, work: Work) -> Self {
        Node {
            operator,
            ports: usize::from(!matches!(work, Work::Sink(_))),
            work,
            inputs: Vec::new(),
            placement: Placement::Spread,
            takes_partials: false,
            needs_end: false,
            needs_order: false,
        }
    }
}

impl Graph {
    pub(crate) fn add_operator(&mut self, kind: &'static str, site: CodeSpan) -> usize {
        self.operators.push(OperatorSpec {
            kind,
            name: String::new(),
            site,
            parallelism: None,
            on_error: None,
        });
        self.operators.len() - 1
    }

    /// Returns the node's first port.
    pub(crate) fn add_node(&mut self, mut node: Node) -> Port {
        for input in &mut node.inputs {
            input.from = self.claim(input.from);
        }
        self.nodes.push(node);
        Port {
            node: self.nodes.len() - 1,
            index: 0,
        }
    }

    /// Lets any number of nodes read `port`, through the node that `factory` makes for that many.
    pub(crate) fn fan_out(&mut self, port: Port, site: CodeSpan, factory: fn(usize) -> Factory) {
        if self.fan_outs.contains_key(&port) {
            return;
        }
        let operator = self.add_operator("clone", site);
        let route = Route::Forward;
        let Port { node, .. } = self.add_node(Node {
            inputs: vec![Input { from: port, route }],
            placement: Placement::Attached,
            ports: 0,
            ..Node::new(operator, Work::Step(operator::identity()))
        });
        self.fan_outs.insert(port, FanOut { node, factory });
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
}
