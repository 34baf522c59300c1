//! Standard input and output, in a process of their own.

use std::io::{BufRead, BufReader, Write};

use jobflow_tests::{Exited, Program};

fn pipe() -> Program {
    Program::new(env!("CARGO_BIN_EXE_pipe"))
}

#[test]
fn stdin_is_read_as_a_file_is() {
    let (a, b) = (r#"{"name":"a","count":1}"#, r#"{"name":"b","count":2}"#);
    for (flow, input) in [
        ("json", format!("\u{feff}{a}\r\n\r\nbad\r\n{b}")),
        ("csv", "Count;Name\n1;a\nbad\n2;b\n".to_owned()),
    ] {
        let program = pipe();
        let exited = Exited::of(&mut program.command(&format!("--flow {flow}")), &input);
        assert_eq!(exited.exits(0).lines(), [a, b]);
        let letters = program.letters("");
        assert_eq!(letters.len(), 1);
        assert_eq!(letters[0]["origin"]["source"], "stdin");
        assert_eq!(letters[0]["origin"]["line"], 3);
    }
    assert_eq!(pipe().run("--flow csv").exits(0).stdout, "");
}

#[test]
fn a_line_flows_before_the_next_one_comes() {
    let program = pipe();
    let mut child = program.command("--flow lines").spawn().unwrap();
    let mut printed = BufReader::new(child.stdout.take().unwrap()).lines();
    for line in ["a", "b"] {
        writeln!(child.stdin.as_ref().unwrap(), "{line}").unwrap();
        assert_eq!(printed.next().unwrap().unwrap(), line);
    }
    assert!(child.wait().unwrap().success());
}

#[test]
fn stdin_feeds_only_one_source() {
    let exited = pipe().run("--flow lines --flow json");
    assert_ne!(exited.code, Some(0));
    exited.tells(&["cannot read stdin", "only one source"]);
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let program = pipe();
    let mut child = program.command("--flow endless").spawn().unwrap();
    let first = BufReader::new(child.stdout.take().unwrap()).lines().next();
    first.unwrap().unwrap().parse::<u64>().unwrap();
    let output = child.wait_with_output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), &*stderr), (Some(0), ""));
}
