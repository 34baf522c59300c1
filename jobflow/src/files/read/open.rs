//! From a file's bytes to its text, and to the place where its records start.

use std::io::{self, Cursor, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use memchr::memrchr;

use super::cutter::{Framing, Place, read_more};
use crate::files::format::Head;
use crate::files::{Format, Options};

/// A header must end within this much of a file.
const MOST_HEAD_BYTES: usize = 4 << 20;

pub(super) type Input = Box<dyn Read + Send>;

pub(super) struct Opened<D> {
    /// From its start.
    pub(super) text: Input,
    /// Whether offsets in the text are offsets in the file.
    pub(super) is_plain: bool,
    pub(super) start: Place,
    pub(super) layout: Layout<D>,
}

/// How to get the records out of one file's text.
pub(super) struct Layout<D> {
    pub(super) framing: Framing,
    pub(super) encoding: &'static Encoding,
    pub(super) decoder: D,
}

/// It waits for no more input than it needs, as the next line of a pipe may be a long time coming.
pub(super) fn open<F: Format>(
    input: impl Read + Send + 'static,
    path: &Path,
    options: &Options<F>,
) -> io::Result<Opened<F::Decoder>> {
    let mut text = Peeked::new(Box::new(input))?;
    let extension = path.extension().unwrap_or_default();
    let mut is_plain = false;
    if text.head.starts_with(b"\x1F\x8B") || extension == "gz" {
        text = Peeked::new(Box::new(MultiGzDecoder::new(text.rewind())))?;
    } else if text.head.starts_with(b"\x28\xB5\x2F\xFD") || extension == "zst" {
        text = Peeked::new(Box::new(zstd::Decoder::new(text.rewind())?))?;
    } else {
        is_plain = true;
    }
    let stated = options.encoding().map_err(io::Error::other)?;
    let (encoding, mut mark) = Encoding::for_bom(&text.head).unwrap_or((stated, 0));
    if encoding != UTF_8 {
        let mut builder = DecodeReaderBytesBuilder::new();
        let decoded = builder.encoding(Some(encoding)).build(text.rewind());
        (text, mark, is_plain) = (Peeked::new(Box::new(decoded))?, 0, false);
    }
    let (body, newline) = loop {
        let head = text.lines_from(mark);
        match options.format.begin(&head).map_err(io::Error::other)? {
            Some(body) if head.is_final || !head.bytes.is_empty() => break (body, head.newline),
            None if head.is_final => return Err(io::Error::other("it has no header")),
            _ => text.read_line()?,
        }
    };
    let framing = Framing {
        newline,
        quoting: body.quoting,
        max_record_bytes: options.max_record_bytes,
    };
    Ok(Opened {
        start: Place::START.after(&text.head[..mark + body.start], newline),
        text: text.rewind(),
        is_plain,
        layout: Layout {
            framing,
            encoding,
            decoder: body.decoder,
        },
    })
}

/// Input whose start has been read, to be looked at.
struct Peeked {
    head: Vec<u8>,
    /// `None` once it has ended. A terminal would wait if it were read again.
    rest: Option<Input>,
}

impl Peeked {
    /// Reads enough to tell the kind of file by.
    fn new(input: Input) -> io::Result<Self> {
        let mut peeked = Peeked {
            head: Vec::new(),
            rest: Some(input),
        };
        while peeked.head.len() < 4 && !peeked.head.contains(&b'\n') && peeked.read()? {}
        Ok(peeked)
    }

    /// Whether there was more.
    fn read(&mut self) -> io::Result<bool> {
        let most = self.head.len().max(16 << 10);
        if let Some(rest) = &mut self.rest
            && read_more(rest, &mut self.head, most)? == 0
        {
            self.rest = None;
        }
        Ok(self.rest.is_some())
    }

    fn read_line(&mut self) -> io::Result<()> {
        let mut seen = self.head.len();
        while self.read()? && !self.is_final() && !self.head[seen..].contains(&b'\n') {
            seen = self.head.len();
        }
        Ok(())
    }

    fn is_final(&self) -> bool {
        self.rest.is_none() || self.head.len() >= MOST_HEAD_BYTES
    }

    fn lines_from(&self, start: usize) -> Head<'_> {
        let bytes = &self.head[start..];
        let is_final = self.is_final();
        // Spreadsheets on a Mac can still end their lines with a lone carriage return.
        let is_mac = is_final && !bytes.contains(&b'\n') && bytes.contains(&b'\r');
        let newline = if is_mac { b'\r' } else { b'\n' };
        let whole = match self.rest {
            Some(_) => memrchr(newline, bytes).map_or(0, |end| end + 1),
            None => bytes.len(),
        };
        Head {
            bytes: &bytes[..whole],
            newline,
            is_final,
        }
    }

    fn rewind(self) -> Input {
        let rest = self.rest.unwrap_or_else(|| Box::new(io::empty()));
        Box::new(Cursor::new(self.head).chain(rest))
    }
}
