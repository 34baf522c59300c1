//! Running a job binary as a user would.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use serde_json::Value;
use tempfile::TempDir;

use crate::PATIENCE;

/// A job binary, and an empty folder in which it runs.
pub struct Program {
    binary: &'static str,
    job: Option<&'static str>,
    folder: TempDir,
    definitions: Vec<(&'static str, String)>,
}

/// What a command printed, and its exit code.
#[derive(Debug)]
pub struct Exited {
    /// The exit code. `None` after a signal.
    pub code: Option<i32>,
    /// What it wrote to stdout.
    pub stdout: String,
    /// What it wrote to stderr.
    pub stderr: String,
}

impl Program {
    /// The binary at this path.
    pub fn new(binary: &'static str) -> Self {
        Program {
            binary,
            job: None,
            folder: tempfile::tempdir().unwrap(),
            definitions: Vec::new(),
        }
    }

    /// Chooses one of the binary's jobs for every command.
    pub fn job(mut self, name: &'static str) -> Self {
        self.job = Some(name);
        self
    }

    /// Has a word stand for a text in the arguments of every command.
    pub fn define(mut self, word: &'static str, text: String) -> Self {
        self.definitions.push((word, text));
        self
    }

    /// A path in its folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file in its folder.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// A command with these arguments, written as in a shell. Its streams are pipes.
    pub fn command(&self, arguments: &str) -> Command {
        let define = |all: String, (word, text): &(&str, String)| all.replace(word, text);
        let arguments = self.definitions.iter().fold(arguments.to_owned(), define);
        let mut command = Command::new(self.binary);
        command
            .args(self.job.iter().flat_map(|job| ["--job", job]))
            .args(shlex::split(&arguments).unwrap())
            .current_dir(&self.folder)
            .env_remove("RUST_LOG")
            .env("NO_COLOR", "1")
            .env("COLUMNS", "110")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    /// Runs it to its end.
    pub fn run(&self, arguments: &str) -> Exited {
        Exited::of(&mut self.command(arguments), "")
    }

    /// The letters of the latest run, as `dead-letters list --json` prints them.
    pub fn letters(&self, filters: &str) -> Vec<Value> {
        let listed = self.run(&format!("dead-letters list --json {filters}"));
        let parse = |line| serde_json::from_str(line).unwrap();
        listed.exits(0).stdout.lines().map(parse).collect()
    }

    /// The lines that a file sink has published in this folder, sorted.
    pub fn output(&self, folder: &str) -> Vec<String> {
        let mut lines = Vec::new();
        for entry in fs::read_dir(self.path(folder)).unwrap().map(Result::unwrap) {
            if entry.file_name().to_string_lossy().starts_with("part-") {
                let part = fs::read_to_string(entry.path()).unwrap();
                lines.extend(part.lines().map(String::from));
            }
        }
        lines.sort();
        lines
    }
}

impl Exited {
    /// Runs a [`Program::command`] to its end, with a short text on stdin. After [`PATIENCE`] it
    /// is killed, and the test fails.
    pub fn of(command: &mut Command, stdin: &str) -> Self {
        let mut child = command.spawn().unwrap();
        let (stdout, stderr) = (drain(child.stdout.take()), drain(child.stderr.take()));
        let mut pipe = child.stdin.take().unwrap();
        pipe.write_all(stdin.as_bytes()).unwrap();
        drop(pipe);
        let deadline = Instant::now() + PATIENCE;
        // The standard library cannot wait for a process with a time limit.
        while child.try_wait().unwrap().is_none() && Instant::now() < deadline {
            thread::sleep(jobflow::millis(2));
        }
        let hangs = child.try_wait().unwrap().is_none();
        child.kill().unwrap();
        let exited = Exited {
            code: child.wait().unwrap().code(),
            stdout: stdout.join().unwrap(),
            stderr: stderr.join().unwrap(),
        };
        assert!(!hangs, "{command:?} hangs, having said: {}", exited.stderr);
        exited
    }

    /// Checks the exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    /// Checks that stdout has these pieces in this order.
    #[track_caller]
    pub fn prints(self, pieces: &[&str]) -> Self {
        assert_in_order(&self.stdout, pieces);
        self
    }

    /// Checks that stderr has these pieces in this order.
    #[track_caller]
    pub fn tells(self, pieces: &[&str]) -> Self {
        assert_in_order(&self.stderr, pieces);
        self
    }

    /// Checks that neither stream has this text.
    #[track_caller]
    pub fn omits(self, text: &str) -> Self {
        let all = format!("{}{}", self.stdout, self.stderr);
        assert!(!all.contains(text), "found {text:?} in:\n{all}");
        self
    }

    /// The lines of stdout, sorted.
    pub fn lines(&self) -> Vec<&str> {
        let mut lines: Vec<&str> = self.stdout.lines().collect();
        lines.sort_unstable();
        lines
    }
}

fn drain(pipe: Option<impl Read + Send + 'static>) -> JoinHandle<String> {
    thread::spawn(|| pipe.map_or_else(String::new, |pipe| io::read_to_string(pipe).unwrap()))
}

/// Any run of white space counts as one space, as columns and wrapping move with their content.
#[track_caller]
fn assert_in_order(text: &str, pieces: &[&str]) {
    let flat = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut rest = flat.as_str();
    for piece in pieces {
        let Some((_, after)) = rest.split_once(piece) else {
            panic!("{piece:?} is missing or out of order in:\n{text}");
        };
        rest = after;
    }
}

/// The files in a folder whose names start so, in order of name.
pub fn files_in(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let wanted = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    let mut files = Vec::from_iter(wanted.map(|entry| entry.path()));
    files.sort();
    files
}
