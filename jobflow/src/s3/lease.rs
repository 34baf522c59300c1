//! A fenced object whose holder rewrites it now and then, to show that it is alive.
//!
//! A write fails once the lease has been lost, however long its holder has slept. Time only decides
//! when to take over, and nothing's safety rests on a clock.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};

use super::{Fenced, S3Error, Trouble};
use crate::record::Record;
use crate::sync::lock;
use crate::time::{millis, secs};

/// A holder writes it at least this often.
const BEAT: Duration = millis(800);
const PAUSE_BETWEEN_LOOKS: Duration = millis(100);
/// A lease that cannot be given back in this time is left to lapse.
const FAREWELL: Duration = secs(1);

/// What a leased object holds.
pub(crate) trait Tenancy: Record + Default {
    /// Says that nobody holds it.
    fn release(&mut self);
}

/// A thread renews it until it is dropped.
pub(crate) struct Lease<T> {
    pub(crate) epoch: u64,
    holding: Arc<Holding<T>>,
    keep: Option<Sender<Infallible>>,
    released: Receiver<Infallible>,
}

struct Holding<T> {
    /// With the time at which a write of it last began.
    object: Mutex<(Fenced<T>, Instant)>,
    is_lost: AtomicBool,
}

impl<T: Tenancy> Lease<T> {
    /// Starts from the object as it was just read, and has `claim` mark it. `None` if it is not
    /// `is_free` and its holder is alive, which is taken to be so unless it is silent for `patience`.
    pub(crate) fn take(
        mut object: Fenced<T>,
        patience: Duration,
        is_free: impl Fn(&T) -> bool,
        claim: impl Fn(&mut T),
    ) -> Result<Option<Self>, S3Error> {
        let (mut silent_since, mut signs_of_life) = (Instant::now(), 0);
        // One may be a write that was on its way when the holder was killed.
        while signs_of_life < 2 {
            if !is_free(&object.content) && silent_since.elapsed() < patience {
                thread::sleep(PAUSE_BETWEEN_LOOKS);
            } else {
                claim(&mut object.content);
                if object.take(object.epoch() + 1)? {
                    object.check_server()?;
                    return Lease::keep(object).map(Some);
                }
            }
            let found = object.read_again()?;
            if found.tag() != object.tag() || found.tag().is_none() {
                (silent_since, signs_of_life) = (Instant::now(), signs_of_life + 1);
            }
            object = found;
        }
        Ok(None)
    }

    fn keep(object: Fenced<T>) -> Result<Self, S3Error> {
        let ((keep, dropped), (alive, released)) = (bounded(0), bounded(0));
        let epoch = object.epoch();
        let holding = Arc::new(Holding {
            object: Mutex::new((object, Instant::now())),
            is_lost: AtomicBool::new(false),
        });
        let kept = holding.clone();
        let keeper = thread::Builder::new().name("lease".to_owned());
        let spawned = keeper.spawn(move || {
            let _alive = alive;
            kept.renew_until(&dropped);
        });
        spawned.map_err(S3Error::no_thread)?;
        Ok(Lease {
            epoch,
            holding,
            keep: Some(keep),
            released,
        })
    }

    /// As it was last changed.
    pub(crate) fn look<R>(&self, look: impl FnOnce(&T) -> R) -> R {
        look(&lock(&self.holding.object).0.content)
    }

    /// If this fails, a later renewal may still store the change.
    pub(crate) fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> Result<R, S3Error> {
        self.holding.update(change)
    }

    pub(crate) fn check(&self) -> Result<(), S3Error> {
        self.holding.check()
    }
}

impl<T: Tenancy> Holding<T> {
    fn renew_until(&self, dropped: &Receiver<Infallible>) {
        let due = || lock(&self.object).1 + BEAT;
        while self.check().is_ok() && dropped.recv_deadline(due()) == Err(RecvTimeoutError::Timeout)
        {
            // The flow meets any trouble itself, at its next checkpoint.
            if due() <= Instant::now() && self.update(|_| ()).is_err() {
                // A request that hangs outlasts a beat, and the flow must get its turn.
                let _ = dropped.recv_timeout(PAUSE_BETWEEN_LOOKS);
            }
        }
        let _ = self.update(T::release);
    }

    fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> Result<R, S3Error> {
        let (object, written) = &mut *lock(&self.object);
        self.check()?;
        let outcome = change(&mut object.content);
        *written = Instant::now();
        let stored = object.store();
        let is_lost = matches!(&stored, Err(error) if error.trouble == Trouble::Ousted);
        self.is_lost.store(is_lost, Relaxed);
        stored.map(|()| outcome)
    }

    fn check(&self) -> Result<(), S3Error> {
        match self.is_lost.load(Relaxed) {
            true => Err(S3Error::ousted()),
            false => Ok(()),
        }
    }
}

impl<T> Drop for Lease<T> {
    fn drop(&mut self) {
        self.keep = None;
        let _ = self.released.recv_timeout(FAREWELL);
    }
}
