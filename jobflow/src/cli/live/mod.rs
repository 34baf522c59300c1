//! `status`, `pause`, `resume` and `stop`: the commands for a job that runs with `--ui`.

mod find;
mod status;

use std::thread;
use std::time::{Duration, Instant};

use clap::{ArgMatches, Command};

use super::diagnostic::Diagnostic;
use super::output::{self, BOLD, paint};
use super::refusal::suggest;
use super::{Abort, Exit, args};
use crate::job::JobEntry;
use crate::runtime::{Outcome, Report};
use crate::time::{millis, secs};
use crate::ui::{ClientError, DEFAULT_ADDRESS};
use find::{Found, find};

const PAUSE: Duration = millis(50);
/// In a cluster a request goes to the first process, whose report then comes back.
const ROUND_TRIP: Duration = secs(10);

pub(super) fn commands() -> [Command; 4] {
    let address = "The job's PORT or HOST:PORT [default: found in its state folder]";
    let address = (args::option("ui", "ADDRESS", address).num_args(0..=1))
        .default_missing_value(DEFAULT_ADDRESS)
        .conflicts_with("state");
    let command = |name, about| {
        let command = Command::new(name).about(about);
        command.args([address.clone(), args::state_flag()])
    };
    [
        command("status", "Show how a job that runs with --ui is doing")
            .arg(args::switch("json", "Print it as one line of JSON"))
            .after_help("Exit codes: 0 it is healthy, 1 it is not, 2 no job answers."),
        command("pause", "Have a running job's flows read no more input").arg(args::flow_flag()),
        command("resume", "Have paused flows read on").arg(args::flow_flag()),
        command(
            "stop",
            "Stop a running job with a last checkpoint, and wait for its end",
        ),
    ]
}

pub(super) fn execute(job: &JobEntry, name: &str, args: &ArgMatches) -> Result<Exit, Abort> {
    let found = find(job.info.name, args)?;
    match name {
        "status" => status::status(&found, args.get_flag("json")),
        "stop" => stop(&found),
        verb => set_paused(&found, verb, &args::all(args, "flow")),
    }
}

impl From<ClientError> for Abort {
    fn from(error: ClientError) -> Self {
        Abort::Refused(Diagnostic::of_error(&error))
    }
}

fn set_paused(found: &[Found], verb: &str, wanted: &[String]) -> Result<Exit, Abort> {
    let flows = found
        .iter()
        .flat_map(|it| it.status.report.flows.iter().map(move |flow| (it, flow)));
    let known: Vec<&str> = flows.clone().map(|(_, flow)| &*flow.name).collect();
    if let Some(name) = wanted.iter().find(|name| !known.contains(&name.as_str())) {
        let title = format!("the job runs no flow `{name}`");
        return Err(Diagnostic::error(title)
            .help(suggest(name, &known, "flows"))
            .into());
    }
    let chosen = flows.filter(|(_, flow)| match wanted {
        [] => flow.outcome == Outcome::Running,
        _ => wanted.contains(&flow.name),
    });
    let is_paused = verb == "pause";
    for (Found { client, .. }, flow) in chosen {
        let name = super::text::line(&flow.name);
        client.post(&format!("flows/{name}/{verb}"))?;
        let since = Instant::now();
        let is_done = |report: Report| {
            report
                .flow(&name)
                .is_none_or(|it| it.is_paused == is_paused)
        };
        while !is_done(client.status()?.report) {
            if since.elapsed() > ROUND_TRIP {
                let title =
                    format!("flow `{name}` has not confirmed; `status` shows how it stands");
                return Err(Abort::Failed(Diagnostic::error(title)));
            }
            thread::sleep(PAUSE);
        }
        let done = paint(BOLD, if is_paused { "Paused" } else { "Resumed" });
        output::tell(&format!("{done} flow `{name}`.\n"));
    }
    Ok(Exit::Done)
}

/// The job has a deadline of its own, so this needs none.
fn stop(found: &[Found]) -> Result<Exit, Abort> {
    for Found { client, .. } in found {
        client.post("stop")?;
    }
    output::tell(&(paint(BOLD, "Stopping") + " with a last checkpoint\n"));
    for Found { client, .. } in found {
        loop {
            match client.status() {
                Ok(status) if status.report.outcome == Outcome::Running => thread::sleep(PAUSE),
                Ok(_) | Err(ClientError::Away(..)) => break,
                Err(error) => return Err(Abort::Failed(Diagnostic::of_error(&error))),
            }
        }
    }
    output::tell("The job has ended. Its summary is in its terminal or log.\n");
    let mut flows = found.iter().flat_map(|it| &it.status.report.flows);
    if flows.any(|flow| flow.can_resume) {
        output::tell("To resume it from its last checkpoint, run it again.\n");
    }
    Ok(Exit::Done)
}
