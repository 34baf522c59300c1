//! The commands, against S3.

use super::*;

#[test]
fn a_savepoint_goes_to_s3_and_back_and_a_run_starts_from_it() {
    let (_server, prefix) = (S3.shared(), Prefix::fresh());
    let job = prefix.program(TALLY);
    let mut live = start(&job, "--slow");
    live.until(|_| job.path("reached").exists());
    live.signal(Signal::TERM);
    live.wait().exits(4);
    assert_eq!(index_of(&prefix, "tally/sums")["is_held"], false);
    let run = |command: &str| job.run(command).exits(0);
    run(&format!("checkpoints list {STATE}")).prints(&["bystander", "sums", "under way"]);
    run(&format!("checkpoints inspect {STATE}")).prints(&["totals"]);
    run(&format!("checkpoints save local {STATE}"));
    let save = "checkpoints save $S3/saved --state local";
    run(save).prints(&["--from s3://"]);
    job.run(save).exits(2).tells(&["it is in use"]);
    run("plan --against $S3/saved --upgraded").prints(&["seen", "totals"]);

    let start = "--from $S3/saved --state $S3/other";
    prefix.put("saved/tally/.unfinished", "");
    job.run(start).exits(2).tells(&["never finished"]);
    prefix.delete("saved/tally/.unfinished");
    run(start);
    assert_eq!(job.output("out"), *SUMS);
    let letters = job.letters(STATE).len() + job.letters("--state $S3/other").len();
    assert_eq!(letters, 100);
}

#[test]
fn letters_are_shown_exported_discarded_and_redriven() {
    let (_server, prefix) = (S3.shared(), Prefix::fresh());
    let job = prefix.program(env!("CARGO_BIN_EXE_probe"));
    let run = |command: &str| job.run(&format!("{command} {STATE}")).exits(0);
    run("--fail-below 3 --output out");
    let id = job.letters(STATE)[0]["id"].as_str().unwrap().to_owned();
    run(&format!("dead-letters show {id}")).prints(&["check"]);
    assert_eq!(run("dead-letters export").lines().len(), 3);
    run(&format!("dead-letters discard {id}"));
    run("dead-letters redrive --output out").tells(&["Redrove 2"]);
    assert_eq!(job.output("out").len(), 9);
    run("dead-letters list").prints(&["No dead letters."]);

    // Runs that leave no letters leave no objects for them either.
    for _ in 0..3 {
        run("--output out --overwrite");
    }
    let names = prefix.names("state/probe/numbers/letters");
    assert_eq!(names.iter().filter(|it| it.ends_with(".index")).count(), 2);
}

#[test]
fn a_supervised_job_sets_aside_a_record_that_kills_it() {
    let (_server, prefix) = (S3.shared(), Prefix::fresh());
    let job = prefix.program(env!("CARGO_BIN_EXE_fragile"));
    let deadly = r#"{"key": 2, "plan": {"first": "kill"}}"#;
    job.write("in.jsonl", format!("{{\"key\": 1}}\n{deadly}\n"));
    let ran = job.run(&format!("--supervise {STATE}"));
    ran.exits(0).tells(&["found the record that does it"]);
    assert_eq!(job.letters(STATE).len(), 1);
    assert!(!job.path("s3:").exists());
}
