//! The receiving end of a chain: many channels made one stream.

use crate::operator::{Event, Signal};

/// The receiving end of a channel. The host wakes the task when there is something to receive.
pub(crate) trait Inlet: Send {
    fn try_receive(&mut self) -> Option<Event>;
}

pub(super) struct Gate {
    /// Those that have not ended.
    inlets: Vec<Box<dyn Inlet>>,
    /// Where the search starts, so that every channel gets its turn.
    next: usize,
    /// How the stream will end: it is complete only if every channel's was.
    ending: Option<Signal>,
}

impl Gate {
    pub(super) fn new(inlets: Vec<Box<dyn Inlet>>) -> Self {
        Gate {
            inlets,
            next: 0,
            ending: Some(Signal::End),
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.ending.is_none()
    }

    pub(super) fn next(&mut self) -> Option<Event> {
        let mut empty = 0;
        while empty < self.inlets.len() {
            let index = self.next % self.inlets.len();
            self.next = index + 1;
            match self.inlets[index].try_receive() {
                None => empty += 1,
                Some(Event::Signal(signal @ (Signal::End | Signal::Halt))) => {
                    if signal == Signal::Halt {
                        self.ending = Some(signal);
                    }
                    self.inlets.swap_remove(index);
                    empty = 0;
                }
                event => return event,
            }
        }
        self.ending
            .take_if(|_| self.inlets.is_empty())
            .map(Event::Signal)
    }
}
