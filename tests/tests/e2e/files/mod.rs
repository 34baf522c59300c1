//! Files and the standard streams, as sources and as sinks.

mod bad_input;
mod csv;
mod follow;
mod inputs;
mod live;
mod partitions;
mod remote;
mod resume;
mod rotation;
mod sharing;
mod sink;
mod stdio;
mod tcp;

use std::fs;
use std::io::Write;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use jobflow::connector::Source;
use jobflow::prelude::*;
use jobflow::{Payload, StartError};
use jobflow_tests::{Blank, Ran, run};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Item {
    item_name: String,
    count: u64,
}

fn item(name: &str, count: u64) -> Item {
    Item {
        item_name: name.to_owned(),
        count,
    }
}

struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        Scratch(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    fn runner(&self, flow: impl Fn(&Env) + Send + Sync + 'static) -> Runner<Blank> {
        let runner = Runner::new(Blank).with_flow("flow", move |env, _| flow(env));
        runner.parallelism(1).state(self.path(".state"))
    }
}

fn read<S: Source + Clone>(parallelism: usize, source: S) -> Ran<S::Record> {
    run(parallelism, move |env| env.source(source.clone()))
}

/// Reads one file with this content, on one subtask.
fn read_bytes<S: Source + Clone>(
    content: impl AsRef<[u8]>,
    source: impl Fn(PathBuf) -> S,
) -> Ran<S::Record> {
    let scratch = Scratch::new();
    read(1, source(scratch.write("input", content)))
}

/// Why a job with this source does not start.
#[track_caller]
fn refusal<S: Source + Clone>(source: S) -> String {
    let scratch = Scratch::new();
    refused(scratch.runner(move |env| drop(env.source(source.clone()).sink(Collect::new()))))
}

#[track_caller]
fn refused(runner: Runner<Blank>) -> String {
    match runner.run() {
        Err(error @ StartError::Connector { .. }) => error.to_string(),
        other => panic!("no connector refused the run: {other:#?}"),
    }
}

#[track_caller]
fn assert_has(text: &str, piece: &str) {
    assert!(text.contains(piece), "{piece:?} is not in {text:?}");
}

/// The line and the record of each letter, by line.
fn letters<T>(ran: &Ran<T>) -> Vec<(u64, Payload)> {
    let letters = ran.letters.iter();
    let mut letters: Vec<_> = letters
        .map(|letter| {
            (
                letter.origin.as_ref().unwrap().line.unwrap(),
                letter.record.clone(),
            )
        })
        .collect();
    letters.sort_by_key(|(line, _)| *line);
    letters
}

fn text(text: &str) -> Payload {
    Payload::Text(text.to_owned())
}

fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn zstd(content: impl AsRef<[u8]>) -> Vec<u8> {
    zstd::encode_all(content.as_ref(), 1).unwrap()
}

/// With a byte-order mark.
fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(bytes)
        .collect()
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries
        .map(|entry| entry.file_name().into_string().unwrap())
        .collect()
}
