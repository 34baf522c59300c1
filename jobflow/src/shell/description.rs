//! A failure as text of bounded size, which can be stored and sent.

use std::borrow::Cow;
use std::error::Error;
use std::fmt::{self, Write};
use std::iter;

use serde::{Deserialize, Serialize};

use super::{Directive, guard};

/// Longer messages are cut: they tend to quote the record, which the letter holds anyway.
const MESSAGE_BYTES: usize = 4096;

/// Also ends a `source()` chain that loops.
pub(super) const MAX_CAUSES: usize = 32;

/// The way in which something failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// A closure returned an error.
    Error,
    /// Code panicked.
    Panic,
    /// A source could not turn bytes into a record.
    Decode,
    /// A record was over a source's size limit.
    TooLarge,
    /// A sink could not write the record.
    Encode,
    /// The values of an aggregate could not be merged.
    Merge,
    /// The record came after the watermark had closed its window or its interval.
    Late,
    /// The record's event time is out of range, or too far in the future.
    Time,
    /// Under `--supervise`, the record killed the process, or its call did not return.
    Crash,
    /// A slow call did not return in time.
    Timeout,
    /// The breaker is open, so the call was not made. Only a fallback meets this.
    Unavailable,
    /// Not a record's fault: a disk, a server or the like failed. It is never a dead letter.
    Infrastructure,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A position in source code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Location {
    /// The file, as the compiler was given it.
    pub file: Cow<'static, str>,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1.
    pub column: u32,
}

impl From<&std::panic::Location<'_>> for Location {
    fn from(location: &std::panic::Location<'_>) -> Self {
        Location {
            file: location.file().to_owned().into(),
            line: location.line(),
            column: location.column(),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// What went wrong, as text. Each message is cut at 4 KiB.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Description {
    /// The way in which it failed.
    pub kind: Kind,
    /// The error's or the panic's message.
    pub error: String,
    /// The messages of the error's `source()` chain.
    pub causes: Vec<String>,
    /// The `?`, `reject!` or panic that raised it.
    pub raised_at: Option<Location>,
}

impl Description {
    /// An error with its causes.
    #[cfg(feature = "ui")]
    pub(crate) fn text_of(error: &dyn Error) -> String {
        Description::new(error, Kind::Infrastructure, None).to_string()
    }

    pub(crate) fn new(error: &dyn Error, kind: Kind, raised_at: Option<Location>) -> Self {
        // `Display` and `source` are users' code too.
        let causes = || {
            let chain = iter::successors(error.source(), |&cause| cause.source());
            Ok(chain.take(MAX_CAUSES).map(message_of).collect())
        };
        Description {
            kind,
            error: message_of(error),
            causes: guard(causes).unwrap_or_default(),
            raised_at,
        }
    }
}

impl fmt::Display for Description {
    /// The error and its causes, on one line unless they hold line breaks.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.error)?;
        self.causes
            .iter()
            .try_for_each(|cause| write!(f, ": {cause}"))
    }
}

fn message_of(error: &dyn Error) -> String {
    let mut message = String::new();
    let _ = guard(|| Ok(write!(message, "{error}")?))
        .map_err(|_| message.push_str("[the error's `Display` failed]"));
    if message.len() > MESSAGE_BYTES {
        let end = message.floor_char_boundary(MESSAGE_BYTES);
        message = format!(
            "{} [and {} more bytes]",
            &message[..end],
            message.len() - end
        );
    }
    message
}

/// An error of which only the text and the directive are left.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct Recalled {
    message: String,
    source: Option<Box<dyn Error + Send + Sync>>,
    pub(super) directive: Option<Directive>,
}

impl Recalled {
    pub(super) fn chain(
        message: String,
        causes: Vec<String>,
        directive: Option<Directive>,
    ) -> Self {
        let link = |source, message| Recalled {
            message,
            source,
            directive,
        };
        let source = causes.into_iter().rfold(None, |source, cause| {
            Some(Box::new(link(source, cause)) as Box<dyn Error + Send + Sync>)
        });
        link(source, message)
    }
}
