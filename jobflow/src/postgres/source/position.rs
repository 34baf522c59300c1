//! How far a query has been read. A row is known by the hash of its text.

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// Where a query goes on.
#[derive(Clone, Serialize, Deserialize)]
pub enum Position {
    #[serde(rename = "postgres_once_v1")]
    Once(Prefix),
    #[serde(rename = "postgres_polled_v1")]
    Polled(Cursor),
}

/// The first rows of a query that is read once.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Prefix {
    /// The hash of its text.
    pub(super) query: u64,
    pub(super) rows: u64,
    /// Of the rows' hashes, so their order does not matter.
    sum: u64,
    pub(super) has_ended: bool,
}

/// The rows of a polled query that have been given.
#[derive(Clone, Serialize, Deserialize)]
pub struct Cursor {
    column: String,
    /// The highest value, as a cell. All rows with a lower one have been given.
    pub(super) last: Option<String>,
    /// The rows with that value. More may come.
    pub(super) ties: Vec<u64>,
    /// The rows with no value, which have become letters.
    pub(super) nulls: Vec<u64>,
}

impl Position {
    pub(super) fn check_against(&self, beginning: &Position) -> Result<(), String> {
        match (self, beginning) {
            (Position::Once(old), Position::Once(new)) if old.query == new.query => Ok(()),
            (Position::Polled(old), Position::Polled(new)) if old.column == new.column => Ok(()),
            (Position::Once(_), _) => Err("it was another query, which was read once".to_owned()),
            (Position::Polled(old), _) => Err(format!("it was polled by `{}`", old.column)),
        }
    }
}

impl Prefix {
    pub(super) fn new(query: u64) -> Self {
        Prefix {
            query,
            rows: 0,
            sum: 0,
            has_ended: false,
        }
    }

    pub(super) fn advance(&mut self, line: &[u8]) {
        self.rows += 1;
        self.sum = self.sum.wrapping_add(xxh3_64(line));
    }
}

impl Cursor {
    pub(super) fn new(column: &str) -> Self {
        Cursor {
            column: column.to_owned(),
            last: None,
            ties: Vec::new(),
            nulls: Vec::new(),
        }
    }

    /// `value` is the row's in the column.
    pub(super) fn advance(&mut self, value: Option<&str>, line: &[u8]) {
        let Some(value) = value else {
            return self.nulls.push(xxh3_64(line));
        };
        if self.last.as_deref() != Some(value) {
            value.clone_into(self.last.get_or_insert_default());
            self.ties.clear();
        }
        self.ties.push(xxh3_64(line));
    }
}

/// Rows to pass over when they are read again. Some may be alike in every column.
pub(super) struct Given(HashMap<u64, u32>);

impl Given {
    pub(super) fn of(hashes: &[u64]) -> Self {
        let mut counts = HashMap::new();
        (hashes.iter()).for_each(|&hash| *counts.entry(hash).or_default() += 1);
        Given(counts)
    }

    /// Whether this is one of them, which is then used up.
    pub(super) fn take(&mut self, line: &[u8]) -> bool {
        let left = self.0.get_mut(&xxh3_64(line)).filter(|left| **left > 0);
        left.map(|left| *left -= 1).is_some()
    }
}
