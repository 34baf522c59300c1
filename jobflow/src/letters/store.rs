//! Finding and reading a job's stored letters.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::archive::{Archive, Closed};
use super::segment::read_segment;
use super::{DeadLetter, Filed};
use crate::place::{self, Folder};

/// The dead letters of one job, in a state folder or under an `s3://` prefix. They
/// can be read while the job runs.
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
    pub(super) archive: Arc<dyn Archive>,
    pub(super) is_unmasked: bool,
}

/// The letters that one run of one flow left.
#[derive(Clone, Debug)]
pub struct LetterRun {
    /// The flow's name.
    pub flow: String,
    /// The run's name, which is the time at which it started.
    pub name: String,
    pub(super) folder: PathBuf,
    is_unmasked: bool,
    pub(super) archive: Arc<dyn Archive>,
}

/// Dead letters could not be read or written.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action} dead letters at {}", path.display())]
pub struct StoreError {
    action: &'static str,
    path: PathBuf,
    pub(super) source: io::Error,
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
        let archive: Arc<dyn Archive> = match crate::s3::Address::is_meant(&state) {
            #[cfg(feature = "s3")]
            true => Arc::new(super::pieces::Pieces::default()),
            _ => Arc::new(Folder),
        };
        LetterStore {
            state,
            job,
            archive,
            is_unmasked: false,
        }
    }

    /// Has the letters that are read from here on show their [masked](crate::Masked) values.
    #[must_use]
    pub fn unmask(mut self, is_unmasked: bool) -> Self {
        self.is_unmasked = is_unmasked;
        self
    }

    /// Each flow's latest run and its earlier runs that left letters, by flow and then oldest first.
    pub fn runs(&self) -> Result<Vec<LetterRun>, StoreError> {
        let mut runs = Vec::new();
        let folder = self.state.join(&self.job);
        let flows = place::of(&folder).and_then(|place| place.names(&folder));
        for flow in flows.map_err(StoreError::reading(&folder))? {
            runs.extend(self.runs_of(&flow)?);
        }
        Ok(runs)
    }

    /// The letter with this id, in any run, unless it has been redriven or discarded.
    pub fn find(&self, id: &str) -> Result<Option<DeadLetter>, StoreError> {
        let segment = id.split('-').next().unwrap_or(id);
        for run in self.runs()? {
            if let Some(closed) = run.segments()?.into_iter().find(|it| it.0 == segment) {
                let resolved = run.resolved()?;
                let found = read_segment(&run.folder, closed, self.is_unmasked)
                    .find(|letter| letter.as_ref().map_or(true, |letter| letter.id() == id))
                    .transpose()?
                    .filter(|letter| !resolved.contains(&letter.header.segment, letter.number));
                return Ok(found.and_then(Filed::into_letter));
            }
        }
        Ok(None)
    }

    pub(crate) fn runs_of(&self, flow: &str) -> Result<Vec<LetterRun>, StoreError> {
        let folder = self.runs_folder(flow);
        let names = (self.archive.runs(&folder)).map_err(StoreError::reading(&folder))?;
        Ok(names.into_iter().map(|name| self.run(flow, name)).collect())
    }

    pub(crate) fn run(&self, flow: &str, name: String) -> LetterRun {
        LetterRun {
            folder: self.runs_folder(flow).join(&name),
            archive: self.archive.clone(),
            is_unmasked: self.is_unmasked,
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

    /// Some of them, if reading more would hold up a start.
    pub(crate) fn at_a_glance(&self) -> impl Iterator<Item = DeadLetter> + use<> {
        let letters = self.unresolved_in(self.archive.segments_at_a_glance());
        letters.flatten().filter_map(Filed::into_letter)
    }

    pub(super) fn segments(&self) -> Result<Vec<Closed>, StoreError> {
        (self.archive.segments(&self.folder)).map_err(StoreError::reading(&self.folder))
    }

    pub(super) fn unresolved(&self) -> impl Iterator<Item = Result<Filed, StoreError>> + use<> {
        self.unresolved_in(usize::MAX)
    }

    fn unresolved_in(
        &self,
        most_segments: usize,
    ) -> impl Iterator<Item = Result<Filed, StoreError>> + use<> {
        let (folder, is_unmasked) = (self.folder.clone(), self.is_unmasked);
        let listed = self.segments().and_then(|all| Ok((all, self.resolved()?)));
        let ((segments, resolved), error) = match listed {
            Ok(listed) => (listed, None),
            Err(error) => (Default::default(), Some(Err(error))),
        };
        let is_resolved =
            move |letter: &Filed| resolved.contains(&letter.header.segment, letter.number);
        let letters = (segments.into_iter().take(most_segments))
            .flat_map(move |closed| read_segment(&folder, closed, is_unmasked));
        error
            .into_iter()
            .chain(letters.filter(move |letter| !letter.as_ref().is_ok_and(&is_resolved)))
    }

    /// Another run of the same flow.
    pub(crate) fn sibling(&self, name: &str) -> LetterRun {
        LetterRun {
            name: name.to_owned(),
            folder: self.folder.with_file_name(name),
            ..self.clone()
        }
    }
}
