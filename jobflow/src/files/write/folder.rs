//! An output folder, held by one sink. No file is ever removed but parts.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::marker::{Mark, Marker, Published};
use super::part::{self, Part, PreparedParts};
use crate::connector::{ConnectorError, SinkStart};
use crate::disk::{Access, create_folder, sync_folder};
use crate::files::claims;

pub(super) struct Folder {
    path: PathBuf,
    /// Tells this run's parts from those of others.
    pub(super) lineage: String,
    sink: String,
    /// The last checkpoint before the writers start.
    pub(super) first_epoch: u64,
    is_cleared: AtomicBool,
    marker: Marker,
}

impl Folder {
    /// Makes the folder if it is missing, and destroys nothing.
    pub(super) fn claim(path: &Path, start: &SinkStart) -> Result<Self, ConnectorError> {
        Folder::try_claim(path, start).map_err(|error| cannot_write(path, error))
    }

    fn try_claim(path: &Path, start: &SinkStart) -> io::Result<Self> {
        let refuse = |reason: String| Err(io::Error::other(reason));
        let is_part = |file: &Path| {
            file.file_name()
                .and_then(|name| part::parse(name.to_str()?))
                .is_some()
        };
        if let Some(input) = claims::input_from(path, is_part) {
            let input = input.display();
            return refuse(format!(
                "the job reads {input}, so it would read its own output; choose another folder"
            ));
        }
        if path.is_file() {
            return refuse("it is a file, and output goes into a folder".to_owned());
        }
        create_folder(path, Access::Default)?;
        let marker = Marker::lock(path)?;
        let is_its_own = marker.read()?.is_some_and(|mark| mark.sink == start.id);
        if !is_its_own && !start.is_new && !start.is_savepoint {
            return refuse(
                "the run that is being resumed has output that is not in this folder; give it the \
                 folder that it had, or start anew with `--fresh`"
                    .to_owned(),
            );
        }
        for name in names_in(path)?
            .iter()
            .filter(|name| name.starts_with("part-"))
        {
            let Some((lineage, _)) = part::parse(name) else {
                return refuse(format!(
                    "it holds {name}, which jobflow did not write and will not remove; move that \
                     file, or choose another folder"
                ));
            };
            if lineage != start.lineage && !start.overwrite {
                return refuse(
                    "it holds the output of an earlier run; pass `--overwrite` to replace that, \
                     or choose another folder"
                        .to_owned(),
                );
            }
        }
        Ok(Folder {
            path: path.to_owned(),
            lineage: start.lineage.clone(),
            sink: start.id.clone(),
            first_epoch: start.next_checkpoint - 1,
            is_cleared: AtomicBool::new(false),
            marker,
        })
    }

    /// Where a part is until it is published.
    pub(super) fn hidden(&self, part: &Part) -> PathBuf {
        self.path.join(format!(".{}", part.name))
    }

    /// Makes the folder what it was at the checkpoint, with all its parts published.
    pub(super) fn recover(&self, start: &SinkStart, prepared: &[PreparedParts]) -> io::Result<()> {
        let parts: Vec<&Part> = prepared.iter().flat_map(PreparedParts::parts).collect();
        let goal = Published {
            checkpoint: start.checkpoint.unwrap_or(0),
            with_open_parts: true,
        };
        let mark = self.marker.read()?;
        let mark = mark.filter(|mark| mark.lineage == self.lineage);
        let published = mark.as_ref().map(|mark| mark.published).unwrap_or_default();
        // A savepoint's parts may be in another folder.
        if mark.is_some_and(|mark| mark.sink == self.sink) {
            self.expect_unpublished(prepared, goal.checkpoint, published)?;
        }
        let grown = self.grown_since(start.checkpoint, &parts)?;
        let is_ahead = published > goal || grown.iter().any(|(name, _)| !name.starts_with('.'));
        if is_ahead && !start.overwrite {
            return Err(io::Error::other(
                "output has been published there after the checkpoint that this run goes on from, \
                 and would be written again; pass `--overwrite` to take that back",
            ));
        }
        for (name, length) in &grown {
            let path = self.path.join(name);
            if *length == 0 {
                fs::remove_file(path)?;
            } else {
                let file = File::options().write(true).open(path)?;
                file.set_len(*length).and_then(|()| file.sync_data())?;
            }
        }
        if parts.is_empty() {
            self.mark(published.min(goal))?;
            return sync_folder(&self.path);
        }
        self.mark(goal)?;
        self.publish(parts.into_iter())
    }

