//! A job binary as a cluster of processes.

use std::process::Command;

use rustix::process::Signal;

use crate::{Exited, Live, Program, free_addresses};

/// The processes of a cluster, which are killed when this is dropped.
pub struct Members<'a> {
    job: &'a Program,
    command: Box<dyn Fn(usize) -> Command + 'a>,
    /// By their places among the peers.
    pub all: Vec<Live>,
}

impl<'a> Members<'a> {
    /// This many on loopback, each with one worker.
    pub fn start(job: &'a Program, processes: usize, arguments: &str) -> Self {
        let peers = free_addresses(processes).join(",");
        let arguments = format!("{arguments} --parallelism 1 --peers {peers}");
        Members::of(job, processes, move |process| {
            job.command(&format!("{arguments} --process {process}"))
        })
    }

    /// With a command for each process. The leader starts last.
    pub fn of(job: &'a Program, processes: usize, command: impl Fn(usize) -> Command + 'a) -> Self {
        let start = |process| Live::of(job, &mut command(process));
        let mut all = Vec::from_iter((0..processes).rev().map(start));
        all.reverse();
        Members {
            job,
            command: Box::new(command),
            all,
        }
    }

    /// Starts one again, after killing it if need be.
    pub fn restart(&mut self, process: usize) {
        self.all[process].kill();
        self.all[process] = Live::of(self.job, &mut (self.command)(process));
    }

    /// Waits for a condition, and fails if any of them exits.
    #[track_caller]
    pub fn until(&mut self, mut is_so: impl FnMut(&[Live]) -> bool) {
        let is_any_over = |all: &mut [Live]| all.iter_mut().any(Live::is_over);
        crate::wait_until(|| is_so(&self.all) || is_any_over(&mut self.all));
        assert!(!is_any_over(&mut self.all), "a process has exited");
    }

    /// Stops the job by a signal to the leader.
    #[track_caller]
    pub fn stop(mut self, code: i32) -> Vec<Exited> {
        self.all[0].signal(Signal::TERM);
        self.exit(code)
    }

    /// Waits for all to exit with this code.
    #[track_caller]
    pub fn exit(self, code: i32) -> Vec<Exited> {
        self.all
            .into_iter()
            .map(|member| member.wait().exits(code))
            .collect()
    }
}
