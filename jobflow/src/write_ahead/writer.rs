//! The subtask's side: it encodes records, and queues them for the courier.

use std::sync::Arc;

use zstd::bulk::Compressor;

use super::courier::Load;
use super::rows::Framed;
use super::{Queue, Rows};
use crate::connector::{Boundary, ConnectorError, Intake, Writer};
use crate::{Failure, Record};

/// Appends a record as one row.
pub(crate) type Encode<T> = Box<dyn FnMut(&T, &mut Vec<u8>) -> Result<(), Failure>>;

/// Writes one subtask's records to a server.
pub struct RowWriter<T> {
    queue: Arc<Queue>,
    encode: Encode<T>,
    /// Set if checkpoints hold the rows. The worker packs them while the courier waits for the server.
    packer: Option<Compressor<'static>>,
    /// Of the last batch, as a guess for the next.
    bytes: usize,
}

impl<T> RowWriter<T> {
    pub(super) fn new(
        queue: Arc<Queue>,
        encode: Encode<T>,
        packer: Option<Compressor<'static>>,
    ) -> Self {
        RowWriter {
            queue,
            encode,
            packer,
            bytes: 0,
        }
    }
}

impl<T: Record> Writer<T> for RowWriter<T> {
    type Commit = Rows;

    fn write(&mut self, records: &mut Intake<'_, T>) -> Result<(), ConnectorError> {
        if self.queue.has_room() {
            let mut rows = Vec::with_capacity(self.bytes);
            let receipt = records.send(&mut rows, |record, rows| {
                Framed::frame(rows, |row| (self.encode)(record, row))
            });
            self.bytes = rows.len();
            let packed = self.packer.as_mut().map(|packer| packer.compress(&rows));
            let (rows, packed) = (Framed(rows), packed.transpose()?);
            self.queue.add(Load { rows, packed }, receipt);
        }
        Ok(())
    }

    fn prepare(&mut self, _: Boundary) -> Result<Option<Rows>, ConnectorError> {
        Ok(self.queue.seal())
    }
}
