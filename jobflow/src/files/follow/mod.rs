//! Following files as they grow, are rotated and go away.
//!
//! All that is known of the files is in one [`table`], which is the position of the [`scout`] split.
//! A thread keeps the table up with the disk: [`search`] finds the files, and [`survey`] and
//! [`copies`] work out which is which. A file that has something new is opened as a split of its
//! own, a [`lane`], for the sake of its watermark; its thread, in [`tail`], reads it until it is quiet.

mod bookmark;
mod copies;
mod growing;
mod identity;
mod lane;
mod scout;
mod search;
mod survey;
mod table;
mod tail;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::read::open::open;
use super::read::{cannot_read, check, decode_again_with};
use super::{Files, Format, Inputs, Lines, Options, input_options};
use crate::connector::{ConnectorError, DecodeAgain, Emitter, Reader, Source, Status, Subtask};
use crate::s3::Address;
use crate::sync::lock;
use crate::time::secs;
use identity::Patience;
use lane::Lane;
use scout::Scout;
use table::{Headers, Key, Table};

/// A source that reads files as they are written, and never ends. See [`Files::follow`].
pub struct Follow<F = Lines> {
    path: PathBuf,
    options: Options<F>,
    patience: Patience,
    inputs: Inputs,
    table: Arc<Mutex<Table>>,
}

impl<F> Files<F> {
    /// Reads what is there, and then what is appended and each new file, for as long as the job runs.
    ///
    /// Each record is read once, also when its file is renamed, copied and truncated, or compressed,
    /// and when that happens between two runs. A line is read once it has its ending.
    ///
    /// ```no_run
    /// # jobflow::__doc_flow!(|env| {
    /// let lines = env.source(Files::lines("/var/log/shop/*.log").follow());
    /// lines.filter(|line| line.contains("ERROR")).print();
    /// # });
    /// ```
    pub fn follow(self) -> Follow<F> {
        let patience = Patience {
            quiet_after: secs(10),
            finished_after: Duration::MAX,
        };
        Follow::new(self.path, self.options, patience)
    }
}

impl<F> Follow<F> {
    fn new(path: PathBuf, options: Options<F>, patience: Patience) -> Self {
        Follow {
            path,
            options,
            patience,
            inputs: Inputs::default(),
            table: Arc::default(),
        }
    }

    /// A file that has not changed for this long, by default 10 s, is closed and holds no watermark
    /// back. It is opened again when it changes.
    pub fn quiet_after(mut self, time: Duration) -> Self {
        self.patience.quiet_after = time;
        self
    }

    /// A file that has not changed for this long is taken to be complete, so its last line is read
    /// even with no ending. By default none is, as a writer may pause in the middle of a line.
    pub fn finished_after(mut self, time: Duration) -> Self {
        self.patience.finished_after = time;
        self
    }
}

input_options!(Follow);

impl<F: Clone> Clone for Follow<F> {
    fn clone(&self) -> Self {
        Follow::new(self.path.clone(), self.options.clone(), self.patience)
    }
}

/// The position of a [`Follow`], or a file that it has open.
#[derive(Serialize, Deserialize)]
pub struct FollowSplit(Part);

#[derive(Serialize, Deserialize)]
enum Part {
    Scout(Box<Table>),
    /// Its position is in the table.
    Lane(Key, String),
}

impl<F: Format> Follow<F> {
    fn prepare(&self) -> Result<(), ConnectorError> {
        check(&self.options)?;
        if Address::is_meant(&self.path) {
            let reason =
                "`follow` is for files on a disk; objects in S3 can be read once, without it";
            return Err(cannot_read(self.path.display(), reason));
        }
        let claim = search::claim(&self.path);
        let claim = claim.map_err(|error| cannot_read(self.path.display(), error))?;
        self.inputs.stake(claim, self.path.display())
    }

    /// Refuses a file that is there at the start and does not fit, as a bounded source would. One
    /// that is not yet quiet may be short of its header.
    fn check_files(&self) -> Result<(), ConnectorError> {
        let files = search::list(&self.path);
        for file in files.map_err(|error| cannot_read(self.path.display(), error))? {
            if file.stamp.age() >= self.patience.quiet_after
                && let Err(error) = self.decoder_of(&file.path)
                && error.kind() != std::io::ErrorKind::NotFound
            {
                return Err(cannot_read(file.path.display(), error));
            }
        }
        Ok(())
    }

