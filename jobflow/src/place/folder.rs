//! A folder on a disk as a place.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::time::Duration;

use tempfile::NamedTempFile;

use super::{Place, Presence};
use crate::disk::sync_folder;
use crate::time::millis;

#[derive(Debug)]
pub(crate) struct Folder;

impl Place for Folder {
    fn names(&self, folder: &Path) -> io::Result<Vec<String>> {
        let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
        let names = fs::read_dir(folder).and_then(|all| all.map(|it| it.map(name)).collect());
        let mut names: Vec<String> = if_there(names)?.unwrap_or_default();
        names.sort();
        Ok(names)
    }

    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        if_there(fs::read(path))
    }

    fn replace(&self, path: &Path, bytes: Vec<u8>) -> io::Result<()> {
        stage(path, &bytes)?.persist(path)?;
        sync_folder(folder_of(path))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        if_there(fs::remove_file(path))?.map_or(Ok(()), |()| sync_folder(folder_of(path)))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn post(&self, path: &Path, bytes: Vec<u8>) -> io::Result<Box<dyn Presence>> {
        let staged = stage(path, &bytes)?;
        staged.as_file().lock()?;
        Ok(Box::new(staged.persist(path)?))
    }

    fn is_attended(&self, path: &Path) -> bool {
        match File::open(path) {
            Ok(file) => file.try_lock_shared().is_err(),
            Err(error) => error.kind() != ErrorKind::NotFound,
        }
    }

    fn pause_between_looks(&self) -> Duration {
        millis(250)
    }
}

/// Its lock lasts as long as it is open.
impl Presence for File {
    fn renew(&self) -> io::Result<()> {
        Ok(())
    }
}

/// A file that is on the disk, and has yet to get its name.
fn stage(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(folder_of(path))?;
    file.write_all(bytes)?;
    file.as_file().sync_data()?;
    Ok(file)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn if_there<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}
