//! Where in the user's source an operator stands.

use std::fmt;
use std::panic::Location;

use serde::{Deserialize, Serialize};

/// An operator's place in the source, as the macros record it.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Site {
    pub flow: &'static str,
    pub operator: &'static str,
    pub file: &'static str,
    pub line: u32,
    pub column: u32,
    pub prefix: &'static str,
    pub text: &'static str,
}

/// A piece of the user's source code: an operator's closure, or the call that added it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CodeSpan {
    /// The file, as the compiler was given it.
    pub file: String,
    /// The line on which `text` starts, from 1.
    pub line: u32,
    /// The column at which `text` starts, from 1.
    pub column: u32,
    /// What stands before `text` on its first line.
    pub prefix: String,
    /// The code. It is empty for an operator that no macro saw.
    pub text: String,
}

impl CodeSpan {
    /// The site that a macro gave, or else the caller's position.
    #[track_caller]
    pub(crate) fn of(site: Option<&Site>) -> Self {
        let caller = Location::caller();
        CodeSpan {
            file: site.map_or(caller.file(), |site| site.file).to_owned(),
            line: site.map_or(caller.line(), |site| site.line),
            column: site.map_or(caller.column(), |site| site.column),
            prefix: site.map_or("", |site| site.prefix).to_owned(),
            text: site.map_or("", |site| site.text).to_owned(),
        }
    }
}

impl fmt::Display for CodeSpan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}
