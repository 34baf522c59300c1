//! Bringing the table up to date with the disk.
//!
//! A log is known by its file's identity for as long as that file has its text. After that it passes
//! to a [copy](super::copies), if one is there, or else is gone.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use encoding_rs::Encoding;

use super::copies::{self, Index, Kinship};
use super::identity::{FileId, Patience, Stamp};
use super::search::{self, Found, about};
use super::table::{Key, Log, Table};
use crate::sync::lock;

/// A listing can miss a file that is renamed in the middle of it.
const MISSES_UNTIL_GONE: u32 = 3;

/// A copy that is being made grows by more than this while it is waited for.
const COPYING_BYTES: u64 = 64 << 10;

pub(super) struct Survey {
    pub(super) path: PathBuf,
    pub(super) encoding: &'static Encoding,
    pub(super) patience: Patience,
    pub(super) table: Arc<Mutex<Table>>,
    /// New files that look like copies: since when, and how they were then.
    pub(super) suspects: HashMap<FileId, (Instant, Stamp)>,
}

/// What is found outside the input, around files that have left their paths.
#[derive(Default)]
struct Surroundings {
    by_folder: HashMap<PathBuf, HashMap<FileId, Found>>,
    /// Paths that a log has been rotated away from, and the time at which it was last written.
    vacated: Vec<(PathBuf, u64)>,
}

impl Surroundings {
    fn of(&mut self, path: &Path) -> &HashMap<FileId, Found> {
        self.by_folder
            .entry(search::home(path))
            .or_insert_with_key(|home| {
                let files = search::neighbours(home).into_iter();
                files.map(|file| (file.id, file)).collect()
            })
    }

    /// Files that came and went at those paths unseen, as with two rotations between two runs.
    fn passed_by(&mut self, table: &Mutex<Table>) -> Vec<Found> {
        let mut files = Vec::new();
        for (path, modified) in std::mem::take(&mut self.vacated) {
            let is_later = |file: &&Found| {
                file.stamp.modified > modified && copies::is_numbered_after(&file.path, &path)
            };
            files.extend(self.of(&path).values().filter(is_later).cloned());
        }
        if !files.is_empty() {
            let mut known = lock(table).files();
            files.retain(|file| file.stamp.length > 0 && known.insert(file.id));
            files.sort_by(|a, b| a.path.cmp(&b.path));
        }
        files
    }
}

impl Survey {
    /// Returns how long the part took that is the same each time.
    pub(super) fn run(&mut self) -> io::Result<Duration> {
        let start = Instant::now();
        let files = search::list(&self.path)?;
        let mut surroundings = Surroundings::default();
        let new = self.locate(files, &mut surroundings)?;
        let took = start.elapsed();
        let ids: HashSet<FileId> = new.iter().map(|file| file.id).collect();
        self.suspects.retain(|id, _| ids.contains(id));
        self.admit(&new)?;
        self.look_for_heirs(&mut surroundings);
        self.admit(&surroundings.passed_by(&self.table))?;
        self.conclude();
        Ok(took)
    }

    /// Finds each log's file. Returns the files that are no log's.
    fn locate(&self, mut files: Vec<Found>, around: &mut Surroundings) -> io::Result<Vec<Found>> {
        let mut unowned: HashMap<FileId, &Found> =
            files.iter().rev().map(|file| (file.id, file)).collect();
        let mut absent = Vec::new();
        for (&key, log) in &mut lock(&self.table).logs {
            if log.is_overwritten {
                log.misses += 1;
            } else if let Some(file) = unowned.remove(&log.file) {
                log.is_at(file);
            } else {
                absent.push((key, log.file, log.path.to_path_buf()));
            }
        }
        for (key, id, path) in absent {
            let file = Found::at(path.clone())?.filter(|file| file.id == id);
            let file = file.or_else(|| {
                let file = around.of(&path).get(&id)?.clone();
                around.vacated.push((path, file.stamp.modified));
                Some(file)
            });
            let mut table = lock(&self.table);
            // A copy is looked for only once the lane has closed, so the count starts then.
            let most = if table.is_open(key) { 1 } else { u32::MAX };
            match (table.logs.get_mut(&key), file) {
                (Some(log), Some(file)) => log.is_at(&file),
                (Some(log), None) => log.misses = most.min(log.misses + 1),
                (None, _) => {}
            }
        }
        let mut unowned: HashSet<FileId> = unowned.into_keys().collect();
        files.retain(|file| file.stamp.length > 0 && unowned.remove(&file.id));
        Ok(files)
    }

