//! `Files` as a source on S3.

use std::io::{BufRead, BufReader, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use jobflow::connector::Source;
use jobflow::prelude::*;
use jobflow::testing::check_source;
use jobflow_tests::{Exited, Line, Prefix, Relay, S3, run};

const PIPE: &str = env!("CARGO_BIN_EXE_pipe");

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn table(counts: std::ops::Range<u32>) -> String {
    let rows = counts.map(|count| format!("\"a\nname\";{count}\r\n"));
    "\u{feff}Name;Count\r\n".to_owned() + &String::from_iter(rows)
}

#[test]
fn a_path_is_a_key_a_prefix_or_a_glob() {
    let (_server, prefix) = (S3.shared(), Prefix::fresh());
    let names = [
        "in/a b%.txt",
        "in/b.log",
        "in/c/d.txt",
        "in/.e.txt",
        "in/.f/g",
        "in2/[h]",
    ];
    for name in names {
        prefix.put(name, name);
    }
    prefix.put("in/empty", "");
    for (path, expected) in [
        ("in/a b%.txt", &[0][..]),
        ("in/.e.txt", &[3]),
        ("in2/[h]", &[5]),
        ("in/empty", &[]),
        ("in", &[0, 1, 2]),
        ("in/", &[0, 1, 2]),
        ("in/*.txt", &[0]),
        ("in/**/*.txt", &[0, 2]),
        ("in?", &[5]),
    ] {
        let source = Files::lines(prefix.url(path));
        let ran = run(1, move |env| env.source(source.clone()));
        let expected = Vec::from_iter(expected.iter().map(|&at| names[at]));
        assert_eq!(ran.output, expected, "{path}");
    }
}

#[test]
fn objects_are_read_as_files_are_and_resumed_anywhere() {
    let (_server, prefix) = (S3.shared(), Prefix::fresh());
    prefix.put("in/a.csv", table(0..300));
    prefix.put("in/b.csv.gz", gzip(&table(300..600)));
    prefix.put(
        "in/c",
        zstd::encode_all(table(600..900).as_bytes(), 1).unwrap(),
    );
    let rows = Vec::from_iter((0..900).map(|count| ("a\nname".to_owned(), count)));
    check_source(|| Files::csv::<(String, u32)>(prefix.url("in")), &rows);
}

#[test]
fn a_letter_names_its_object_and_line() {
    let (_server, prefix) = (S3.shared(), Prefix::fresh());
    prefix.put("in", table(0..2) + "bad;row\n");
    let source = Files::csv::<(String, u32)>(prefix.url("in"));
    let ran = run(2, move |env| env.source(source.clone()));
    let origin = ran.only_letter().origin.as_ref().unwrap();
    assert_eq!(
        (ran.output.len(), origin.to_string()),
        (2, prefix.url("in:6"))
    );
}

#[test]
fn an_object_that_has_changed_is_refused() {
    let (_server, prefix) = (S3.shared(), Prefix::fresh());
    prefix.put("in/a", "1\n");
    let source = Files::lines(prefix.url("in"));
    let positions = source.splits(1).unwrap();
    let refusal = || format!("{:?}", source.resume(&positions).unwrap_err());
    source.resume(&positions).unwrap();
    prefix.put("in/a", "2\n");
    assert!(refusal().contains("has changed"), "{}", refusal());
    prefix.put("in/b", "3\n");
    assert!(refusal().contains("in/b has been added"), "{}", refusal());
}

/// Far more than is read ahead of a job whose output is not taken.
const MANY: u32 = 500_000;

#[test]
fn an_object_that_is_replaced_during_the_run_fails_it() {
    let (_server, prefix) = (S3.shared(), Prefix::fresh());
    prefix.put("in", table(0..MANY));
    let job = prefix.program(PIPE);
    let mut child = job.command("--flow csv --input $S3/in").spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    lines.next().unwrap().unwrap();
    prefix.put("in", table(1..MANY + 1));
    assert!(lines.count() < MANY as usize - 1);
    let output = child.wait_with_output().unwrap();
    let told = String::from_utf8(output.stderr).unwrap();
    assert!(
        !output.status.success() && told.contains("has changed"),
        "{told}"
    );
}

#[test]
fn an_outage_is_waited_out_in_place() {
    let (_server, prefix) = (S3.shared(), Prefix::fresh());
    prefix.put("in", table(0..MANY));
    let (job, relay) = (
        prefix.program(PIPE),
        Relay::to(S3.setting("endpoint").replace("http://", "")),
    );
    let mut command = job.command("--flow csv --input $S3/in");
    command.env("AWS_ENDPOINT_URL_S3", format!("http://{}", relay.address()));
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let first = lines.next();
    relay.set(Line::Down);
    let printed = std::thread::spawn(move || Vec::from_iter(first.into_iter().chain(lines)));
    let mut told = BufReader::new(child.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap);
    assert!(told.any(|line| line.contains("cannot be reached")));
    relay.set(Line::Clear);
    assert!(!told.any(|line| line.contains("restart")));
    assert!(child.wait().unwrap().success());
    let rows = (0..MANY).map(|count| format!(r#"{{"name":"a\nname","count":{count}}}"#));
    assert!(rows.eq(printed.join().unwrap()));
}

#[test]
fn mistakes_are_refused_at_the_start() {
    let (_server, prefix) = (S3.shared(), Prefix::fresh());
    prefix.put("in", table(0..1));
    prefix.put("other", "name,amount\na,1\n");
    let job = prefix.program(PIPE);
    let reading = |input: &str| job.command(&format!("--flow csv --input {input}"));
    let refused = |command: &mut _, pieces: &[&str]| {
        let exited = Exited::of(command, "").exits(2).tells(pieces);
        assert_eq!(
            exited.stderr.matches("cannot read").count(),
            1,
            "{exited:?}"
        );
        exited
    };
    refused(
        &mut reading("$S3/absent"),
        &["/absent", "no object has this key"],
    );
    refused(&mut reading("$S3/other"), &["/other", "no column `count`"]);
    refused(
        &mut reading("s3://absent/in"),
        &["s3://absent/in", "bucket"],
    );
    let mut wrong = reading("$S3/in");
    wrong.env("AWS_SECRET_ACCESS_KEY", "a-wrong-secret");
    refused(&mut wrong, &["/in", "AWS_SECRET_ACCESS_KEY"]).omits("a-wrong-secret");
}
