//! The untyped place in a graph that every builder type wraps.

use std::cell::RefCell;
use std::rc::Rc;

use crate::operator::{Factory, Options};
use crate::plan::{Graph, Input, Node, OperatorSpec, Port, Route, Work};
use crate::record::{Batch, Cargo, Decode, Record};
use crate::shell::{CodeSpan, Site};

#[derive(Clone)]
pub(crate) struct Tip {
    pub(super) graph: Rc<RefCell<Graph>>,
    pub(super) port: Port,
    /// How the next operator is to get these records.
    pub(super) route: Route,
    /// What a macro has said about the next operator.
    pub(super) site: Option<&'static Site>,
    /// Set once the type of the records is known, unless they have keys.
    pub(super) decode: Option<Decode>,
    /// Set once the types are known.
    pub(super) cargo: Cargo,
}

impl Tip {
    pub(super) fn new(graph: Rc<RefCell<Graph>>, node: Node) -> Self {
        let port = graph.borrow_mut().add_node(node);
        Tip {
            graph,
            port,
            route: Route::Forward,
            site: None,
            decode: None,
            cargo: Cargo::of::<(), ()>(),
        }
    }

    pub(super) fn input(&self) -> Input {
        Input {
            from: self.port,
            route: self.route,
            decode: self.decode,
            cargo: self.cargo,
        }
    }

    /// Declares the next operator, and returns a node of it that reads from here.
    #[track_caller]
    pub(super) fn next_node(&self, kind: &'static str, work: Work) -> Node {
        let operator = self
            .graph
            .borrow_mut()
            .add_operator(kind, CodeSpan::of(self.site));
        Node {
            inputs: vec![self.input()],
            ..Node::new(operator, work)
        }
    }

    pub(super) fn then(self, node: Node) -> Self {
        Tip::new(self.graph, node)
    }

    /// Adds an operator that is one plain node.
    #[track_caller]
    pub(super) fn step(self, kind: &'static str, factory: Factory) -> Self {
        let node = self.next_node(kind, Work::Step(factory));
        self.then(node)
    }

    /// A further node of the operator that was added last. It reads from here.
    pub(super) fn next_part(&self, part: &'static str, factory: Factory) -> Node {
        let operator = self.graph.borrow().nodes[self.port.node].operator;
        Node {
            inputs: vec![self.input()],
            part: Some(part),
            counts_records: false,
            ..Node::new(operator, Work::Step(factory))
        }
    }

    /// Whether the next operator can read `other` as well. If not, that is reported.
    #[track_caller]
    pub(super) fn can_meet(&self, other: &Tip) -> bool {
        let is_same_flow = Rc::ptr_eq(&self.graph, &other.graph);
        if !is_same_flow {
            self.refuse("these two streams belong to different flows");
        }
        is_same_flow
    }

    pub(super) fn is_timed(&self) -> bool {
        self.graph.borrow().nodes[self.port.node].is_timed
    }

    /// Lets dead letters of the next node be redriven.
    pub(super) fn carrying<T: Record>(self) -> Self {
        let decode: Option<Decode> = Some(Batch::decode::<T>);
        Tip { decode, ..self }.holding::<(), T>()
    }

    /// Lets the batches cross to another process. They have records of `T`, and perhaps keys of `K`.
    pub(super) fn holding<K: Record, T: Record>(self) -> Self {
        let cargo = Cargo::of::<K, T>();
        Tip { cargo, ..self }
    }

    pub(super) fn routed(self, route: Route) -> Self {
        Tip { route, ..self }
    }

    /// Changes the operator that was added last.
    pub(super) fn configure(&self, change: impl FnOnce(&mut OperatorSpec)) {
        let graph = &mut *self.graph.borrow_mut();
        change(&mut graph.operators[graph.nodes[self.port.node].operator]);
    }

    /// Sets an option that only operators of these kinds have.
    #[track_caller]
    pub(super) fn set_option(&self, name: &str, kinds: &[&str], set: impl FnOnce(&mut Options)) {
        let mut kind = "";
        self.configure(|operator| {
            kind = operator.kind;
            set(&mut operator.options);
        });
        // What reads a stream has been planned for the options that it had.
        if !kinds.contains(&kind) || self.graph.borrow().is_read(self.port) {
            let kinds = kinds.join("`, `");
            self.refuse(format!("`{name}` must come straight after `{kinds}`"));
        }
    }

    /// Reports a mistake in the next operator.
    #[track_caller]
    pub(super) fn refuse(&self, message: impl Into<String>) {
        self.graph
            .borrow_mut()
            .refuse(CodeSpan::of(self.site), message);
    }
}
