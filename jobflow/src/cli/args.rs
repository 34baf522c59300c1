//! The commands, and the flags that several of them share.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::jobs::Jobs;
use super::{Abort, checkpoints, letters, plan, run, settings, text};
use crate::job::{JobEntry, JobInfo};
use crate::runtime::{DEFAULT_STATE, Run};

const EXIT_CODES: &str = "Exit codes: 0 finished, or stopped on an endless input, 1 a flow failed, 2 refused \
                          before any record flowed, 3 finished over the error budget, 4 stopped \
                          before the end of its input.";

pub(super) enum Action {
    Run(ArgMatches),
    List,
    Plan(ArgMatches),
    /// With the name of the command under it.
    Checkpoints(String, ArgMatches),
    /// With the name of its subcommand.
    Letters(String, ArgMatches),
    /// One of the commands for a running job, with its name.
    #[cfg(feature = "ui")]
    Live(String, ArgMatches),
}

pub(super) struct CommandLine {
    program: String,
    /// `--job` is taken out first, as the job decides which other flags there are.
    job: Option<String>,
    rest: Vec<OsString>,
}

impl CommandLine {
    pub(super) fn of_process() -> Self {
        let lossy = |word: OsString| word.to_string_lossy().into_owned();
        let mut words = env::args_os().peekable();
        let program = words.next().map(lossy).unwrap_or_default();
        let (mut job, mut rest) = (None, Vec::new());
        while let Some(word) = words.next() {
            if let Some(name) = word.to_str().and_then(|word| word.strip_prefix("--job=")) {
                job = Some(name.to_owned());
            } else if word == "--job" && words.peek().is_some() {
                job = words.next().map(lossy);
            } else {
                rest.push(word);
            }
        }
        CommandLine { program, job, rest }
    }

    pub(super) fn words(&self) -> &[OsString] {
        &self.rest
    }

    pub(super) fn job(&self) -> Option<&str> {
        self.job.as_deref()
    }

    /// The start of a shell command that reaches this program and this job again.
    pub(super) fn again(&self, jobs: &Jobs) -> String {
        let program = text::shell_word(&self.program);
        match jobs.chosen {
            Some(job) if jobs.are_several() => format!("{program} --job {}", job.info.name),
            _ => program,
        }
    }

    pub(super) fn parse(&self, jobs: &Jobs) -> Result<Action, Abort> {
        let name = Path::new(&self.program).file_name().unwrap_or_default();
        let mut command = command(text::line(name.display()), jobs);
        let mut matches = match command.try_get_matches_from_mut(&self.rest) {
            Ok(matches) => matches,
            Err(help) if !help.use_stderr() => return Err(Abort::Usage(help)),
            Err(mistake) => {
                // With no job chosen, its settings look like mistakes.
                let job = jobs.chosen()?;
                let mistake = as_stray_value(mistake, &command);
                let tip = self.tip(&mistake, &command, job.info);
                let mut mistake = self.made_safe(mistake, job.info);
                if let Some(tip) = tip {
                    let tips = ContextValue::StyledStrs(vec![tip.into()]);
                    mistake.insert(ContextKind::Suggested, tips);
                }
                return Err(Abort::Usage(mistake));
            }
        };
        let Some((name, mut args)) = matches.remove_subcommand() else {
            return Ok(Action::Run(matches));
        };
        Ok(match (name.as_str(), args.remove_subcommand()) {
            ("list", _) => Action::List,
            ("plan", _) => Action::Plan(args),
            #[cfg(feature = "ui")]
            ("status" | "pause" | "resume" | "stop", _) => Action::Live(name, args),
            ("checkpoints", Some((name, args))) => Action::Checkpoints(name, args),
            (_, Some((name, args))) => Action::Letters(name, args),
            (_, None) => Action::Run(args),
        })
    }

    /// What to do about a word that is in the wrong place, which clap only points at.
    fn tip(&self, mistake: &clap::Error, command: &Command, job: &JobInfo) -> Option<String> {
        let context = match mistake.kind() {
            ErrorKind::UnknownArgument => ContextKind::InvalidArg,
            _ => ContextKind::InvalidSubcommand,
        };
        let word = mistake.get(context)?.to_string();
        if word.starts_with('-')
            || matches!(
                self.rest.first()?.to_str(),
                Some("dead-letters" | "checkpoints")
            )
        {
            return None;
        }
        if command.find_subcommand(&word).is_some() {
            return Some("a command goes first, and its flags after it".to_owned());
        }
        Some(format!(
            "each value needs its flag, as in '{} VALUE', and a glob or a text with spaces needs quotes",
            settings::flag(job.settings.first()?)
        ))
    }

    /// clap quotes the word that it did not expect as it is. That word may hold control characters,
    /// or be the rest of a secret that has a space in it.
    fn made_safe(&self, mut mistake: clap::Error, job: &JobInfo) -> clap::Error {
        let has_secret = settings::holds_secret(job, &self.rest);
        let context: Vec<_> = mistake.context().map(|(k, v)| (k, v.clone())).collect();
        for (kind, value) in context {
            let ContextValue::String(word) = value else {
                continue;
            };
            let is_stray = matches!(
                kind,
                ContextKind::InvalidArg | ContextKind::InvalidSubcommand
            ) && !word.starts_with("--");
            let shown = match has_secret && is_stray {
                true => settings::HIDDEN.to_owned(),
                false => text::line(&word),
            };
            if shown != word {
                mistake.insert(kind, ContextValue::String(shown));
                // Its tips quote the word too.
                mistake.remove(ContextKind::Suggested);
            }
        }
        mistake
    }
}

