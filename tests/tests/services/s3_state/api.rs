//! The page's API and its commands, with the state on S3.

use std::fs;

use jobflow::Ui;
use jobflow::prelude::*;
use jobflow_tests::{Api, Blank, in_time};
use serde_json::json;

use super::*;

#[test]
fn the_commands_find_the_job_and_a_savepoint_goes_into_the_bucket() {
    let (_server, prefix) = (S3.shared(), Prefix::fresh());
    let program = prefix.program(TALLY);
    let run = format!("--slow --ui 0 --flow sums --checkpoint-interval 50ms {STATE}");
    let job = Live::serving(&program, &mut program.command(&run));
    let api = &job.apis()[0];
    wait_until(|| api.flow()["checkpoints"]["count"] != 0);
    let path = api.post("savepoint", json!({}))["path"].take();
    let path = path.as_str().unwrap();
    assert!(path.starts_with(&prefix.url("state/tally.savepoints/")));
    let listed = program.run(&format!("checkpoints list --state {path}"));
    listed.exits(0).prints(&["sums"]);

    program.run("stop --state $S3/other").exits(2);
    program
        .run(&format!("status {STATE}"))
        .exits(0)
        .prints(&["Running sums"]);
    program.run(&format!("stop {STATE}")).exits(0);
    job.wait().exits(4);
}

#[test]
fn letters_are_found_across_pieces_and_discarded() {
    let _server = S3.shared();
    in_time(|| {
        let (prefix, (sender, input)) = (Prefix::fresh(), Channel::<(u64, String)>::bounded(1));
        let runner = Runner::new(Blank).with_flow("flow", move |env, _| {
            env.source(input.clone())
                .try_for_each(|record| match record.0 % 30 {
                    0 => Err("rare".into()),
                    _ => Err("common".into()),
                });
        });
        let runner = runner.parallelism(1).checkpoint_interval(millis(20));
        let job = runner.state(prefix.url("state")).ui(Ui::new().address("0"));
        let job = job.start().unwrap();
        let (api, mut groups) = (Api::of(&job), Value::Null);
        for end in [50, 100] {
            (end - 50..end).for_each(|n| sender.send((n, "x".repeat(100_000))).unwrap());
            groups = api.once_there_are(end, "letters/groups")["groups"].take();
        }
        let rare = groups[1]["id"].as_str().unwrap();
        let page = api.once_there_are(4, &format!("letters?group={rare}"))["letters"].take();
        assert_eq!(
            [0, 1, 2, 3].map(|at| page[at]["record"]["value"][0].clone()),
            [90, 60, 30, 0]
        );
        let report = api.post("letters/discard", json!({ "flow": "flow", "group": rare }));
        assert_eq!(report["resolved"], 4);
        api.once_there_are(96, "letters/groups");
        drop(job);
        // The address was kept beside the test, as the state is not on this machine.
        let _ = fs::remove_dir(".jobflow/test.ui").and_then(|()| fs::remove_dir(".jobflow"));
    });
}
