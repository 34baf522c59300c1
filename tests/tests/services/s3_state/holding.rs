//! One process at a time, and the next after a kill or a freeze.

use std::io::Write;
use std::thread;

use fastrand::Rng;
use flate2::write::GzEncoder;
use jobflow::millis;

use super::*;

const LEDGER: &str = env!("CARGO_BIN_EXE_ledger");
const ACCOUNTS: &str = "ledger/accounts";
const COUNT: u64 = 1500;

fn with_input(job: Program) -> Program {
    let text = |offset: u64| -> String {
        let line = |n: u64| match n % 41 {
            40 => format!("bad {n}\n"),
            _ => format!("{}\n", 4 * n + offset),
        };
        (0..COUNT).map(line).collect()
    };
    let mut packed = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(text(1).as_bytes()).unwrap();
    job.write("plain.jsonl", text(0));
    job.write("packed.jsonl.gz", packed.finish().unwrap());
    job
}

fn results(job: &Program, state: &str) -> Vec<Vec<String>> {
    let shown = |letter: &Value| format!("{} {}", letter["operator"], letter["record"]);
    let mut letters = Vec::from_iter(job.letters(state).iter().map(shown));
    letters.sort();
    let folders = ["results", "rolled", "letters", "copies"];
    let folders = folders.map(|folder| job.output(&format!("output/{folder}")));
    folders.into_iter().chain([letters]).collect()
}

static UNBROKEN: LazyLock<Vec<Vec<String>>> = LazyLock::new(|| {
    let job = with_input(Program::new(LEDGER));
    job.run(&format!("--count {COUNT}")).exits(0);
    let results = results(&job, "");
    assert!(results.iter().all(|lines| lines.len() > 100));
    results
});

/// `KILLS=50` gives the long form.
#[test]
fn a_job_that_is_killed_resumes_from_the_bucket_alone() {
    let _server = S3.shared();
    let wanted: u64 = std::env::var("KILLS").map_or(3, |text| text.parse().unwrap());
    let (mut random, mut kills) = (Rng::with_seed(wanted), 0);
    while kills < wanted {
        let prefix = Prefix::fresh();
        let job = with_input(prefix.program(LEDGER));
        for _ in 0..(wanted - kills).min(5) {
            let before = latest_checkpoint(&prefix, ACCOUNTS).max(1);
            let (subtasks, interval) = (random.u8(1..=3), random.u8(1..50));
            let flags = format!("--parallelism {subtasks} --checkpoint-interval {interval}ms");
            let mut live = start(&job, &format!("--count {COUNT} --pause 2ms {flags}"));
            wait_until(|| latest_checkpoint(&prefix, ACCOUNTS) > before || live.is_over());
            thread::sleep(millis(random.u64(..300)));
            live.signal(Signal::KILL);
            let exited = live.wait();
            assert!(matches!(exited.code, None | Some(0)), "{exited:?}");
            kills += u64::from(exited.code.is_none());
            let listed = job.run(&format!("checkpoints list --flow accounts {STATE}"));
            if listed.exits(0).stdout.contains("finished") {
                break;
            }
        }
        let listed = job.run(&format!("checkpoints list --flow accounts {STATE}"));
        if !listed.stdout.contains("finished") {
            job.run(&format!("--count {COUNT} {STATE}")).exits(0);
            assert_eq!(prefix.names("state/ledger/accounts/checkpoints").len(), 3);
        }
        assert!(results(&job, STATE) == *UNBROKEN);
        assert!(!job.path(".jobflow").exists() && !job.path("s3:").exists());
    }
}

#[test]
fn a_holder_keeps_others_out_until_it_freezes_and_then_can_store_nothing() {
    let (_server, prefix) = (S3.shared(), Prefix::fresh());
    let machine = || prefix.program(env!("CARGO_BIN_EXE_pipe"));
    let (first, second) = (machine(), machine());
    let mut frozen = start(&first, "--flow json --checkpoint-interval 10ms");
    let mut input = frozen.child.stdin.take().unwrap();
    writeln!(input, "early").unwrap();
    frozen.until(|_| first.letters(STATE).len() == 1);
    let again = format!("--flow json {STATE}");
    second.run(&again).exits(2).tells(&["is already running"]);

    frozen.signal(Signal::STOP);
    let good = r#"{"name": "a", "count": 1}"#;
    Exited::of(&mut second.command(&again), good).exits(0);
    let before = index_of(&prefix, "pipe/json");
    writeln!(input, "late").unwrap();
    frozen.signal(Signal::CONT);
    (frozen.wait().exits(1)).tells(&["another process has taken the flow over"]);
    assert_eq!(index_of(&prefix, "pipe/json"), before);
    let listed = second.run(&format!("checkpoints list {STATE}"));
    listed.exits(0).prints(&["finished", "1 record read"]);
}

#[test]
fn a_frozen_holder_adds_nothing_to_the_run_that_another_has_resumed() {
    let (_server, prefix) = (S3.shared(), Prefix::fresh());
    let (first, second) = (with_input(prefix.program(LEDGER)), prefix.program(LEDGER));
    let flags = format!("--count {COUNT} --pause 2ms --checkpoint-interval 1ms");
    let mut frozen = start(&first, &flags);
    frozen.until(|_| !first.letters(STATE).is_empty());
    frozen.signal(Signal::STOP);
    // The frozen process keeps its output folders locked.
    let mut copy = Command::new("cp");
    copy.arg("-Rp").args([first.path("."), second.path(".")]);
    assert!(copy.status().unwrap().success());
    second.run(&format!("--count {COUNT} {STATE}")).exits(0);
    let before = index_of(&prefix, ACCOUNTS);
    frozen.signal(Signal::CONT);
    (frozen.wait().exits(1)).tells(&["another process has taken the flow over"]);
    assert_eq!(index_of(&prefix, ACCOUNTS), before);
    assert!(results(&second, STATE) == *UNBROKEN);
}

#[test]
fn checkpoints_without_their_index_are_not_passed_over() {
    let (_server, prefix) = (S3.shared(), Prefix::fresh());
    let job = prefix.program(env!("CARGO_BIN_EXE_probe"));
    job.run(STATE).exits(0);
    let index = "state/probe/numbers/checkpoints/index";
    prefix.put(index, r#"{"version": 2}"#);
    job.run(STATE).exits(2).tells(&["format version 2"]);
    prefix.delete(index);
    job.run(STATE).exits(2).tells(&["no `index` beside them"]);
}
