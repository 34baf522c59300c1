//! The command line, through real job binaries.

mod inspect;
mod letters;
mod run;
mod settings;

use jobflow_tests::Program;

/// The job in `src/bin/probe.rs`.
fn probe() -> Program {
    Program::new(env!("CARGO_BIN_EXE_probe"))
}

/// A binary with several jobs.
pub(crate) fn examples() -> Program {
    Program::new(env!("CARGO_BIN_EXE_all-examples"))
}