    /// A part that no run has begun to publish cannot have been taken by a reader, so it is lost.
    fn expect_unpublished(
        &self,
        prepared: &[PreparedParts],
        checkpoint: u64,
        published: Published,
    ) -> io::Result<()> {
        let complete = prepared.iter().flat_map(|parts| &parts.complete);
        let open = prepared.iter().flat_map(|parts| &parts.open);
        let parts = (complete.map(|part| (part, false))).chain(open.map(|part| (part, true)));
        for (part, with_open_parts) in parts {
            let needed = Published {
                checkpoint,
                with_open_parts,
            };
            if published < needed
                && !self.hidden(part).try_exists()?
                && !self.path.join(&part.name).try_exists()?
            {
                return Err(io::Error::other(format!(
                    ".{} is missing, and held output that was not yet published; put it back, or \
                     start anew with `--fresh`",
                    part.name
                )));
            }
        }
        Ok(())
    }

    /// Each file that has more than it had at the checkpoint, with the length that it had.
    fn grown_since(
        &self,
        checkpoint: Option<u64>,
        parts: &[&Part],
    ) -> io::Result<Vec<(String, u64)>> {
        let mut grown = Vec::new();
        for name in names_in(&self.path)? {
            let bare = name.strip_prefix('.').unwrap_or(&name);
            let Some((_, epoch)) = part::parse(bare).filter(|found| found.0 == self.lineage) else {
                continue;
            };
            let length = fs::metadata(self.path.join(&name))?.len();
            match parts.iter().find(|part| part.name == bare) {
                Some(part) if length < part.length => {
                    return Err(io::Error::other(format!(
                        "{name} is shorter than it was at the checkpoint"
                    )));
                }
                Some(part) if length > part.length => grown.push((name, part.length)),
                None if bare != name || Some(epoch) >= checkpoint => grown.push((name, 0)),
                _ => {}
            }
        }
        Ok(grown)
    }

    fn mark(&self, published: Published) -> io::Result<()> {
        self.marker.write(&Mark {
            lineage: self.lineage.clone(),
            sink: self.sink.clone(),
            published,
        })
    }

    pub(super) fn sync(&self, prepared: &[PreparedParts]) -> io::Result<()> {
        let mut parts = prepared.iter().flat_map(PreparedParts::parts).peekable();
        if parts.peek().is_some() {
            sync_folder(&self.path)?;
        }
        parts.try_for_each(|part| {
            File::options()
                .append(true)
                .open(self.hidden(part))?
                .sync_data()
        })
    }

    pub(super) fn commit(&self, checkpoint: u64, prepared: &[PreparedParts]) -> io::Result<()> {
        let mut complete = prepared.iter().flat_map(|parts| &parts.complete).peekable();
        if complete.peek().is_some() {
            self.mark(Published {
                checkpoint,
                with_open_parts: false,
            })?;
        }
        self.publish(complete)
    }

    /// It is safe to repeat. Other runs' parts go first, so that the two are never seen together.
    fn publish<'a>(&self, parts: impl Iterator<Item = &'a Part>) -> io::Result<()> {
        if !self.is_cleared.load(Relaxed) {
            self.remove_other_runs()?;
            self.is_cleared.store(true, Relaxed);
        }
        for part in parts {
            // If it is gone, it has been published, and may since have been taken away.
            if self.hidden(part).try_exists()? {
                fs::rename(self.hidden(part), self.path.join(&part.name))?;
            }
        }
        sync_folder(&self.path)
    }

    fn remove_other_runs(&self) -> io::Result<()> {
        let is_other = |name: &String| {
            let found = part::parse(name.strip_prefix('.').unwrap_or(name));
            found.is_some_and(|(lineage, _)| lineage != self.lineage)
        };
        let mut others = names_in(&self.path)?;
        others.retain(is_other);
        others
            .iter()
            .try_for_each(|name| fs::remove_file(self.path.join(name)))?;
        match others.is_empty() {
            true => Ok(()),
            false => sync_folder(&self.path),
        }
    }

    pub(super) fn error(&self, error: io::Error) -> ConnectorError {
        cannot_write(&self.path, error)
    }
}

fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().display().to_string());
    fs::read_dir(folder)?.map(name).collect()
}

/// It keeps the error's kind, by which the runtime knows a full disk.
fn cannot_write(folder: &Path, error: io::Error) -> ConnectorError {
    let message = format!("cannot write to {}: {error}", folder.display());
    io::Error::new(error.kind(), message).into()
}
