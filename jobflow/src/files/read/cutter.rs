//! Cutting text into chunks of whole records.
//!
//! Where a record ends depends only on the bytes from its start, never on how they were read. So
//! any two cutters agree, whichever record each began at.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::mem;
use std::ops::Range;

use memchr::{memchr, memchr_iter, memrchr};
use serde::{Deserialize, Serialize};

use super::BLOCK_BYTES;
use crate::files::csv::{Quoting, RowLength, Splitter};
use crate::files::format::without_ending;

/// Read past the end of a block, so that its last record seldom needs a second read.
const SLACK_BYTES: usize = 4096;

const LEAST_APPETITE: usize = 16 << 10;

/// The start of a record, in the text as it is after decompression and transcoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Place {
    pub(crate) offset: u64,
    pub(crate) line: u64,
}

impl Place {
    pub(crate) const START: Place = Place { offset: 0, line: 1 };

    pub(crate) fn after(self, bytes: &[u8], newline: u8) -> Place {
        Place {
            offset: self.offset + bytes.len() as u64,
            line: self.line + memchr_iter(newline, bytes).count() as u64,
        }
    }
}

/// What ends a record in one file.
#[derive(Clone, Copy)]
pub(crate) struct Framing {
    pub(crate) newline: u8,
    pub(crate) quoting: Option<Quoting>,
    pub(crate) max_record_bytes: usize,
}

/// Records that follow each other, with their line endings.
pub(crate) struct Chunk {
    pub(crate) bytes: Vec<u8>,
    pub(crate) start: Place,
    pub(crate) end: Place,
    /// The records that have more than one line.
    pub(crate) multiline: VecDeque<Range<usize>>,
    /// Set if `bytes` is only the start of one line of this length.
    pub(crate) too_long: Option<u64>,
}

pub(crate) struct Cutter<R> {
    input: R,
    framing: Framing,
    splitter: Option<Splitter>,
    /// What has been read past `place`.
    buffer: Vec<u8>,
    /// The most that the next read asks for. Room must be zeroed first, however little then comes.
    appetite: usize,
    place: Place,
    is_at_end: bool,
}

impl<R: Read> Cutter<R> {
    /// `input` is at `place`.
    pub(crate) fn new(input: R, place: Place, framing: Framing) -> Self {
        Cutter {
            input,
            framing,
            splitter: framing.quoting.map(Splitter::new),
            buffer: Vec::new(),
            appetite: LEAST_APPETITE,
            place,
            is_at_end: false,
        }
    }

    pub(crate) fn place(&self) -> Place {
        self.place
    }

    /// What has been read of records that are not yet whole.
    pub(crate) fn rest(&self) -> &[u8] {
        &self.buffer
    }

    /// Forgets what has been read ahead. The caller moves the input to `place`.
    pub(crate) fn restart_at(&mut self, place: Place) -> &mut R {
        self.buffer.clear();
        self.place = place;
        self.is_at_end = false;
        &mut self.input
    }

    /// One or more of the records that start before the offset `end`, which lies ahead. It waits
    /// for no more input than the first needs.
    pub(crate) fn next(&mut self, end: u64) -> io::Result<Option<Chunk>> {
        let span = usize::try_from(end - self.place.offset).unwrap_or(usize::MAX);
        let wanted = span.min(BLOCK_BYTES as usize) + SLACK_BYTES;
        loop {
            let (length, multiline) =
                self.framing
                    .cut(&self.buffer, span, self.is_at_end, self.splitter.as_mut());
            if length > 0 {
                return Ok(Some(self.take(length, multiline)));
            }
            if self.is_at_end {
                return Ok(None);
            }
            if self.buffer.len() >= self.framing.reach() {
                return self.skip_line(wanted).map(Some);
            }
            while self.read(wanted)?.is_none()
                && !self.is_at_end
                && self.buffer.len() < self.framing.reach()
            {}
        }
    }

