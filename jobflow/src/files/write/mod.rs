//! The sink. Each subtask writes hidden parts, and a commit gives them their names.
//!
//! [`writer`] decides which parts there are, and [`folder`] when they are published or taken back.
//! Neither knows whether its [`place`] is a disk or a bucket.

#[cfg(feature = "s3")]
mod bucket;
mod compression;
mod disk;
mod folder;
mod layout;
mod marker;
mod parallel;
mod part;
mod place;
mod subfolder;
mod writer;

use std::io;
use std::sync::{Arc, Mutex};

use encoding_rs::UTF_8;

use super::Files;
use super::format::Encode;
use crate::Record;
use crate::connector::{ConnectorError, Sink, SinkStart, Subtask};
use crate::sync::lock;
use folder::Folder;
pub(super) use layout::Layout;
use part::PreparedParts;
pub use subfolder::Subfolder;
use writer::PartWriter;

/// What a sink holds while its flow runs.
#[derive(Default)]
pub(super) struct Output(Mutex<Option<Arc<Folder>>>);

impl Output {
    fn folder(&self) -> Result<Arc<Folder>, ConnectorError> {
        Ok(lock(&self.0).clone().ok_or("the sink has not started")?)
    }

    fn with(&self, call: impl FnOnce(&Folder) -> io::Result<()>) -> Result<(), ConnectorError> {
        let folder = self.folder()?;
        call(&folder).map_err(|error| folder.error(error))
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
        let mut folder = Folder::new(&self.path, start)?;
        let claimed = folder.claim(start, self.layout.partition.is_some());
        claimed.map_err(|error| folder.error(error))?;
        *lock(&self.output.0) = Some(Arc::new(folder));
        Ok(())
    }

    fn join(&self, start: &SinkStart) -> Result<(), ConnectorError> {
        *lock(&self.output.0) = Some(Arc::new(Folder::new(&self.path, start)?));
        Ok(())
    }

    fn open(&self, subtask: &Subtask) -> Result<Self::Writer, ConnectorError> {
        let (folder, encoder) = (self.output.folder()?, self.options.format.encoder());
        Ok(PartWriter::new(
            folder,
            encoder,
            self.layout.clone(),
            subtask,
        )?)
    }

    fn recover(
        &self,
        start: &SinkStart,
        prepared: Vec<PreparedParts>,
    ) -> Result<(), ConnectorError> {
        self.output.with(|folder| folder.recover(start, &prepared))
    }

    fn notices_later_commits(&self) -> bool {
        true
    }

    fn sync(&self, prepared: &[PreparedParts]) -> Result<(), ConnectorError> {
        self.output.with(|folder| folder.place.sync(prepared))
    }

    fn commit(&self, checkpoint: u64, prepared: Vec<PreparedParts>) -> Result<(), ConnectorError> {
        if prepared.iter().all(PreparedParts::is_all_open) {
            return Ok(());
        }
        self.output
            .with(|folder| folder.commit(checkpoint, &prepared))
    }

    fn close(&self) {
        let folder = lock(&self.output.0).take();
        drop(folder);
    }
}
