//! Clusters whose members are all in the test's process, and in `processes` those of real ones.

mod crossing;
mod membership;
#[cfg(target_os = "linux")]
mod processes;
mod whole_job;

use std::sync::Arc;

use jobflow::prelude::*;
use jobflow::{Cluster, Report, Running};
use jobflow_tests::{Blank, free_addresses, in_time};
use tempfile::TempDir;

struct Team {
    peers: Vec<String>,
    state: TempDir,
    flow: Arc<dyn Fn(&Env) + Send + Sync>,
}

impl Team {
    fn new(processes: usize, flow: impl Fn(&Env) + Send + Sync + 'static) -> Self {
        Team {
            peers: free_addresses(processes),
            state: tempfile::tempdir().unwrap(),
            flow: Arc::new(flow),
        }
    }

    /// Each process has one worker.
    fn runner(&self, process: usize) -> Runner<Blank> {
        let flow = self.flow.clone();
        Runner::new(Blank)
            .with_flow("flow", move |env, _| flow(env))
            .parallelism(1)
            .state(self.state.path())
            .checkpoint_interval(millis(20))
            .cluster(Cluster::new(&self.peers, process))
    }

    fn start(&self, process: usize) -> Running {
        self.runner(process).start().unwrap()
    }

    /// The leader starts last.
    fn start_all(&self) -> Vec<Running> {
        let mut all = Vec::from_iter((0..self.peers.len()).rev().map(|it| self.start(it)));
        all.reverse();
        all
    }

    fn run(&self) -> Report {
        wait_for_all(self.start_all())
    }
}

/// Checks that all come to the same report.
fn wait_for_all(all: Vec<Running>) -> Report {
    let mut reports = in_time(|| Vec::from_iter(all.into_iter().map(Running::wait)));
    let shown = |report: &Report| serde_json::to_value(&report.flows).unwrap();
    assert!(
        reports
            .iter()
            .all(|report| shown(report) == shown(&reports[0])),
        "{reports:#?}"
    );
    reports.pop().unwrap()
}

fn outage(job: &Running) -> String {
    let outages = job.report().flows.remove(0).outages;
    outages.into_iter().map(|outage| outage.reason).collect()
}

fn sorted<T: Ord + jobflow::Record>(output: &Collect<T>) -> Vec<T> {
    let mut records = output.take();
    records.sort();
    records
}