/// clap takes any stray word for a command, even a path or a flag's second value.
fn as_stray_value(mistake: clap::Error, command: &Command) -> clap::Error {
    let Some(ContextValue::String(word)) = mistake.get(ContextKind::InvalidSubcommand) else {
        return mistake;
    };
    let follows_flags = mistake.kind() == ErrorKind::ArgumentConflict;
    let is_value = follows_flags || word.contains(['.', '/']);
    if !is_value || command.find_subcommand(word).is_some() {
        return mistake;
    }
    let mut stray = clap::Error::new(ErrorKind::UnknownArgument).with_cmd(command);
    stray.insert(ContextKind::InvalidArg, ContextValue::String(word.clone()));
    stray
}

fn command(name: String, jobs: &Jobs) -> Command {
    let job = jobs.chosen.map(|job| job.info);
    let settings = job.map(settings::flags).unwrap_or_default();
    let run = Command::new("run")
        .about("Run the job (the default)")
        .args(&settings)
        .args(run::flags())
        .after_help(EXIT_CODES);
    let list = Command::new("list").about("List the job's flows and settings");
    let plan = Command::new("plan")
        .about("Show each flow's chains, shuffles and subtasks, without running it")
        .args(&settings)
        .args(plan::flags());
    let choice = Arg::new("job")
        .long("job")
        .value_name("NAME")
        .help(format!("Which job: {}", jobs.names().join(", ")))
        .hide(!jobs.are_several())
        .global(true);
    let about = job.map_or("", |job| job.about);
    let command = Command::new(&name)
        .bin_name(name)
        .no_binary_name(true)
        .about(text::block(about))
        .max_term_width(110)
        .arg(choice)
        .args(run.get_arguments())
        .args_conflicts_with_subcommands(true)
        .subcommands([
            run,
            list,
            plan,
            checkpoints::command(),
            letters::command(job),
        ]);
    #[cfg(feature = "ui")]
    let command = command.subcommands(super::live::commands());
    command.after_help(EXIT_CODES)
}

pub(super) fn switch(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name)
        .long(name)
        .action(ArgAction::SetTrue)
        .help(help)
}

pub(super) fn option(name: &'static str, value: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).value_name(value).help(help)
}

pub(super) fn path(name: &'static str, value: &'static str, help: &'static str) -> Arg {
    option(name, value, help).value_parser(value_parser!(PathBuf))
}

pub(super) fn duration_of(word: &str) -> Result<Duration, String> {
    match humantime::parse_duration(word).map_err(text::line)? {
        Duration::ZERO => Err("it must be longer than zero".to_owned()),
        duration => Ok(duration),
    }
}

/// The values of a flag that may be repeated.
pub(super) fn all<T: Clone + Send + Sync + 'static>(args: &ArgMatches, name: &str) -> Vec<T> {
    args.get_many(name).into_iter().flatten().cloned().collect()
}

pub(super) fn flow_flag() -> Arg {
    option("flow", "NAME", "Only this flow; may be repeated").action(ArgAction::Append)
}

pub(super) fn drop_state_flag() -> Arg {
    let help = "Give up this operator's saved state if it no longer fits; may be repeated";
    option("drop-state", "NAME", help).action(ArgAction::Append)
}

pub(super) fn unmask_flag() -> Arg {
    switch("unmask", "Show masked values")
}

pub(super) fn wants_unmasked(args: &ArgMatches) -> bool {
    matches!(args.try_get_one("unmask"), Ok(Some(true)))
}

pub(super) fn state_flag() -> Arg {
    path(
        "state",
        "DIR",
        "The folder or s3:// prefix that keeps checkpoints and dead letters",
    )
    .default_value(DEFAULT_STATE)
}

pub(super) fn state(args: &ArgMatches) -> &Path {
    let state = args.get_one::<PathBuf>("state");
    state.map_or(Path::new(DEFAULT_STATE), PathBuf::as_path)
}

/// A command for the user to paste, which reads the same state folder as this one.
pub(super) fn letters_command(again: &str, words: &str, args: &ArgMatches) -> String {
    let mut command = format!("{again} dead-letters {words}");
    if state(args) != Path::new(DEFAULT_STATE) {
        command += " --state ";
        command += &text::shell_word(&state(args).to_string_lossy());
    }
    text::line(command)
}

/// The flags that [`planned`] reads, besides the job's settings.
pub(super) fn planning_flags() -> [Arg; 3] {
    let parallelism = "Subtasks for each operator [default: the job's own, or the number of cores]";
    [
        flow_flag(),
        option("parallelism", "N", parallelism).value_parser(value_parser!(usize)),
        path("config", "FILE", "A TOML file of the job's settings"),
    ]
}

/// The job with its settings, ready to be planned.
pub(super) fn planned(job: &JobEntry, args: &ArgMatches) -> Result<Run, Abort> {
    let mut run = Run::new(job.info, settings::construct(job, args)?);
    run.selected = all(args, "flow");
    run.parallelism = args.get_one("parallelism").copied();
    Ok(run)
}
