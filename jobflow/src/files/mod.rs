//! Files as a source and as a sink.
//!
//! A [`format`] knows one record's text and nothing of files. [`read`] and [`write`] know files and
//! nothing of what a record holds.

mod claims;
mod csv;
mod follow;
mod format;
mod json;
mod lines;
mod marks;
mod options;
pub(crate) mod read;
mod write;

use std::path::{Path, PathBuf};

pub use self::csv::Csv;
pub use follow::Follow;
pub(crate) use format::{Decoder, Format};
pub use json::JsonLines;
pub(crate) use json::write_json;
pub use lines::Lines;
pub(crate) use options::{Options, input_options};
pub(crate) use read::{FileReader, FileSplit, Inputs, decode_again};
pub use write::Subfolder;

/// Files of records, to be read or written.
///
/// As a source, the path is a file, a folder, a glob, a named pipe or, with the feature `s3`,
/// `s3://BUCKET/KEY`. Files may be compressed with gzip or zstd. A record that does not decode is a
/// dead letter with its exact bytes, file and line.
///
/// As a sink, the path is a folder. It gets `part-*` files, which are hidden until they are
/// complete. With the feature `s3` it may be `s3://BUCKET/PREFIX`. A folder that holds an earlier
/// run's parts is refused unless the run may overwrite.
///
/// ```
/// # jobflow::__doc_flow!(|env| {
/// # let folder = tempfile::tempdir().unwrap().keep();
/// # let path = folder.join("delays.csv");
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Flight {
///     arr_delay: Option<i32>,
/// }
///
/// std::fs::write(&path, "Carrier;Arr Delay\nUA;11\nAA;NA\n").unwrap();
/// env.source(Files::csv::<Flight>(&path).null("NA")).map(|flight| flight.arr_delay)
/// # } => [Some(11), None]);
/// ```
pub struct Files<F = Lines> {
    path: PathBuf,
    options: Options<F>,
    inputs: Inputs,
    output: write::Output,
    layout: write::Layout<F>,
}

impl Files {
    /// Text with a record on each line, empty lines too.
    pub fn lines(path: impl AsRef<Path>) -> Files<Lines> {
        Files::new(path.as_ref(), Options::new(Lines))
    }

    /// A JSON value on each line.
    pub fn json_lines<T>(path: impl AsRef<Path>) -> Files<JsonLines<T>> {
        Files::new(path.as_ref(), Options::new(JsonLines::new()))
    }

    /// A table with a header, whose columns are matched to the fields of `T` by name.
    pub fn csv<T>(path: impl AsRef<Path>) -> Files<Csv<T>> {
        Files::new(path.as_ref(), Options::new(Csv::new()))
    }
}

impl<F> Files<F> {
    fn new(path: &Path, options: Options<F>) -> Self {
        Files {
            path: path.to_owned(),
            options,
            inputs: Inputs::default(),
            output: write::Output::default(),
            layout: write::Layout::default(),
        }
    }
}

input_options!(Files);

impl<T> Files<Csv<T>> {
    /// Writes text as it is, for output that no spreadsheet will open. By default, text that would
    /// be run as a formula gets a `'` in front.
    pub fn allow_formulas(mut self) -> Self {
        self.options.format.dialect.allows_formulas = true;
        self
    }
}

impl<F: Clone> Clone for Files<F> {
    fn clone(&self) -> Self {
        Files {
            layout: self.layout.clone(),
            ..Files::new(&self.path, self.options.clone())
        }
    }
}
