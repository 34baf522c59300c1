//! A record while its call is under way, and the key by which a service can recognise it.

use std::cell::RefCell;
use std::sync::{Arc, OnceLock};

use xxhash_rust::xxh3::xxh3_128;

use crate::record::{Locator, Origin, Origins, Record, Ticket, codec};
use crate::shell::Meter;

pub(crate) struct Request<T> {
    pub(super) record: T,
    pub(super) time: Option<i64>,
    pub(super) mark: Option<u64>,
    pub(super) provenance: Arc<Provenance>,
}

/// What the records that came in one batch share.
pub(super) struct Provenance {
    pub(super) locator: Option<Arc<dyn Locator>>,
    pub(super) lane: u64,
    pub(super) ticket: Option<Arc<Ticket>>,
    pub(super) operator: Arc<Identity>,
}

pub(super) struct Identity {
    pub(super) name: String,
    /// After a shuffle, whether an origin is known depends on the parallelism.
    pub(super) counts_origins: bool,
    /// That of its subtask, from before the first call.
    pub(super) meter: OnceLock<Arc<Meter>>,
}

/// That of a record which was restored.
impl Locator for Origin {
    fn locate(&self, _: u64) -> Origin {
        self.clone()
    }
}

impl<T> Request<T> {
    pub(super) fn origin(&self) -> Option<Origin> {
        Some(self.provenance.locator.as_ref()?.locate(self.mark?))
    }
}

impl Provenance {
    pub(super) fn origins(&self, marks: Vec<u64>) -> Origins {
        let locator = self.locator.clone();
        Origins { locator, marks }
    }
}

trait Keyed {
    fn key(&self) -> String;
}

impl<T: Record> Keyed for Request<T> {
    fn key(&self) -> String {
        let operator = &self.provenance.operator;
        let origin = operator.counts_origins.then(|| self.origin()).flatten();
        let bytes = codec::encode(&(&operator.name, origin, self.time, &self.record));
        let bytes = bytes.expect("an idempotency key needs a record that can be serialized");
        format!("{:032x}", xxh3_128(&bytes))
    }
}

thread_local! {
    static CURRENT: RefCell<Option<Arc<dyn Keyed>>> = const { RefCell::new(None) };
}

/// Runs a part of the call for `request`, which must not unwind.
pub(super) fn on_behalf_of<T: Record, R>(request: &Arc<Request<T>>, work: impl FnOnce() -> R) -> R {
    CURRENT.set(Some(request.clone()));
    let result = work();
    CURRENT.set(None);
    (request.provenance.operator.meter.get()).inspect(|meter| meter.counters.collect());
    result
}

/// Inside a slow call: 32 hexadecimal digits that are the same on every retry of this record, and
/// when it is replayed after a restart. Send them to a service so that it can drop repeats.
///
/// They are a hash of the run, the operator's name, the record, its event time and, before any
/// shuffle by key, its file and line. So records that are equal in all of these share a key: give
/// such records an id. And a record that is not the same when it is made again, because it holds
/// the clock, a random number or a `HashMap`, gets another. A run that starts anew has new keys.
///
/// # Panics
///
/// Outside the closure of `map_async`, `map_blocking` or `map_blocking_with`, and in a task or a
/// thread that such a closure has spawned.
#[track_caller]
pub fn idempotency_key() -> String {
    let request = CURRENT.with_borrow(Clone::clone);
    request
        .expect("`idempotency_key` is only for the closure of a slow call")
        .key()
}
