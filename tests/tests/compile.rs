//! What compiles, what does not, and in which words.
//!
//! To record the errors anew, run with `TRYBUILD=overwrite` and read the difference.

// No feature changes what compiles, and trybuild would build librdkafka and the rest a second time.
#![cfg(not(feature = "kafka"))]

use std::fs;
use std::io::{self, Write};
use std::process::{Command, Output};

/// The release that worded the errors in `ui/refused-by-rustc`. Others word them differently.
const RECORDED_WITH: &str = "rustc 1.95.";

/// Ends each line on which a case has a mistake.
const MISTAKE: &str = "// mistake";

#[test]
fn programs_are_accepted_or_refused_as_recorded() {
    // One set of cases, as trybuild compiles the dependencies anew for a set with no `pass`.
    let cases = trybuild::TestCases::new();
    cases.pass("ui/accepted/*.rs");
    cases.compile_fail("ui/refused/*.rs");

    let version = String::from_utf8(rustc(&["--version"]).stdout).unwrap();
    if version.starts_with(RECORDED_WITH) {
        cases.compile_fail("ui/refused-by-rustc/*.rs");
    } else {
        // Not `eprintln!`, which the test harness would hide.
        let skipped = "SKIPPED: the cases in ui/refused-by-rustc";
        write!(
            io::stderr(),
            "{skipped} need {RECORDED_WITH}x, and this is {version}"
        )
        .unwrap();
    }
}

/// Keeps a second error, or one in the wrong place, from being recorded unnoticed.
#[test]
fn each_mistake_is_recorded_as_one_error_on_its_own_line() {
    for folder in ["ui/refused", "ui/refused-by-rustc"] {
        let files = fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path());
        for case in files.filter(|file| file.extension().is_some_and(|end| end == "rs")) {
            let source = fs::read_to_string(&case).unwrap();
            let marked = (1..)
                .zip(source.lines())
                .filter(|(_, line)| line.ends_with(MISTAKE));
            let mistakes: Vec<usize> = marked.map(|(number, _)| number).collect();

            let recorded = fs::read_to_string(case.with_extension("stderr")).unwrap();
            let mut errors = lines_of_errors(&recorded);
            errors.sort_unstable();
            assert_eq!(errors, mistakes, "{}", case.display());
        }
    }
}

/// The source line of each error in rustc's output.
fn lines_of_errors(output: &str) -> Vec<usize> {
    let with_next = output.lines().zip(output.lines().skip(1));
    with_next
        .filter(|(line, _)| line.starts_with("error"))
        .map(|(_, place)| place.rsplit(':').nth(1).unwrap().parse().unwrap())
        .collect()
}

/// The library is compiled without its dependencies, to be quick. That fails either way, but only
/// after the guard has been expanded.
#[test]
fn aborting_on_panic_is_refused_with_the_reason() {
    let out = tempfile::tempdir().unwrap();
    let errors = |strategy: &str| {
        let output = rustc(&[
            "../jobflow/src/lib.rs",
            "--crate-type=lib",
            "--edition=2024",
            "--emit=metadata",
            "--error-format=short",
            &format!("--out-dir={}", out.path().display()),
            &format!("-Cpanic={strategy}"),
        ]);
        String::from_utf8(output.stderr).unwrap()
    };
    let refusal = "error: jobflow needs `panic = \"unwind\"`: it catches a panic in an operator";
    let aborting = errors("abort");
    assert!(aborting.contains(refusal), "{aborting}");
    assert!(!errors("unwind").contains(refusal));
}

fn rustc(arguments: &[&str]) -> Output {
    let rustc = std::env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    Command::new(rustc).args(arguments).output().unwrap()
}
