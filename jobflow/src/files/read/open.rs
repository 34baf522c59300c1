//! From a file's bytes to its text, and to the place where its records start.

use std::io::{self, Cursor, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use memchr::memrchr;
use xxhash_rust::xxh3::xxh3_64;

use super::cutter::{Framing, Place, read_more};
use crate::files::format::Head;
use crate::files::{Format, Options};

/// A header must end within this much of a file.
const MOST_HEAD_BYTES: usize = 4 << 20;

pub(crate) type Input = Box<dyn Read + Send>;

pub(crate) struct Opened<D> {
    /// From its start.
    pub(crate) text: Input,
    /// Whether offsets in the text are offsets in the file.
    pub(crate) is_plain: bool,
    pub(crate) start: Place,
    /// A hash of what is above the records.
    pub(crate) header: u64,
    pub(crate) layout: Layout<D>,
}

/// How to get the records out of one file's text.
pub(crate) struct Layout<D> {
    pub(crate) framing: Framing,
    pub(crate) encoding: &'static Encoding,
    pub(crate) decoder: D,
}

/// It waits for no more input than it needs, as the next line of a pipe may be a long time coming.
pub(crate) fn open<F: Format>(
    input: impl Read + Send + 'static,
    path: &Path,
    options: &Options<F>,
) -> io::Result<Opened<F::Decoder>> {
    let Text {
        peeked: mut text,
        is_plain,
        encoding,
        mark,
    } = Text::of(input, path, options.encoding().map_err(io::Error::other)?)?;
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
        header: xxh3_64(&text.head[mark..mark + body.start]),
        text: text.rewind(),
        is_plain,
        layout: Layout {
            framing,
            encoding,
            decoder: body.decoder,
        },
    })
}

/// Input, unpacked and in UTF-8.
pub(crate) struct Text {
    peeked: Peeked,
    /// Whether it is the input's own bytes.
    pub(crate) is_plain: bool,
    encoding: &'static Encoding,
    /// The length of the byte-order mark that it starts with.
    mark: usize,
}

impl Text {
    pub(crate) fn of(
        input: impl Read + Send + 'static,
        path: &Path,
        stated: &'static Encoding,
    ) -> io::Result<Text> {
        let mut peeked = Peeked::new(Box::new(input))?;
        let packing = Packing::of(&peeked.head, path);
        peeked = match packing {
            Some(Packing::Gzip) => Peeked::new(Box::new(MultiGzDecoder::new(peeked.rewind())))?,
            Some(Packing::Zstd) => Peeked::new(Box::new(zstd::Decoder::new(peeked.rewind())?))?,
            None => peeked,
        };
        let (encoding, mut mark) = Encoding::for_bom(&peeked.head).unwrap_or((stated, 0));
        if encoding != UTF_8 {
            let mut builder = DecodeReaderBytesBuilder::new();
            let decoded = builder.encoding(Some(encoding)).build(peeked.rewind());
            (peeked, mark) = (Peeked::new(Box::new(decoded))?, 0);
        }
        Ok(Text {
            peeked,
            is_plain: packing.is_none() && encoding == UTF_8,
            encoding,
            mark,
        })
    }

    pub(crate) fn into_input(self) -> Input {
        self.peeked.rewind()
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Packing {
    Gzip,
    Zstd,
}

impl Packing {
    /// `head` is the input's first four bytes or more.
    pub(crate) fn of(head: &[u8], path: &Path) -> Option<Packing> {
        let extension = path.extension().unwrap_or_default();
        if head.starts_with(b"\x1F\x8B") || extension == "gz" {
            return Some(Packing::Gzip);
        }
        (head.starts_with(b"\x28\xB5\x2F\xFD") || extension == "zst").then_some(Packing::Zstd)
    }
}

/// Why input cannot be read, to follow "cannot read FILE: ".
pub(crate) fn reason(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => format!("it is cut short ({error})"),
        _ => error.to_string(),
    }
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
