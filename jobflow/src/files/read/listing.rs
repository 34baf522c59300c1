//! Which files a path stands for.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::cannot_read;
use crate::connector::ConnectorError;
use crate::files::claims::{Claim, is_hidden, real_path};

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
    let pattern = path.to_str().filter(|text| text.contains(['*', '?', '[']));
    match pattern {
        // A name that exists is taken as it is, whatever characters it has.
        Some(pattern) if !path.exists() => listing.add_matches(pattern)?,
        _ => listing.add(path)?,
    }
    Ok(listing)
}

impl Listing {
    fn add_matches(&mut self, pattern: &str) -> Result<(), ConnectorError> {
        let options = glob::MatchOptions {
            require_literal_leading_dot: true,
            ..glob::MatchOptions::new()
        };
        let matches = glob::glob_with(pattern, options);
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
        let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
        let is_shown =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || !is_hidden(entry.file_name());
        for entry in walk.into_iter().filter_entry(is_shown) {
            match entry {
                Ok(entry) if entry.file_type().is_file() => self.add_file(entry.path()),
                Ok(_) => {}
                // Editors lock a file with a hidden link that leads nowhere.
                Err(error) if error.depth() > 0 && is_about_hidden(&error) => {}
                Err(error) => return Err(cannot_read(folder.display(), error)),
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
