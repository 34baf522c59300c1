//! The sink. Each subtask writes hidden part files, and a commit gives them their names.

mod folder;
mod writer;

use std::sync::{Arc, Mutex};

use encoding_rs::UTF_8;

use super::format::Encode;
use super::{Files, lock};
use crate::Record;
use crate::connector::{ConnectorError, Sink, SinkStart, Subtask};
use folder::Folder;
use writer::PartWriter;

/// What a sink holds while its flow runs.
#[derive(Default)]
pub(super) struct Output(Mutex<Option<Arc<Folder>>>);

impl Output {
    fn folder(&self) -> Result<Arc<Folder>, ConnectorError> {
        Ok(lock(&self.0).clone().ok_or("the sink has not started")?)
    }
}

impl<T: Record, F: Encode<T>> Sink<T> for Files<F> {
    /// The name of a part.
    type Commit = String;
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
        let folder = Folder::claim(&self.path, start.overwrite)?;
        *lock(&self.output.0) = Some(Arc::new(folder));
        Ok(())
    }

    fn open(&self, subtask: &Subtask) -> Result<Self::Writer, ConnectorError> {
        let format = self.options.format.clone();
        Ok(PartWriter::new(
            self.output.folder()?,
            format,
            subtask.index,
        ))
    }

    fn commit(&self, parts: Vec<String>) -> Result<(), ConnectorError> {
        self.output.folder()?.publish(&parts)
    }

    fn close(&self) {
        lock(&self.output.0).take();
    }
}
