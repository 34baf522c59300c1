//! The marker as an object. A bucket has no locks, so it also names who holds it, and the holder
//! rewrites it now and then to show that it is alive. It is fenced, so a holder that has been taken
//! for dead can publish no more.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{io, thread};

use crossbeam_channel::{RecvTimeoutError, Sender, bounded};
use serde::{Deserialize, Serialize};

use super::Site;
use crate::connector::SinkStart;
use crate::files::write::folder::refuse;
use crate::files::write::marker::{IS_HELD, NAME};
use crate::s3::{Fenced, Trouble};
use crate::sync::lock;

const BEAT: Duration = Duration::from_secs(2);
/// A holder that is silent this long is taken for dead. The clocks of others play no part.
const SILENCE: Duration = Duration::from_secs(10);
const PAUSE_BETWEEN_LOOKS: Duration = Duration::from_millis(250);

/// It is let go when this is dropped.
pub(super) struct HeldMarker {
    marker: Arc<Mutex<Fenced<Content>>>,
    _is_held: Sender<()>,
}

#[derive(Default, Serialize, Deserialize)]
struct Content {
    mark: String,
    holder: Option<Holder>,
}

#[derive(Serialize, Deserialize)]
struct Holder {
    lineage: String,
    attempt: String,
}

impl HeldMarker {
    pub(super) fn take(site: &Site, start: &SinkStart) -> io::Result<Self> {
        let read = || Fenced::<Content>::read(&site.bucket, &site.key(NAME));
        // The hold on the flow's state shows that its earlier attempts are over.
        let is_over = |holder: &Holder| {
            holder.lineage == start.lineage
                && holder.attempt != start.attempt
                && !start.is_savepoint
        };
        let (mut marker, mut silent_since, mut signs_of_life) = (read()?, Instant::now(), 0);
        // One may be a write that was on its way when the holder was killed.
        while signs_of_life < 2 {
            if marker.content.holder.as_ref().is_none_or(is_over)
                || silent_since.elapsed() > SILENCE
            {
                marker.content.holder = Some(Holder {
                    lineage: start.lineage.clone(),
                    attempt: start.attempt.clone(),
                });
                if marker.take(marker.epoch() + 1)? {
                    marker.check_server()?;
                    return HeldMarker::keep(marker);
                }
            }
            thread::sleep(PAUSE_BETWEEN_LOOKS);
            let found = read()?;
            if found.tag() != marker.tag() || found.tag().is_none() {
                (silent_since, signs_of_life) = (Instant::now(), signs_of_life + 1);
            }
            marker = found;
        }
        refuse(IS_HELD)
    }

    fn keep(marker: Fenced<Content>) -> io::Result<Self> {
        let (marker, (_is_held, let_go)) = (Arc::new(Mutex::new(marker)), bounded(0));
        let beating = marker.clone();
        thread::Builder::new().spawn(move || {
            while let_go.recv_timeout(BEAT) == Err(RecvTimeoutError::Timeout) {
                let mut marker = lock(&beating);
                // The next commit meets the same error, and can act on it.
                if marker.content.holder.is_some() {
                    let _ = marker.store();
                }
            }
        })?;
        Ok(HeldMarker { marker, _is_held })
    }

    pub(super) fn read(&self) -> String {
        lock(&self.marker).content.mark.clone()
    }

    pub(super) fn write(&self, text: &str) -> io::Result<()> {
        let mut marker = lock(&self.marker);
        text.trim_end().clone_into(&mut marker.content.mark);
        match marker.store() {
            Err(error) if error.trouble == Trouble::Ousted => refuse(IS_HELD),
            stored => Ok(stored?),
        }
    }
}

impl Drop for HeldMarker {
    /// If that fails, the next run waits out the silence.
    fn drop(&mut self) {
        let mut marker = lock(&self.marker);
        marker.content.holder = None;
        let _ = marker.store();
    }
}
