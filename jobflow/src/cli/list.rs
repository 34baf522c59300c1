//! `list`: jobs, with their flows and settings.

use console::Alignment::Left;

use super::jobs::Jobs;
use super::output::{self, BOLD, DIM, paint, table};
use super::{Abort, Exit, settings, text};
use crate::job::{FlowEntry, JobEntry, Setting};

pub(super) fn list(jobs: &Jobs) -> Result<Exit, Abort> {
    let described: Vec<String> = match jobs.chosen {
        Some(job) => vec![describe(job)],
        None => jobs.all.iter().map(|job| describe(job)).collect(),
    };
    output::print(&described.join("\n"))?;
    Ok(Exit::Done)
}

fn describe(job: &JobEntry) -> String {
    let info = job.info;
    let flow_row = |flow: &FlowEntry| {
        let place = text::line(format!("({}:{})", flow.file, flow.line));
        entry(flow.name, flow.about, &place)
    };
    let setting_row = |setting: &Setting| {
        let traits = settings::traits(info, setting);
        entry(&settings::flag(setting), setting.help, &traits)
    };
    let flows = FlowEntry::of_job((job.type_id)());
    let title = [
        paint(BOLD, format!("job {}", info.name)),
        text::gist(info.about),
    ];
    table("", [Left; 2], &[title])
        + &section("flows", flows.into_iter().map(flow_row).collect())
        + &section("settings", info.settings.iter().map(setting_row).collect())
}

fn entry(name: &str, docs: &str, aside: &str) -> [String; 2] {
    let about = format!("{} {}", text::gist(docs), paint(DIM, aside));
    [paint(BOLD, name), about.trim_start().to_owned()]
}

fn section(heading: &str, rows: Vec<[String; 2]>) -> String {
    match rows.is_empty() {
        true => format!("  no {heading}\n"),
        false => format!("  {heading}\n{}", table("    ", [Left; 2], &rows)),
    }
}
