//! What this process's sources are reading, so that no other connector gets in their way.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use super::read::listing::MATCHING;
use crate::sync::lock;

static CLAIMS: Mutex<Vec<Weak<Claim>>> = Mutex::new(Vec::new());

/// The inputs of one source, by their [real](real_path) paths.
#[derive(Default)]
pub(super) struct Claim {
    pub(super) folders: Vec<PathBuf>,
    pub(super) files: Vec<PathBuf>,
    pub(super) pipes: Vec<PathBuf>,
    /// A glob that is followed, and so takes in files that are yet to be written.
    pub(super) pattern: Option<glob::Pattern>,
}

impl Claim {
    /// The claim holds until the result is dropped. `None` if another source has one of the pipes.
    pub(super) fn stake(self) -> Option<Arc<Claim>> {
        let mut claims = lock(&CLAIMS);
        claims.retain(|claim| claim.strong_count() > 0);
        let shares_a_pipe =
            |other: Arc<Claim>| self.pipes.iter().any(|pipe| other.pipes.contains(pipe));
        if claims.iter().filter_map(Weak::upgrade).any(shares_a_pipe) {
            return None;
        }
        let claim = Arc::new(self);
        claims.push(Arc::downgrade(&claim));
        Some(claim)
    }
}

/// An input that takes in `folder`, or that is one of the parts below it.
pub(super) fn input_from(folder: &Path, is_part: impl Fn(&Path) -> bool) -> Option<PathBuf> {
    let folder = real_path(folder);
    let takes_in = |input: &&PathBuf| {
        let below = folder.strip_prefix(input);
        below.is_ok_and(|below| !below.iter().any(is_hidden))
    };
    let is_output = |file: &&PathBuf| file.strip_prefix(&folder).is_ok_and(&is_part);
    let takes_parts = |pattern: &&glob::Pattern| {
        let endings = ["txt", "jsonl", "csv"].into_iter();
        let mut parts = endings.flat_map(|ending| {
            ["", ".gz", ".zst"].map(|packing| format!("part-0.{ending}{packing}"))
        });
        parts.any(|part| pattern.matches_path_with(&folder.join(part), MATCHING))
    };
    let claims = lock(&CLAIMS);
    claims.iter().filter_map(Weak::upgrade).find_map(|claim| {
        let pattern = claim.pattern.as_ref().filter(takes_parts);
        let folder = claim.folders.iter().find(takes_in);
        let input = folder.or(claim.files.iter().find(is_output)).cloned();
        input.or(pattern.map(|pattern| pattern.as_str().into()))
    })
}

/// One spelling for all the paths to a file, which need not exist yet.
pub(super) fn real_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolved = path.ancestors().find_map(|known| {
        let mut real = known.canonicalize().ok()?;
        real.extend(path.strip_prefix(known).ok()?);
        Some(real)
    });
    resolved.unwrap_or(path)
}

pub(super) fn is_hidden(name: &std::ffi::OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}
