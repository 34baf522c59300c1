//! The jobs of this binary, and the one that the command line means.

use super::diagnostic::Diagnostic;
use super::refusal::suggest;
use crate::job::JobEntry;

pub(super) struct Jobs {
    /// By name.
    pub(super) all: Vec<&'static JobEntry>,
    /// The one that `--job` names, or the only one.
    pub(super) chosen: Option<&'static JobEntry>,
}

impl Jobs {
    pub(super) fn find(wanted: Option<&str>) -> Result<Self, Diagnostic> {
        let mut all: Vec<_> = inventory::iter::<JobEntry>().collect();
        all.sort_by_key(|job| (job.info.name, job.info.file, job.info.line));
        check(&all)?;
        let mut jobs = Jobs { all, chosen: None };
        jobs.chosen = match (wanted, &jobs.all[..]) {
            (Some(name), _) => Some(jobs.named(name)?),
            (None, [only]) => Some(only),
            (None, _) => None,
        };
        Ok(jobs)
    }

    pub(super) fn chosen(&self) -> Result<&'static JobEntry, Diagnostic> {
        self.chosen.ok_or_else(|| {
            Diagnostic::error("this program holds several jobs; choose one with `--job NAME`")
                .help(format!("the jobs are: {}", self.names().join(", ")))
        })
    }

    pub(super) fn are_several(&self) -> bool {
        self.all.len() > 1
    }

    pub(super) fn names(&self) -> Vec<&'static str> {
        self.all.iter().map(|job| job.info.name).collect()
    }

    fn named(&self, name: &str) -> Result<&'static JobEntry, Diagnostic> {
        let found = self.all.iter().find(|job| job.info.name == name);
        found.copied().ok_or_else(|| {
            let help = suggest(name, &self.names(), "jobs");
            Diagnostic::error(format!("there is no job `{name}`")).help(help)
        })
    }
}

fn check(sorted: &[&JobEntry]) -> Result<(), Diagnostic> {
    if sorted.is_empty() {
        return Err(Diagnostic::error("this program holds no job")
            .help("put `#[derive(Job)]` on a struct, and `#[job_flow(ThatStruct)]` on a function")
            .help("if the job is in another crate, link that crate with `use my_job as _;`"));
    }
    let mut neighbours = sorted.windows(2).map(|pair| (pair[0].info, pair[1].info));
    match neighbours.find(|(first, second)| first.name == second.name) {
        Some((first, second)) => Err(Diagnostic::error(format!(
            "two jobs are named `{}`",
            first.name
        ))
        .note("first", format!("{}:{}", first.file, first.line))
        .note("second", format!("{}:{}", second.file, second.line))
        .help("rename one, or give it `#[job(name = \"..\")]`")),
        None => Ok(()),
    }
}
