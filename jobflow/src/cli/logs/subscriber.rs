//! The subscriber that writes the log.
//!
//! Every operator enters its span for every batch. Here that only pushes a number on a list of the
//! thread's, where the registry of `tracing-subscriber` takes several locked instructions.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};
use tracing_core::span::Current;
use tracing_subscriber::filter::Targets;

use super::line::{Fields, Line};
use crate::cli::output;
use crate::logs::CONTEXT;
use crate::sync::lock;

thread_local! {
    static ENTERED: RefCell<Vec<Id>> = const { RefCell::new(Vec::new()) };
}

pub(super) struct Stderr {
    filter: Targets,
    spans: Mutex<HashMap<Id, Open>>,
    next_id: AtomicU64,
}

struct Open {
    metadata: &'static Metadata<'static>,
    /// With those of the spans around it.
    fields: Fields,
    handles: usize,
}

impl Stderr {
    pub(super) fn new(filter: Targets) -> Self {
        Stderr {
            filter,
            spans: Mutex::default(),
            next_id: AtomicU64::new(1),
        }
    }

    fn fields_of(&self, parent: Option<&Id>, is_contextual: bool) -> Fields {
        let id = parent
            .cloned()
            .or_else(|| current().filter(|_| is_contextual));
        let fields = id.and_then(|id| Some(lock(&self.spans).get(&id)?.fields.clone()));
        fields.unwrap_or_default()
    }
}

/// An event may come from a `Drop` while the thread ends.
fn with_entered<R>(work: impl FnOnce(&mut Vec<Id>) -> R) -> Option<R> {
    ENTERED.try_with(|ids| work(&mut ids.borrow_mut())).ok()
}

fn current() -> Option<Id> {
    with_entered(|ids| ids.last().cloned())?
}

// Fields are recorded with no lock held, since their `Debug` is users' code.
impl Subscriber for Stderr {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        let target = metadata.target();
        target == CONTEXT || self.filter.would_enable(target, metadata.level())
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        let levels = self.filter.iter().map(|(_, level)| level);
        levels.chain(self.filter.default_level()).max()
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        let mut fields = self.fields_of(span.parent(), span.is_contextual());
        span.record(&mut fields);
        let id = Id::from_u64(self.next_id.fetch_add(1, Relaxed));
        let open = Open {
            metadata: span.metadata(),
            fields,
            handles: 1,
        };
        lock(&self.spans).insert(id.clone(), open);
        id
    }

    fn record(&self, id: &Id, values: &Record<'_>) {
        let mut fields = self.fields_of(Some(id), false);
        values.record(&mut fields);
        if let Some(open) = lock(&self.spans).get_mut(id) {
            open.fields = fields;
        }
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, event: &Event<'_>) {
        let mut fields = self.fields_of(event.parent(), event.is_contextual());
        event.record(&mut fields);
        let line = Line::new(*event.metadata().level(), event.metadata().target(), fields);
        output::write(&match super::is_json() {
            true => line.json(),
            false => line.text(),
        });
    }

    fn enter(&self, id: &Id) {
        with_entered(|ids| ids.push(id.clone()));
    }

    fn exit(&self, id: &Id) {
        with_entered(|ids| match ids.pop_if(|last| last == id) {
            Some(_) => {}
            None => ids.retain(|other| other != id),
        });
    }

    fn clone_span(&self, id: &Id) -> Id {
        if let Some(open) = lock(&self.spans).get_mut(id) {
            open.handles += 1;
        }
        id.clone()
    }

    fn try_close(&self, id: Id) -> bool {
        let mut spans = lock(&self.spans);
        let is_last = spans.get_mut(&id).is_some_and(|open| {
            open.handles -= 1;
            open.handles == 0
        });
        is_last && spans.remove(&id).is_some()
    }

    fn current_span(&self) -> Current {
        let known = |id: Id| {
            Some(Current::new(
                id.clone(),
                lock(&self.spans).get(&id)?.metadata,
            ))
        };
        current().and_then(known).unwrap_or_else(Current::none)
    }
}
