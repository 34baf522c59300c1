//! The command line of a job binary.
//!
//! Records, errors, names and paths are users' text. Whatever puts them on a terminal passes them
//! through [`text`] first.

mod args;
mod checkpoints;
mod diagnostic;
mod jobs;
mod letters;
mod list;
#[cfg(feature = "ui")]
mod live;
mod logs;
mod output;
mod plan;
mod refusal;
mod run;
mod settings;
mod supervise;
mod text;

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use args::{Action, CommandLine};
use diagnostic::Diagnostic;
use jobs::Jobs;

/// Reads the command line and does what it says with the binary's job.
///
/// The commands are `run` (the default), `list`, `plan`, `checkpoints`, `dead-letters`, `status`,
/// `pause`, `resume` and `stop`; `--help` describes them. To run a job inside an application, use
/// [`Runner`](crate::Runner).
///
/// | Exit code | Meaning |
/// | --- | --- |
/// | 0 | The job finished, with or without dead letters, or its input is endless and it was stopped in order. |
/// | 1 | A flow failed, or the job did not stop in time. |
/// | 2 | The command was refused before any record flowed. |
/// | 3 | The job finished, but an operator is over the error budget. |
/// | 4 | It was stopped in order, before the end of a bounded input. |
///
/// ```no_run
/// use jobflow::prelude::*;
///
/// #[derive(Job)]
/// struct Squares {
///     /// The last number to square.
///     up_to: u64,
/// }
///
/// #[job_flow(Squares)]
/// fn square(env: &Env, job: &Squares) {
///     env.from_iter(1..=job.up_to).map(|n| n * n).print();
/// }
///
/// fn main() -> ExitCode {
///     jobflow::main()
/// }
/// ```
#[must_use = "return this from `main`, or a failed job exits with 0"]
pub fn main() -> ExitCode {
    let exit = execute(&CommandLine::of_process()).unwrap_or_else(Abort::tell);
    ExitCode::from(exit as u8)
}

fn execute(line: &CommandLine) -> Result<Exit, Abort> {
    logs::choose_format(line.words());
    let jobs = Jobs::find(line.job())?;
    let action = line.parse(&jobs)?;
    if let Action::Run(args) | Action::Letters(_, args) = &action {
        logs::install(args)?;
    }
    match action {
        Action::List => list::list(&jobs),
        Action::Run(args) => run::run(jobs.chosen()?, &args, &line.again(&jobs)),
        #[cfg(feature = "ui")]
        Action::Live(name, args) => live::execute(jobs.chosen()?, &name, &args),
        Action::Plan(args) => plan::plan(jobs.chosen()?, &args),
        Action::Checkpoints(name, args) => checkpoints::execute(jobs.chosen()?, &name, &args),
        Action::Letters(name, args) => {
            letters::execute(jobs.chosen()?, &name, &args, &line.again(&jobs))
        }
    }
}

#[derive(Clone, Copy)]
enum Exit {
    Done = 0,
    Failed = 1,
    Refused = 2,
    OverBudget = 3,
    Incomplete = 4,
}

/// Why a command ends early.
enum Abort {
    /// Help was asked for, or the arguments do not parse.
    Usage(clap::Error),
    Refused(Diagnostic),
    Failed(Diagnostic),
    Stdout(io::Error),
}

impl Abort {
    fn tell(self) -> Exit {
        let (diagnostic, exit) = match self {
            Abort::Usage(usage) if usage.use_stderr() && logs::is_json() => {
                output::tell(&usage.to_string());
                return Exit::Refused;
            }
            Abort::Usage(usage) => {
                return match usage.print() {
                    _ if usage.use_stderr() => Exit::Refused,
                    Ok(()) => Exit::Done,
                    Err(error) => Abort::Stdout(error).tell(),
                };
            }
            Abort::Stdout(error) if error.kind() == ErrorKind::BrokenPipe => return Exit::Done,
            Abort::Stdout(error) => (
                Diagnostic::error("cannot write to stdout").cause(error),
                Exit::Failed,
            ),
            Abort::Refused(diagnostic) => (diagnostic, Exit::Refused),
            Abort::Failed(diagnostic) => (diagnostic, Exit::Failed),
        };
        output::tell(&diagnostic.render());
        exit
    }
}

impl From<Diagnostic> for Abort {
    fn from(diagnostic: Diagnostic) -> Self {
        Abort::Refused(diagnostic)
    }
}
