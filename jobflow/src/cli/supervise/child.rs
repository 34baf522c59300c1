//! Running this program again, and passing signals on to it.

use std::io::Read;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{env, io};

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGINT, SIGTERM};

use super::CHILD_FLAG;

/// Whoever started this process may have blocked SIGCHLD.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

pub(super) struct Launcher {
    command: Command,
    /// The signal that has yet to be passed on, or 0.
    caught: Arc<AtomicUsize>,
    /// Gets a byte after each signal, and when a child ends.
    bell: UnixStream,
    is_stopping: bool,
}

impl Launcher {
    pub(super) fn new(folder: &Path) -> io::Result<Self> {
        let mut words = env::args_os();
        let mut command = Command::new(env::current_exe()?);
        command.arg0(words.next().unwrap_or_default());
        let flag = format!("--{CHILD_FLAG}");
        command
            .args(words)
            .arg(flag)
            .arg(std::path::absolute(folder)?);
        let caught = Arc::new(AtomicUsize::new(0));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register_usize(signal, caught.clone(), signal as usize)?;
        }
        let (bell, cord) = UnixStream::pair()?;
        for signal in [SIGINT, SIGTERM, SIGCHLD] {
            signal_hook::low_level::pipe::register(signal, cord.try_clone()?)?;
        }
        Ok(Launcher {
            command,
            bell,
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
            self.await_bell(LONGEST_WAIT);
        }
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.is_stopping || self.caught.load(SeqCst) != 0
    }

    /// Waits, unless a signal comes.
    pub(super) fn pause(&self, delay: Duration) {
        let start = Instant::now();
        while let Some(rest) = delay.checked_sub(start.elapsed())
            && !self.is_stopping()
        {
            self.await_bell(rest);
        }
    }

    /// It may return early. Callers look again at what they wait for, so an error does no harm.
    fn await_bell(&self, longest: Duration) {
        let _ = (self.bell.set_read_timeout(Some(longest)))
            .and_then(|()| (&self.bell).read(&mut [0; 64]));
    }
}
