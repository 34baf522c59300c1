//! A cluster with its state on S3.

use std::time::Instant;

use jobflow_tests::Members;

use super::*;

#[test]
fn a_cluster_survives_the_loss_of_a_follower_and_of_its_leader() {
    let (_server, prefix) = (S3.shared(), Prefix::fresh());
    let job = prefix.program(TALLY);
    let flags = format!("--checkpoint-interval 50ms {STATE}");
    let mut members = Members::start(&job, 3, &format!("--slow {flags}"));
    members.until(|_| latest_checkpoint(&prefix, "tally/sums") > 1);
    for process in [2, 0] {
        members.all[process].kill();
        let (before, since) = (latest_checkpoint(&prefix, "tally/sums"), Instant::now());
        members.restart(process);
        members.until(|all| all[1].told().matches("is back").count() > usize::from(process == 0));
        println!(
            "process {process} was back at work after {:.2?}",
            since.elapsed()
        );
        members.until(|_| latest_checkpoint(&prefix, "tally/sums") > before);
    }
    members.stop(4);
    Members::start(&job, 2, &flags).exit(0);
    assert_eq!(job.output("out"), *SUMS);
    assert_eq!(job.letters(STATE).len(), 100);
    assert!(
        !prefix
            .names("state")
            .iter()
            .any(|name| name.ends_with("untold"))
    );
}
