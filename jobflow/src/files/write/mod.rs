//! The sink. Each subtask writes hidden part files, and a commit gives them their names.

mod folder;
mod marker;
mod part;
mod writer;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use encoding_rs::UTF_8;

use super::Files;
use super::format::Encode;
use crate::Record;
use crate::connector::{ConnectorError, Sink, SinkStart, Subtask};
use crate::sync::lock;
use folder::Folder;
use part::PreparedParts;
use writer::PartWriter;

/// When a part is complete.
#[derive(Clone, Copy)]
pub(super) struct Rolling {
    bytes: u64,
    age: Duration,
}

impl Rolling {
    pub(super) const DEFAULT: Self = Rolling {
        bytes: 128 << 20,
        age: Duration::from_secs(60),
    };
}

impl<F> Files<F> {
    /// As a sink, starts a new part once one has this many bytes, by default 128 MiB.
    pub fn roll_at(mut self, bytes: u64) -> Self {
        self.rolling.bytes = bytes;
        self
    }

    /// As a sink, publishes a part once it has been open this long, by default a minute. That is
    /// about how long output can take to show. With no time, each checkpoint publishes one.
    pub fn roll_after(mut self, age: Duration) -> Self {
        self.rolling.age = age;
        self
    }
}

/// What a sink holds while its flow runs.
#[derive(Default)]
pub(super) struct Output(Mutex<Option<Arc<Folder>>>);

impl Output {
    fn folder(&self) -> Result<Arc<Folder>, ConnectorError> {
        Ok(lock(&self.0).clone().ok_or("the sink has not started")?)
    }
}

impl<T: Record, F: Encode<T>> Sink<T> for Files<F> {
    type Commit = PreparedParts;
    type Writer = PartWriter<T, F>;

    fn describe(&self) -> String {
        format!("{} to {}", F::NAME, self.path.display())
    }

    fn start(&self, start: &SinkStart) -> Result<(), ConnectorError> {
        self.options.format.check()?;
        self.options.format.check_output()?;
        if self.options.encoding()? != UTF_8 {
            return Err("files are written in UTF-8; `encoding` is only for reading".into());
        }
        let folder = Folder::claim(&self.path, start)?;
        *lock(&self.output.0) = Some(Arc::new(folder));
        Ok(())
    }

    fn open(&self, subtask: &Subtask) -> Result<Self::Writer, ConnectorError> {
        let format = self.options.format.clone();
        Ok(PartWriter::new(
            self.output.folder()?,
            format,
            self.rolling,
            subtask.index,
        ))
    }

    fn recover(
        &self,
        start: &SinkStart,
        prepared: Vec<PreparedParts>,
    ) -> Result<(), ConnectorError> {
        let folder = self.output.folder()?;
        folder
            .recover(start, &prepared)
            .map_err(|error| folder.error(error))
    }

    fn notices_later_commits(&self) -> bool {
        true
    }

    fn sync(&self, prepared: &[PreparedParts]) -> Result<(), ConnectorError> {
        let folder = self.output.folder()?;
        folder.sync(prepared).map_err(|error| folder.error(error))
    }

    fn commit(&self, checkpoint: u64, prepared: Vec<PreparedParts>) -> Result<(), ConnectorError> {
        if prepared
            .iter()
            .all(|parts| parts.complete.is_empty() && parts.open.is_some())
        {
            return Ok(());
        }
        let folder = self.output.folder()?;
        folder
            .commit(checkpoint, &prepared)
            .map_err(|error| folder.error(error))
    }

    fn close(&self) {
        lock(&self.output.0).take();
    }
}
