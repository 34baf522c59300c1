//! A real program that is killed, runs out of room, or goes on from a stored checkpoint.
#![cfg(unix)]

use std::collections::BTreeMap;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant, UNIX_EPOCH};

use fastrand::Rng;
use jobflow_tests::{Exited, Ledger, PATIENCE};

use super::*;

const BINARY: &str = env!("CARGO_BIN_EXE_ledger");
const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/checkpoint-v1");
const FIXTURE_COUNT: u64 = 150;

fn spawn(ledger: &Ledger, more: &str) -> Child {
    let mut command = ledger.program.command(&ledger.arguments(more));
    command.stdout(Stdio::null()).spawn().unwrap()
}

/// Returns at once if it has exited.
fn await_checkpoint(ledger: &Ledger, child: &mut Child, after: u64) {
    let deadline = Instant::now() + PATIENCE;
    while ledger.latest_checkpoint() <= after && child.try_wait().unwrap().is_none() {
        if Instant::now() > deadline {
            child.kill().unwrap();
            panic!("no checkpoint comes");
        }
        thread::sleep(Duration::from_micros(200));
    }
}

/// `KILLS=200` gives the long form. Only kills of a run that has stored a checkpoint count.
#[test]
fn a_job_that_is_killed_again_and_again_gives_what_an_unbroken_one_gives() {
    let wanted = std::env::var("KILLS").map_or(10, |text| text.parse().unwrap());
    let new = || Ledger::new(BINARY, 3000, 200);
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
            let mut child = spawn(
                &ledger,
                &format!("--parallelism {subtasks} --checkpoint-interval {interval}ms"),
            );
            // Some kills are to meet a start, and some the commit that follows a checkpoint.
            if random.u8(..4) > 0 {
                await_checkpoint(&ledger, &mut child, before);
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
    let new = || Ledger::new(BINARY, 1000, 0);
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
    for name in Ledger::INPUTS {
        let file = fs::File::open(ledger.program.path(name)).unwrap();
        file.set_modified(UNIX_EPOCH + days(20_000)).unwrap();
    }
}

#[test]
fn a_stored_checkpoint_of_version_1_is_resumed() {
    let ledger = Ledger::new(BINARY, FIXTURE_COUNT, 0);
    copy_folder(Path::new(FIXTURE), &ledger.program.path(""));
    set_input_times(&ledger);
    let earlier = ledger.parts();
    ledger.finish();
    assert!(!earlier.is_empty() && earlier.keys().all(|part| part.exists()));
    ledger.assert_gives(&Ledger::new(BINARY, FIXTURE_COUNT, 0).unbroken());
}

#[test]
#[ignore = "it writes the fixture, which is done once for each version of the format"]
fn store_a_checkpoint() {
    assert!(!Path::new(FIXTURE).exists());
    let ledger = Ledger::new(BINARY, FIXTURE_COUNT, 0);
    set_input_times(&ledger);
    let mut child = spawn(
        &ledger,
        "--parallelism 2 --pause 20ms --checkpoint-interval 2s",
    );
    await_checkpoint(&ledger, &mut child, 2);
    child.kill().unwrap();
    assert_eq!(child.wait().unwrap().code(), None);
    copy_folder(&ledger.program.path(""), Path::new(FIXTURE));
}
