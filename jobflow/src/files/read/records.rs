//! Decoding the records of a chunk, as many at a time as there is room for.

use encoding_rs::{Encoding, UTF_8};

use super::cutter::{Chunk, Place};
use super::open::Layout;
use crate::Failure;
use crate::connector::{Emitter, Locator, Origin};
use crate::files::format::{Decoder, without_ending};
use crate::files::marks::Marks;

pub(crate) struct Records {
    chunk: Chunk,
    /// The next record.
    next: Mark,
    /// Where each record of one poll ends. It is kept only for its memory.
    ends: Vec<Mark>,
}

/// A place in the chunk.
#[derive(Clone, Copy)]
struct Mark {
    at: usize,
    line: u64,
}

impl Records {
    pub(crate) fn new(chunk: Chunk) -> Self {
        let line = chunk.start.line;
        Records {
            chunk,
            next: Mark { at: 0, line },
            ends: Vec::new(),
        }
    }

    pub(crate) fn is_done(&self) -> bool {
        self.next.at == self.chunk.bytes.len()
    }

    /// The start of the next record.
    pub(crate) fn place(&self) -> Place {
        if self.is_done() {
            return self.chunk.end;
        }
        Place {
            offset: self.chunk.start.offset + self.next.at as u64,
            line: self.next.line,
        }
    }

    /// The chunk's text up to the next record, and its offset.
    pub(crate) fn passed(&self) -> (u64, &[u8]) {
        (self.chunk.start.offset, &self.chunk.bytes[..self.next.at])
    }

    pub(crate) fn emit<D: Decoder>(
        &mut self,
        layout: &mut Layout<D>,
        out: &mut Emitter<'_, D::Record>,
    ) {
        let (newline, limit) = (layout.framing.newline, layout.framing.max_record_bytes);
        self.find_ends(newline, out.room());
        let (Some(last), bytes) = (self.ends.last(), &self.chunk.bytes) else {
            return;
        };
        if let Some(length) = self.chunk.too_long {
            out.reject_too_large(self.next.line, bytes, length, limit as u64);
            self.next.at = bytes.len();
            return;
        }
        let first = self.next.at;
        let all_text = as_text(&bytes[first..last.at], layout.encoding);
        for &end in &self.ends {
            if out.room() == 0 {
                break;
            }
            let Mark { at, line } = std::mem::replace(&mut self.next, end);
            let record = without_ending(&bytes[at..end.at], newline);
            if record.len() > limit {
                out.reject_too_large(line, record, record.len() as u64, limit as u64);
            } else if !layout.decoder.is_blank(record) {
                out.decode(line, record, |record| {
                    let text = match all_text {
                        Some(all) => &all[at - first..at - first + record.len()],
                        None => as_text(record, layout.encoding)
                            .ok_or_else(|| not_text(layout.encoding))?,
                    };
                    layout.decoder.decode(text)
                });
            }
        }
    }

    fn find_ends(&mut self, newline: u8, most: usize) {
        let Chunk {
            bytes, multiline, ..
        } = &mut self.chunk;
        while multiline
            .pop_front_if(|row| row.start < self.next.at)
            .is_some()
        {}
        let mut multiline = multiline.iter().peekable();
        let Mark { mut at, mut line } = self.next;
        let first = at;
        let mut line_ends = Marks::new(&bytes[first..], [newline; 3]).map(|end| first + end + 1);
        self.ends.clear();
        while at < bytes.len() && self.ends.len() < most {
            let row = multiline.next_if(|row| row.start == at);
            let least = row.map_or(at + 1, |row| row.end);
            while at < least {
                (at, line) = (line_ends.next().unwrap_or(bytes.len()), line + 1);
            }
            self.ends.push(Mark { at, line });
        }
    }
}

/// Transcoding puts U+FFFD for bytes that it cannot read, which must not pass as the user's text.
fn as_text<'a>(bytes: &'a [u8], encoding: &'static Encoding) -> Option<&'a str> {
    let text = simdutf8::basic::from_utf8(bytes).ok()?;
    (encoding == UTF_8 || !text.contains(char::REPLACEMENT_CHARACTER)).then_some(text)
}

#[cold]
pub(crate) fn not_text(encoding: &'static Encoding) -> Failure {
    let name = encoding.name();
    let advice = "if the file has another encoding, name it, as in `.encoding(\"windows-1252\")`";
    format!("the record is not valid {name}; {advice}").into()
}

/// The marks of one input are its lines.
pub(crate) struct ByLine(pub(crate) String);

impl Locator for ByLine {
    fn locate(&self, line: u64) -> Origin {
        Origin {
            source: self.0.clone(),
            line: Some(line),
            offset: None,
        }
    }
}
