//! Running this program again, and passing signals on to it.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::CHILD_FLAG;

/// A handler can only set a flag, which is looked at this often.
const POLL: Duration = Duration::from_millis(20);

pub(super) struct Launcher {
    command: Command,
    /// The signal that has yet to be passed on, or 0.
    caught: Arc<AtomicUsize>,
    is_stopping: bool,
}

impl Launcher {
    pub(super) fn new() -> io::Result<Self> {
        let mut words = env::args_os();
        let mut command = Command::new(env::current_exe()?);
        command.arg0(words.next().unwrap_or_default());
        command.args(words).arg(format!("--{CHILD_FLAG}"));
        let caught = Arc::new(AtomicUsize::new(0));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register_usize(signal, caught.clone(), signal as usize)?;
        }
        Ok(Launcher {
            command,
            caught,
            is_stopping: false,
        })
    }

    /// Runs a child to its end.
    pub(super) fn run(&mut self) -> io::Result<ExitStatus> {
        let mut child = self.command.spawn()?;
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            // Ctrl-C reaches the child by itself too, which takes two so close together for one.
            if let Some(signal) = Signal::from_named_raw(self.caught.swap(0, SeqCst) as i32) {
                self.is_stopping = true;
                kill_process(Pid::from_child(&child), signal)?;
            }
            thread::sleep(POLL);
        }
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.is_stopping || self.caught.load(SeqCst) != 0
    }

    /// Waits, unless a signal comes.
    pub(super) fn pause(&self, delay: Duration) {
        let start = Instant::now();
        while start.elapsed() < delay && !self.is_stopping() {
            thread::sleep(POLL);
        }
    }
}
