//! An output folder, held by one sink, and the names of the parts in it.
//!
//! A part is `part-RUN-SUBTASK-NUMBER.EXTENSION`, with a dot in front until it is published. No
//! file with another name is ever removed.

use std::fmt::Display;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::connector::ConnectorError;
use crate::files::claims;

/// It is never removed, or two runs could each lock a file of this name.
const LOCK_FILE: &str = ".jobflow-lock";

const RUN_DIGITS: usize = 12;

pub(super) struct Folder {
    path: PathBuf,
    /// Tells this run's parts from those of others.
    run: String,
    is_cleared: AtomicBool,
    _lock: File,
}

impl Folder {
    /// Makes the folder if it is missing, and destroys nothing.
    pub(super) fn claim(path: &Path, overwrite: bool) -> Result<Self, ConnectorError> {
        Folder::try_claim(path, overwrite).map_err(|error| cannot_write(path, error))
    }

    fn try_claim(path: &Path, overwrite: bool) -> io::Result<Self> {
        let refuse = |reason: String| Err(io::Error::other(reason));
        let is_part = |file: &Path| {
            file.file_name()
                .and_then(|name| run_of(name.to_str()?))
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
        create_durably(&std::path::absolute(path)?)?;
        let mut options = File::options();
        let lock = options
            .create(true)
            .append(true)
            .open(path.join(LOCK_FILE))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) => {
                return refuse("another sink or another run is writing to it".to_owned());
            }
        }
        for name in names_in(path)?
            .iter()
            .filter(|name| name.starts_with("part-"))
        {
            if run_of(name).is_none() {
                return refuse(format!(
                    "it holds {name}, which jobflow did not write and will not remove; move that \
                     file, or choose another folder"
                ));
            }
            if !overwrite {
                return refuse(
                    "it holds the output of an earlier run; pass `--overwrite` to replace that, \
                     or choose another folder"
                        .to_owned(),
                );
            }
        }
        Ok(Folder {
            path: path.to_owned(),
            run: format!("{:0RUN_DIGITS$x}", fastrand::u64(..1 << (4 * RUN_DIGITS))),
            is_cleared: AtomicBool::new(false),
            _lock: lock,
        })
    }

    pub(super) fn part_name(&self, subtask: usize, number: u64, extension: &str) -> String {
        format!("part-{}-{subtask:03}-{number:06}.{extension}", self.run)
    }

    /// Where a part is until it is published.
    pub(super) fn hidden(&self, part: &str) -> PathBuf {
        self.path.join(format!(".{part}"))
    }

    /// Makes the names in the folder durable.
    pub(super) fn sync(&self) -> io::Result<()> {
        sync_folder(&self.path)
    }

    /// It is safe to repeat. Other runs' parts go first, so that the two are never seen together.
    pub(super) fn publish(&self, parts: &[String]) -> Result<(), ConnectorError> {
        let publish = || {
            if !self.is_cleared.load(Relaxed) {
                self.remove_other_runs()?;
                self.is_cleared.store(true, Relaxed);
            }
            for part in parts {
                let published = self.path.join(part);
                if !published.try_exists()? {
                    fs::rename(self.hidden(part), published)?;
                }
            }
            self.sync()
        };
        publish().map_err(|error| self.error(error))
    }

    fn remove_other_runs(&self) -> io::Result<()> {
        for name in names_in(&self.path)? {
            let part = name.strip_prefix('.').unwrap_or(&name);
            if run_of(part).is_some_and(|run| run != self.run) {
                fs::remove_file(self.path.join(&name))?;
            }
        }
        self.sync()
    }

    pub(super) fn error(&self, error: io::Error) -> ConnectorError {
        cannot_write(&self.path, error)
    }
}

/// The run that wrote a part, if this is the name of one.
fn run_of(name: &str) -> Option<&str> {
    let (stem, extension) = name.strip_prefix("part-")?.split_once('.')?;
    let (run, rest) = stem.split_once('-')?;
    let (subtask, number) = rest.split_once('-')?;
    let is_ours = run.len() == RUN_DIGITS
        && run.bytes().all(|digit| digit.is_ascii_hexdigit())
        && [subtask, number].iter().all(|n| n.parse::<u64>().is_ok())
        && ["txt", "jsonl", "csv"].contains(&extension);
    is_ours.then_some(run)
}

fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().display().to_string());
    fs::read_dir(folder)?.map(name).collect()
}

fn create_durably(folder: &Path) -> io::Result<()> {
    let missing = folder.ancestors().take_while(|path| !path.exists()).count();
    fs::create_dir_all(folder)?;
    let mut changed = folder.ancestors().skip(1).take(missing);
    changed.try_for_each(sync_folder)
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    // Windows cannot open a folder as a file.
    if cfg!(unix) {
        File::open(folder)?.sync_all()?;
    }
    Ok(())
}

fn cannot_write(folder: &Path, reason: impl Display) -> ConnectorError {
    format!("cannot write to {}: {reason}", folder.display()).into()
}
