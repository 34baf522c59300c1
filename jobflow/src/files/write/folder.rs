//! An output folder, held by one sink: when it is refused, and when parts are published or taken
//! back. No file is ever removed but parts.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::marker::{self, Mark, Published};
use super::parallel::in_parallel;
use super::part::{self, Name, Part, PreparedParts};
use super::place::{self, Entry, Place};
use crate::connector::{ConnectorError, SinkStart};
use crate::files::claims;
use crate::s3::Trouble;

pub(super) struct Folder {
    path: PathBuf,
    pub(super) place: Box<dyn Place>,
    pub(super) start: SinkStart,
    /// Whether parts are looked for in subfolders.
    is_deep: bool,
    is_cleared: AtomicBool,
}

/// How the folder differs from what it was at a checkpoint.
#[derive(Default)]
struct Growth<'a> {
    /// Parts that were started later.
    added: Vec<&'a str>,
    /// Those that are longer, with the length that they had.
    grown: Vec<(&'a str, u64)>,
    /// Whether readers can see any of that.
    shows: bool,
    /// The hidden files of the checkpoint's own parts.
    hidden: Vec<&'a str>,
}

impl Folder {
    /// That is enough for writers.
    pub(super) fn new(path: &Path, start: &SinkStart) -> Result<Self, ConnectorError> {
        Ok(Folder {
            path: path.to_owned(),
            place: place::at(path).map_err(|error| cannot_write(path, error))?,
            start: start.clone(),
            is_deep: false,
            is_cleared: AtomicBool::new(false),
        })
    }

    /// Makes the folder if it is missing, and destroys nothing.
    pub(super) fn claim(&mut self, start: &SinkStart, is_partitioned: bool) -> io::Result<()> {
        let is_part = |file: &Path| {
            let name = file
                .file_name()
                .and_then(|name| Name::parse(name.to_str()?));
            name.is_some() && (is_partitioned || file.iter().count() == 1)
        };
        if let Some(input) = claims::input_from(&self.path, is_part) {
            let input = input.display();
            return refuse(format!(
                "the job reads {input}, so it would read its own output; choose another folder"
            ));
        }
        self.place.hold(start)?;
        let mark = self.read_mark()?;
        self.is_deep = is_partitioned || mark.as_ref().is_some_and(|mark| mark.subfolders);
        let is_its_own = mark.is_some_and(|mark| mark.sink == start.id);
        if !is_its_own && !start.is_new && !start.is_savepoint {
            return refuse(
                "the run that is being resumed has output that is not in this folder; give it the \
                 folder that it had, or start anew with `--fresh`",
            );
        }
        let entries = self.list()?;
        let is_shown = |entry: &&Entry| entry.file_name().starts_with(part::PREFIX);
        for entry in entries.iter().filter(is_shown) {
            let Some(name) = entry.part() else {
                return refuse(format!(
                    "it holds {}, which jobflow did not write and will not remove; move that \
                     file, or choose another folder",
                    entry.path
                ));
            };
            if name.lineage != start.lineage && !start.overwrite {
                return refuse(
                    "it holds the output of an earlier run; pass `--overwrite` to replace that, \
                     or choose another folder",
                );
            }
        }
        Ok(())
    }

    /// Another sink's parts would pass for this one's, so there must be none among them.
    fn list(&self) -> io::Result<Vec<Entry>> {
        let entries = self.place.list(self.is_deep)?;
        let mut paths = entries.iter().map(|entry| &entry.path);
        match paths.find_map(|path| path.strip_suffix(marker::NAME)?.strip_suffix('/')) {
            Some(inner) => refuse(format!(
                "its subfolder {inner} is another sink's, and a folder with partitions must be \
                 one sink's alone; choose another folder for one of them"
            )),
            None => Ok(entries),
        }
    }

    /// Makes the folder what it was at the checkpoint, with all its parts published.
    pub(super) fn recover(&self, start: &SinkStart, prepared: &[PreparedParts]) -> io::Result<()> {
        let parts: Vec<&Part> = prepared.iter().flat_map(PreparedParts::parts).collect();
        let goal = Published {
            checkpoint: start.checkpoint.unwrap_or(0),
            with_open_parts: true,
        };
        let mark = self.read_mark()?;
        let mark = mark.filter(|mark| mark.lineage == start.lineage);
        let published = mark.as_ref().map(|mark| mark.published).unwrap_or_default();
        // A savepoint's parts may be in another folder.
        if mark.is_some_and(|mark| mark.sink == start.id) {
            self.expect_unpublished(prepared, goal.checkpoint, published)?;
        }
        let entries = self.list()?;
        let growth = Growth::since(start, &parts, &entries)?;
        if (published > goal || growth.shows) && !start.overwrite {
            return refuse(
                "output has been published there after the checkpoint that this run goes on from, \
                 and would be written again; pass `--overwrite` to take that back",
            );
        }
        self.place.remove(&growth.added)?;
        in_parallel(growth.grown, |(path, length)| self.place.cut(path, length))?;
        if parts.is_empty() {
            return self.mark(published.min(goal));
        }
        let remote = prepared.iter().filter(|parts| parts.is_remote);
        in_parallel(remote.flat_map(PreparedParts::open), |part| {
            self.place.seize(part)
        })?;
        self.mark(goal)?;
        self.publish(&parts)?;
        self.place.remove(&growth.hidden)
    }

