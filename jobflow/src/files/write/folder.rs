//! An output folder, held by one sink. No file is ever removed but parts.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::part::{self, Part, PreparedParts};
use crate::connector::{ConnectorError, SinkStart};
use crate::disk::{Access, create_folder, sync_folder};
use crate::files::claims;

/// It holds the lineage of the last run that wrote here. It is never removed, or two runs could each
/// lock a file of this name.
const LOCK_FILE: &str = ".jobflow-lock";

pub(super) struct Folder {
    path: PathBuf,
    /// Tells this run's parts from those of others.
    pub(super) lineage: String,
    /// The one that the run goes on from.
    pub(super) checkpoint: Option<u64>,
    is_cleared: AtomicBool,
    lock: File,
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
        let mut options = File::options();
        let lock = options
            .create(true)
            .read(true)
            .append(true)
            .open(path.join(LOCK_FILE))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) => {
                return refuse("another sink or another run is writing to it".to_owned());
            }
        }
        if start.checkpoint.is_some()
            && !start.is_savepoint
            && io::read_to_string(&lock)? != start.lineage
        {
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
            checkpoint: start.checkpoint,
            is_cleared: AtomicBool::new(false),
            lock,
        })
    }

    /// Where a part is until it is published.
    pub(super) fn hidden(&self, part: &Part) -> PathBuf {
        self.path.join(format!(".{}", part.name))
    }

    /// Makes the folder what it was at the checkpoint, with all its parts published.
    pub(super) fn recover(&self, prepared: &[PreparedParts], overwrite: bool) -> io::Result<()> {
        let parts: Vec<&Part> = prepared.iter().flat_map(PreparedParts::parts).collect();
        // Each file that has more than it had, with the length that it had.
        let mut grown: Vec<(String, u64)> = Vec::new();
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
                None if bare != name || Some(epoch) >= self.checkpoint => grown.push((name, 0)),
                _ => {}
            }
        }
        if let Some((name, _)) = grown
            .iter()
            .find(|(name, _)| !overwrite && !name.starts_with('.'))
        {
            return Err(io::Error::other(format!(
                "{name} has output from after the checkpoint that this run goes on from, which it \
                 would write again; pass `--overwrite` to take that back"
            )));
        }
        for (name, length) in grown {
            let path = self.path.join(name);
            if length == 0 {
                fs::remove_file(path)?;
            } else {
                let file = File::options().write(true).open(path)?;
                file.set_len(length).and_then(|()| file.sync_data())?;
            }
        }
        if fs::read_to_string(self.path.join(LOCK_FILE))? != self.lineage {
            self.lock.set_len(0)?;
            (&self.lock).write_all(self.lineage.as_bytes())?;
            self.lock.sync_data()?;
        }
        match parts.is_empty() {
            true => sync_folder(&self.path),
            false => self.publish(parts.into_iter()),
        }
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

    /// It is safe to repeat. Other runs' parts go first, so that the two are never seen together.
    pub(super) fn publish<'a>(&self, parts: impl Iterator<Item = &'a Part>) -> io::Result<()> {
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
