//! What goes with the records of one read, and with all that is made of them, until they have an
//! outcome.

use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

pub(crate) struct Ticket {
    pub(crate) read_at: Instant,
    /// The source learns that the records are done with when this is dropped.
    #[cfg_attr(not(feature = "cluster"), expect(dead_code, reason = "for clusters"))]
    pub(crate) held: Option<Box<dyn Any + Send + Sync>>,
}

impl Ticket {
    /// One for a record that is made of several.
    pub(crate) fn joining(tickets: Vec<Arc<Ticket>>) -> Option<Arc<Ticket>> {
        Some(Arc::new(Ticket {
            read_at: tickets.iter().map(|ticket| ticket.read_at).min()?,
            held: Some(Box::new(tickets)),
        }))
    }
}
