//! Slow calls, which overlap on other threads while the operator keeps their order, their limits and
//! their outcomes.

mod backlog;
mod calls;
mod executor;
mod limits;
mod pool;
mod request;
mod saved;
mod settings;
mod settle;
mod stub;

use std::any::type_name;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::task::Waker;

pub use request::idempotency_key;
pub use settings::{Breaker, Call, Fallback, MaybeFallback, NoFallback};
pub(crate) use stub::Stub;

use super::key_by::KeyAccess;
use super::{Factory, Fatal};
use crate::record::{Key, Record};
use crate::shell::{Failure, Kind};
use crate::sync::lock;
use backlog::Backlog;
use calls::{Calls, Start};
use executor::{Executor, Threaded, call_async};
use limits::Limits;
use pool::{Open, Pool};
use request::Identity;
use settings::Rules;
use stub::Stubbed;

type Spawn<T, U> = dyn Fn(Rules, Waker) -> Result<Box<dyn Executor<T, U>>, Fatal> + Send + Sync;

/// What makes the calls.
pub(crate) struct Service<T, U> {
    spawn: Arc<Spawn<T, U>>,
    generation: Arc<AtomicU64>,
}

impl<T: Record + Sync, U: Record> Service<T, U> {
    pub(crate) fn of_async(
        call: impl AsyncFn(&T) -> Result<U, Failure> + Send + Sync + 'static,
    ) -> Self {
        let call = Arc::new(call);
        let spawn: Arc<Spawn<T, U>> = Arc::new(move |rules, bell| {
            let call = call.clone();
            let call = async move |request| call_async(&*call, request, rules.timeout).await;
            Ok(Box::new(Threaded::spawn(call, bell)?))
        });
        let generation = Arc::default();
        Service { spawn, generation }
    }

    pub(crate) fn of_blocking<C: 'static>(
        open: impl Fn() -> Result<C, Failure> + Send + Sync + 'static,
        call: impl Fn(&mut C, &T) -> Result<U, Failure> + Send + Sync + 'static,
    ) -> Self {
        let call = Arc::new(call);
        let open: Arc<Open<T, U>> = Arc::new(move || {
            let (call, mut client) = (call.clone(), open()?);
            Ok(Box::new(move |record| call(&mut client, record)))
        });
        let generation = Arc::<AtomicU64>::default();
        // The subtasks share one pool, which goes with the last of them.
        let (shared, pools_generation) = (Mutex::new(Weak::new()), generation.clone());
        let spawn: Arc<Spawn<T, U>> = Arc::new(move |rules, bell| {
            let mut shared = lock(&shared);
            let new = || {
                Arc::new(Pool::new(
                    open.clone(),
                    pools_generation.clone(),
                    rules.concurrency,
                ))
            };
            let pool = shared.upgrade().unwrap_or_else(new);
            *shared = Arc::downgrade(&pool);
            let call = async move |request| pool.call(request, rules.timeout).await;
            Ok(Box::new(Threaded::spawn(call, bell)?))
        });
        Service { spawn, generation }
    }
}

/// With `is_keyed`, one key's calls are made one at a time.
pub(crate) fn calls<K: Key, T: Record + Sync, U: Record>(
    (keys, is_keyed): (KeyAccess<K, T>, bool),
    call: Call<impl MaybeFallback<T, U>>,
    service: Service<T, U>,
) -> Factory {
    let (rules, fallback) = (call.rules, call.fallback.into_fallback());
    let limits = OnceLock::new();
    Arc::new(move |setup| {
        let rules = rules.share(setup.spread);
        let spawn = service.spawn.clone();
        let start: Start<T, U> = match setup.stub.clone().map(Arc::downcast) {
            None => Box::new(move |bell| spawn(rules, bell)),
            Some(Ok(stub)) => Box::new(move |_| {
                let (timeout, running) = (rules.timeout, Default::default());
                Ok(Box::new(Stubbed {
                    stub,
                    timeout,
                    running,
                }))
            }),
            Some(Err(_)) => {
                let (record, result) = (type_name::<T>(), type_name::<U>());
                let message = format!("the stub must make a `{result}` of a `{record}`");
                return Err(Fatal::Lasting(Failure::of_kind(
                    Kind::Infrastructure,
                    message,
                )));
            }
        };
        Ok(Box::new(Calls {
            rules,
            keys: keys.clone(),
            fallback: fallback.clone(),
            limits: limits.get_or_init(|| Limits::new(rules)).clone(),
            identity: Arc::new(Identity {
                name: setup.identity.clone(),
                counts_origins: !setup.is_shuffled,
                meter: OnceLock::new(),
            }),
            generation: service.generation.clone(),
            backlog: Backlog::new(rules.is_ordered, is_keyed),
            start: Some(start),
            executor: None,
            running: 0,
        }))
    })
}
