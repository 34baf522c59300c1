//! Holding a flow on S3.
//!
//! One fenced object, the index, is both the lease and the list of checkpoints. So the write that
//! makes a checkpoint count fails if the lease has been lost, however long its holder has slept.
//! Time only decides when to take over, and nothing's safety rests on a clock.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use serde::{Deserialize, Serialize};

use crate::s3::{Bucket, Fenced, S3Error, Trouble};
use crate::sync::lock;
use crate::time::{millis, secs};

/// A holder writes the index at least this often.
const BEAT: Duration = millis(800);
const PAUSE_BETWEEN_LOOKS: Duration = millis(100);
/// A lease that cannot be given back in this time is left to lapse.
const FAREWELL: Duration = secs(1);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Index {
    is_held: bool,
    /// The names of their objects, the latest first.
    pub(super) checkpoints: Vec<String>,
}

/// A thread renews it until it is dropped.
pub(super) struct Lease {
    pub(super) epoch: u64,
    holding: Arc<Holding>,
    keep: Option<Sender<Infallible>>,
    released: Receiver<Infallible>,
}

struct Holding {
    /// With the time at which a write of it last began.
    index: Mutex<(Fenced<Index>, Instant)>,
    is_lost: AtomicBool,
}

impl Lease {
    /// Starts from the index as it was just read. `None` if its holder is alive, which is taken to
    /// be so unless it is silent for as long as `patience`.
    pub(super) fn take(
        (bucket, key): (&Bucket, &str),
        mut index: Fenced<Index>,
        patience: Duration,
    ) -> Result<Option<Lease>, S3Error> {
        let (mut silent_since, mut signs_of_life) = (Instant::now(), 0);
        // One may be a write that was on its way when the holder was killed.
        while signs_of_life < 2 {
            if index.content.is_held && silent_since.elapsed() < patience {
                thread::sleep(PAUSE_BETWEEN_LOOKS);
            } else {
                index.content.is_held = true;
                if index.take(index.epoch() + 1)? {
                    index.check_server()?;
                    return Lease::keep(index).map(Some);
                }
            }
            let found = Fenced::read(bucket, key)?;
            if found.tag() != index.tag() || found.tag().is_none() {
                (silent_since, signs_of_life) = (Instant::now(), signs_of_life + 1);
            }
            index = found;
        }
        Ok(None)
    }

    fn keep(index: Fenced<Index>) -> Result<Lease, S3Error> {
        let ((keep, dropped), (alive, released)) = (bounded(0), bounded(0));
        let epoch = index.epoch();
        let holding = Arc::new(Holding {
            index: Mutex::new((index, Instant::now())),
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

    /// Changes the list of checkpoints. If this fails, a later renewal may still store the change.
    pub(super) fn update<R>(
        &self,
        change: impl FnOnce(&mut Vec<String>) -> R,
    ) -> Result<R, S3Error> {
        self.holding.update(|index| change(&mut index.checkpoints))
    }

    pub(super) fn check(&self) -> Result<(), S3Error> {
        self.holding.check()
    }
}

impl Holding {
    fn renew_until(&self, dropped: &Receiver<Infallible>) {
        let due = || lock(&self.index).1 + BEAT;
        while self.check().is_ok() && dropped.recv_deadline(due()) == Err(RecvTimeoutError::Timeout)
        {
            // The flow meets any trouble itself, at its next checkpoint.
            if due() <= Instant::now() && self.update(|_| ()).is_err() {
                // A request that hangs outlasts a beat, and the flow must get its turn.
                let _ = dropped.recv_timeout(PAUSE_BETWEEN_LOOKS);
            }
        }
        let _ = self.update(|index| index.is_held = false);
    }

    fn update<R>(&self, change: impl FnOnce(&mut Index) -> R) -> Result<R, S3Error> {
        let (index, written) = &mut *lock(&self.index);
        self.check()?;
        let outcome = change(&mut index.content);
        *written = Instant::now();
        let stored = index.store();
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

impl Drop for Lease {
    fn drop(&mut self) {
        self.keep = None;
        let _ = self.released.recv_timeout(FAREWELL);
    }
}