    /// A part that no run has begun to publish cannot have been taken by a reader, so it is lost.
    fn expect_unpublished(
        &self,
        prepared: &[PreparedParts],
        checkpoint: u64,
        published: Published,
    ) -> io::Result<()> {
        let complete = prepared.iter().flat_map(|parts| &parts.complete);
        let open = prepared.iter().flat_map(PreparedParts::open);
        let parts = (complete.map(|part| (part, false))).chain(open.map(|part| (part, true)));
        in_parallel(parts, |(part, with_open_parts)| {
            let needed = Published {
                checkpoint,
                with_open_parts,
            };
            if published < needed && !self.place.holds(part)? {
                return refuse(format!(
                    "{} is missing, and held output that was not yet published; put it back, or \
                     start anew with `--fresh`",
                    part.hidden()
                ));
            }
            Ok(())
        })
    }

    fn read_mark(&self) -> io::Result<Option<Mark>> {
        Mark::parse(&self.place.read_marker()?)
    }

    fn mark(&self, published: Published) -> io::Result<()> {
        let mark = Mark {
            lineage: self.start.lineage.clone(),
            sink: self.start.id.clone(),
            published,
            subfolders: self.is_deep,
        };
        self.place.write_marker(&mark.to_text()?)
    }

    pub(super) fn commit(&self, checkpoint: u64, prepared: &[PreparedParts]) -> io::Result<()> {
        let complete = Vec::from_iter(prepared.iter().flat_map(|parts| &parts.complete));
        if !complete.is_empty() {
            self.mark(Published {
                checkpoint,
                with_open_parts: false,
            })?;
        }
        self.publish(&complete)
    }

    /// It is safe to repeat. Other runs' parts go first, so that the two are never seen together.
    fn publish(&self, parts: &[&Part]) -> io::Result<()> {
        if !self.is_cleared.load(Relaxed) {
            let entries = self.list()?;
            let is_other = |name: Name<'_>| name.lineage != self.start.lineage;
            let others = entries
                .iter()
                .filter(|entry| entry.part().is_some_and(is_other));
            (self.place).remove(&Vec::from_iter(others.map(|entry| &*entry.path)))?;
            self.is_cleared.store(true, Relaxed);
        }
        self.place.publish(parts)
    }

    pub(super) fn error(&self, error: io::Error) -> ConnectorError {
        cannot_write(&self.path, error)
    }
}

impl<'a> Growth<'a> {
    fn since(start: &SinkStart, parts: &[&Part], entries: &'a [Entry]) -> io::Result<Self> {
        let lengths: HashMap<&str, u64> = parts
            .iter()
            .map(|part| (&*part.name, part.length))
            .collect();
        let mut growth = Growth::default();
        for entry in entries {
            let Some(name) = entry.part().filter(|name| name.lineage == start.lineage) else {
                continue;
            };
            let (path, earlier) = (&*entry.path, lengths.get(name.bare));
            if name.is_hidden && earlier.is_some() {
                growth.hidden.push(path);
            }
            match (earlier, entry.length) {
                (Some(&earlier), Some(length)) if length < earlier => {
                    return refuse(format!("{path} is shorter than it was at the checkpoint"));
                }
                (Some(&earlier), Some(length)) if length > earlier => {
                    growth.grown.push((path, earlier));
                }
                (None, _) if name.is_hidden || Some(name.checkpoint) >= start.checkpoint => {
                    growth.added.push(path);
                }
                _ => continue,
            }
            growth.shows |= !name.is_hidden;
        }
        Ok(growth)
    }
}

pub(super) fn refuse<T>(reason: impl Into<String>) -> io::Result<T> {
    Err(io::Error::other(reason.into()))
}

/// It keeps the error's kind, by which the runtime knows a full disk.
fn cannot_write(folder: &Path, error: io::Error) -> ConnectorError {
    let message = format!("cannot write to {}: {error}", folder.display());
    match Trouble::behind(&error) {
        Some(Trouble::Outage) => ConnectorError::Unavailable(message.into()),
        _ => io::Error::new(error.kind(), message).into(),
    }
}
