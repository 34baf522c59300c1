//! The host on which [`run`](crate::run) runs a flow. With `JOBFLOW_TEST_HOST=cluster` it is a
//! cluster, so that one suite holds both hosts to the same results.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use jobflow::prelude::*;
use jobflow::{Report, StartError};

/// Addresses that no other test has. Each is a loopback address of its own, as a port that the
/// system hands out may be taken again before a test has bound it.
pub fn free_addresses(count: usize) -> Vec<String> {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let address = |_| {
        let [_, _, high, low] = std::process::id().to_be_bytes();
        let number = TAKEN.fetch_add(1, SeqCst);
        format!(
            "127.{high}.{low}.{}:{}",
            2 + number % 250,
            20_000 + number / 250
        )
    };
    (0..count).map(address).collect()
}

const HOST_VARIABLE: &str = "JOBFLOW_TEST_HOST";

/// Whether [`run_on_host`] uses one process.
pub fn is_embedded() -> bool {
    std::env::var_os(HOST_VARIABLE).is_none()
}

/// Runs a job with this many subtasks in all. `runner` is called for each process.
pub fn run_on_host<J: Job>(
    parallelism: usize,
    runner: impl Fn() -> Runner<J>,
) -> Result<Report, StartError> {
    match std::env::var(HOST_VARIABLE).as_deref() {
        Err(_) => runner().parallelism(parallelism).run(),
        #[cfg(feature = "cluster")]
        Ok("cluster") => {
            let processes = (2..=parallelism).find(|&it| parallelism.is_multiple_of(it));
            let peers = free_addresses(processes.unwrap_or(1));
            let start = |process| {
                let runner = runner().parallelism(parallelism / peers.len());
                runner
                    .cluster(jobflow::Cluster::new(&peers, process))
                    .start()
            };
            let mut all = (0..peers.len()).map(start).collect::<Result<Vec<_>, _>>()?;
            Ok(all.remove(0).wait())
        }
        Ok(other) => panic!("there is no host `{other}` among the features that are on"),
    }
}
