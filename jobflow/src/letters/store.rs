//! Finding and reading a job's stored letters.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::format::EXTENSION;
use super::segment::read_segment;
use super::{DeadLetter, Filed};

/// The dead letters of one job, in a state folder. They can be read while the job runs.
///
/// ```no_run
/// use jobflow::LetterStore;
///
/// for run in LetterStore::new(".jobflow", "payments").runs()? {
///     for letter in run.letters() {
///         println!("{}", letter?.failure);
///     }
/// }
/// # Ok::<(), jobflow::StoreError>(())
/// ```
#[derive(Clone, Debug)]
pub struct LetterStore {
    pub(crate) state: PathBuf,
    pub(crate) job: String,
}

/// The letters that one run of one flow left.
#[derive(Clone, Debug)]
pub struct LetterRun {
    /// The flow's name.
    pub flow: String,
    /// The run's name, which is the time at which it started.
    pub name: String,
    pub(super) folder: PathBuf,
}

/// Dead letters could not be read or written.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action} dead letters at {}", path.display())]
pub struct StoreError {
    action: &'static str,
    path: PathBuf,
    source: io::Error,
}

impl StoreError {
    pub(crate) fn reading(path: &Path) -> impl Fn(io::Error) -> Self {
        Self::of("read", path)
    }

    pub(crate) fn writing(path: &Path) -> impl Fn(io::Error) -> Self {
        Self::of("write", path)
    }

    fn of(action: &'static str, path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| StoreError {
            action,
            path: path.to_owned(),
            source,
        }
    }
}

impl LetterStore {
    /// The letters of the job named `job` under `state`. Nothing is read yet.
    pub fn new(state: impl AsRef<Path>, job: &str) -> Self {
        let (state, job) = (state.as_ref().to_owned(), job.to_owned());
        LetterStore { state, job }
    }

    /// Each flow's latest run and its earlier runs that left letters, by flow and then oldest first.
    pub fn runs(&self) -> Result<Vec<LetterRun>, StoreError> {
        let mut runs = Vec::new();
        for flow in names_in(&self.state.join(&self.job))? {
            runs.extend(self.runs_of(&flow)?);
        }
        Ok(runs)
    }

    /// The letter with this id, in any run, unless it has been redriven or discarded.
    pub fn find(&self, id: &str) -> Result<Option<DeadLetter>, StoreError> {
        let file = format!("{}.{EXTENSION}", id.split('-').next().unwrap_or(id));
        for run in self.runs()? {
            if names_in(&run.folder)?.contains(&file) {
                let resolved = run.resolved()?;
                let found = read_segment(run.folder.join(&file))
                    .find(|letter| letter.as_ref().map_or(true, |letter| letter.id() == id))
                    .transpose()?
                    .filter(|letter| !resolved.contains(&letter.header.segment, letter.number));
                return Ok(found.and_then(Filed::into_letter));
            }
        }
        Ok(None)
    }

    pub(crate) fn runs_of(&self, flow: &str) -> Result<Vec<LetterRun>, StoreError> {
        let names = names_in(&self.runs_folder(flow))?;
        Ok(names.into_iter().map(|name| self.run(flow, name)).collect())
    }

    pub(crate) fn run(&self, flow: &str, name: String) -> LetterRun {
        LetterRun {
            folder: self.runs_folder(flow).join(&name),
            flow: flow.to_owned(),
            name,
        }
    }

    fn runs_folder(&self, flow: &str) -> PathBuf {
        self.folder_of(flow).join("letters")
    }

    /// All of the flow's state is in it.
    pub(crate) fn folder_of(&self, flow: &str) -> PathBuf {
        self.state.join(&self.job).join(flow)
    }
}

impl LetterRun {
    /// Reads the letters one at a time, without those that have been redriven or discarded. Those of
    /// one subtask come in the order in which they failed. A damaged file gives one error, and the
    /// other files follow.
    pub fn letters(&self) -> impl Iterator<Item = Result<DeadLetter, StoreError>> + use<> {
        (self.unresolved()).filter_map(|letter| letter.map(Filed::into_letter).transpose())
    }

    pub(super) fn unresolved(&self) -> impl Iterator<Item = Result<Filed, StoreError>> + use<> {
        let folder = self.folder.clone();
        let listed = names_in(&folder).and_then(|names| Ok((names, self.resolved()?)));
        let ((names, resolved), error) = match listed {
            Ok(listed) => (listed, None),
            Err(error) => (Default::default(), Some(Err(error))),
        };
        let segments = names
            .into_iter()
            .map(move |name| folder.join(name))
            .filter(|path| path.extension().is_some_and(|found| found == EXTENSION));
        let is_resolved =
            move |letter: &Filed| resolved.contains(&letter.header.segment, letter.number);
        let letters = segments.flat_map(read_segment);
        error
            .into_iter()
            .chain(letters.filter(move |letter| !letter.as_ref().is_ok_and(&is_resolved)))
    }

    /// Another run of the same flow.
    pub(crate) fn sibling(&self, name: &str) -> LetterRun {
        LetterRun {
            flow: self.flow.clone(),
            name: name.to_owned(),
            folder: self.folder.with_file_name(name),
        }
    }
}

/// Sorted. What is not a folder has none.
pub(super) fn names_in(folder: &Path) -> Result<Vec<String>, StoreError> {
    let list = || -> io::Result<Vec<String>> {
        let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
        fs::read_dir(folder)?.map(|entry| entry.map(name)).collect()
    };
    let mut names = match list() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Vec::new()
        }
        names => names.map_err(StoreError::reading(folder))?,
    };
    names.sort();
    Ok(names)
}
