//! The options that files, standard input and TCP have in common.

use encoding_rs::Encoding;

/// Far above any real record, and little enough for every subtask to hold one.
const MAX_RECORD_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub(crate) struct Options<F> {
    pub(crate) format: F,
    pub(crate) encoding: Option<String>,
    pub(crate) max_record_bytes: usize,
}

impl<F> Options<F> {
    pub(crate) fn new(format: F) -> Self {
        Options {
            format,
            encoding: None,
            max_record_bytes: MAX_RECORD_BYTES,
        }
    }

    pub(super) fn encoding(&self) -> Result<&'static Encoding, String> {
        let Some(label) = &self.encoding else {
            return Ok(encoding_rs::UTF_8);
        };
        Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
            format!(
                "`encoding` does not know {label:?}; it takes names such as \"windows-1252\", \
                 \"utf-16le\" and \"shift_jis\""
            )
        })
    }
}

/// Gives the setters to a type that has a field `options`.
macro_rules! input_options {
    ($connector:ident, text) => {
        impl<F> $connector<F> {
            /// Reads input that has no byte-order mark in this encoding, such as `"windows-1252"`,
            /// in place of UTF-8. Output is always UTF-8.
            pub fn encoding(mut self, label: impl Into<String>) -> Self {
                self.options.encoding = Some(label.into());
                self
            }

            /// The size of the longest record that is read, by default 16 MiB. A longer one is a
            /// dead letter, and is never held in memory.
            pub fn max_record_bytes(mut self, bytes: usize) -> Self {
                self.options.max_record_bytes = bytes;
                self
            }
        }
    };
    ($connector:ident) => {
        $crate::files::input_options!($connector, text);

        impl<T> $connector<$crate::files::Csv<T>> {
            /// Text that stands for a missing value, as an empty cell does. Call it again for each
            /// further spelling.
            pub fn null(mut self, text: impl Into<String>) -> Self {
                self.options.format.dialect.nulls.push(text.into());
                self
            }

            /// The character between cells. By default a source finds `,`, `;`, tab or `|` in the
            /// header, and a sink writes `,`.
            pub fn delimiter(mut self, delimiter: char) -> Self {
                self.options.format.dialect.delimiter = Some(delimiter);
                self
            }

            /// The decimal mark of the input: `'.'`, which is the default, or `','`.
            pub fn decimal(mut self, mark: char) -> Self {
                self.options.format.dialect.decimal = mark;
                self
            }

            /// The table has no header, and its columns are in the order of the record's fields.
            pub fn no_header(mut self) -> Self {
                self.options.format.dialect.has_header = false;
                self
            }
        }
    };
}

pub(crate) use input_options;
