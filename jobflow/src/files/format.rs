//! What reading and writing ask of a format.

use super::csv::Quoting;
use crate::{Failure, Record};

/// A way to keep records as text.
pub trait Format: Clone + Send + Sync + 'static {
    /// For the plan.
    const NAME: &str;
    /// Whether a record can be read only with the start of its file.
    const DEPENDS_ON_HEAD: bool = false;
    /// What it reads.
    type Record: Record;
    /// How `partition_by` sees a record that is written.
    type Written: ?Sized;
    /// Reads the records of one file.
    type Decoder: Decoder<Record = Self::Record>;

    /// Refuses options that make no sense.
    fn check(&self) -> Result<(), String> {
        Ok(())
    }

    /// Finds where a file's records start, or `None` to be asked again with a longer head. The
    /// error completes the sentence "cannot read FILE: ".
    fn begin(&self, head: &Head<'_>) -> Result<Option<Body<Self::Decoder>>, String>;
}

/// The first lines of a file, whole.
pub struct Head<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) newline: u8,
    /// There will be no longer head.
    pub(super) is_final: bool,
}

/// The part of a file that holds its records.
pub struct Body<D> {
    /// Its offset in the head.
    pub(super) start: usize,
    /// Set if a record can go on over several lines.
    pub(super) quoting: Option<Quoting>,
    pub(super) decoder: D,
}

impl<D> Body<D> {
    /// The whole file, with a record on each line.
    pub(super) fn whole(decoder: D) -> Self {
        Body {
            start: 0,
            quoting: None,
            decoder,
        }
    }
}

/// Makes records of text that has lost its line ending.
pub trait Decoder: Send + 'static {
    /// What it makes.
    type Record: Record;

    /// Whether this is only spacing between records.
    fn is_blank(&self, bytes: &[u8]) -> bool;

    /// Makes one record.
    fn decode(&mut self, text: &str) -> Result<Self::Record, Failure>;
}

/// A format that can hold records of type `T`.
pub trait Encode<T>: Format {
    /// What its files' names end in.
    const EXTENSION: &str;

    /// Refuses options that a sink would ignore.
    fn check_output(&self) -> Result<(), String> {
        Ok(())
    }

    /// The record, for `partition_by`.
    fn written(record: &T) -> &Self::Written;

    /// Writes the records of any number of files.
    fn encoder(&self) -> Encoder<T>;
}

/// Appends a record and its line ending, for the file that has these columns.
pub(super) type Encoder<T> =
    Box<dyn FnMut(&T, &mut Option<Columns>, &mut Vec<u8>) -> Result<(), Failure>>;

/// What a table's first record settles for the rest of its file.
pub struct Columns {
    pub(super) header: Box<[u8]>,
    pub(super) width: usize,
}

/// A line without its ending.
#[inline]
pub(super) fn without_ending(line: &[u8], newline: u8) -> &[u8] {
    let line = line.strip_suffix(&[newline]).unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}
