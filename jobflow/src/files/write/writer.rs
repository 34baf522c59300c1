//! One subtask's parts. Each subfolder has one open, which stays so across checkpoints, until it is
//! large or old enough.

use std::sync::Arc;
use std::time::Instant;
use std::{io, mem};

use indexmap::IndexMap;
use indexmap::map::Entry;

use super::compression::{Compression, Compressor};
use super::folder::Folder;
use super::layout::Layout;
use super::part::{Name, Part, PreparedParts};
use super::place::Spool;
use crate::Record;
use crate::connector::{Boundary, ConnectorError, Intake, Subtask, Writer};
use crate::files::format::{Columns, Encode, Encoder};

/// Nobody sees a part before it is published, so it is written in large steps and never flushed.
const STEP_BYTES: u64 = 256 << 10;
/// Each step is compressed on its own, which costs little at this size.
const COMPRESSED_STEP_BYTES: u64 = 1 << 20;

/// For the buffers of all open parts together.
const MOST_BUFFERED: usize = 16 << 20;
/// An open part takes about 300 bytes of memory.
const MOST_OPEN: usize = 1 << 17;
/// A checkpoint lists every open part, and this many may be in it though they have not changed.
const MOST_IDLE: usize = 1024;
/// Complete parts are remembered until a checkpoint, so this many ask for one.
const MANY_COMPLETE: usize = 10_000;

/// Writes one subtask's records.
pub struct PartWriter<T, F> {
    layout: Layout<F>,
    encoder: Encoder<T>,
    /// By their subfolders.
    open: IndexMap<String, OpenPart, foldhash::fast::RandomState>,
    /// The room that their buffers take.
    buffered: usize,
    output: Parts,
}

#[derive(Default)]
struct OpenPart {
    /// It is named with its first bytes, so that no part is empty.
    part: Part,
    buffer: Vec<u8>,
    columns: Option<Columns>,
    /// When a checkpoint first held it.
    since: Option<Instant>,
}

/// Where the buffers go.
struct Parts {
    folder: Arc<Folder>,
    spool: Box<dyn Spool>,
    compressor: Option<Compressor>,
    extension: String,
    subtask: Subtask,
    /// The last checkpoint, and how many parts have been started since.
    epoch: (u64, u64),
    /// Since the last checkpoint.
    complete: Vec<Part>,
}

impl<T: Record, F: Encode<T>> PartWriter<T, F> {
    pub(super) fn new(
        folder: Arc<Folder>,
        encoder: Encoder<T>,
        layout: Layout<F>,
        subtask: &Subtask,
    ) -> io::Result<Self> {
        let suffix = layout.compression.map_or("", Compression::suffix);
        let output = Parts {
            spool: folder.place.spool(subtask),
            compressor: layout
                .compression
                .map(Compression::compressor)
                .transpose()?,
            extension: format!("{}{suffix}", F::EXTENSION),
            subtask: subtask.clone(),
            epoch: (folder.start.next_checkpoint - 1, 0),
            complete: Vec::new(),
            folder,
        };
        Ok(PartWriter {
            layout,
            encoder,
            open: IndexMap::default(),
            buffered: 0,
            output,
        })
    }

    /// Returns the places in `open` of the parts that now have a step's worth, in rising order.
    fn take(&mut self, records: &mut Intake<'_, T>) -> Vec<usize> {
        let step = match self.layout.compression {
            Some(_) => COMPRESSED_STEP_BYTES,
            None => STEP_BYTES,
        };
        let step = step.min(self.layout.bytes) as usize;
        let (encode, mut full) = (&mut self.encoder, Vec::new());
        let Some(partition) = &self.layout.partition else {
            let open = self.open.entry(String::new()).or_default();
            records.encode(&mut open.buffer, |record, buffer| {
                encode(record, &mut open.columns, buffer)
            });
            self.buffered = open.buffer.capacity();
            full.extend((open.buffer.len() >= step).then_some(0));
            return full;
        };
        let mut text = Vec::new();
        records.for_each(|record| {
            let entry = (self.open).entry(partition.choose(F::written(record))?.into_path()?);
            if let Entry::Vacant(vacant) = &entry {
                self.output.spool.admit(vacant.key())?;
            }
            let (index, open) = (entry.index(), entry.or_default());
            text.clear();
            encode(record, &mut open.columns, &mut text)?;
            let room = open.buffer.capacity();
            open.buffer.extend_from_slice(&text);
            self.buffered += open.buffer.capacity() - room;
            full.extend((open.buffer.len() >= step).then_some(index));
            Ok(())
        });
        full.sort_unstable();
        full.dedup();
        full
    }

