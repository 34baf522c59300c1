//! Telling a copy of a log, compressed or not, from a new one.
//!
//! Rotation makes the copy first, and then truncates or deletes the original. So a file that has a
//! log's text is its twin while the original is intact, and its heir after that.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::io;
use std::path::Path;
use std::sync::Mutex;

use encoding_rs::Encoding;

use super::bookmark::{Content, Fit, Sample};
use super::identity::Stamp;
use super::search::{Found, content};
use super::table::{Key, Log, Table};
use crate::sync::lock;

/// How much of two files is compared to see whether they are twins.
const HEAD_BYTES: usize = 64 << 10;

/// Less text than this may well be written twice, so a copy of it must also have a like name.
const TELLING_BYTES: u64 = 4096;

/// All files may start with the same line. Only this many, the latest, are compared with a new one.
const MOST_COMPARED: usize = 8;

pub(super) enum Kinship {
    None,
    Twin,
    /// It cannot be told until a lane has closed, or the file has been found again.
    Unsettled,
    /// With the log as it is in that file.
    Heir(Key, Box<Log>),
}

/// Finds the logs that a file could be a copy of, without going through them all.
pub(super) struct Index {
    encoding: &'static Encoding,
    by_first_line: HashMap<Sample, Vec<Key>>,
    /// The offsets and lengths of those lines.
    spans: HashSet<(usize, usize)>,
    /// Those of which no record has been read.
    by_name: HashMap<Vec<u8>, Key>,
}

impl Index {
    pub(super) fn new(table: &Table, encoding: &'static Encoding) -> Self {
        let mut index = Index {
            encoding,
            by_first_line: HashMap::new(),
            spans: HashSet::new(),
            by_name: HashMap::new(),
        };
        for (&key, log) in &table.logs {
            let Some(first @ Sample(offset, length, _)) = log.bookmark.first else {
                index.add_unread(key, &log.path);
                continue;
            };
            index.spans.insert((offset as usize, length));
            index.by_first_line.entry(first).or_default().push(key);
        }
        index
    }

    pub(super) fn add_unread(&mut self, key: Key, path: &Path) {
        self.by_name.insert(name(path).to_vec(), key);
    }

    pub(super) fn kinship(&self, file: &Found, table: &Mutex<Table>) -> io::Result<Kinship> {
        let own_name = name(&file.path);
        let starts = (1..own_name.len()).map(|length| &own_name[..length]);
        let mut keys: Vec<Key> = starts
            .flat_map(|name| self.by_name.get(name))
            .copied()
            .collect();
        if keys.is_empty() && self.spans.is_empty() {
            return Ok(Kinship::None);
        }
        let copy = match content(&file.path, file.id, self.encoding) {
            Ok(Some(copy)) => copy,
            Ok(None) => return Ok(Kinship::Unsettled),
            // Tools give a copy its owner last. If this stays so, a lane will say it.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                return Ok(Kinship::Twin);
            }
            Err(error) => return Err(error),
        };
        let ends = self.spans.iter().map(|(offset, length)| offset + length);
        let head = copy.read(0, ends.fold(HEAD_BYTES, usize::max))?;
        for &(offset, length) in &self.spans {
            let line = head.bytes.get(offset..offset + length);
            let sample = line.map(|line| Sample::new(offset as u64, line));
            keys.extend(
                sample
                    .and_then(|sample| self.by_first_line.get(&sample))
                    .into_iter()
                    .flatten(),
            );
        }
        let mut kinship = match head.is_cut_short {
            true => Kinship::Twin,
            false => Kinship::None,
        };
        let logs = likeliest(&keys, file, &lock(table));
        for (key, log, is_open) in logs {
            if log.has_file() {
                match (self.compare(&log, &head.bytes)?, &kinship) {
                    (Kinship::None, _) | (_, Kinship::Unsettled) => {}
                    (closer, _) => kinship = closer,
                }
            } else if let Some(heir) = heir(&log, file, &copy)? {
                return Ok(match is_open {
                    true => Kinship::Unsettled,
                    false => Kinship::Heir(key, Box::new(heir)),
                });
            } else if is_open {
                kinship = Kinship::Unsettled;
            }
        }
        Ok(kinship)
    }

    /// With a log that had its file when it was last looked for.
    fn compare(&self, log: &Log, head: &[u8]) -> io::Result<Kinship> {
        let original = match content(&log.path, log.file, self.encoding) {
            Ok(Some(original)) => original,
            Ok(None) => return Ok(Kinship::Unsettled),
            Err(_) => return Ok(Kinship::None),
        };
        if original.read(0, head.len())?.bytes == head {
            return Ok(Kinship::Twin);
        }
        // Looked at last, as the file may be truncated at any moment.
        let metadata = original.file.metadata()?;
        let is_unchanged = log
            .closed
            .is_some_and(|(stamp, _)| stamp == Stamp::of(&metadata));
        let is_intact = is_unchanged || matches!(log.bookmark.fit(&original)?, Fit::Whole(_));
        Ok(if is_intact {
            Kinship::None
        } else {
            Kinship::Unsettled
        })
    }
}

