//! The live page, in a browser, against running jobs.

mod browser;
mod control;
mod graph;
mod letters;
mod strangers;

use std::fs;
use std::net::TcpStream;
use std::process::{Child, Stdio};

use jobflow_tests::{Program, free_addresses, wait_until};
use serde_json::Value;

use browser::{Browser, ENTER, ESCAPE, TAB};

const WATCHED: &str = env!("CARGO_BIN_EXE_watched");
const NO_ERRORS: [Value; 0] = [];

/// A job that serves its page. It is killed when this is dropped.
struct Watched {
    program: Program,
    process: Child,
    url: String,
}

impl Watched {
    /// One of the jobs of the binary `watched`.
    fn job(name: &'static str) -> Self {
        Watched::start(Program::new(WATCHED).job(name), "")
    }

    /// An empty token is none.
    fn start(program: Program, token: &str) -> Self {
        let address = free_addresses(1).remove(0);
        let mut command = program.command(&format!("run --ui {address} --parallelism 2"));
        command.env("JOBFLOW_UI_TOKEN", token);
        let process = command.stdout(Stdio::null()).stderr(Stdio::null());
        let mut job = Watched {
            process: process.spawn().unwrap(),
            url: format!("http://{address}/"),
            program,
        };
        wait_until(|| {
            assert_eq!(
                job.process.try_wait().unwrap(),
                None,
                "{command:?} has ended"
            );
            TcpStream::connect(&address).is_ok()
        });
        job
    }

    /// A browser on the view that this fragment names.
    fn view(&self, fragment: &str) -> Browser {
        Browser::at(&format!("{}#{fragment}", self.url))
    }

    /// Gives the job `notes` these lines.
    fn post(&self, lines: &str) {
        self.program.write("draft", lines);
        fs::rename(self.program.path("draft"), self.program.path("inbox")).unwrap();
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}