    fn decoder_of(&self, path: &Path) -> std::io::Result<(u64, F::Decoder)> {
        let opened = open(File::open(path)?, path, &self.options)?;
        Ok((opened.header, opened.layout.decoder))
    }
}

impl<F: Format> Source for Follow<F> {
    type Record = F::Record;
    type Split = FollowSplit;
    type Reader = FollowReader<F>;

    fn describe(&self) -> String {
        format!("{} from {}, followed", F::NAME, self.path.display())
    }

    fn is_bounded(&self) -> bool {
        false
    }

    fn max_parallelism(&self) -> usize {
        1
    }

    fn splits(&self, _: usize) -> Result<Vec<FollowSplit>, ConnectorError> {
        self.prepare()?;
        self.check_files()?;
        Ok(vec![FollowSplit(Part::Scout(Box::default()))])
    }

    fn resume(&self, _: &[FollowSplit]) -> Result<(), ConnectorError> {
        self.prepare()
    }

    fn name(&self, split: &FollowSplit) -> Option<String> {
        Some(match &split.0 {
            Part::Scout(_) => "files that wait to be opened".to_owned(),
            Part::Lane(_, name) => name.clone(),
        })
    }

    fn open(&self, split: FollowSplit, subtask: &Subtask) -> Result<Self::Reader, ConnectorError> {
        Ok(FollowReader(match split.0 {
            Part::Scout(stored) => {
                *lock(&self.table) = *stored;
                Role::Scout(Scout::new(self, subtask)?)
            }
            Part::Lane(key, _) if !lock(&self.table).is_open(key) => Role::Stale(key),
            Part::Lane(key, name) => Role::Lane(Box::new(Lane::new(self, key, name, subtask))),
        }))
    }

    /// A letter names a path, which has held many files. So they must all have had the same header.
    fn decode_again(&self, positions: Vec<FollowSplit>) -> Option<DecodeAgain<'_, F::Record>> {
        let table = positions.into_iter().find_map(|split| match split.0 {
            Part::Scout(table) => Some(table),
            Part::Lane(..) => None,
        })?;
        Some(decode_again_with(&self.options, move |_| {
            let Headers::Same(wanted) = table.headers else {
                return Err("the files that are followed have had different headers".to_owned());
            };
            let files = search::list(&self.path).map_err(|error| error.to_string())?;
            let mut decoders = files.iter().flat_map(|file| self.decoder_of(&file.path));
            let (_, decoder) = (decoders.find(|(header, _)| *header == wanted))
                .ok_or("no file with its header is left")?;
            Ok(decoder)
        }))
    }

    fn close(&self) {
        self.inputs.close();
    }
}

/// Reads a [`FollowSplit`].
pub struct FollowReader<F: Format>(Role<F>);

enum Role<F: Format> {
    Scout(Scout),
    Lane(Box<Lane<F>>),
    /// A lane from a checkpoint. Its file may be anywhere by now, so the scout opens it anew.
    Stale(Key),
}

impl<F: Format> Reader for FollowReader<F> {
    type Record = F::Record;
    type Split = FollowSplit;

    fn poll(&mut self, out: &mut Emitter<'_, F::Record>) -> Result<Status, ConnectorError> {
        match &mut self.0 {
            Role::Scout(scout) => scout.poll(out),
            Role::Lane(lane) => lane.poll(out),
            Role::Stale(_) => Ok(Status::Withdrawn),
        }
    }

    fn has_caught_up(&self) -> bool {
        match &self.0 {
            Role::Scout(scout) => scout.has_caught_up(),
            _ => true,
        }
    }

    fn take_new_splits(&mut self) -> Vec<FollowSplit> {
        match &mut self.0 {
            Role::Scout(scout) => scout.found.drain(..).map(FollowSplit).collect(),
            _ => Vec::new(),
        }
    }

    fn position(&self) -> FollowSplit {
        FollowSplit(match &self.0 {
            Role::Scout(scout) => scout.position(),
            Role::Lane(lane) => lane.position(),
            Role::Stale(key) => Part::Lane(*key, String::new()),
        })
    }
}
