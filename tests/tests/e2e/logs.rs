//! The log of a job binary.

use jobflow_tests::{Exited, Program};
use serde_json::{Value, json};

fn chatty() -> Program {
    Program::new(env!("CARGO_BIN_EXE_chatty"))
}

fn probe() -> Program {
    Program::new(env!("CARGO_BIN_EXE_probe"))
}

/// Every line must be JSON.
#[track_caller]
fn events(exited: &Exited) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
    exited.stderr.lines().map(parse).collect()
}

/// These fields of each event of a target.
fn columns(events: &[Value], target: &str, names: &[&str]) -> Value {
    let row = |event: &Value| Value::from_iter(names.iter().map(|name| event[name].clone()));
    let chosen = events.iter().filter(|event| event["target"] == target);
    chosen.map(row).collect()
}

#[test]
fn users_events_say_where_they_come_from_with_the_engines_filtered_out() {
    let ran = chatty().run("--flow talk --parallelism 1 --log chatty=debug --log-format json");
    let events = events(&ran.exits(0));
    let names = ["message", "job", "flow", "operator", "subtask"];
    let expected = json!([
        ["hello", "chatty", "talk", "inspect", 0],
        ["awaited", "chatty", "talk", "map_async", 0],
        ["blocked", "chatty", "talk", "map_blocking", 0],
        ["ended", "chatty", "talk", "for_each", 0],
    ]);
    assert_eq!(columns(&events, "chatty", &names), expected);
    assert_eq!(events.len(), 4);
    assert_eq!(
        (&events[0]["n"], &events[0]["level"]),
        (&json!(1), &json!("INFO"))
    );
}

#[test]
fn the_flag_overrules_the_variable_and_a_bad_variable_stops_nothing() {
    let run = |variable, flag| {
        let program = chatty();
        let mut command = program.command(&format!("--flow talk {flag}"));
        Exited::of(command.env("RUST_LOG", variable), "").exits(0)
    };
    (run("jobflow=debug", "").tells(&["started", "checkpointed", "finished"])).omits("hello");
    run("jobflow=debug", "--log chatty=info")
        .tells(&["hello"])
        .omits("started");
    run("a=loud", "").tells(&["`RUST_LOG` is ignored", "hello"]);
    chatty().run("--log a=loud").exits(2);
}

#[test]
fn users_text_forges_no_line_and_moves_no_cursor() {
    let nasty = "a\nERROR forged\r\u{1b}[2J\u{9b}\u{202e}\" flow=\"other";
    for format in ["text", "json"] {
        let program = chatty().define("NASTY", shlex::try_quote(nasty).unwrap().into());
        let ran = program.run(&format!("--flow talk --say NASTY --log-format {format}"));
        let ran = ["\nERROR", "\r", "\u{1b}", "\u{9b}", "\u{202e}"]
            .into_iter()
            .fold(ran.exits(0), Exited::omits);
        match format {
            "json" => assert_eq!(columns(&events(&ran), "chatty", &["text"])[0][0], nasty),
            _ => drop(ran.tells(&[r"a\nERROR forged\r\u{1b}[2J", r#"\" flow=\"other""#])),
        }
    }
}

#[test]
fn restarts_lead_to_the_first_cause_and_outages_are_told() {
    let events = events(&chatty().run("--flow stumble --log-format json").exits(0));
    let life = columns(
        &events,
        "jobflow::flow",
        &["message", "error", "first_cause"],
    );
    let expected = json!([
        ["started", null, null],
        ["failed, and will restart", "broken at first", null],
        ["started", null, null],
        [
            "failed, and will restart",
            "broken again",
            "broken at first"
        ],
        ["started", null, null],
        ["finished", null, null],
    ]);
    assert_eq!(life, expected);
    assert_eq!(
        columns(&events, "jobflow::breaker", &["message", "operator"]),
        json!([
            ["the breaker has opened", "map_blocking"],
            ["the breaker has closed", "map_blocking"]
        ])
    );
    assert_eq!(
        columns(&events, "jobflow::record", &["outcome", "error"]),
        json!([["waiting", "away at first"], ["waiting", "away again"]])
    );
}

#[test]
fn a_restart_is_told_in_prose_or_in_the_log_but_not_in_both() {
    let (prose, event) = ("restart 1 follows", "failed, and will restart");
    chatty().run("--flow stumble").tells(&[prose]).omits(event);
    (chatty().run("--flow stumble --log warn").tells(&[event])).omits(prose);
}

#[test]
fn a_failure_is_told_once_whatever_the_filter() {
    for (filter, target) in [("error", "jobflow::flow"), ("off", "jobflow::cli")] {
        let ran = probe().run(&format!("--stop-at 3 --log {filter} --log-format json"));
        let events = events(&ran.exits(1).tells(&["this is where it ends"]));
        assert_eq!((events.len(), &events[0]["target"]), (1, &json!(target)));
    }
}

#[test]
fn refusals_are_json_too() {
    for mistake in ["--no-such-flag", "--flow none"] {
        let ran = chatty().run(&format!("{mistake} --log-format=json"));
        let levels = columns(&events(&ran.exits(2)), "jobflow::cli", &["level"]);
        assert_eq!(levels, json!([["ERROR"]]));
    }
}

#[test]
fn a_programs_own_subscriber_stays_and_gets_the_spans() {
    let program = chatty();
    let run = |line| Exited::of(program.command(line).env("OWN_SUBSCRIBER", "1"), "");
    let place = r#"job="chatty" flow="talk" operator="map_blocking" subtask=0"#;
    (run("--flow talk --parallelism 1").exits(0)).prints(&["started", place, "blocked"]);
    run("--log info")
        .exits(2)
        .tells(&["a subscriber of its own"]);
}

/// `JOBFLOW_TEST_FAILURES=10000000` is the full size.
#[test]
fn repeating_errors_are_logged_once_and_then_counted() {
    let count = std::env::var("JOBFLOW_TEST_FAILURES").map_or(20_000, |it| it.parse().unwrap());
    for (message, most_firsts) in [("number {} is low", 1), ("{word} is low", 16)] {
        let program = probe();
        let ran = program.run(&format!(
            "--flow numbers --count {count} --fail-below {count} --message '{message}' \
             --parallelism 2 --log jobflow::record=warn --log-format json"
        ));
        let events = events(&ran.exits(3));
        let counts = events.iter().map(|it| it["count"].as_u64().unwrap_or(1));
        assert_eq!(counts.sum::<u64>(), count);
        assert!(events.len() <= most_firsts * 10, "{events:#?}");

        let id = events[0]["letter"].as_str().unwrap();
        let shown = program.run(&format!("dead-letters show {id}")).exits(0);
        let told = ["site", "operator", "error"].map(|name| events[0][name].as_str().unwrap());
        shown.prints(&told);
    }
}