    /// Reads once, and returns the place in the buffer of the first newline that came.
    fn read(&mut self, bytes: usize) -> io::Result<Option<usize>> {
        let old = self.buffer.len();
        let read = read_more(&mut self.input, &mut self.buffer, bytes.min(self.appetite))?;
        (self.is_at_end, self.appetite) = (read == 0, LEAST_APPETITE.max(4 * read));
        Ok(memchr(self.framing.newline, &self.buffer[old..]).map(|at| old + at))
    }

    fn take(&mut self, length: usize, multiline: VecDeque<Range<usize>>) -> Chunk {
        let rest = self.buffer.split_off(length);
        let bytes = mem::replace(&mut self.buffer, rest);
        let start = self.place;
        self.place = start.after(&bytes, self.framing.newline);
        Chunk {
            bytes,
            start,
            end: self.place,
            multiline,
            too_long: None,
        }
    }

    /// Passes over the line that the buffer is the start of.
    fn skip_line(&mut self, bytes_a_read: usize) -> io::Result<Chunk> {
        let head = self.buffer[..self.buffer.len().min(SLACK_BYTES)].to_vec();
        let mut dropped = 0;
        let end = loop {
            // The last byte stays, as it may be the first half of the line ending.
            dropped += self.buffer.drain(..self.buffer.len() - 1).len() as u64;
            match self.read(bytes_a_read)? {
                Some(newline) => break newline + 1,
                None if self.is_at_end => break self.buffer.len(),
                None => {}
            }
        };
        let start = self.place;
        self.place.offset += dropped;
        let tail = self.take(end, VecDeque::new());
        let length = dropped + without_ending(&tail.bytes, self.framing.newline).len() as u64;
        Ok(Chunk {
            bytes: head,
            start,
            too_long: Some(length),
            ..tail
        })
    }
}

impl Framing {
    /// The most bytes that a record within the limit takes, with its line ending.
    fn reach(&self) -> usize {
        self.max_record_bytes.saturating_add(2)
    }

    /// The length of the whole records that start within `span`, and those with several lines.
    fn cut(
        &self,
        bytes: &[u8],
        span: usize,
        is_all: bool,
        splitter: Option<&mut Splitter>,
    ) -> (usize, VecDeque<Range<usize>>) {
        let line_start = |at: usize| memrchr(self.newline, &bytes[..at]).map_or(0, |end| end + 1);
        let whole = if is_all {
            bytes.len()
        } else {
            line_start(bytes.len())
        };
        let line_end =
            |at: usize| memchr(self.newline, &bytes[at..whole]).map_or(whole, |end| at + end + 1);
        let mut end = line_end((span - 1).min(whole));
        let mut multiline = VecDeque::new();
        let Some(splitter) = splitter else {
            return (end, multiline);
        };
        let mut at = 0;
        while let Some(quote) = memchr(b'"', &bytes[at..end]) {
            let quote = at + quote;
            at = line_end(quote);
            let quotes = bytes[quote..at].iter().map(|&byte| byte == b'"');
            if !quotes.fold(false, |is_odd, is_quote| is_odd ^ is_quote) {
                continue;
            }
            let start = line_start(quote);
            let rest = &bytes[start..];
            let row = &rest[..rest.len().min(self.reach())];
            let is_in_reach = rest.len() < self.reach();
            match splitter.row_length(row, is_all && is_in_reach) {
                RowLength::Is(length) if start + length > at => {
                    at = start + length;
                    end = end.max(at);
                    multiline.push_back(start..at);
                }
                RowLength::Unknown if is_in_reach => return (start, multiline),
                // A quote that is never closed costs only its own line.
                _ => {}
            }
        }
        (end, multiline)
    }
}

/// Appends what one read gives, which is nothing only at the end.
pub(crate) fn read_more(
    input: &mut impl Read,
    buffer: &mut Vec<u8>,
    most: usize,
) -> io::Result<usize> {
    let old = buffer.len();
    buffer.resize(old + most, 0);
    let read = loop {
        match input.read(&mut buffer[old..]) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            read => break read,
        }
    };
    buffer.truncate(old + read.as_ref().unwrap_or(&0));
    read
}
