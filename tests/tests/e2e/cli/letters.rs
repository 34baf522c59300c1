//! `dead-letters list` and `show`.

use std::fs;

use super::probe;

#[test]
fn errors_that_differ_only_in_a_value_are_one_row() {
    let probe = probe();
    probe.run("--count 5000 --fail-below 2000").exits(0);
    let listed = probe.run("dead-letters list").exits(0);
    listed.prints(&[
        "`check` of flow `numbers`",
        "2,000 error",
        "is too low (and similar)",
    ]);
    assert_eq!(probe.letters("").len(), 2000);
}

#[test]
fn errors_that_all_differ_give_a_short_list_with_an_exact_count() {
    let probe = probe();
    let ran = probe.run("--count 3000 --fail-below 3000 --message 'no {word}'");
    ran.exits(3);
    let listed = probe.run("dead-letters list").exits(0);
    assert!(listed.lines().len() < 30, "{}", listed.stdout);
    listed.prints(&["other errors", "3,000 dead letters"]);
}

#[test]
fn only_the_latest_run_is_listed_unless_all_are_asked_for() {
    let probe = probe();
    probe.run("--fail-below 3").exits(0);
    probe.run("--fail-below 2").exits(0);
    assert_eq!(probe.letters("").len(), 2);
    assert_eq!(probe.letters("--all").len(), 5);
    probe.run("").exits(0);
    let listed = probe.run("dead-letters list").exits(0);
    listed.prints(&["No dead letters", "2 earlier runs", "--all"]);
}

#[test]
fn letters_can_be_filtered() {
    let probe = probe();
    probe.run("--fail-below 3").exits(0);
    let cases = [
        ("--flow numbers --operator check --kind error", 3),
        ("--flow echo", 0),
        ("--operator source", 0),
        ("--kind panic", 0),
    ];
    for (filters, count) in cases {
        assert_eq!(probe.letters(filters).len(), count, "{filters}");
    }
    let misspelt = probe.run("dead-letters list --flow nubmers").exits(2);
    misspelt.tells(&["did you mean `numbers`?"]);
}

#[test]
fn show_gives_one_letter_whole() {
    let probe = probe();
    let message = format!("{}end", "long ".repeat(200));
    let ran = probe.run(&format!("--fail-below 1 --message '{message}'"));
    ran.exits(0).omits("long end");
    let letter = &probe.letters("")[0];
    let show = format!("dead-letters show {}", letter["id"]);
    let shown = probe.run(&show).exits(0);
    shown.prints(&["probe.rs:", "in `check`", &message, "record: 0"]);
    let json = probe.run(&format!("{show} --json")).stdout;
    assert_eq!(&json.parse::<serde_json::Value>().unwrap(), letter);
    let unknown = probe.run("dead-letters show none-1").exits(2);
    unknown.tells(&["has no dead letter `none-1`"]);
}

#[test]
fn hints_lead_to_the_state_folder_that_was_used() {
    let probe = probe();
    let ran = probe.run("--fail-below 1 --state 'my state'");
    ran.tells(&["dead-letters list --state 'my state'"]);
    assert_eq!(probe.letters("--state 'my state'").len(), 1);
    let elsewhere = probe.run("dead-letters list");
    elsewhere.prints(&["No run is recorded in .jobflow", "--state"]);
}

#[test]
fn a_damaged_file_is_an_error_and_the_other_letters_are_listed() {
    let probe = probe();
    probe.run("--fail-below 3").exits(0);
    let store = jobflow::LetterStore::new(probe.path(".jobflow"), "probe");
    let run = store.runs().unwrap().pop().unwrap();
    let file = format!(".jobflow/probe/numbers/letters/{}/0.letters", run.name);
    fs::write(probe.path(&file), "not what it was").unwrap();
    let listed = probe.run("dead-letters list").exits(1);
    listed.tells(&["0.letters"]).prints(&["3 dead letters"]);
}

#[test]
fn a_mistyped_operator_is_told_those_that_have_letters() {
    let probe = probe();
    probe.run("--fail-below 2").exits(0);
    let listed = probe.run("dead-letters list --operator chek").exits(0);
    listed.prints(&["No dead letters match. Other operators have some: check"]);
}
