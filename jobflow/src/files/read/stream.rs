//! Input that can only be read from its start. A thread of its own waits for it, decompresses it
//! and cuts it, while the subtask decodes.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use super::cutter::{Chunk, Cutter};
use super::feed::{Feed, Outbox};
use super::open::{Input, Layout, open};
use super::split::{Access, FileSplit};
use crate::connector::Subtask;
use crate::files::{Format, Options};

pub(super) enum Message<D> {
    /// It comes first.
    Layout(Layout<D>),
    /// With how many more of the file's own bytes have been read.
    Chunk(Chunk, u64),
    End,
}

pub(super) type Stream<D> = Feed<io::Result<Message<D>>>;

pub(super) fn spawn<F: Format>(
    split: FileSplit,
    options: Options<F>,
    subtask: &Subtask,
) -> io::Result<Stream<F::Decoder>> {
    let pump = Pump {
        split,
        options,
        #[cfg(feature = "s3")]
        subtask: subtask.clone(),
    };
    Feed::spawn(&subtask.waker, move |outbox| {
        outbox.send(pump.run(outbox).map(|()| Message::End))
    })
}

struct Pump<F> {
    split: FileSplit,
    options: Options<F>,
    #[cfg(feature = "s3")]
    subtask: Subtask,
}

/// Says how far into the file's own bytes decompression has got.
type Gauge = Box<dyn FnMut() -> io::Result<u64>>;

impl<F: Format> Pump<F> {
    fn run(&self, outbox: &Outbox<io::Result<Message<F::Decoder>>>) -> io::Result<()> {
        let (input, gauge) = self.input(0, outbox)?;
        let mut opened = open(input, self.split.path(), &self.options)?;
        let place = opened.start.max(self.split.place);
        // The files of a kernel have no length, and cannot be read from the middle.
        let can_jump = opened.is_plain && self.split.size().is_some_and(|size| size > 0);
        let (text, mut gauge) = if can_jump && place > opened.start {
            self.input(place.offset, outbox)?
        } else {
            io::copy(&mut (&mut opened.text).take(place.offset), &mut io::sink())?;
            (opened.text, gauge)
        };
        let mut cutter = Cutter::new(text, place, opened.layout.framing);
        outbox.send(Ok(Message::Layout(opened.layout)))?;
        let mut reported = 0;
        while let Some(chunk) = cutter.next(u64::MAX)? {
            let read = gauge()?;
            outbox.send(Ok(Message::Chunk(chunk, read - reported)))?;
            reported = read;
        }
        Ok(())
    }

    #[cfg_attr(
        not(feature = "s3"),
        expect(unused_variables, reason = "only S3 is waited for")
    )]
    fn input<M: Send + 'static>(
        &self,
        offset: u64,
        outbox: &Outbox<M>,
    ) -> io::Result<(Input, Gauge)> {
        let split = &self.split;
        Ok(match &split.access {
            Access::Stdin => (Box::new(io::stdin()), Box::new(|| Ok(0))),
            Access::Pipe => (Box::new(File::open(split.path())?), Box::new(|| Ok(0))),
            Access::Stream(listed) | Access::Stripe(listed, _) => {
                let mut file = Arc::new(split.open(*listed)?);
                file.seek(SeekFrom::Start(offset))?;
                let end = Some(listed.length).filter(|&length| length > 0);
                let input = file.clone().take(end.unwrap_or(u64::MAX) - offset);
                (Box::new(input), Box::new(move || file.stream_position()))
            }
            #[cfg(feature = "s3")]
            Access::Object(version) => {
                let outbox = outbox.clone();
                let download = super::objects::Download::new(split.path(), version, offset)?
                    .patient(&self.subtask, Box::new(move |time| outbox.pause(time)));
                let offset = download.offset.clone();
                let gauge = move || Ok(offset.load(std::sync::atomic::Ordering::Relaxed));
                (Box::new(download), Box::new(gauge))
            }
        })
    }
}
