//! Finding and reading a job's stored letters.

use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind};
use std::iter;
use std::path::{Path, PathBuf};

use super::DeadLetter;
use super::format::{self, EXTENSION, Header};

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
    folder: PathBuf,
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
    fn reading(path: &Path) -> impl Fn(io::Error) -> Self {
        Self::of("read", path)
    }

    pub(super) fn writing(path: &Path) -> impl Fn(io::Error) -> Self {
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
        let folder = state.as_ref().join(job);
        LetterStore { folder }
    }

    /// Each flow's latest run and its earlier runs that left letters, by flow and then oldest first.
    pub fn runs(&self) -> Result<Vec<LetterRun>, StoreError> {
        let mut runs = Vec::new();
        for flow in names_in(&self.folder)? {
            runs.extend(self.runs_of(&flow)?);
        }
        Ok(runs)
    }

    /// The letter with this id, in any run.
    pub fn find(&self, id: &str) -> Result<Option<DeadLetter>, StoreError> {
        let file = format!("{}.{EXTENSION}", id.split('-').next().unwrap_or(id));
        for run in self.runs()? {
            if names_in(&run.folder)?.contains(&file) {
                return read_segment(run.folder.join(&file))
                    .find(|letter| letter.as_ref().map_or(true, |letter| letter.id == id))
                    .transpose();
            }
        }
        Ok(None)
    }

    pub(super) fn runs_of(&self, flow: &str) -> Result<Vec<LetterRun>, StoreError> {
        let names = names_in(&self.runs_folder(flow))?;
        Ok(names.into_iter().map(|name| self.run(flow, name)).collect())
    }

    pub(super) fn run(&self, flow: &str, name: String) -> LetterRun {
        LetterRun {
            folder: self.runs_folder(flow).join(&name),
            flow: flow.to_owned(),
            name,
        }
    }

    fn runs_folder(&self, flow: &str) -> PathBuf {
        self.folder.join(flow).join("letters")
    }
}

impl LetterRun {
    /// Reads the letters one at a time. Those of one subtask come in the order in which they failed.
    /// A damaged file gives one error, and the other files follow.
    pub fn letters(&self) -> impl Iterator<Item = Result<DeadLetter, StoreError>> + use<> {
        let folder = self.folder.clone();
        let (names, error) = match names_in(&folder) {
            Ok(names) => (names, None),
            Err(error) => (Vec::new(), Some(Err(error))),
        };
        let segments = names
            .into_iter()
            .map(move |name| folder.join(name))
            .filter(|path| path.extension().is_some_and(|found| found == EXTENSION));
        error.into_iter().chain(segments.flat_map(read_segment))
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

fn read_segment(path: PathBuf) -> impl Iterator<Item = Result<DeadLetter, StoreError>> {
    let mut segment = Some(Segment::open(&path));
    iter::from_fn(move || {
        let mut step = || -> io::Result<Option<DeadLetter>> {
            let Some(mut open) = segment.take().transpose()?.flatten() else {
                return Ok(None);
            };
            let letter = open.next()?;
            segment = letter.is_some().then_some(Ok(Some(open)));
            Ok(letter)
        };
        step().map_err(StoreError::reading(&path)).transpose()
    })
}

struct Segment {
    input: BufReader<File>,
    header: Header,
    letters: u64,
}

impl Segment {
    fn open(path: &Path) -> io::Result<Option<Self>> {
        let mut input = BufReader::new(File::open(path)?);
        Ok(format::read_start(&mut input)?.map(|header| Segment {
            input,
            header,
            letters: 0,
        }))
    }

    fn next(&mut self) -> io::Result<Option<DeadLetter>> {
        let Some(entry) = format::read_frame(&mut self.input)? else {
            return Ok(None);
        };
        self.letters += 1;
        DeadLetter::assemble(&self.header, self.letters, entry)
            .map(Some)
            .ok_or_else(|| format::invalid("it is damaged: a letter names no operator"))
    }
}
