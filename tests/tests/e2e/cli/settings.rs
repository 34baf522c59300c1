//! A job's own settings.

use jobflow_tests::Exited;

use super::{examples, probe};

/// Runs the flow that prints its settings.
fn echo(flags: &str, variables: &[(&str, &str)], config: &str) -> Exited {
    let probe = probe();
    probe.write("job.toml", config);
    let mut command = probe.command(&format!("--flow echo --config job.toml {flags}"));
    Exited::of(command.envs(variables.iter().copied()), "")
}

#[test]
fn a_flag_beats_the_environment_which_beats_the_file_which_beats_the_default() {
    let variable = [("PROBE_COUNT", "2")];
    echo("--count 1", &variable, "count = 3").prints(&["count=1 "]);
    echo("", &variable, "count = 3").prints(&["count=2 "]);
    echo("", &[("PROBE_COUNT", "")], "count = 3").prints(&["count=3 "]);
    echo("", &[], "").prints(&["count=10 tag=[] pause=None loud=false"]);
}

#[test]
fn every_shape_of_setting_can_come_from_every_place() {
    let expected = [r#"tag=["a", "b"] pause=Some(90s) loud=true token has 3 bytes"#];
    let flags = "--tag a --tag b --pause 90s --loud --token -xy";
    echo(flags, &[], "").prints(&expected);
    let variables = [
        ("PROBE_TAG", "a, b"),
        ("PROBE_PAUSE", "1m 30s"),
        ("PROBE_LOUD", "true"),
        ("PROBE_TOKEN", "xyz"),
    ];
    echo("", &variables, "").prints(&expected);
    let config = "tag = ['a', 'b']\npause = '90s'\nloud = true\ntoken = 'xyz'";
    echo("", &[], config).prints(&expected);
    let saved_on_windows = format!("\u{feff}{}", config.replace('\n', "\r\n"));
    echo("", &[], &saved_on_windows).prints(&expected);
    echo("--loud=false", &[], config).prints(&["loud=false"]);
}

#[test]
fn a_mistake_is_told_with_the_place_where_it_was_made() {
    let from_variable = echo("", &[("PROBE_PAUSE", "soon")], "").exits(2);
    from_variable.tells(&["`soon` for `pause`", "variable `PROBE_PAUSE`"]);
    let cases: [(&str, &[&str]); 5] = [
        ("\ncount = -1", &["`-1` for `count`", "job.toml:2"]),
        (
            "fail-below = 1",
            &["job.toml:1", "did you mean `fail_below`?"],
        ),
        ("parallelism = 2", &["job.toml:1", "pass `--parallelism`"]),
        ("count = [1]", &["`count` takes one value"]),
        ("\n\ncount 3", &["invalid TOML at job.toml:3"]),
    ];
    for (config, message) in cases {
        echo("", &[], config).exits(2).tells(message);
    }
    echo("", &[], &"#".repeat(2 << 20))
        .exits(2)
        .tells(&["larger than 1 MiB"]);
}

#[test]
fn a_missing_setting_is_told_with_the_ways_to_give_it() {
    let refused = examples().job("flights").run("").exits(2);
    refused.tells(&[
        "needs a value for `input`",
        "--input",
        "FLIGHTS_INPUT",
        "--config",
    ]);
}

#[test]
fn doc_comments_are_the_help() {
    probe().run("--help").exits(0).prints(&[
        "Fails on request.",
        "--count <COUNT> How many numbers to check. [default: 10] [env: PROBE_COUNT]",
    ]);
}

#[test]
fn a_secret_is_never_printed() {
    let commands = [
        "--help",
        "run --help",
        "list",
        "plan --token s3cret",
        "--token s3cret --fail-below 9 --report report.json",
        "--token two s3cret",
        "--token s3cret --token s3cret",
        "--tokn=s3cret",
        "--tokn s3cret",
        "list --token=s3cret",
        "--config unquoted.toml",
        "--config array.toml",
        "--config misspelt.toml",
    ];
    let probe = probe();
    probe.write("unquoted.toml", "token = s3cret");
    probe.write("array.toml", "token = ['s3cret']");
    probe.write("misspelt.toml", "tokn = 's3cret'");
    for arguments in commands {
        let ran = Exited::of(probe.command(arguments).env("PROBE_TOKEN", "s3cret"), "");
        ran.omits("s3cret").omits("built-in-secret");
    }
    let report = std::fs::read_to_string(probe.path("report.json")).unwrap();
    assert!(!report.contains("s3cret"));
}

#[test]
fn a_word_in_the_wrong_place_gets_a_tip() {
    let needs_flag = "each value needs its flag, as in '--count VALUE', and a glob";
    let goes_first = "a command goes first";
    for (arguments, tip) in [
        ("in.csv", needs_flag),
        ("--output a.csv b.csv", needs_flag),
        ("plan --output a.csv b.csv", needs_flag),
        ("--count 3 plan", goes_first),
        ("--state here dead-letters list", goes_first),
    ] {
        probe().run(arguments).exits(2).tells(&[tip]);
    }
    let second_value = probe().run("--output a b");
    second_value.tells(&["unexpected argument 'b'"]);
    probe().run("dead-letters lst").exits(2).omits(needs_flag);
}
