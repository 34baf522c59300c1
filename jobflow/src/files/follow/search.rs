//! Looking for files, any of which may go away in the middle of that.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use walkdir::WalkDir;

use super::bookmark::Content;
use super::identity::{FileId, Stamp};
use crate::files::claims::{Claim, real_path};
use crate::files::read::listing::{MATCHING, WILDCARDS, pattern_in, walk};

#[derive(Clone)]
pub(super) struct Found {
    pub(super) path: PathBuf,
    pub(super) id: FileId,
    pub(super) stamp: Stamp,
}

impl Found {
    pub(super) fn at(path: PathBuf) -> io::Result<Option<Found>> {
        let metadata = unless_missing(path.metadata()).map_err(|error| about(&path, error))?;
        let file = metadata.filter(|metadata| metadata.is_file());
        Ok(file.map(|metadata| Found {
            path,
            id: FileId::of(&metadata),
            stamp: Stamp::of(&metadata),
        }))
    }
}

/// `None` if the path no longer leads to that file.
pub(super) fn content<'a>(
    path: &'a Path,
    id: FileId,
    encoding: &'static Encoding,
) -> io::Result<Option<Content<'a>>> {
    Ok(match unless_missing(File::open(path))? {
        Some(file) if FileId::of(&file.metadata()?) == id => Some(Content {
            file,
            path,
            encoding,
        }),
        _ => None,
    })
}

/// Checks that the path can be followed, and says what it may come to stand for.
pub(super) fn claim(path: &Path) -> io::Result<Claim> {
    let folder = base(path)?;
    let mut claim = Claim::default();
    if let Some(pattern) = pattern_in(path) {
        glob::Pattern::new(pattern).map_err(io::Error::other)?;
        let real = glob::Pattern::escape(&real_path(folder).to_string_lossy());
        let pattern = Path::new(&real).join(path.strip_prefix(folder).unwrap_or(path));
        claim.pattern = glob::Pattern::new(&pattern.to_string_lossy()).ok();
    } else if path.exists() && !path.is_dir() && !path.is_file() {
        let reason = "only files can be followed; a pipe is read as it fills without `follow`";
        return Err(io::Error::other(reason));
    } else {
        claim.folders.push(real_path(path));
        claim.files.push(real_path(path));
    }
    Ok(claim)
}

/// The folder in which the path is to appear. Its absence is a mistake or an outage, and does not
/// mean that the files have been deleted.
fn base(path: &Path) -> io::Result<&Path> {
    let is_pattern = |path: &&Path| path.to_string_lossy().contains(WILDCARDS) && !path.exists();
    let mut folders = path.ancestors().skip(1).skip_while(is_pattern);
    let folder = or_here(folders.next().unwrap_or(path));
    if !folder.is_dir() {
        let reason = format!("there is no folder {}", folder.display());
        return Err(io::Error::other(reason));
    }
    Ok(folder)
}

/// The files that a path stands for now, in order of name.
pub(super) fn list(path: &Path) -> io::Result<Vec<Found>> {
    let mut files = Vec::new();
    match pattern_in(path) {
        None => add(path.to_owned(), &mut files)?,
        Some(pattern) => {
            for path in glob::glob_with(pattern, MATCHING).map_err(io::Error::other)? {
                match path {
                    Ok(path) => add(path, &mut files)?,
                    Err(error) if error.error().kind() == ErrorKind::NotFound => {}
                    Err(error) => return Err(io::Error::other(error)),
                }
            }
        }
    }
    base(path)?;
    Ok(files)
}

fn add(path: PathBuf, files: &mut Vec<Found>) -> io::Result<()> {
    if let Some(file) = Found::at(path.clone())? {
        files.push(file);
    } else if path.is_dir() {
        for entry in walk(&path) {
            match entry {
                Ok(entry) => files.extend(Found::at(entry.into_path())?),
                Err(error)
                    if error.io_error().map(io::Error::kind) == Some(ErrorKind::NotFound) => {}
                Err(error) => return Err(io::Error::other(error)),
            }
        }
    }
    Ok(())
}

/// The folder in which rotation puts the file at this path, or in one of whose subfolders.
pub(super) fn home(path: &Path) -> PathBuf {
    let real = path.is_symlink().then(|| real_path(path));
    or_here(real.as_deref().unwrap_or(path).parent().unwrap_or(path)).to_owned()
}

/// The files in a [`home`]. They need not be input, so what cannot be looked at is left out.
pub(super) fn neighbours(home: &Path) -> Vec<Found> {
    let entries = WalkDir::new(home).max_depth(2).into_iter().flatten();
    let files = entries.map(|entry| Found::at(entry.into_path()));
    files.flatten().flatten().collect()
}

fn or_here(folder: &Path) -> &Path {
    match folder.as_os_str().is_empty() {
        true => Path::new("."),
        false => folder,
    }
}

fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}

pub(super) fn about(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
