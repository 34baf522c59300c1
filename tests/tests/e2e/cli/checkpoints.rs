//! `checkpoints`, `run --from` and `plan --against`.

#![cfg(unix)]

use std::fs;
use std::os::unix::fs::MetadataExt;

use jobflow_tests::wait_until;
use serde_json::Value;

use super::tally::{Live, UNBROKEN, inspected, stopped, tally};

#[test]
fn list_and_inspect_show_what_a_checkpoint_holds() {
    let job = stopped();
    job.run("checkpoints list --flow sums")
        .exits(0)
        .prints(&["sums checkpoint 2", "under way", "sums checkpoint 1"])
        .omits("bystander");
    let shown = [
        "operator kind keys",
        "totals aggregate 3",
        "`numbers`, split 1",
    ];
    job.run("checkpoints inspect").exits(0).prints(&shown);

    let source = inspected(&job, "", "numbers").unwrap();
    let read = |split: &Value| split["position"]["next"].as_u64().unwrap() / 2;
    let read: u64 = source["splits"].as_array().unwrap().iter().map(read).sum();
    assert!(read > 150);
    assert_eq!(source["in"], read);
}

#[test]
fn what_is_not_there_or_in_use_is_refused() {
    let job = stopped();
    job.write("full/notes.txt", "mine");
    let cases = [
        ("checkpoints list --state none", "no checkpoints of job"),
        ("checkpoints inspect --flow sum", "did you mean `sums`?"),
        ("checkpoints save full", "it is in use"),
        ("checkpoints save .jobflow", "it is in use"),
        ("checkpoints save full/notes.txt", "cannot save into"),
        ("plan --against none", "no checkpoints of job"),
        ("--from none", "no checkpoint of job"),
    ];
    for (command, message) in cases {
        job.run(command).exits(2).tells(&[message]);
    }
    assert!(!job.path("none").exists());
    assert_eq!(fs::read_dir(job.path("full")).unwrap().count(), 1);
}

#[test]
fn a_flow_with_no_checkpoint_yet_is_not_saved_as_empty() {
    let job = tally();
    let _live = Live::start(&job, "--slow --checkpoint-interval off");
    let refused = job.run("checkpoints save kept").exits(2);
    refused.tells(&["has taken no checkpoint yet"]);
    assert!(!job.path("kept").exists());
}

#[test]
fn a_savepoint_of_a_running_job_restores_in_another_state_folder() {
    let job = tally();
    let live = Live::start(&job, "--slow --checkpoint-interval 1ms --parallelism 2");
    wait_until(|| job.run("checkpoints save first").code == Some(0));
    for number in 0..20 {
        let saved = job.run(&format!("checkpoints save kept/{number}"));
        saved
            .exits(0)
            .prints(&["bystander", "sums", "--from kept/"]);
    }
    live.signal("TERM");
    live.wait().exits(4);
    let private = job.path("kept/19/tally").metadata().unwrap();
    assert_eq!(private.mode() & 0o077, 0);

    let ran = job.run("--from kept/19 --state new --overwrite --parallelism 3");
    ran.exits(0)
        .tells(&["Starting flow `sums` from the savepoint"]);
    assert_eq!(job.output("out"), *UNBROKEN);
}

#[test]
fn an_upgrade_keeps_the_state_that_fits() {
    let job = stopped();
    job.run("checkpoints save kept").exits(0);
    for folder in ["kept", ".jobflow"] {
        let checked = job.run(&format!("plan --upgraded --output new --against {folder}"));
        let rows = [
            "restores numbers",
            "starts empty seen",
            "restores totals 3 keys",
        ];
        checked.exits(0).prints(&rows);
    }
    assert!(!job.path("new").exists());
    job.run("--upgraded --from kept").exits(0);
    assert_eq!(job.output("out"), *UNBROKEN);
}

#[test]
fn state_that_does_not_fit_is_refused_until_it_is_dropped() {
    let job = stopped();
    let told = [
        "error: flow `sums` cannot go on from its checkpoint",
        "state: `totals`: it had",
        "--drop-state totals",
    ];
    let check = "plan --against .jobflow --window 1s";
    job.run(check)
        .exits(2)
        .prints(&["refused totals"])
        .tells(&told);
    job.run("--window 1s").exits(2).tells(&told);
    job.run("--window 1s --drop-state numbers").exits(2);

    let checked = job.run(&format!("{check} --drop-state totals"));
    checked.exits(0).prints(&["dropped totals"]);
    let ran = job.run("--window 1s --drop-state totals").exits(0);
    ran.tells(&["warning: flow `sums`: dropped the state of `totals`"]);
}

#[test]
fn a_savepoint_with_a_flow_that_the_job_has_lost_is_refused() {
    let job = stopped();
    job.run("checkpoints save kept").exits(0);
    fs::rename(job.path("kept/tally/bystander"), job.path("kept/tally/old")).unwrap();
    let told = ["no longer has this flow", "--drop-state old"];
    job.run("plan --against kept").exits(2).tells(&told);
    job.run("--from kept").exits(2).tells(&told);
    let ran = job.run("--from kept --state new --drop-state old").exits(0);
    ran.tells(&["flow `bystander`: the savepoint does not have this flow"]);
}

#[test]
fn one_key_that_no_longer_decodes_is_found_and_its_state_can_be_dropped() {
    let job = tally();
    let live = Live::start(&job, "--flow bystander --bits 64 --slow");
    live.signal("TERM");
    live.wait().exits(4);
    job.run("checkpoints save kept").exits(0);
    job.run("plan --bits 64 --against kept").exits(0);
    let checked = job.run("plan --bits 8 --against kept").exits(2);
    checked.prints(&["refused flags"]);

    let narrow = "--flow bystander --bits 8 --from kept";
    let ran = job.run(narrow).tells(&["does not fit", "flags"]);
    assert_ne!(ran.code, Some(0));
    let ran = job.run(&format!("{narrow} --drop-state flags")).exits(0);
    ran.tells(&["dropped the state of `flags`"]);
}
