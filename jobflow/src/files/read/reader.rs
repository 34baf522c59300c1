//! Reading a split, a chunk at a time.

use std::io;
use std::sync::Arc;

use super::cutter::Chunk;
use super::open::{Layout, open};
use super::records::{ByLine, Records};
use super::split::{Access, FileSplit};
use super::stream::{self, Message, Stream};
use super::stripe::{SharedStarts, Stripe};
use crate::connector::{ConnectorError, Emitter, Locator, Reader, Status, Subtask};
use crate::files::{Format, Options};

/// Reads a [`FileSplit`].
pub struct FileReader<F: Format> {
    options: Options<F>,
    split: FileSplit,
    /// The file is opened at the first poll.
    current: Option<Current<F::Decoder>>,
    starts: Arc<SharedStarts>,
    subtask: Subtask,
}

/// A split that is open.
struct Current<D> {
    supply: Supply<D>,
    /// A stream sends it before its first chunk.
    layout: Option<Layout<D>>,
    records: Option<Records>,
    locator: Arc<dyn Locator>,
}

enum Supply<D> {
    Stripe(Box<Stripe>),
    Stream(Stream<D>),
}

impl<F: Format> FileReader<F> {
    pub(super) fn new(
        options: Options<F>,
        split: FileSplit,
        starts: Arc<SharedStarts>,
        subtask: Subtask,
    ) -> Self {
        FileReader {
            options,
            split,
            current: None,
            starts,
            subtask,
        }
    }

    fn open(&self) -> io::Result<Current<F::Decoder>> {
        let split = &self.split;
        let (supply, layout) = if let Access::Stripe(listed, share) = split.access {
            let file = split.open(listed)?;
            let opened = open(file.try_clone()?, split.path(), &self.options)?;
            let place = opened.start.max(split.place);
            let starts = self.starts.of(split.path(), listed, share);
            let framing = opened.layout.framing;
            let stripe = Stripe::new(file, listed.length, share, place, framing, starts)?;
            (Supply::Stripe(Box::new(stripe)), Some(opened.layout))
        } else {
            let stream = stream::spawn(split.clone(), self.options.clone(), &self.subtask)?;
            (Supply::Stream(stream), None)
        };
        Ok(Current {
            supply,
            layout,
            records: None,
            locator: Arc::new(ByLine(split.file_name())),
        })
    }
}

impl<F: Format> Reader for FileReader<F> {
    type Record = F::Record;
    type Split = FileSplit;

    fn poll(&mut self, out: &mut Emitter<'_, F::Record>) -> Result<Status, ConnectorError> {
        let current = match &mut self.current {
            Some(current) => current,
            None => {
                let opened = self.open().map_err(|error| self.split.error(error))?;
                self.current.insert(opened)
            }
        };
        let split = &mut self.split;
        if current.records.is_none() {
            let message = current.supply.next().map_err(|error| split.error(error))?;
            match message {
                None => return Ok(Status::Pending),
                Some(Message::Layout(layout)) => current.layout = Some(layout),
                Some(Message::Chunk(chunk, progress)) => {
                    out.advance(progress as usize);
                    current.records = Some(Records::new(chunk));
                }
                Some(Message::End) => return Ok(Status::Ended),
            }
        }
        if let (Some(records), Some(layout)) = (&mut current.records, &mut current.layout) {
            out.locate_with(current.locator.clone());
            records.emit(layout, out);
            split.place = records.place();
            current.records.take_if(|records| records.is_done());
        }
        Ok(Status::Ready)
    }

    fn position(&self) -> FileSplit {
        self.split.clone()
    }
}

impl<D: Send + 'static> Supply<D> {
    fn next(&mut self) -> io::Result<Option<Message<D>>> {
        let with_progress = |chunk: Chunk| {
            let length = chunk.end.offset - chunk.start.offset;
            Message::Chunk(chunk, length)
        };
        match self {
            Supply::Stripe(stripe) => Ok(Some(stripe.next()?.map_or(Message::End, with_progress))),
            Supply::Stream(stream) => stream.next()?.transpose(),
        }
    }
}
