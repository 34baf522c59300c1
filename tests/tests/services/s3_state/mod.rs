//! Checkpoints, savepoints and dead letters on S3.
#![cfg(unix)]

mod commands;
mod holding;
mod letters;
mod outages;

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use jobflow_tests::{Exited, Prefix, Program, S3, wait_until};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

const TALLY: &str = env!("CARGO_BIN_EXE_tally");
const STATE: &str = "--state $S3/state";

/// The sums of `tally` with its state in a folder.
static SUMS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let job = Program::new(TALLY);
    job.run("").exits(0);
    job.output("out")
});

/// A run that is under way. It is killed when this is dropped.
struct Live {
    child: Child,
    stderr: PathBuf,
}

impl Live {
    fn start(job: &Program, arguments: &str) -> Self {
        Live::of(job, &mut job.command(&format!("{arguments} {STATE}")))
    }

    fn of(job: &Program, command: &mut Command) -> Self {
        let stderr = job.path(&format!("stderr-{}", fastrand::u64(..)));
        command.stdout(Stdio::null());
        let child = command.stderr(File::create(&stderr).unwrap()).spawn();
        let child = child.unwrap();
        Live { child, stderr }
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    fn told(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap()
    }

    fn is_over(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    fn until(&mut self, mut is_so: impl FnMut(&Self) -> bool) {
        wait_until(|| is_so(self) || self.is_over());
        assert!(!self.is_over(), "{}", self.told());
    }

    fn wait(mut self) -> Exited {
        wait_until(|| self.is_over());
        Exited {
            code: self.child.wait().unwrap().code(),
            stdout: String::new(),
            stderr: self.told(),
        }
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Of `JOB/FLOW`, or null.
fn index_of(prefix: &Prefix, flow: &str) -> Value {
    let folder = format!("state/{flow}/checkpoints");
    let index = format!("{folder}/index");
    match prefix.names(&folder).contains(&index) {
        true => serde_json::from_slice(&prefix.get(&index)).unwrap(),
        false => Value::Null,
    }
}

fn latest_checkpoint(prefix: &Prefix, flow: &str) -> u64 {
    let index = index_of(prefix, flow);
    let name = index["checkpoints"][0].as_str();
    name.map_or(0, |name| name[..10].parse().unwrap())
}