    /// Makes each new file a log, unless it carries on another or may be about to.
    fn admit(&mut self, new: &[Found]) -> io::Result<()> {
        if new.is_empty() {
            return Ok(());
        }
        let mut index = Index::new(&lock(&self.table), self.encoding);
        for file in new {
            let kinship = index.kinship(file, &self.table);
            match kinship.map_err(|error| about(&file.path, error))? {
                Kinship::Heir(key, log) => self.replace(key, *log),
                Kinship::Unsettled => {}
                Kinship::Twin if self.is_suspect(file) => {}
                Kinship::Twin | Kinship::None => {
                    let key = lock(&self.table).add(file);
                    index.add_unread(key, &file.path);
                }
            }
        }
        Ok(())
    }

    /// Rotation removes or truncates the original as soon as its copy is complete. A twin that has
    /// outlasted that is a file in its own right.
    fn is_suspect(&mut self, file: &Found) -> bool {
        let now = (Instant::now(), file.stamp);
        let suspect = self.suspects.entry(file.id).or_insert(now);
        if file.stamp.length > suspect.1.length + COPYING_BYTES {
            *suspect = now;
        }
        suspect.0.elapsed() < self.patience.quiet_after
    }

    /// A copy outside the input is read too, as it may have records that were not.
    fn look_for_heirs(&self, around: &mut Surroundings) {
        let table = lock(&self.table);
        let is_orphan = |(key, log): &(&Key, &Log)| log.misses > 0 && !table.is_open(**key);
        let orphans: Vec<(Key, Log)> = (table.logs.iter().filter(is_orphan))
            .map(|(key, log)| (*key, log.clone()))
            .collect();
        if orphans.is_empty() {
            return;
        }
        let mut owned = table.files();
        drop(table);
        let mut strangers = HashMap::new();
        for (key, orphan) in orphans {
            let files: &Vec<Found> =
                strangers
                    .entry(search::home(&orphan.path))
                    .or_insert_with(|| {
                        let files = around.of(&orphan.path).values();
                        files
                            .filter(|file| !owned.contains(&file.id))
                            .cloned()
                            .collect()
                    });
            let files = files.iter().filter(|file| !owned.contains(&file.id));
            match copies::heir_among(files, &orphan, self.encoding) {
                Some(heir) => {
                    owned.insert(heir.file);
                    around
                        .vacated
                        .push((orphan.path.to_path_buf(), heir.listed.modified));
                    self.replace(key, heir);
                }
                None if orphan.misses >= MISSES_UNTIL_GONE => {
                    let mut table = lock(&self.table);
                    table.logs.remove(&key);
                    table.gone.push(orphan);
                }
                None => {}
            }
        }
    }

    fn replace(&self, key: Key, heir: Log) {
        lock(&self.table).logs.insert(key, heir);
    }

    /// Queues the logs that have something new, the oldest first.
    fn conclude(&self) {
        let mut table = lock(&self.table);
        let mut due = Vec::new();
        for (&key, log) in &table.logs {
            if log.is_due(self.patience) && !table.is_open(key) {
                due.push((log.listed.modified, key));
            }
        }
        due.sort_unstable();
        table.due = due.into_iter().map(|(_, key)| key).collect();
    }
}
