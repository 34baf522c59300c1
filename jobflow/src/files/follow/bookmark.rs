//! A place in a text, which can be found again in whatever file holds that text.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::files::read::cutter::Place;
use crate::files::read::open::Text;

/// The most that a sample takes in.
pub(super) const SAMPLE_BYTES: usize = 1024;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Bookmark {
    /// All records before it have been read.
    pub(super) place: Place,
    /// The first line below the header, once it has been read.
    pub(super) first: Option<Sample>,
    /// What was read last.
    pub(super) last: Sample,
}

/// The offset of some text, its length and its hash.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Sample(pub(super) u64, pub(super) usize, pub(super) u64);

impl Sample {
    pub(super) fn new(offset: u64, bytes: &[u8]) -> Self {
        Sample(offset, bytes.len(), xxh3_64(bytes))
    }

    pub(super) fn end(&self) -> u64 {
        self.0 + self.1 as u64
    }
}

/// What a file has of a bookmark's text.
pub(super) enum Fit {
    /// With the bytes of the last sample.
    Whole(Vec<u8>),
    /// It starts the same, and ends at this earlier offset.
    Start(u64),
    Other,
}

impl Bookmark {
    pub(super) fn start() -> Self {
        Bookmark {
            place: Place::START,
            first: None,
            last: Sample::new(0, &[]),
        }
    }

    pub(super) fn fit(&self, content: &Content<'_>) -> io::Result<Fit> {
        let Some(first @ Sample(offset, length, _)) = self.first else {
            return Ok(Fit::Whole(Vec::new()));
        };
        if Sample::new(offset, &content.read(offset, length)?.bytes) != first {
            return Ok(Fit::Other);
        }
        let Sample(offset, length, _) = self.last;
        let piece = content.read(offset, length)?;
        Ok(if piece.end < self.last.end() {
            Fit::Start(piece.end)
        } else if Sample::new(offset, &piece.bytes) == self.last {
            Fit::Whole(piece.bytes)
        } else {
            Fit::Other
        })
    }

    /// For a copy that has only the [start](Fit::Start) of the text.
    pub(super) fn moved_back(mut self, end: u64, content: &Content<'_>) -> io::Result<Self> {
        let offset = end.saturating_sub(SAMPLE_BYTES as u64);
        self.last = Sample::new(
            offset,
            &content.read(offset, (end - offset) as usize)?.bytes,
        );
        self.place.offset = end;
        Ok(self)
    }
}

/// The text that a file has at present.
pub(super) struct Content<'a> {
    pub(super) file: File,
    pub(super) path: &'a Path,
    pub(super) encoding: &'static Encoding,
}

#[derive(Default)]
pub(super) struct Piece {
    pub(super) bytes: Vec<u8>,
    /// Short of what was asked for if the text ends before that.
    pub(super) end: u64,
    /// The file is compressed and cannot be unpacked any further, at least for now.
    pub(super) is_cut_short: bool,
}

impl Content<'_> {
    pub(super) fn read(&self, offset: u64, length: usize) -> io::Result<Piece> {
        let mut piece = Piece::default();
        match self.read_into(&mut piece, offset, length as u64) {
            Err(error) if error.raw_os_error().is_some() => return Err(error),
            read => piece.is_cut_short = read.is_err(),
        }
        piece.end += piece.bytes.len() as u64;
        Ok(piece)
    }

    fn read_into(&self, piece: &mut Piece, offset: u64, length: u64) -> io::Result<usize> {
        let mut file = &self.file;
        file.rewind()?;
        let text = Text::of(file.try_clone()?, self.path, self.encoding)?;
        if text.is_plain {
            piece.end = offset.min(file.metadata()?.len());
            file.seek(SeekFrom::Start(offset))?;
            return file.take(length).read_to_end(&mut piece.bytes);
        }
        let mut text = text.into_input().take(offset);
        let skipped = io::copy(&mut text, &mut io::sink());
        piece.end = offset - text.limit();
        skipped?;
        text.set_limit(length);
        text.read_to_end(&mut piece.bytes)
    }
}

/// Adds `bytes` to `recent`, and keeps as much of the end as a sample takes.
pub(super) fn remember(recent: &mut Vec<u8>, bytes: &[u8]) {
    recent.extend_from_slice(&bytes[bytes.len().saturating_sub(SAMPLE_BYTES)..]);
    recent.drain(..recent.len().saturating_sub(SAMPLE_BYTES));
}
