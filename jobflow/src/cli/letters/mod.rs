//! `dead-letters`: reading what runs have left in the state folder.

mod groups;
mod list;
mod pattern;
mod show;

use clap::{Arg, ArgAction, Command};
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

use super::{args, text};
use crate::letters::DeadLetter;
use crate::shell::Kind;

pub(super) use list::list;
pub(super) use show::show;

pub(super) fn command() -> Command {
    let operator = "Only this operator; may be repeated";
    let kind = "Only this kind, such as error, panic or decode; may be repeated";
    let list = Command::new("list")
        .about("Count the letters of each flow's latest run, by operator and error")
        .args([
            args::flow_flag(),
            args::option("operator", "NAME", operator).action(ArgAction::Append),
            args::option("kind", "KIND", kind)
                .action(ArgAction::Append)
                .value_parser(kind_named),
            args::switch("all", "Include earlier runs"),
            args::switch("json", "Print every letter, as one line of JSON each"),
            args::state_flag(),
        ]);
    let id = Arg::new("id").value_name("ID").required(true);
    let show = Command::new("show").about("Show one letter in full").args([
        id.help("The letter's id, from `dead-letters list` or a run's summary"),
        args::switch("json", "Print it as one line of JSON"),
        args::state_flag(),
    ]);
    Command::new("dead-letters")
        .about("Look at the records that failed")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands([list, show])
}

fn kind_named(name: &str) -> Result<Kind, String> {
    Kind::deserialize(StrDeserializer::<Error>::new(name)).map_err(text::line)
}

fn json_line(letter: &DeadLetter) -> std::io::Result<String> {
    Ok(text::json(serde_json::to_string(letter)?) + "\n")
}
