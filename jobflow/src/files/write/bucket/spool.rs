//! Uploading one writer's parts, in rounds on another thread.
//!
//! A round begins while records are on offer, and they are left there until it is over. A barrier is
//! behind them, so no checkpoint meets an upload half done, and none has to wait for the server.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;
use std::{io, mem};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TryRecvError, bounded};

use super::Site;
use super::multipart::{MOST_PIECES, Multipart, PIECE_BYTES, writers_note};
use crate::connector::Subtask;
use crate::files::write::folder::refuse;
use crate::files::write::parallel::in_parallel;
use crate::files::write::part::{Part, Upload};
use crate::files::write::place::Spool;
use crate::s3::Trouble;

/// What starts a round. It is large enough that the time of a request is mostly that of its bytes.
const ROUND_BYTES: usize = 16 << 20;
/// For all open parts that are short of a piece. Each checkpoint holds these bytes.
const MOST_WAITING: usize = 32 << 20;

const PAUSE_IN_OUTAGE: Duration = Duration::from_millis(500);

pub(super) struct BucketSpool {
    site: Site,
    subtask: Subtask,
    /// By their names.
    parts: HashMap<String, Pending>,
    /// The bytes that a round could upload, and the others.
    ready: usize,
    waiting: usize,
    /// Whether a checkpoint holds bytes that could have been uploaded.
    is_behind: bool,
    /// The subfolders of open parts that have no room for more pieces.
    full: Vec<String>,
    round: Option<Round>,
}

struct Pending {
    part: Part,
    upload: Upload,
    is_complete: bool,
}

struct Round {
    outcome: Receiver<io::Result<Vec<Pending>>>,
    /// Dropping it ends the wait for a server that is away.
    _is_wanted: Sender<()>,
}

impl BucketSpool {
    pub(super) fn new(site: Site, subtask: Subtask) -> Self {
        BucketSpool {
            site,
            subtask,
            parts: HashMap::new(),
            ready: 0,
            waiting: 0,
            is_behind: false,
            full: Vec::new(),
            round: None,
        }
    }

    fn tally_of(&mut self, pending: &Pending) -> &mut usize {
        match pending.is_ready() {
            true => &mut self.ready,
            false => &mut self.waiting,
        }
    }

    fn take(&mut self, part: &Part) -> Pending {
        let pending = self.parts.remove(&part.name).unwrap_or_else(|| Pending {
            part: part.clone(),
            upload: Upload::default(),
            is_complete: false,
        });
        *self.tally_of(&pending) -= pending.upload.rest.len();
        pending
    }

    fn keep(&mut self, pending: Pending) {
        *self.tally_of(&pending) += pending.upload.rest.len();
        self.parts.insert(pending.part.name.clone(), pending);
    }

    fn begin_round(&mut self) -> io::Result<()> {
        let ready = self.parts.extract_if(|_, pending| pending.is_ready());
        let mut ready = Vec::from_iter(ready.map(|(_, pending)| pending));
        (self.ready, self.is_behind) = (0, false);
        let ((answer, outcome), (_is_wanted, unwanted)) = (bounded(1), bounded::<()>(0));
        let (site, subtask) = (self.site.clone(), self.subtask.clone());
        self.round = Some(Round {
            outcome,
            _is_wanted,
        });
        self.subtask.run_aside(move || {
            let sent = loop {
                match in_parallel(&mut ready, |pending| pending.send(&site)) {
                    Err(error) if Trouble::behind(&error) == Some(Trouble::Outage) => {
                        subtask.report_outage(format!("cannot write to {}: {error}", site.address));
                        if unwanted.recv_timeout(PAUSE_IN_OUTAGE) != Err(RecvTimeoutError::Timeout)
                        {
                            break Err(error);
                        }
                    }
                    sent => break sent,
                }
            };
            subtask.end_outage();
            let _ = answer.send(sent.map(|()| ready));
        })
    }
}

impl Pending {
    fn is_ready(&self) -> bool {
        self.upload.rest.len() >= if self.is_complete { 1 } else { PIECE_BYTES }
    }

    /// After an error it can be called again.
    fn send(&mut self, site: &Site) -> io::Result<()> {
        let Upload { id, pieces, rest } = &mut self.upload;
        if rest.is_empty() {
            return Ok(());
        }
        let upload = match id {
            Some(id) => Multipart::resume(site, self.part.published(), id.clone()),
            None => Multipart::begin(site, self.part.published())?,
        };
        *id = Some(upload.id().clone());
        if pieces.is_empty() {
            (site.bucket).put(&site.key(&writers_note(&self.part)), upload.note()?)?;
        }
        upload.add(pieces, rest)?;
        *rest = Vec::new();
        Ok(())
    }
}

impl Spool for BucketSpool {
    fn has_room(&mut self) -> io::Result<bool> {
        if self.round.is_none() && (self.ready >= ROUND_BYTES || self.is_behind) {
            self.begin_round()?;
        }
        let sent = match self.round.as_ref().map(|round| round.outcome.try_recv()) {
            None => return Ok(true),
            Some(Err(TryRecvError::Empty)) => return Ok(false),
            Some(Err(TryRecvError::Disconnected)) => return refuse("an upload has panicked"),
            Some(Ok(sent)) => sent?,
        };
        self.round = None;
        for pending in sent {
            if !pending.is_complete && pending.upload.pieces.len() >= MOST_PIECES {
                self.full.push(pending.part.subfolder.clone());
            }
            self.keep(pending);
        }
        Ok(true)
    }

    fn append(&mut self, part: &Part, bytes: &[u8]) -> io::Result<()> {
        let mut pending = self.take(part);
        pending.upload.rest.extend_from_slice(bytes);
        self.keep(pending);
        Ok(())
    }

    /// The largest go first, as they make the best objects.
    fn crowded(&mut self) -> Vec<String> {
        let mut crowded = mem::take(&mut self.full);
        if self.waiting > MOST_WAITING {
            let mut waiting = Vec::from_iter(self.parts.values().filter(|it| !it.is_ready()));
            waiting.sort_unstable_by_key(|pending| Reverse(pending.upload.rest.len()));
            let mut left = self.waiting;
            for pending in waiting {
                if left <= MOST_WAITING / 2 {
                    break;
                }
                left -= pending.upload.rest.len();
                crowded.push(pending.part.subfolder.clone());
            }
        }
        crowded
    }

    fn complete(&mut self, part: &Part) {
        let mut pending = self.take(part);
        pending.is_complete = true;
        self.keep(pending);
    }

    fn describe(&mut self, part: &mut Part) -> io::Result<()> {
        if self.round.is_some() {
            return refuse("a checkpoint has overtaken records");
        }
        let pending = self.take(part);
        if pending.is_complete {
            part.upload = Some(Box::new(pending.upload));
        } else {
            part.upload = Some(Box::new(pending.upload.clone()));
            self.is_behind |= pending.is_ready();
            self.keep(pending);
        }
        Ok(())
    }
}
