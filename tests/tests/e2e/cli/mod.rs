//! The command line, through real job binaries.

mod checkpoints;
mod inspect;
mod letters;
mod recovery;
mod run;
mod settings;
mod tally;

use jobflow_tests::Program;

/// The job in `src/bin/probe.rs`.
fn probe() -> Program {
    Program::new(env!("CARGO_BIN_EXE_probe"))
}

/// A binary with several jobs.
pub(crate) fn examples() -> Program {
    Program::new(env!("CARGO_BIN_EXE_all-examples"))
}
