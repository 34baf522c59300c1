//! An output folder on a disk, where a rename publishes a part. A part is open only while it is
//! being written to, so their number meets no limit.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::folder::refuse;
use super::marker;
use super::parallel::in_parallel;
use super::part::{COMPANION, Part, PreparedParts};
use super::place::{Entry, Place, Spool};
use crate::Failure;
use crate::connector::{SinkStart, Subtask};
use crate::disk::{Access, Locked, create_folder, sync_folder};
use crate::files::claims::is_hidden;

pub(super) struct Disk {
    root: PathBuf,
    /// Locked, once the folder is held.
    marker: Option<Locked>,
}

impl Disk {
    pub(super) fn new(root: &Path) -> Self {
        Disk {
            root: root.to_owned(),
            marker: None,
        }
    }

    fn marker(&self) -> io::Result<&File> {
        let Some(mut marker) = self.marker.as_ref().map(|locked| &locked.0) else {
            return refuse("this process does not hold it");
        };
        marker.rewind().map(|()| marker)
    }

    fn hidden(&self, part: &Part) -> PathBuf {
        self.root.join(part.hidden())
    }

    /// The copy that takes its place.
    fn seized(&self, part: &Part) -> PathBuf {
        self.root
            .join(format!("{}{COMPANION}seized", part.hidden()))
    }

    fn sync_parts<'a>(&self, parts: impl Iterator<Item = &'a Part>) -> io::Result<()> {
        let changed = Vec::from_iter(parts.filter(|part| part.length > part.earlier_length));
        if changed.iter().any(|part| part.is_new()) {
            sync_folder(&self.root)?;
        }
        in_parallel(changed, |part| {
            let file = File::options().append(true).open(self.hidden(part))?;
            file.sync_data()
        })
    }

    fn sync_folders(&self, folders: &BTreeSet<&Path>) -> io::Result<()> {
        in_parallel(folders, |folder| sync_folder(&self.root.join(folder)))
    }
}

