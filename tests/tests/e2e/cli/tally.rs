//! The job in `src/bin/tally.rs`, and watching it while it runs.

#![cfg(unix)]

use std::fs::{self, File};
use std::process::{Child, Command};
use std::sync::LazyLock;

use jobflow_tests::{Exited, Program, wait_until};
use serde_json::Value;

/// The sums of a run that nothing has touched.
pub(super) static UNBROKEN: LazyLock<Vec<String>> = LazyLock::new(|| {
    let job = tally();
    job.run("").exits(0);
    let sums = job.output("out");
    assert_eq!(sums.len(), 3000);
    sums
});

pub(super) fn tally() -> Program {
    Program::new(env!("CARGO_BIN_EXE_tally"))
}

/// A job that has been stopped with windows open.
pub(super) fn stopped() -> Program {
    let job = tally();
    let live = Live::start(&job, "--slow --parallelism 2 --checkpoint-interval off");
    live.signal("TERM");
    live.wait().exits(4);
    job
}

/// What `checkpoints inspect` says of an operator of the flow `sums`.
pub(super) fn inspected(job: &Program, flags: &str, operator: &str) -> Option<Value> {
    let ran = job.run(&format!("checkpoints inspect --json --flow sums {flags}"));
    let contents: Value = serde_json::from_str(&ran.exits(0).stdout).unwrap();
    let mut operators = contents["operators"].as_array().unwrap().iter();
    operators.find(|it| it["name"] == operator).cloned()
}

/// A run that is under way. It is killed when this is dropped.
pub(super) struct Live<'a> {
    job: &'a Program,
    child: Child,
}

impl<'a> Live<'a> {
    /// Returns once the run has reached its mark.
    pub(super) fn start(job: &'a Program, arguments: &str) -> Self {
        let stderr = File::create(job.path("stderr")).unwrap();
        let child = job.command(arguments).stderr(stderr).spawn().unwrap();
        let live = Live { job, child };
        wait_until(|| job.path("reached").exists());
        live
    }

    pub(super) fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        let status = Command::new("sh").args(["-c", &kill]).status();
        assert!(status.unwrap().success());
    }

    pub(super) fn told(&self) -> String {
        fs::read_to_string(self.job.path("stderr")).unwrap()
    }

    pub(super) fn wait(mut self) -> Exited {
        wait_until(|| self.child.try_wait().unwrap().is_some());
        Exited {
            code: self.child.wait().unwrap().code(),
            stdout: String::new(),
            stderr: self.told(),
        }
    }
}

impl Drop for Live<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
