//! A real program that is killed, runs out of room, or goes on from a stored checkpoint.
#![cfg(unix)]

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant, UNIX_EPOCH};

use fastrand::Rng;
use flate2::write::GzEncoder;
use jobflow_tests::{Exited, PATIENCE, Program};

use super::*;

const BINARY: &str = env!("CARGO_BIN_EXE_ledger");
const FOLDERS: [&str; 4] = ["results", "rolled", "letters", "copies"];
const INPUTS: [&str; 2] = ["plain.jsonl", "packed.jsonl.gz"];
const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/checkpoint-v1");
const FIXTURE_COUNT: u64 = 150;

struct Ledger {
    program: Program,
    count: u64,
}

impl Ledger {
    /// Lines are padded to `width`, as subtasks share only a file of several blocks.
    fn new(count: u64, width: usize) -> Self {
        let text = |offset: u64| -> String {
            let line = |n: u64| match n % 41 {
                40 => format!("bad {n}\n"),
                _ => format!("{:width$}\n", 4 * n + offset),
            };
            (0..count).map(line).collect()
        };
        let program = Program::new(BINARY);
        let mut packed = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packed.write_all(text(1).as_bytes()).unwrap();
        program.write(INPUTS[0], text(0));
        program.write(INPUTS[1], packed.finish().unwrap());
        Ledger { program, count }
    }

    fn arguments(&self, more: &str) -> String {
        format!("run --count {} --state state {more}", self.count)
    }

    fn spawn(&self, more: &str) -> Child {
        let mut command = self.program.command(&self.arguments(more));
        command.stdout(Stdio::null()).spawn().unwrap()
    }

    fn finish(&self) -> Exited {
        self.program
            .run(&self.arguments("--parallelism 3"))
            .exits(0)
    }

    fn latest_checkpoint(&self) -> u64 {
        let files = files_in(&self.program.path("state/ledger/accounts/checkpoints"), "");
        let number = |path: &PathBuf| {
            let name = path.file_name()?.to_str()?;
            name.strip_suffix(".checkpoint")?.parse().ok()
        };
        files.iter().filter_map(number).max().unwrap_or(0)
    }

    /// Returns at once if it has exited.
    fn await_checkpoint(&self, child: &mut Child, after: u64) {
        let deadline = Instant::now() + PATIENCE;
        while self.latest_checkpoint() <= after && child.try_wait().unwrap().is_none() {
            if Instant::now() > deadline {
                child.kill().unwrap();
                panic!("no checkpoint comes");
            }
            thread::sleep(Duration::from_micros(200));
        }
    }

