//! A case on real threads, stopped or failed several times and resumed at other parallelisms.
//!
//! Checkpoints start within a millisecond, so their barriers meet records in flight and subtasks
//! that have finished.

use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use jobflow::Report;
use jobflow_tests::{Blank, in_time};

use super::script::{TAP, Tap};
use super::*;
use crate::recovery::published;

const TABLE_ROWS: u64 = 256;

/// What is the same in all runs of a case.
#[derive(Clone)]
struct Program {
    flow: Flow,
    folder: PathBuf,
    has_lookup: bool,
    reads_letters: bool,
    roll_at: u64,
}

impl Program {
    fn build(&self, env: &Env) {
        let mut rows = (self.flow)(env);
        if self.has_lookup {
            let keys = env.from_iter(0..=u8::MAX).table(|key| *key);
            rows = (rows.lookup(&keys, |row, keys| *keys.get(&row.key).unwrap()))
                .map(|(row, _)| row.clone());
        }
        rows.sink(Files::json_lines(self.folder.join("rows")).roll_at(self.roll_at));
        if self.reads_letters {
            (env.dead_letters().map(|letter| letter.id.clone()))
                .sink(Files::json_lines(self.folder.join("ids")));
        }
    }

    /// With no `budget` of events, it runs to the end.
    fn run(&self, budget: Option<u64>, random: &mut Rng) -> Report {
        let tap = Arc::new(Tap {
            left: budget.map_or(i64::MAX, |budget| budget as i64).into(),
            is_broken: false.into(),
        });
        let (program, scripts_tap) = (self.clone(), tap.clone());
        let runner = Runner::new(Blank)
            .with_flow("flow", move |env, _| {
                TAP.set(Some(scripts_tap.clone()));
                program.build(env);
                TAP.set(None);
            })
            .parallelism(pick(random, [1, 2, 3, 5]))
            .state(self.folder.join("state"))
            .checkpoint_interval(Duration::from_micros(random.u64(..1000)))
            .restart(RestartStrategy::none());
        let (fails, checkpoints) = (random.bool(), pick(random, [0, 1, 1]));
        in_time(move || {
            let running = runner.start().unwrap();
            let is_due = || {
                tap.left.load(SeqCst) <= 0
                    && running.report().flows[0].checkpoints.count >= checkpoints
            };
            while !is_due() && !running.wait_for(Duration::from_micros(200)) {}
            match fails {
                true => tap.is_broken.store(true, SeqCst),
                false => running.stop(),
            }
            running.wait()
        })
    }
}

impl Case {
    /// Returns how many runs went on from a checkpoint.
    pub(super) fn check_broken(&self, random: &mut Rng) -> u64 {
        let folder = tempfile::tempdir().unwrap();
        let program = Program {
            flow: self.flow.clone(),
            folder: folder.path().to_owned(),
            has_lookup: random.bool(),
            reads_letters: random.bool(),
            roll_at: pick(random, [4 << 10, 1 << 30]),
        };
        let (mut resumes, mut breaks) = (0, random.u8(2..5));
        let report = loop {
            let budget = (breaks > 0).then(|| random.u64(..=self.expected.read / 2));
            let report = program.run(budget, random);
            let flow = &report.flows[0];
            resumes += u64::from(flow.resumed.is_some());
            match &flow.failure {
                None if flow.outcome != Outcome::Stopped => break report,
                Some(cause) if cause.failure.error != "the tap is broken" => break report,
                _ => breaks -= 1,
            }
        };
        let letters: Vec<DeadLetter> = report.dead_letters().map(Result::unwrap).collect();
        assert_eq!(letters.len() as u64, report.dead(), "{}", self.label);
        if program.reads_letters {
            assert_streamed(&self.label, &letters, &folder.path().join("ids"));
        }
        let ran = Ran {
            output: published(&folder.path().join("rows")),
            letters,
            report,
        };
        self.judge(&ran, u64::from(program.has_lookup) * TABLE_ROWS);
        resumes
    }
}

fn assert_streamed(label: &str, letters: &[DeadLetter], folder: &Path) {
    let stored = Vec::from_iter(letters.iter().map(|letter| letter.id.clone()));
    assert_same(label, &published::<String>(folder), &stored);
}