    fn try_write(&mut self, records: &mut Intake<'_, T>) -> io::Result<()> {
        if !self.output.spool.has_room()? {
            return Ok(());
        }
        // From the back, as a removal moves the last one.
        for index in self.take(records).into_iter().rev() {
            if let Some((subfolder, open)) = self.open.get_index_mut(index) {
                self.output.write(subfolder, open)?;
                if open.part.length >= self.layout.bytes {
                    self.complete(index)?;
                }
            }
        }
        if self.buffered > MOST_BUFFERED || self.open.len() > MOST_OPEN {
            let is_crowded = self.open.len() > MOST_OPEN;
            self.write_all_and_complete(|_| is_crowded)?;
        }
        self.make_room()
    }

    fn complete(&mut self, index: usize) -> io::Result<()> {
        if let Some((subfolder, mut open)) = self.open.swap_remove_index(index) {
            self.buffered -= open.buffer.capacity();
            let written = self.output.write(&subfolder, &mut open);
            self.output.complete(open.part);
            written?;
        }
        Ok(())
    }

    fn make_room(&mut self) -> io::Result<()> {
        for subfolder in self.output.spool.crowded() {
            if let Some(index) = self.open.get_index_of(&subfolder) {
                self.complete(index)?;
            }
        }
        Ok(())
    }

    fn write_all_and_complete(
        &mut self,
        mut is_due: impl FnMut(&mut OpenPart) -> bool,
    ) -> io::Result<()> {
        for (subfolder, open) in &mut self.open {
            self.output.write(subfolder, open)?;
            open.buffer = Vec::new();
        }
        self.buffered = 0;
        self.open.retain(|_, open| {
            let stays = (1..self.layout.bytes).contains(&open.part.length) && !is_due(open);
            if !stays {
                self.output.complete(mem::take(&mut open.part));
            }
            stays
        });
        Ok(())
    }

    fn try_prepare(&mut self, at: Boundary) -> io::Result<Option<PreparedParts>> {
        let (is_last, age) = (at.checkpoint.is_none(), self.layout.age);
        let mut idle = 0;
        self.write_all_and_complete(|open| {
            let is_idle = open.part.length == open.part.earlier_length;
            idle += usize::from(is_idle);
            is_last
                || at.now - *open.since.get_or_insert(at.now) >= age
                || (is_idle && idle > MOST_IDLE)
        })?;
        self.make_room()?;
        let output = &mut self.output;
        output.epoch = (at.checkpoint.unwrap_or(0), 0);
        let mut prepared = PreparedParts::default();
        for part in &mut output.complete {
            output.spool.describe(part)?;
        }
        prepared.complete = mem::take(&mut output.complete);
        for open in self.open.values_mut() {
            let mut part = open.part.clone();
            output.spool.describe(&mut part)?;
            prepared.add_open(part);
            open.part.earlier_length = open.part.length;
        }
        if output.subtask.is_remote {
            prepared.is_remote = true;
            output.spool.sync(&prepared)?;
        }
        // Even with no output, the end of a run replaces that of an earlier one.
        let has_news = is_last || prepared.parts().next().is_some();
        Ok(has_news.then_some(prepared))
    }
}

impl Parts {
    fn write(&mut self, subfolder: &str, open: &mut OpenPart) -> io::Result<()> {
        let OpenPart { part, buffer, .. } = open;
        if buffer.is_empty() {
            return Ok(());
        }
        if part.name.is_empty() {
            let run = (&*self.folder.start.lineage, &*self.folder.start.attempt);
            part.name = Name::make(run, self.epoch, self.subtask.index, &self.extension);
            part.subfolder = subfolder.to_owned();
            self.epoch.1 += 1;
        }
        let compressor = self.compressor.as_mut();
        let packed = compressor.map(|it| it.compress(buffer)).transpose()?;
        let bytes = packed.as_ref().unwrap_or(buffer);
        self.spool.append(part, bytes)?;
        part.length += bytes.len() as u64;
        buffer.clear();
        Ok(())
    }

    fn complete(&mut self, part: Part) {
        if !part.name.is_empty() {
            self.spool.complete(&part);
            self.complete.push(part);
            if self.complete.len() == MANY_COMPLETE {
                self.subtask.request_checkpoint();
            }
        }
    }
}

impl<T: Record, F: Encode<T>> Writer<T> for PartWriter<T, F> {
    type Commit = PreparedParts;

    fn write(&mut self, records: &mut Intake<'_, T>) -> Result<(), ConnectorError> {
        (self.try_write(records)).map_err(|error| self.output.folder.error(error))
    }

    fn prepare(&mut self, at: Boundary) -> Result<Option<PreparedParts>, ConnectorError> {
        (self.try_prepare(at)).map_err(|error| self.output.folder.error(error))
    }
}

impl<T, F> Drop for PartWriter<T, F> {
    fn drop(&mut self) {
        let open = self.open.values().map(|open| &open.part);
        for part in self.output.complete.iter().chain(open) {
            if part.is_new() && !part.name.is_empty() {
                self.output.spool.abandon(part);
            }
        }
    }
}
