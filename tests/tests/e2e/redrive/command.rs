//! `dead-letters redrive`, `export` and `discard`.

use jobflow_tests::{Exited, Program};
use serde_json::Value;

use super::*;

/// It has run, and left three letters.
fn probe() -> Program {
    let probe = Program::new(env!("CARGO_BIN_EXE_probe"));
    probe.run("--fail-below 3 --output out").exits(0);
    probe
}

#[test]
fn letters_are_chosen_by_operator_kind_age_or_id() {
    let probe = probe();
    let id = probe.letters("")[0]["id"].as_str().unwrap().to_owned();
    for (choice, told) in [
        (
            "--operator check --kind error --newer-than 1h",
            "Would redrive 3 dead letters of flow `numbers`",
        ),
        (&id, "Would redrive 1 dead letter of"),
        (
            "--operator source",
            "No dead letters match. Other operators have some: check",
        ),
        ("--kind panic", "No dead letters match."),
        ("--older-than 1h", "No dead letters match."),
    ] {
        let previewed = probe.run(&format!(
            "dead-letters redrive --dry-run --output out {choice}"
        ));
        previewed.exits(0).tells(&[told]);
    }
    assert_eq!(probe.letters("").len(), 3);
    let by_id = format!("dead-letters redrive {id} --output out");
    probe.run(&by_id).exits(0).tells(&["Redrove 1 dead letter"]);
    probe
        .run(&by_id)
        .exits(2)
        .tells(&["has no dead letter", "redriven or discarded"]);
    probe.run(&format!("dead-letters show {id}")).exits(2);
    let again = probe.run("dead-letters redrive --output out --fail-below 3");
    again
        .exits(3)
        .tells(&["Redrove 2", "failed again", "2 new dead letters"]);
    probe.run("dead-letters redrive --output out").exits(0);
    assert_eq!(numbers_in(&probe.path("out")), up_to(10));
    probe
        .run("dead-letters list")
        .exits(0)
        .prints(&["No dead letters."]);
}

#[test]
fn the_command_says_why_letters_stay_or_it_is_refused() {
    let probe = probe();
    let renamed = probe.run("dead-letters redrive --output out --label other");
    renamed
        .exits(3)
        .tells(&["Redrove 0", "These stay: 3 `check`", "its operator is gone"]);
    let elsewhere = probe.run("dead-letters redrive --output elsewhere");
    elsewhere
        .exits(2)
        .tells(&["output that is not in this folder"]);
    assert_eq!(probe.letters("").len(), 3);
}

#[test]
fn the_command_reaches_a_job_in_another_process() {
    #[derive(Job)]
    #[job(name = "probe")]
    struct Twin;

    in_time(|| {
        let (probe, rig) = (Program::new(env!("CARGO_BIN_EXE_probe")), Rig::new());
        let ((sender, numbers), passed) = (Channel::<u64>::bounded(1), Collect::new());
        let (sink, shared) = (passed.clone(), rig.clone());
        let runner = Runner::new(Twin).with_flow("numbers", move |env, _| {
            let bug = shared.bug();
            env.source(numbers.clone())
                .try_inspect(move |_| bug(true))
                .sink(sink.clone());
        });
        let _running = runner.state(probe.path(".jobflow")).start().unwrap();
        sender.send(7).unwrap();
        wait_until(|| probe.letters("").len() == 1);
        rig.fix();
        // Nobody waits for this one, so it is cleared away.
        let abandoned = ".jobflow/probe/numbers/0.taken";
        probe.write(abandoned, "");
        let redriven = probe.run("dead-letters redrive").exits(0);
        redriven.tells(&["Redrove 1 dead letter of flow `numbers`, which is running"]);
        assert_eq!(passed.take(), [7]);
        let files = fs::read_dir(probe.path(".jobflow/probe/numbers")).unwrap();
        let names = files.map(|file| file.unwrap().file_name()).collect();
        assert_eq!(sorted(names), ["checkpoints", "letters", "lock"]);
    });
}

#[test]
fn letters_of_a_pipe_are_redriven_without_it() {
    let pipe = Program::new(env!("CARGO_BIN_EXE_pipe"));
    Exited::of(
        &mut pipe.command("--flow json"),
        "{\"name\":\"a\",\"count\":1}\n{}\n",
    )
    .exits(0);
    let redriven = pipe
        .run("dead-letters redrive --kind decode --job-kind any")
        .exits(3);
    redriven.tells(&["1 `source`", "it does not decode: missing field `name`"]);
}

#[test]
fn an_export_is_json_lines_in_which_text_stays_text() {
    let probe = Program::new(env!("CARGO_BIN_EXE_probe"));
    let message = "a\u{1b}[2J\n\"b\u{9b}";
    Exited::of(
        probe.command("--fail-below 2").args(["--message", message]),
        "",
    )
    .exits(0);
    let printed = probe
        .run("dead-letters export")
        .exits(0)
        .omits("\u{1b}")
        .omits("\u{9b}");
    let letters: Vec<Value> = (printed.stdout.lines())
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(
        (letters.len(), &letters[0]["error"]),
        (2, &Value::from(message))
    );
    let to_file = "dead-letters export --to letters.jsonl";
    probe
        .run(to_file)
        .exits(0)
        .tells(&["Exported 2 dead letters"]);
    probe
        .run(&format!("{to_file} --kind panic"))
        .exits(2)
        .tells(&["cannot export"]);
    assert_eq!(
        fs::read_to_string(probe.path("letters.jsonl")).unwrap(),
        printed.stdout
    );
}

#[test]
fn discarded_letters_are_neither_listed_nor_redriven() {
    let probe = probe();
    probe.run("dead-letters discard").exits(2);
    probe
        .run("dead-letters discard --all --dry-run")
        .exits(0)
        .tells(&["Would discard 3"]);
    for _ in 0..2 {
        let id = probe.letters("")[0]["id"].as_str().unwrap().to_owned();
        probe
            .run(&format!("dead-letters discard {id}"))
            .exits(0)
            .tells(&["Discarded 1"]);
    }
    assert_eq!(probe.run("dead-letters export").exits(0).lines().len(), 1);
    probe
        .run("dead-letters redrive --output out")
        .exits(0)
        .tells(&["Redrove 1"]);
    assert_eq!(probe.output("out").len(), 8);
}

#[test]
fn a_damaged_list_of_resolved_letters_is_an_error() {
    let probe = probe();
    probe.run("dead-letters discard --all").exits(0);
    let run = fs::read_dir(probe.path(".jobflow/probe/numbers/letters"))
        .unwrap()
        .next();
    fs::write(
        run.unwrap().unwrap().path().join("discarded"),
        "JFRS\x01\0\0\0\x09",
    )
    .unwrap();
    let refused = probe.run("dead-letters redrive --output out").exits(2);
    refused.tells(&["discarded", "cut short"]);
    assert_eq!(probe.output("out").len(), 7);
}

#[test]
fn stored_lists_of_resolved_letters_are_read() {
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/resolved-v1");
    let (store, all) = (LetterStore::new(fixture, "probe"), Selection::new());
    // Of three letters, the first is discarded and the second redriven.
    let letters = store.letters(&all).unwrap();
    let errors: Vec<String> = letters
        .map(|letter| letter.unwrap().failure.error)
        .collect();
    assert_eq!(errors, ["number 2 is too low"]);
}
