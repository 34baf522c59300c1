//! `list`, `plan`, and choosing among several jobs.

use super::{examples, probe};

#[test]
fn list_shows_flows_and_settings() {
    probe().run("list").exits(0).prints(&[
        "job probe Fails on request.",
        "echo Prints the settings.",
        "numbers Checks each number.",
        "--fail-below The numbers below this one fail. [default: 0] [env: PROBE_FAIL_BELOW]",
    ]);
}

#[test]
fn one_of_several_jobs_must_be_chosen() {
    let binary = examples();
    let jobs = ["flights", "flink-story", "payments", "wordcount"];
    binary.run("list").exits(0).prints(&jobs);
    for command in ["", "--input x", "plan", "dead-letters list"] {
        binary.run(command).exits(2).tells(&["--job"]).tells(&jobs);
    }
    let misspelt = binary.run("--job payment").exits(2);
    misspelt.tells(&["did you mean `payments`?"]);
    let one = binary.run("list --job=payments").exits(0);
    one.prints(&["job payments"]).omits("flights");
}

#[test]
fn plan_shows_chains_shuffles_and_subtasks_and_touches_nothing() {
    let flights = examples().job("flights");
    let plan = flights.run("plan --input none.csv --flow delays --parallelism 5");
    plan.exits(0).omits("planes").prints(&[
        "flow delays, on 5 threads",
        "chain 1, 5 subtasks",
        "none.csv",
        "combines before the shuffle",
        "chain 2, 5 subtasks",
        "<- shuffle by key",
        "merges partial results",
        "sink",
    ]);
    assert_eq!(flights.path("").read_dir().unwrap().count(), 0);
}

#[test]
fn names_stay_text_in_dot() {
    let plan = probe().run(r#"plan --dot --flow numbers --label 'a"]; x -> y \N &lt;'"#);
    plan.exits(0).prints(&[
        r#"digraph "probe" {"#,
        r#"f0_1 [label="a\"]; x -> y \\N &amp;lt;\n"#,
        "f0_0 -> f0_1;",
    ]);
}
