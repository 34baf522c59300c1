//! `run`: exit codes, the summary, the report and the standard streams.

use std::fs;
use std::io::{self, Write};

use jobflow_tests::{Exited, Program};
use serde_json::{Value, json};

use super::probe;

#[test]
fn run_is_the_default_and_stdout_holds_only_records() {
    for command in ["", "run"] {
        let ran = probe().run(&format!("{command} --flow numbers --count 3"));
        assert_eq!(ran.lines(), ["0", "1", "2"]);
        ran.exits(0)
            .tells(&["Finished numbers 3 read 3 out 0 dead"])
            .omits("echo");
    }
}

#[test]
fn the_summary_shows_a_failing_closure_as_rustc_would() {
    let closure = "|&number| check(job, number)?";
    let mut source = include_str!("../../../src/bin/probe.rs").lines();
    let line = source.position(|line| line.contains(closure)).unwrap() + 1;
    let ran = probe().run("--count 5000 --fail-below 1200 --parallelism 1");
    ran.exits(0).tells(&[
        "warning: 1,200 dead letters in `check` of flow `numbers`",
        &format!("probe.rs:{line}:"),
        closure,
        "^^^ failed on 1,200 of 5,000 records",
        "error: number 0 is too low",
        "record: 0",
        "Finished numbers 5,000 read 3,800 out 1,200 dead",
        "dead-letters list",
    ]);
}

#[test]
fn more_than_half_dead_is_over_budget() {
    probe().run("--fail-below 5").exits(0);
    let ran = probe().run("--fail-below 6").exits(3);
    ran.tells(&["error: `check` of flow `numbers` is over the error budget"]);
}

#[test]
fn a_failed_flow_is_told_first_and_the_other_finishes() {
    let ran = probe().run("--stop-at 4 --fail-below 1 --parallelism 1");
    ran.exits(1).prints(&["count=10"]).tells(&[
        "error: flow `numbers` failed: this is where it ends",
        "record: 4",
        "warning: 1 dead letter",
        "Failed numbers",
        "Finished echo",
    ]);
}

#[test]
fn what_is_refused_exits_with_2_before_any_record_flows() {
    let cases = [
        ("--cuont 3", "--count"),
        ("--count many", "invalid value `many` for `count`"),
        ("--flow number", "there is no flow `number`"),
        ("--parallelism 0", "parallelism must be from 1"),
        (
            "--config none.toml",
            "cannot read the config file none.toml",
        ),
        ("--report none/report.json", "none/report.json"),
        ("--state file", "cannot keep state in file"),
        ("--output file", "file"),
        ("--job other", "there is no job `other`"),
    ];
    for (arguments, message) in cases {
        let probe = probe();
        probe.write("file", "");
        let refused = probe.run(arguments).exits(2).tells(&["error", message]);
        assert_eq!(refused.stdout, "", "{arguments}");
    }
}

#[test]
fn earlier_output_is_replaced_only_with_overwrite() {
    let probe = probe();
    probe.run("--output out --count 3").exits(0);
    let again = probe.run("--output out --count 2");
    again.exits(2).tells(&["--overwrite"]);
    assert_eq!(probe.output("out"), ["0", "1", "2"]);
    probe.run("--output out --count 2 --overwrite").exits(0);
    assert_eq!(probe.output("out"), ["0", "1"]);
}

#[test]
fn the_report_holds_the_counts_and_a_refusal_leaves_it_alone() {
    let probe = probe();
    let arguments = "--flow numbers --fail-below 7 --parallelism 3 --report report.json";
    probe.run(arguments).exits(3);
    probe.run("--flow none --report report.json").exits(2);

    let path = probe.path("report.json");
    let report: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    assert_eq!(report["outcome"], "over_budget");
    let check = &report["flows"][0]["operators"][1];
    let fields = ["name", "parallelism", "in", "ok", "dead"].map(|field| &check[field]);
    assert_eq!(json!(fields), json!(["check", 3, 10, 3, 7]));
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777,
        0o600
    );
}

fn with_stdout_closed(probe: &Program, arguments: &str) -> Exited {
    let (_, mut writer) = io::pipe().unwrap();
    // A process that another test is starting may hold the reading end for a moment.
    while writer.write(b"\n").is_ok() {}
    Exited::of(probe.command(arguments).stdout(writer), "")
}

#[test]
fn a_closed_stdout_ends_every_command_quietly() {
    let probe = probe();
    probe.run("--fail-below 2").exits(0);
    let commands = [
        "dead-letters list",
        "dead-letters list --json",
        "list",
        "plan",
        "--help",
        "--count 1000000000000",
    ];
    for command in commands {
        let ended = with_stdout_closed(&probe, command).exits(0);
        assert_eq!(ended.stderr, "", "{command}");
    }
}

#[test]
fn a_closed_stdout_that_cuts_a_sink_short_is_no_success() {
    let probe = probe();
    let ended = with_stdout_closed(&probe, "--count 1000000000000 --output out");
    ended
        .exits(1)
        .tells(&["stdout was closed before flow `numbers` had finished"]);
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let probe = probe();
    let text = "a\u{1b}[2J\r\u{9b}\u{202e}z";
    let escaped = r"a\u{1b}[2J\r\u{9b}\u{202e}z";
    let check = |arguments: &str, shown: &str| {
        let mut command = probe.command(arguments);
        // Without colour, escape sequences would be stripped whether or not they were ours.
        command.env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1");
        let ran = Exited::of(&mut command, "");
        assert!(
            ran.stdout.contains(shown) || ran.stderr.contains(shown),
            "{ran:#?}"
        );
        ["\u{1b}[2J", "\r", "\u{9b}", "\u{202e}"]
            .into_iter()
            .fold(ran, Exited::omits);
    };
    check(
        &format!("--fail-below 1 --message '{text}' --label '{text}'"),
        escaped,
    );
    check("dead-letters list", escaped);
    check("dead-letters list --json", r"a\u001b[2J\r\u009b\u202ez");
    let letter = &probe.letters("")[0];
    assert_eq!(letter["error"], text);
    check(&format!("dead-letters show {}", letter["id"]), escaped);
    for command in [
        "plan --label ",
        "--count ",
        "--flow ",
        "--",
        "dead-letters show ",
    ] {
        check(&format!("{command}'{text}'"), escaped);
    }
}
