//! The thread that reads one log from its bookmark, until its file is quiet.

use std::io::{self, Read, Seek};
use std::sync::{Arc, Mutex};

use super::bookmark::Fit;
use super::growing::{Findings, Growing, Stop, Watch};
use super::identity::{Patience, Stage, Stamp};
use super::search::content;
use super::table::{Log, LooseEnd, Table};
use crate::files::read::cutter::{Chunk, Cutter};
use crate::files::read::feed::Outbox;
use crate::files::read::open::{Layout, open, reason};
use crate::files::{Format, Options};
use crate::sync::lock;

/// The longest record without an ending that a checkpoint holds, for a letter if it never gets one.
const MOST_UNENDED_BYTES: usize = 16 << 10;

pub(super) enum Message<D> {
    /// It comes before the first chunk.
    Opened(Box<Opening<D>>),
    Chunk(Chunk),
    /// All whole records in this many of the file's own bytes have been sent.
    Reached(u64),
    End(io::Result<Ending>),
}

pub(super) struct Opening<D> {
    pub(super) layout: Layout<D>,
    pub(super) header: u64,
    pub(super) is_plain: bool,
    /// The text before the bookmark.
    pub(super) recent: Vec<u8>,
}

pub(super) enum Ending {
    /// Its path leads elsewhere now.
    Moved,
    /// Its file has another text now.
    Overwritten,
    Closed {
        length: u64,
        /// `None` if the file was rewritten, and must be looked at again.
        at: Option<(Stamp, Stage)>,
        loose_end: Option<LooseEnd>,
    },
    /// Its file cannot be read as it is, for this reason.
    Unfit(Stamp, String),
}

pub(super) struct Tail<F> {
    pub(super) log: Log,
    pub(super) options: Options<F>,
    pub(super) patience: Patience,
    pub(super) table: Arc<Mutex<Table>>,
}

impl<F: Format> Tail<F> {
    /// An error is the system's, and may pass.
    pub(super) fn run(&self, outbox: &Outbox<Message<F::Decoder>>) -> io::Result<Ending> {
        let log = &self.log;
        let encoding = self.options.encoding().map_err(io::Error::other)?;
        let Some(content) = content(&log.path, log.file, encoding)? else {
            return Ok(Ending::Moved);
        };
        let Fit::Whole(recent) = log.bookmark.fit(&content)? else {
            return Ok(Ending::Overwritten);
        };
        let stamp = Stamp::of(&content.file.metadata()?);
        let watch = Arc::new(Watch {
            file: content.file,
            path: log.path.to_path_buf(),
            patience: self.patience,
            table: self.table.clone(),
            outbox: outbox.clone(),
            findings: Mutex::default(),
        });
        let mut rest = None;
        let outcome = self.read(&watch, recent, &mut rest);
        let Findings { length, stop } = *lock(&watch.findings);
        let at = match stop {
            Some(Stop::AtEnd(stamp, stage)) => Some((stamp, stage)),
            _ => None,
        };
        let is_quiet = at.is_some_and(|(_, stage)| stage > Stage::Active);
        let unfit = |error| Ok(Ending::Unfit(at.map_or(stamp, |at| at.0), reason(&error)));
        let loose_end = match outcome {
            Ok(()) => None,
            Err(error) if error.raw_os_error().is_some() => return Err(error),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                match rest.map_or_else(|| self.unopened_rest(&watch), Ok) {
                    Ok(rest) if rest.trim_ascii().is_empty() => None,
                    Ok(rest) if rest.len() <= MOST_UNENDED_BYTES => Some(LooseEnd::Unended(rest)),
                    Err(error) if is_quiet => return unfit(error),
                    _ => Some(LooseEnd::Unread),
                }
            }
            Err(error) if is_quiet || stop.is_none() => return unfit(error),
            Err(_) => Some(LooseEnd::Unread),
        };
        Ok(Ending::Closed {
            length,
            at,
            loose_end,
        })
    }

    /// `rest` is set to the start of what is left, unless it stops short of the first record.
    fn read(
        &self,
        watch: &Arc<Watch<F::Decoder>>,
        mut recent: Vec<u8>,
        rest: &mut Option<Vec<u8>>,
    ) -> io::Result<()> {
        let bookmark = self.log.bookmark;
        let input = Growing::new(watch, 0, Vec::new());
        let mut opened = open(input, &watch.path, &self.options)?;
        let place = opened.start.max(bookmark.place);
        if bookmark.last.end() != place.offset {
            recent.clear();
        }
        if opened.is_plain && bookmark.first.is_some() {
            opened.text = Box::new(Growing::new(watch, place.offset, recent.clone()));
        } else {
            io::copy(&mut (&mut opened.text).take(place.offset), &mut io::sink())?;
        }
        let mut cutter = Cutter::new(opened.text, place, opened.layout.framing);
        watch.outbox.send(Message::Opened(Box::new(Opening {
            layout: opened.layout,
            header: opened.header,
            is_plain: opened.is_plain,
            recent,
        })))?;
        let keep = |left: &[u8]| left[..left.len().min(MOST_UNENDED_BYTES + 1)].to_vec();
        loop {
            match cutter.next(u64::MAX) {
                Ok(Some(chunk)) => watch.outbox.send(Message::Chunk(chunk))?,
                ended => {
                    *rest = Some(keep(cutter.rest()));
                    return ended.map(drop);
                }
            }
        }
    }

    /// What is below the header of a file that has too few lines to be sure of that. The error is
    /// what would be wrong with it if it were complete.
    fn unopened_rest(&self, watch: &Watch<F::Decoder>) -> io::Result<Vec<u8>> {
        let mut file = watch.file.try_clone()?;
        file.rewind()?;
        let mut opened = open(file, &watch.path, &self.options)?;
        let start = opened.start.max(self.log.bookmark.place).offset;
        io::copy(&mut (&mut opened.text).take(start), &mut io::sink())?;
        let mut rest = Vec::new();
        (opened.text.take(MOST_UNENDED_BYTES as u64 + 1)).read_to_end(&mut rest)?;
        Ok(rest)
    }
}