impl Place for Disk {
    fn hold(&mut self, _: &SinkStart) -> io::Result<()> {
        if self.root.is_file() {
            return refuse("it is a file, and output goes into a folder");
        }
        create_folder(&self.root, Access::Default)?;
        let mut options = File::options();
        let options = options.create(true).truncate(false).read(true).write(true);
        let file = options.open(self.root.join(marker::NAME))?;
        match file.try_lock() {
            Ok(()) => self.marker = Some(Locked(file)),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) => return refuse(marker::IS_HELD),
        }
        sync_folder(&self.root)
    }

    fn read_marker(&self) -> io::Result<String> {
        io::read_to_string(self.marker()?)
    }

    fn write_marker(&self, text: &str) -> io::Result<()> {
        let mut marker = self.marker()?;
        marker.write_all(text.as_bytes())?;
        marker.sync_data()
    }

    fn list(&self, is_deep: bool) -> io::Result<Vec<Entry>> {
        let depth = if is_deep { usize::MAX } else { 1 };
        let walk = WalkDir::new(&self.root).min_depth(1).max_depth(depth);
        let is_wanted = |found: &walkdir::DirEntry| {
            !found.file_type().is_dir() || !is_hidden(found.file_name())
        };
        let describe = |found: walkdir::Result<walkdir::DirEntry>| {
            let found = found?;
            let below = found
                .path()
                .strip_prefix(&self.root)
                .unwrap_or(found.path());
            let levels = Vec::from_iter(below.iter().map(|level| level.to_string_lossy()));
            let mut entry = Entry {
                path: levels.join("/"),
                length: None,
            };
            if entry.part().is_some() && !entry.path.ends_with(COMPANION) {
                entry.length = Some(fs::metadata(found.path())?.len());
            }
            Ok(entry)
        };
        // A reader may take parts and subfolders away meanwhile.
        let entries = walk.into_iter().filter_entry(is_wanted).map(describe);
        entries
            .filter_map(|entry| if_there(entry).transpose())
            .collect()
    }

    fn sync(&self, prepared: &[PreparedParts]) -> io::Result<()> {
        let local = prepared.iter().filter(|parts| !parts.is_remote);
        self.sync_parts(local.flat_map(PreparedParts::parts))
    }

    fn holds(&self, part: &Part) -> io::Result<bool> {
        Ok(self.hidden(part).try_exists()?
            || self.seized(part).try_exists()?
            || self.root.join(part.published()).try_exists()?)
    }

    fn cut(&self, path: &str, length: u64) -> io::Result<()> {
        let file = File::options().write(true).open(self.root.join(path))?;
        file.set_len(length).and_then(|()| file.sync_data())
    }

    /// The writer may have the file open, and would go on adding to it under any name.
    fn seize(&self, part: &Part) -> io::Result<()> {
        let Some(original) = if_there(File::open(self.hidden(part)))? else {
            return Ok(());
        };
        let unfinished = self.root.join(format!("{}{COMPANION}", part.hidden()));
        let mut copy = File::create(&unfinished)?;
        io::copy(&mut original.take(part.length), &mut copy)?;
        copy.sync_data()?;
        fs::rename(unfinished, self.seized(part))?;
        sync_folder(&self.root)?;
        fs::remove_file(self.hidden(part))?;
        sync_folder(&self.root)
    }

    fn publish(&self, parts: &[&Part]) -> io::Result<()> {
        let mut moves = Vec::new();
        let mut folders = BTreeSet::from([Path::new("")]);
        let mut parents = BTreeSet::new();
        for part in parts {
            for from in [self.hidden(part), self.seized(part)] {
                if from.try_exists()? {
                    moves.push((from, part));
                    folders.insert(Path::new(&part.subfolder));
                    break;
                }
            }
        }
        for folder in &folders {
            fs::create_dir_all(self.root.join(folder))?;
            parents.extend(folder.ancestors().skip(1));
        }
        // A subfolder must last before a part's only name is in it.
        self.sync_folders(&parents)?;
        for (from, part) in moves {
            fs::rename(from, self.root.join(part.published()))?;
        }
        self.sync_folders(&folders)
    }

    fn remove(&self, paths: &[&str]) -> io::Result<()> {
        let mut folders = BTreeSet::new();
        for path in paths {
            if_there(fs::remove_file(self.root.join(path)))?;
            folders.extend(Path::new(path).ancestors().skip(1));
        }
        // From the deepest up, and only those that are now empty.
        for folder in folders.clone().into_iter().rev() {
            if folder != Path::new("") && fs::remove_dir(self.root.join(folder)).is_ok() {
                folders.remove(folder);
            }
        }
        self.sync_folders(&folders)
    }

    fn spool(&self, _: &Subtask) -> Box<dyn Spool> {
        Box::new(Disk::new(&self.root))
    }
}

impl Spool for Disk {
    fn admit(&self, subfolder: &str) -> Result<(), Failure> {
        let mut path = self.root.clone();
        for level in subfolder.split_terminator('/') {
            path.push(level);
            // A fault of the disk is no record's, and shows when the part is written.
            let Ok(found) = path.symlink_metadata() else {
                break;
            };
            if !found.is_dir() || path.join(marker::NAME).exists() {
                let path = path.display();
                return Err(format!(
                    "`partition_by` chose {path}, which is a file, a link or another sink's folder"
                )
                .into());
            }
        }
        Ok(())
    }

    /// It never makes a part anew that a later attempt has taken.
    fn append(&mut self, part: &Part, bytes: &[u8]) -> io::Result<()> {
        let mut options = File::options();
        let options = options.append(true).create_new(part.length == 0);
        options.open(self.hidden(part))?.write_all(bytes)
    }

    fn sync(&mut self, prepared: &PreparedParts) -> io::Result<()> {
        self.sync_parts(prepared.parts())
    }

    fn abandon(&mut self, part: &Part) {
        let _ = fs::remove_file(self.hidden(part));
    }
}

fn if_there<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
