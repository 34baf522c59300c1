//! Which files a path stands for.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::cannot_read;
use crate::connector::ConnectorError;
use crate::files::claims::{Claim, is_hidden, real_path};

pub(crate) const WILDCARDS: [char; 3] = ['*', '?', '['];

pub(crate) const MATCHING: glob::MatchOptions = glob::MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

/// Inputs as the user spelled them, in order of name, each once.
#[derive(Default)]
pub(super) struct Listing {
    pub(super) files: Vec<PathBuf>,
    pub(super) pipes: Vec<PathBuf>,
    pub(super) claim: Claim,
    seen: HashSet<PathBuf>,
}

pub(super) fn list(path: &Path) -> Result<Listing, ConnectorError> {
    let mut listing = Listing::default();
    match pattern_in(path) {
        Some(pattern) => listing.add_matches(pattern)?,
        None => listing.add(path)?,
    }
    Ok(listing)
}

/// A name that exists is taken as it is, whatever characters it has.
pub(crate) fn pattern_in(path: &Path) -> Option<&str> {
    path.to_str()
        .filter(|text| text.contains(WILDCARDS) && !path.exists())
}

/// What is in a folder and its subfolders, unless it is hidden.
pub(crate) fn walk(folder: &Path) -> impl Iterator<Item = walkdir::Result<DirEntry>> {
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
    let is_shown = |entry: &DirEntry| entry.depth() == 0 || !is_hidden(entry.file_name());
    // Editors lock a file with a hidden link that leads nowhere.
    let is_harmless = |error: &walkdir::Error| error.depth() > 0 && is_about_hidden(error);
    (walk.into_iter().filter_entry(is_shown))
        .filter(move |entry| !entry.as_ref().is_err_and(is_harmless))
}

impl Listing {
    fn add_matches(&mut self, pattern: &str) -> Result<(), ConnectorError> {
        let matches = glob::glob_with(pattern, MATCHING);
        for path in matches.map_err(|error| cannot_read(pattern, error))? {
            self.add(&path.map_err(|error| cannot_read(pattern, error))?)?;
        }
        if self.seen.is_empty() {
            return Err(cannot_read(pattern, "no file matches this pattern"));
        }
        Ok(())
    }

    fn add(&mut self, path: &Path) -> Result<(), ConnectorError> {
        let metadata = path.metadata().map_err(|error| match error.kind() {
            ErrorKind::NotFound => cannot_read(path.display(), "there is no such file or folder"),
            _ => cannot_read(path.display(), error),
        })?;
        if metadata.is_dir() {
            return self.add_folder(path);
        }
        if metadata.is_file() {
            self.add_file(path);
        } else if self.seen.insert(real_path(path)) {
            self.claim.pipes.push(real_path(path));
            self.pipes.push(path.to_owned());
        }
        Ok(())
    }

    fn add_folder(&mut self, folder: &Path) -> Result<(), ConnectorError> {
        self.claim.folders.push(real_path(folder));
        for entry in walk(folder) {
            let entry = entry.map_err(|error| cannot_read(folder.display(), error))?;
            if entry.file_type().is_file() {
                self.add_file(entry.path());
            }
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path) {
        let real = real_path(path);
        if self.seen.insert(real.clone()) {
            self.claim.files.push(real);
            self.files.push(path.to_owned());
        }
    }
}

fn is_about_hidden(error: &walkdir::Error) -> bool {
    let name = error.path().and_then(Path::file_name);
    name.is_some_and(is_hidden)
}
