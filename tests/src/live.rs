//! A job binary while it runs.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::{Api, Exited, Program, wait_until};

/// A run that is under way. It is killed when this is dropped.
pub struct Live {
    /// Its process.
    pub child: Child,
    stderr: PathBuf,
}

impl Live {
    /// Starts a [`Program::command`].
    pub fn of(job: &Program, command: &mut Command) -> Self {
        let stderr = job.path(&format!("stderr-{}", fastrand::u64(..)));
        command.stdout(Stdio::null());
        let child = command.stderr(File::create(&stderr).unwrap()).spawn();
        let child = child.unwrap();
        Live { child, stderr }
    }

    /// Starts a command with `--ui`, and returns once it has said where it serves.
    pub fn serving(job: &Program, command: &mut Command) -> Self {
        let mut live = Live::of(job, command);
        live.until(|live| !live.apis().is_empty());
        live
    }

    /// One for each address that it has announced.
    pub fn apis(&self) -> Vec<Api> {
        let told = self.told();
        let addresses = told.split("page at http://").skip(1);
        let api = |rest: &str| Some(Api(rest.split_once("/\n")?.0.parse().ok()?));
        addresses.filter_map(api).collect()
    }

    /// Sends it a signal, unless it is over.
    pub fn signal(&mut self, signal: Signal) {
        if !self.is_over() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
    }

    /// What it has written to stderr so far.
    pub fn told(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap()
    }

    /// Whether it has exited.
    pub fn is_over(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for a condition, and fails if it exits.
    #[track_caller]
    pub fn until(&mut self, mut is_so: impl FnMut(&Self) -> bool) {
        wait_until(|| is_so(self) || self.is_over());
        assert!(!self.is_over(), "{}", self.told());
    }

    /// Waits for its end.
    #[track_caller]
    pub fn wait(mut self) -> Exited {
        wait_until(|| self.is_over());
        Exited {
            code: self.child.wait().unwrap().code(),
            stdout: String::new(),
            stderr: self.told(),
        }
    }

    /// Returns once it is dead.
    pub fn kill(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let told = fs::read_to_string(&self.stderr).unwrap_or_default();
            eprintln!("--- pid {} had said:\n{told}", self.child.id());
        }
    }
}