    fn parts(&self) -> BTreeMap<PathBuf, Vec<u8>> {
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

    fn unbroken(self) -> Vec<Vec<String>> {
        self.finish();
        let results = self.results();
        assert!(results.iter().all(|lines| lines.len() > 10));
        results
    }

    #[track_caller]
    fn assert_gives(&self, expected: &[Vec<String>]) {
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

/// `KILLS=200` gives the long form. Only kills of a run that has stored a checkpoint count.
#[test]
fn a_job_that_is_killed_again_and_again_gives_what_an_unbroken_one_gives() {
    let wanted = std::env::var("KILLS").map_or(10, |text| text.parse().unwrap());
    let new = || Ledger::new(3000, 200);
    let expected = new().unbroken();
    let mut random = Rng::with_seed(wanted);
    let (mut counted, mut others, mut jobs) = (0, 0, 0);
    while counted < wanted {
        let (ledger, mut published) = (new(), BTreeMap::new());
        let exited = loop {
            if counted == wanted {
                break ledger.program.run(&ledger.arguments(""));
            }
            let before = ledger.latest_checkpoint();
            // A run gets about as far as its first checkpoint, and kills are to meet the end too.
            let longest = random.choice([20, 100, 500]).unwrap();
            let (subtasks, interval) = (random.u8(1..=4), random.u16(1..longest));
            let mut child = ledger.spawn(&format!(
                "--parallelism {subtasks} --checkpoint-interval {interval}ms"
            ));
            // Some kills are to meet a start, and some the commit that follows a checkpoint.
            if random.u8(..4) > 0 {
                ledger.await_checkpoint(&mut child, before);
            }
            let most = random.choice([1_000, 20_000, 150_000]).unwrap();
            thread::sleep(Duration::from_micros(random.u64(..most)));
            child.kill().unwrap();
            let output = child.wait_with_output().unwrap();
            let earlier = std::mem::replace(&mut published, ledger.parts());
            for (path, bytes) in earlier {
                assert!(published.get(&path) == Some(&bytes), "{path:?} has changed");
            }
            match output.status.code() {
                None if ledger.latest_checkpoint() > before => counted += 1,
                None => others += 1,
                code => {
                    let (stdout, stderr) =
                        (String::new(), String::from_utf8(output.stderr).unwrap());
                    break Exited {
                        code,
                        stdout,
                        stderr,
                    };
                }
            }
        };
        // A kill after the last checkpoint leaves a job that has finished.
        if exited.code != Some(0) {
            exited.tells(&["the output of an earlier run"]);
        }
        ledger.assert_gives(&expected);
        jobs += 1;
    }
    let sizes = Vec::from_iter(expected.iter().map(Vec::len));
    println!("{counted} kills and {others} earlier ones, in {jobs} jobs of {sizes:?} lines");
}

/// Files may not pass a size, which each of output, letters and checkpoints meets in turn.
#[test]
fn a_write_that_finds_no_room_loses_nothing() {
    let new = || Ledger::new(1000, 0);
    let (expected, ledger) = (new().unbroken(), new());
    let limits = [
        (1, "off", "cannot write"),
        (4, "1ms", "cannot write"),
        (16, "1ms", "cannot write"),
        (200, "1ms", "cannot write"),
    ];
    for (blocks, interval, message) in limits {
        let arguments = ledger.arguments(&format!("--checkpoint-interval {interval}"));
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" {arguments}");
        let mut command = Command::new("sh");
        command
            .args(["-c", &script, BINARY])
            .current_dir(ledger.program.path(""));
        command.stdin(Stdio::piped()).stderr(Stdio::piped());
        Exited::of(&mut command, "")
            .exits(1)
            .tells(&[message, "too large"]);
    }
    ledger.finish();
    ledger.assert_gives(&expected);
}

fn copy_folder(from: &Path, to: &Path) {
    let mut copy = Command::new("cp");
    assert!(
        copy.arg("-R")
            .args([&from.join("."), to])
            .status()
            .unwrap()
            .success()
    );
}

/// A source knows its files by their times too, which a checkout does not keep.
fn set_input_times(ledger: &Ledger) {
    for name in INPUTS {
        let file = fs::File::open(ledger.program.path(name)).unwrap();
        file.set_modified(UNIX_EPOCH + days(20_000)).unwrap();
    }
}

#[test]
fn a_stored_checkpoint_of_version_1_is_resumed() {
    let ledger = Ledger::new(FIXTURE_COUNT, 0);
    copy_folder(Path::new(FIXTURE), &ledger.program.path(""));
    set_input_times(&ledger);
    let earlier = ledger.parts();
    ledger.finish();
    assert!(!earlier.is_empty() && earlier.keys().all(|part| part.exists()));
    ledger.assert_gives(&Ledger::new(FIXTURE_COUNT, 0).unbroken());
}

#[test]
#[ignore = "it writes the fixture, which is done once for each version of the format"]
fn store_a_checkpoint() {
    assert!(!Path::new(FIXTURE).exists());
    let ledger = Ledger::new(FIXTURE_COUNT, 0);
    set_input_times(&ledger);
    let mut child = ledger.spawn("--parallelism 2 --pause 20ms --checkpoint-interval 2s");
    ledger.await_checkpoint(&mut child, 2);
    child.kill().unwrap();
    assert_eq!(child.wait().unwrap().code(), None);
    copy_folder(&ledger.program.path(""), Path::new(FIXTURE));
}
