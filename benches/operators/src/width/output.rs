//! What one side of a case leaves behind.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::PathBuf;

use anyhow::Result;

use super::input::Event;
use super::sales::{read_csv, read_json_lines};
use crate::digest::Digest;

/// A case fills one of these.
#[derive(Default)]
pub(super) struct Output {
    pub(super) digest: Digest,
    pub(super) collected: Vec<Event>,
    /// For files of sales.
    pub(super) folder: PathBuf,
}

impl Output {
    /// Reads files back, so it is for after the clock has stopped.
    pub(super) fn into_digest(self) -> Result<Digest> {
        let mut digest = self.digest;
        digest.extend(self.collected.iter().map(Event::row));
        for entry in fs::read_dir(&self.folder)? {
            let path = entry?.path();
            match path.extension().and_then(|it| it.to_str()) {
                Some("csv") => read_csv(&path, &mut digest)?,
                Some("jsonl") => read_json_lines(BufReader::new(File::open(&path)?), &mut digest)?,
                _ => {}
            }
        }
        Ok(digest)
    }
}
