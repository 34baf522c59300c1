//! Running the program `ledger`, and comparing its results.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::PathBuf;

use flate2::write::GzEncoder;

use crate::{Exited, Program, files_in};

const FOLDERS: [&str; 4] = ["results", "rolled", "letters", "copies"];

/// Its inputs, in a folder of their own.
pub struct Ledger {
    /// The binary and the folder.
    pub program: Program,
    count: u64,
}

impl Ledger {
    /// The files that it reads.
    pub const INPUTS: [&str; 2] = ["plain.jsonl", "packed.jsonl.gz"];

    /// Lines are padded to `width`, as subtasks share only a file of several blocks.
    pub fn new(binary: &'static str, count: u64, width: usize) -> Self {
        let text = |offset: u64| -> String {
            let line = |n: u64| match n % 41 {
                40 => format!("bad {n}\n"),
                _ => format!("{:width$}\n", 4 * n + offset),
            };
            (0..count).map(line).collect()
        };
        let program = Program::new(binary);
        let mut packed = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packed.write_all(text(1).as_bytes()).unwrap();
        program.write(Self::INPUTS[0], text(0));
        program.write(Self::INPUTS[1], packed.finish().unwrap());
        Ledger { program, count }
    }

    /// Those of a run, with more.
    pub fn arguments(&self, more: &str) -> String {
        format!("run --count {} --state state {more}", self.count)
    }

    /// Runs it to its end in one process.
    pub fn finish(&self) -> Exited {
        self.program
            .run(&self.arguments("--parallelism 3"))
            .exits(0)
    }

    /// That of its longer flow, or 0.
    pub fn latest_checkpoint(&self) -> u64 {
        let files = files_in(&self.program.path("state/ledger/accounts/checkpoints"), "");
        let number = |path: &PathBuf| {
            let name = path.file_name()?.to_str()?;
            name.strip_suffix(".checkpoint")?.parse().ok()
        };
        files.iter().filter_map(number).max().unwrap_or(0)
    }

    /// All that it has published.
    pub fn parts(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let folders = FOLDERS.map(|folder| self.program.path("output").join(folder));
        let parts = folders.iter().flat_map(|folder| files_in(folder, "part-"));
        parts
            .map(|part| (part.clone(), fs::read(part).unwrap()))
            .collect()
    }

    /// The lines in each output folder, and the stored letters.
    fn results(&self) -> Vec<Vec<String>> {
        let shown = |letter: &serde_json::Value| {
            // Past a shuffle, it depends on the parallelism whether the origin is known.
            let is_read = ["plain", "packed", "source"]
                .iter()
                .any(|name| letter["operator"] == *name);
            let fields = ["flow", "operator", "record", "origin"];
            let fields = fields[..3 + usize::from(is_read)].iter();
            Vec::from_iter(fields.map(|field| letter[field].to_string()))
        };
        let letters = self.program.letters("--state state");
        let mut letters = Vec::from_iter(letters.iter().map(|letter| shown(letter).join(" ")));
        letters.sort();
        let folders = FOLDERS.map(|folder| self.program.output(&format!("output/{folder}")));
        folders.into_iter().chain([letters]).collect()
    }

    /// The results of a run that nothing happens to.
    pub fn unbroken(self) -> Vec<Vec<String>> {
        self.finish();
        let results = self.results();
        assert!(results.iter().all(|lines| lines.len() > 10));
        results
    }

    /// Checks its output and letters, and that nothing is left unpublished.
    #[track_caller]
    pub fn assert_gives(&self, expected: &[Vec<String>]) {
        for (actual, expected) in self.results().iter().zip(expected) {
            let difference = actual.iter().zip(expected).find(|(a, b)| a != b);
            assert_eq!((difference, actual.len()), (None, expected.len()));
        }
        for folder in FOLDERS {
            let hidden = files_in(&self.program.path("output").join(folder), ".part");
            assert_eq!(hidden, [] as [PathBuf; 0]);
        }
    }
}
