//! The harness that times a flow and its loop in turns, and holds them to the same result.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use jobflow::prelude::*;

use super::input::{Event, Input};
use super::output::Output;
use crate::digest::{Digest, DigestSink};
use crate::measure::{ROUNDS, time_job};

/// The job of every case's flow.
#[derive(Job)]
pub(super) struct Width {
    #[job(skip)]
    pub(super) input: Input,
    #[job(skip)]
    pub(super) digest: DigestSink,
    #[job(skip)]
    pub(super) collected: Collect<Event>,
    pub(super) output: PathBuf,
}

type Loop = fn(&Input, &mut Output) -> Result<()>;
type WriteFiles = fn(&Input) -> Result<()>;

pub(super) struct Case {
    /// Also the name of its flow.
    pub(super) name: &'static str,
    /// The larger size, meant to take the flow about half a second.
    pub(super) records: u64,
    plain: Loop,
    parallelism: usize,
    write_files: WriteFiles,
}

pub(super) struct Times {
    pub(super) plain: Duration,
    pub(super) flow: Duration,
}

impl Case {
    pub(super) const fn new(name: &'static str, records: u64, plain: Loop) -> Self {
        Case {
            name,
            records,
            plain,
            parallelism: 1,
            write_files: |_| Ok(()),
        }
    }

    pub(super) const fn parallelism(self, parallelism: usize) -> Self {
        Case {
            parallelism,
            ..self
        }
    }

    pub(super) const fn reading(self, write_files: WriteFiles) -> Self {
        Case {
            write_files,
            ..self
        }
    }

    /// The best time of each side.
    pub(super) fn compare(&self, records: u64) -> Result<Times> {
        let folder = tempfile::tempdir()?;
        let input = Input {
            records,
            folder: folder.path().to_owned(),
        };
        (self.write_files)(&input)?;
        let (mut plain, mut flow) = (Duration::MAX, Duration::MAX);
        for _ in 0..ROUNDS {
            let (expected, loop_time) = self.run_loop(&input, tempfile::tempdir()?.path())?;
            let (found, flow_time) = self.run_flow(&input, tempfile::tempdir()?.path())?;
            ensure!(
                expected.rows > 0,
                "there is no result to compare; raise `--scale`"
            );
            ensure!(
                found == expected,
                "the flow gives {found:?}, and the loop {expected:?}"
            );
            (plain, flow) = (plain.min(loop_time), flow.min(flow_time));
        }
        Ok(Times { plain, flow })
    }

    fn run_loop(&self, input: &Input, folder: &Path) -> Result<(Digest, Duration)> {
        let mut output = Output {
            folder: folder.to_owned(),
            ..Output::default()
        };
        let started = Instant::now();
        (self.plain)(input, &mut output)?;
        let time = started.elapsed();
        Ok((output.into_digest()?, time))
    }

    fn run_flow(&self, input: &Input, folder: &Path) -> Result<(Digest, Duration)> {
        let (digest, collected) = (DigestSink::default(), Collect::new());
        let job = Width {
            input: input.clone(),
            digest: digest.clone(),
            collected: collected.clone(),
            output: folder.to_owned(),
        };
        let runner = Runner::new(job).flow(self.name);
        let (report, time) = time_job(runner.parallelism(self.parallelism))?;
        ensure!(report.dead() == 0, "{} dead letters", report.dead());
        let output = Output {
            digest: digest.total(),
            collected: collected.take(),
            folder: folder.to_owned(),
        };
        Ok((output.into_digest()?, time))
    }
}

#[derive(Job)]
struct Empty;

#[job_flow(Empty)]
fn nothing(env: &Env) {
    env.from_iter(0..0_u64).sink(DigestSink::default());
}

/// What every run pays whatever its size, which weighs ten times more on the smaller.
pub(super) fn time_empty_flow() -> Result<Duration> {
    (0..ROUNDS).try_fold(Duration::MAX, |best, _| {
        let (_, time) = time_job(Runner::new(Empty).parallelism(1))?;
        Ok(best.min(time))
    })
}
