//! Making the names of subfolders from users' text.

use std::fmt::{Display, Write};

use super::part::PREFIX;
use crate::Failure;

/// What file systems allow a name.
const LONGEST_NAME: usize = 255;
/// Half of what S3 allows a key.
pub(super) const LONGEST_PATH: usize = 512;

/// No text is escaped to this, as `em` is no number.
const EMPTY_LEVEL: &str = "%empty";
/// As Hive, Spark and Athena spell it.
const EMPTY_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

/// Where [`Files::partition_by`](crate::Files::partition_by) puts a record.
///
/// Each value makes exactly one level, whatever its text. What a path would give a meaning to is
/// escaped as in a URL, so `../x` becomes `%2E.%2Fx`, and different texts get different names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Subfolder {
    path: String,
}

impl Subfolder {
    /// The sink's folder itself.
    pub fn new() -> Self {
        Subfolder::default()
    }

    /// Goes down a level, which is named by the value.
    pub fn level(mut self, value: impl Display) -> Self {
        self.descend();
        self.escape(&value.to_string(), EMPTY_LEVEL, true);
        self
    }

    /// Goes down a level, which is named `NAME=VALUE` as Hive does.
    pub fn column(mut self, name: &str, value: impl Display) -> Self {
        self.descend();
        self.escape(name, EMPTY_LEVEL, false);
        self.path.push('=');
        self.escape(&value.to_string(), EMPTY_VALUE, false);
        self
    }

    fn descend(&mut self) {
        if !self.path.is_empty() {
            self.path.push('/');
        }
    }

    fn escape(&mut self, text: &str, empty: &str, may_be_a_column: bool) {
        if text.is_empty() {
            self.path.push_str(empty);
        }
        // A path that has had this many is refused anyway.
        for (at, character) in text.char_indices().take(LONGEST_PATH + 1) {
            let is_kept = match character {
                // Readers pass over names that start with either, and Windows drops a last dot.
                '.' => at > 0 && at + 1 < text.len(),
                '_' => at > 0,
                '-' => true,
                '=' => may_be_a_column,
                _ => character.is_alphanumeric() && !(at == 0 && text.starts_with(PREFIX)),
            };
            if is_kept {
                self.path.push(character);
                continue;
            }
            for byte in character.encode_utf8(&mut [0; 4]).bytes() {
                let _ = write!(self.path, "%{byte:02X}");
            }
        }
    }

    /// With `/` between its levels.
    pub(super) fn into_path(self) -> Result<String, Failure> {
        let mut names = self.path.split('/');
        if self.path.len() > LONGEST_PATH || names.any(|name| name.len() > LONGEST_NAME) {
            return Err(format!(
                "the subfolder from `partition_by` is too long; once escaped, a level may have \
                 {LONGEST_NAME} bytes and all of them {LONGEST_PATH}"
            )
            .into());
        }
        Ok(self.path)
    }
}

impl<V: Display> From<V> for Subfolder {
    fn from(value: V) -> Self {
        Subfolder::new().level(value)
    }
}
