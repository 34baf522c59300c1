//! `run`: signals, resuming, restarts, and a state folder that is damaged or in use.

#![cfg(unix)]

use std::fs;

use jobflow_tests::wait_until;

use super::probe;
use super::tally::{Live, UNBROKEN, inspected, stopped, tally};

#[test]
fn a_signal_fires_no_partial_window_and_the_next_run_completes_the_output() {
    for (signal, before, after) in [("TERM", 2, 3), ("INT", 3, 1)] {
        let job = tally();
        let flags = format!("--slow --checkpoint-interval 1h --parallelism {before}");
        let live = Live::start(&job, &flags);
        live.signal(signal);
        let told = ["Stopped sums", "The same command resumes"];
        live.wait().exits(4).tells(&told);
        assert_ne!(inspected(&job, "", "totals").unwrap()["keys"], 0);
        assert!(job.output("out").iter().all(|sum| UNBROKEN.contains(sum)));

        fs::remove_file(job.path("reached")).unwrap();
        let resumed = job.run(&format!("--quiet --parallelism {after}"));
        resumed.exits(0).tells(&[
            "Resuming flow `sums` from checkpoint 2 of 20",
            "Finished sums 100,000 read 3,000 out 100 dead",
        ]);
        assert_eq!(job.output("out"), *UNBROKEN);
        assert_eq!(job.letters("").len(), 100);
        assert!(!job.path("reached").exists(), "a side effect was repeated");
    }
}

#[test]
fn a_closure_that_never_returns_holds_the_process_only_until_the_deadline() {
    let job = tally();
    let live = Live::start(&job, "--hang --flow sums --stop-deadline 50ms");
    live.signal("TERM");
    let told = ["did not stop within 50ms", "flow `sums` is still busy"];
    live.wait().exits(1).tells(&told);
    job.run("").exits(0);
    assert_eq!(job.output("out"), *UNBROKEN);
}

#[test]
fn a_second_signal_ends_the_process() {
    let job = tally();
    let live = Live::start(&job, "--hang --stop-deadline 1h");
    live.signal("INT");
    wait_until(|| live.told().contains("Stopping"));
    live.signal("INT");
    live.wait().exits(1).tells(&["error: a second signal"]);
}

#[test]
fn two_processes_cannot_share_a_state_folder() {
    let job = tally();
    let _live = Live::start(&job, "--slow");
    let second = job.run("--output other --fresh").exits(2);
    second.tells(&["already running on the state in .jobflow"]);
    job.run("--output other --state other-state").exits(0);
}

#[test]
fn fresh_discards_an_interrupted_run() {
    let job = stopped();
    fs::remove_file(job.path("reached")).unwrap();
    job.run("--fresh --overwrite").exits(0).omits("Resuming");
    assert!(job.path("reached").exists());
    assert_eq!(job.output("out"), *UNBROKEN);
}

#[test]
fn a_restart_is_told_while_the_job_runs() {
    let job = tally();
    let live = Live::start(&job, "--slow --quiet --escalate 1 --parallelism 1");
    wait_until(|| {
        let told = live.told();
        told.contains("flow `sums` failed: outage 1") && told.contains("restart 1 follows")
    });
}

#[test]
fn the_first_cause_comes_first_and_consequences_are_marked() {
    let job = tally();
    let ran = job.run("--slow --escalate 9 --parallelism 2");
    ran.exits(1).tells(&[
        "warning: flow `sums` failed: outage 2",
        "error: flow `sums` first failed: outage 1",
        "tally.rs:",
        "in `check`, on subtask 0",
        "record: 300",
        "error: flow `sums` failed: outage 3",
        "given up after 2 restarts",
        "note: flow `bystander` failed as a consequence of the failure of flow `sums`",
        "Failed bystander",
        "a consequence of `sums`",
        "The same command resumes",
    ]);
    job.run("").exits(0);
    assert_eq!(job.output("out"), *UNBROKEN);
}

#[test]
fn a_damaged_checkpoint_is_refused_with_what_to_do() {
    let job = stopped();
    job.run("checkpoints save kept").exits(0);
    for file in fs::read_dir(job.path(".jobflow/tally/sums/checkpoints")).unwrap() {
        fs::write(file.unwrap().path(), "torn").unwrap();
    }
    let told = [".checkpoint", "it is damaged", "--fresh --from DIR"];
    job.run("").exits(2).tells(&told);
    let listed = job.run("checkpoints list").exits(1);
    listed.prints(&["bystander"]).tells(&told[..2]);
    job.run("checkpoints save other").exits(2).tells(&told[..2]);
    job.run("--fresh --from kept").exits(0);
    assert_eq!(job.output("out"), *UNBROKEN);
}

#[test]
fn a_duration_needs_a_unit_and_a_length() {
    for flag in ["--checkpoint-interval", "--stop-deadline"] {
        for value in ["5", "0s", "never"] {
            let refused = probe().run(&format!("{flag} {value}")).exits(2);
            refused.tells(&["invalid value", flag]);
        }
    }
}
