//! Where a flow's streams start.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::{Stream, Tip};
use crate::connector::Source;
use crate::letters::DeadLetter;
use crate::operator::{self, stateful::SideOutput};
use crate::plan::{Graph, Node, Work};
use crate::record::Record;
use crate::shell::{CodeSpan, Site};

/// A flow under construction. A [`job_flow`](crate::job_flow) function gets one, and starts its
/// streams from it.
pub struct Env {
    graph: Rc<RefCell<Graph>>,
    site: Option<&'static Site>,
}

impl Env {
    pub(crate) fn new() -> Self {
        Env {
            graph: Rc::default(),
            site: None,
        }
    }

    pub(crate) fn into_graph(self) -> Graph {
        self.graph.take()
    }

    #[doc(hidden)]
    pub fn shell(&self, site: &'static Site) -> Self {
        Env {
            graph: self.graph.clone(),
            site: Some(site),
        }
    }

    /// The records of a source.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.source(Generator::new(3, |i| i * i))
    /// # } => [0, 1, 4]);
    /// ```
    #[track_caller]
    pub fn source<S: Source>(&self, source: S) -> Stream<S::Record> {
        Stream::at(self.start("source", Work::Source(Arc::new(source))))
    }

    /// This flow's dead letters, as they are made. They go to the store as well.
    ///
    /// A record that fails downstream of this stream goes only to the store. The stream ends when
    /// the rest of the flow has.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter([1, 0]).map(|n| 6 / n).for_each(|_| ());
    /// env.dead_letters().map(|letter| letter.failure.error.clone())
    /// # } => ["attempt to divide by zero"]);
    /// ```
    #[track_caller]
    pub fn dead_letters(&self) -> Stream<DeadLetter> {
        let tip = self.start("dead_letters", Work::Step(operator::identity()));
        if self
            .graph
            .borrow_mut()
            .letters
            .replace(tip.port.node)
            .is_some()
        {
            let message = "a flow has one stream of dead letters; `clone` it to read it twice";
            self.graph
                .borrow_mut()
                .refuse(CodeSpan::of(self.site), message);
        }
        Stream::at(tip)
    }

    /// Makes a name for a further output of [`process`](crate::KeyedStream::process). Its closure
    /// writes there with [`emit_to`](crate::ProcessContext::emit_to), and [`Stream::side_output`]
    /// gives the records.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// let large = env.side_output::<u32>();
    /// let small = env.from_iter([7_u32, 900]).key_by(|n| *n).process(|_: &mut (), n, cx| match *n {
    ///     ..100 => cx.emit(*n),
    ///     _ => cx.emit_to(large, *n),
    /// });
    /// let large = small.side_output(large);
    /// small.for_each(|_| ());
    /// large
    /// # } => [900]);
    /// ```
    #[track_caller]
    pub fn side_output<V: Record>(&self) -> SideOutput<V> {
        let sides = &mut self.graph.borrow_mut().unread_sides;
        sides.push(Some(CodeSpan::of(self.site)));
        SideOutput::new(sides.len() - 1)
    }

    #[track_caller]
    fn start(&self, kind: &'static str, work: Work) -> Tip {
        let operator = self
            .graph
            .borrow_mut()
            .add_operator(kind, CodeSpan::of(self.site));
        Tip::new(self.graph.clone(), Node::new(operator, work))
    }
}
