//! A job's settings: each is a flag, an environment variable, a key in a file or a default, and the
//! first of these that is given decides.

mod config;

use std::any::Any;
use std::collections::HashMap;
use std::env::{self, VarError};
use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches};

use super::diagnostic::Diagnostic;
use super::{args, text};
use crate::job::{JobEntry, JobInfo, Setting, SettingError, Shape, Values};

/// What stands in a message for a secret.
pub(super) const HIDDEN: &str = "<hidden>";

/// A setting's text: one item, or any number for a list.
struct Given {
    texts: Vec<String>,
    /// Where the user wrote it, to follow "from".
    place: String,
}

fn long(setting: &Setting) -> String {
    // A flag's name cannot start with a dash.
    let words = setting.name.trim_start_matches('_');
    setting.name[..setting.name.len() - words.len()].to_owned() + &words.replace('_', "-")
}

pub(super) fn flag(setting: &Setting) -> String {
    format!("--{}", long(setting))
}

fn variable(job: &JobInfo, setting: &Setting) -> String {
    let name = format!("{}_{}", job.name, setting.name);
    name.replace('-', "_").to_uppercase()
}

/// What help says of a setting besides its doc comment. It never reads the environment.
pub(super) fn traits(job: &JobInfo, setting: &Setting) -> String {
    let default = match (setting.default, setting.shape) {
        (Some(_), _) if setting.secret => format!("[default: {HIDDEN}] "),
        (Some(default), _) => format!("[default: {}] ", text::line(default)),
        (None, Shape::Required) => "[required] ".to_owned(),
        (None, _) => String::new(),
    };
    let repeats = match setting.shape {
        Shape::List => "[may be repeated] ",
        _ => "",
    };
    format!("{default}{repeats}[env: {}]", variable(job, setting))
}

pub(super) fn flags(job: &JobInfo) -> Vec<Arg> {
    let flag_of = |setting: &Setting| {
        let help = |docs: &str| format!("{docs} {}", traits(job, setting)).trim().to_owned();
        let mut arg = Arg::new(setting.name)
            .long(long(setting))
            .value_name(setting.name.to_uppercase())
            .help(help(&text::gist(setting.help)))
            .help_heading("Settings");
        if setting.help.contains("\n\n") {
            arg = arg.long_help(help(&text::block(setting.help)));
        }
        if setting.shape == Shape::Flag {
            return arg
                .value_name("true|false")
                .num_args(0..=1)
                .require_equals(true)
                .default_missing_value("true");
        }
        if setting.shape == Shape::List {
            arg = arg.action(ArgAction::Append);
        }
        // A secret that starts with a dash would be quoted as an unknown flag.
        arg.allow_hyphen_values(setting.secret)
            .allow_negative_numbers(true)
    };
    job.settings.iter().map(flag_of).collect()
}

/// Whether a secret's flag is among these arguments.
pub(super) fn holds_secret(job: &JobInfo, words: &[OsString]) -> bool {
    let mut secrets = job.settings.iter().filter(|setting| setting.secret);
    secrets.any(|secret| {
        let flag = flag(secret);
        let is_flag = |word: &OsString| word.as_encoded_bytes().starts_with(flag.as_bytes());
        words.iter().any(is_flag)
    })
}

/// Each setting's name, its text, and whether it is a secret.
#[cfg(feature = "cluster")]
pub(super) fn texts(
    job: &JobEntry,
    args: &ArgMatches,
) -> Result<Vec<(String, Vec<String>, bool)>, Diagnostic> {
    let (mut values, _) = gather(job, args)?;
    let text_of = |setting: &Setting| {
        let texts = values.0.remove(setting.name).unwrap_or_default();
        (setting.name.to_owned(), texts, setting.secret)
    };
    Ok(job.info.settings.iter().map(text_of).collect())
}

/// Also gives where each was written.
fn gather(
    job: &JobEntry,
    args: &ArgMatches,
) -> Result<(Values, HashMap<&'static str, String>), Diagnostic> {
    let mut in_file = match args.get_one::<PathBuf>("config") {
        Some(path) => config::read(path, job.info)?,
        None => HashMap::new(),
    };
    let (mut values, mut places) = (Values::default(), HashMap::new());
    for setting in job.info.settings {
        let given = match from_flag(setting, args) {
            Some(given) => Some(given),
            None => from_environment(job.info, setting)?,
        };
        let given = given.or_else(|| in_file.remove(setting.name));
        if let Some(Given { texts, place }) = given.or_else(|| from_default(job.info, setting)) {
            values.0.insert(setting.name, texts);
            places.insert(setting.name, place);
        }
    }
    Ok((values, places))
}

pub(super) fn construct(
    job: &JobEntry,
    args: &ArgMatches,
) -> Result<Box<dyn Any + Send + Sync>, Diagnostic> {
    let (values, mut places) = gather(job, args)?;
    (job.construct)(&values).map_err(|error| match error {
        SettingError::Missing { .. } => missing(job.info, &values),
        SettingError::Invalid { name, text, reason } => {
            let place = places.remove(name).unwrap_or_default();
            let is_secret = |setting: &Setting| setting.name == name && setting.secret;
            let title = |value| format!("invalid value {value} for `{name}`, from {place}");
            match job.info.settings.iter().any(is_secret) {
                // The reason may quote it.
                true => Diagnostic::error(title(HIDDEN)),
                false => Diagnostic::error(title(&format!("`{text}`"))).cause(reason),
            }
        }
    })
}

fn from_flag(setting: &Setting, args: &ArgMatches) -> Option<Given> {
    args.contains_id(setting.name).then(|| Given {
        texts: args::all(args, setting.name),
        place: format!("the flag `{}`", flag(setting)),
    })
}

fn from_environment(job: &JobInfo, setting: &Setting) -> Result<Option<Given>, Diagnostic> {
    let name = variable(job, setting);
    let place = format!("the environment variable `{name}`");
    let texts = match env::var(&name) {
        Err(VarError::NotPresent) => return Ok(None),
        Err(VarError::NotUnicode(_)) => {
            return Err(Diagnostic::error(format!("{place} is not UTF-8")));
        }
        // Scripts and container files pass on a variable that is not set as an empty one.
        Ok(text) if text.is_empty() => return Ok(None),
        Ok(text) if setting.shape == Shape::List => {
            text.split(',').map(|item| item.trim().to_owned()).collect()
        }
        Ok(text) => vec![text],
    };
    Ok(Some(Given { texts, place }))
}

fn from_default(job: &JobInfo, setting: &Setting) -> Option<Given> {
    Some(Given {
        texts: vec![setting.default?.to_owned()],
        place: format!("its default, in the job at {}:{}", job.file, job.line),
    })
}

/// Names all that are missing, so that the user need not find them one run at a time.
fn missing(job: &JobInfo, values: &Values) -> Diagnostic {
    let is_missing = |setting: &&Setting| {
        setting.shape == Shape::Required && !values.0.contains_key(setting.name)
    };
    let missing: Vec<&Setting> = job.settings.iter().filter(is_missing).collect();
    let names: Vec<String> = missing.iter().map(|s| format!("`{}`", s.name)).collect();
    let title = format!("job `{}` needs a value for {}", job.name, names.join(", "));
    let with_help = |diagnostic: Diagnostic, setting: &Setting| {
        diagnostic.help(format!(
            "pass `{}`, set `{}`, or put `{}` in a `--config` file",
            flag(setting),
            variable(job, setting),
            setting.name
        ))
    };
    missing
        .into_iter()
        .fold(Diagnostic::error(title), with_help)
}