/// Those that have lost their files, and the latest of the others. With whether each is open.
fn likeliest(keys: &[Key], file: &Found, table: &Table) -> Vec<(Key, Log, bool)> {
    let logs = keys
        .iter()
        .filter_map(|key| Some((*key, table.logs.get(key)?)));
    let may_be_copy = |(_, log): &(Key, &Log)| {
        log.file != file.id
            && (log.bookmark.place.offset >= TELLING_BYTES || is_named_after(&file.path, log))
    };
    let mut logs: Vec<(Key, &Log)> = logs.filter(may_be_copy).collect();
    logs.sort_by_key(|(_, log)| (log.has_file(), Reverse(log.listed.modified)));
    logs.truncate(logs.partition_point(|(_, log)| !log.has_file()) + MOST_COMPARED);
    let logs = logs.into_iter();
    logs.map(|(key, log)| (key, log.clone(), table.is_open(key)))
        .collect()
}

/// For files that need not be input, and so may not be readable.
pub(super) fn heir_among<'a>(
    files: impl Iterator<Item = &'a Found>,
    orphan: &Log,
    encoding: &'static Encoding,
) -> Option<Log> {
    orphan.bookmark.first?;
    let named = files.filter(|file| is_named_after(&file.path, orphan));
    let heirs = named.filter_map(|file| {
        let copy = content(&file.path, file.id, encoding).ok()??;
        let is_whole = matches!(orphan.bookmark.fit(&copy), Ok(Fit::Whole(_)));
        is_whole.then_some(file)
    });
    let latest = heirs.max_by_key(|file| file.stamp.modified)?;
    Some(Log::new(latest, orphan.bookmark))
}

fn heir(orphan: &Log, file: &Found, copy: &Content<'_>) -> io::Result<Option<Log>> {
    Ok(match orphan.bookmark.fit(copy)? {
        Fit::Whole(_) => Some(Log::new(file, orphan.bookmark)),
        // More was written, and read, between the copying and the truncating.
        Fit::Start(end) if orphan.is_overwritten => {
            Some(Log::new(file, orphan.bookmark.moved_back(end, copy)?))
        }
        Fit::Start(_) | Fit::Other => None,
    })
}

/// As `app.log.1`, `app.log.2.gz` and `app-monday.log` are after `app.log`.
fn is_named_after(path: &Path, log: &Log) -> bool {
    let stem = log.path.file_prefix().unwrap_or_default();
    memchr::memmem::find(name(path), stem.as_encoded_bytes()).is_some()
}

/// As `app.log.1` and `app.log-20270104.gz` are after `app.log`.
pub(super) fn is_numbered_after(path: &Path, original: &Path) -> bool {
    let Some(rest) = name(path).strip_prefix(name(original)) else {
        return false;
    };
    let number = rest.strip_suffix(b".gz").or(rest.strip_suffix(b".zst"));
    let is_separator = |byte: &u8| b".-_".contains(byte);
    matches!(number.unwrap_or(rest), [first, number @ ..] if is_separator(first)
        && number.iter().all(|byte| byte.is_ascii_digit() || is_separator(byte)))
}

fn name(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_encoded_bytes()
}
