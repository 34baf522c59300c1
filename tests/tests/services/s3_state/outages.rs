//! A server that goes away, or that refuses.

use std::io::Write;

use jobflow_tests::{Line, Relay};

use super::*;

const PIPE: &str = env!("CARGO_BIN_EXE_pipe");
const READ_STDIN: &str = "--flow json --checkpoint-interval 10ms";
const AWAY: &str = "S3 cannot be reached";

fn through_a_relay(job: &Program, arguments: &str) -> (Relay, Live) {
    let relay = Relay::to(S3.setting("endpoint").replace("http://", ""));
    let mut command = job.command(&format!("{arguments} {STATE}"));
    command.env("AWS_ENDPOINT_URL_S3", format!("http://{}", relay.address()));
    (relay, Live::of(job, &mut command))
}

fn send_bad_lines(live: &mut Live, numbers: std::ops::Range<u32>) {
    let input = live.child.stdin.as_mut().unwrap();
    numbers.for_each(|number| writeln!(input, "bad {number}").unwrap());
}

#[track_caller]
fn assert_ends_with_letters(job: &Program, mut live: Live, count: u64) {
    live.child.stdin = None;
    // All of its records are bad, which is over the default budget.
    live.wait().exits(3).omits("restart");
    let line = |letter: &Value| letter["origin"].to_string();
    let lines = Vec::from_iter(job.letters(STATE).iter().map(line));
    let distinct = std::collections::BTreeSet::from_iter(&lines);
    assert_eq!([lines.len(), distinct.len()], [count as usize; 2]);
}

#[test]
fn a_restart_of_the_server_loses_nothing_of_an_input_that_cannot_replay() {
    let (mut server, prefix) = (S3.sole(), Prefix::fresh());
    let job = prefix.program(PIPE);
    let mut live = start(&job, READ_STDIN);
    send_bad_lines(&mut live, 0..10);
    live.until(|_| job.letters(STATE).len() == 10);
    server.stop();
    send_bad_lines(&mut live, 10..5000);
    live.until(|live| live.told().contains(AWAY));
    server.start();
    live.until(|_| job.letters(STATE).len() == 5000);
    // The wait is not taken for the cost of a checkpoint, which would put the next one off.
    send_bad_lines(&mut live, 5000..5010);
    live.until(|_| job.letters(STATE).len() == 5010);
    assert_ends_with_letters(&job, live, 5010);
}

#[test]
fn requests_that_lose_their_answers_are_repeated_without_harm() {
    let (_server, prefix) = (S3.shared(), Prefix::fresh());
    let (job, mut random) = (prefix.program(PIPE), fastrand::Rng::with_seed(1));
    let (relay, mut live) = through_a_relay(&job, READ_STDIN);
    send_bad_lines(&mut live, 0..1);
    live.until(|_| job.letters(STATE).len() == 1);
    for number in 1..300 {
        send_bad_lines(&mut live, number..number + 1);
        std::thread::sleep(jobflow::millis(random.u64(..15)));
        relay.set(Line::Down);
        relay.set(Line::Clear);
    }
    assert_ends_with_letters(&job, live, 300);
}

#[test]
fn sigterm_in_an_outage_ends_the_job_and_the_next_run_goes_on() {
    let (_server, prefix) = (S3.shared(), Prefix::fresh());
    let job = prefix.program(TALLY);
    let flags = "--slow --checkpoint-interval 10ms --stop-deadline 2s";
    let (relay, mut live) = through_a_relay(&job, flags);
    live.until(|_| job.path("reached").exists());
    relay.set(Line::Down);
    live.until(|live| live.told().contains(AWAY));
    live.signal(Signal::TERM);
    live.wait().exits(1).omits("the process ends here");
    job.run(STATE).exits(0);
    assert_eq!(job.output("out"), *SUMS);
    assert_eq!(job.letters(STATE).len(), 100);
}

#[test]
fn wrong_settings_give_one_clear_error_at_the_start() {
    let (_server, prefix) = (S3.shared(), Prefix::fresh());
    let job = prefix.program(TALLY);
    let cut = Relay::to(S3.setting("endpoint").replace("http://", ""));
    cut.set(Line::Down);
    let nowhere = format!("http://user:hunter2@{}", cut.address());
    for (state, variable, told) in [
        (
            STATE,
            ("AWS_SECRET_ACCESS_KEY", "hunter2"),
            "refuses the credentials",
        ),
        (
            STATE,
            ("AWS_ACCESS_KEY_ID", "nobody"),
            "refuses the credentials",
        ),
        (STATE, ("AWS_ENDPOINT_URL_S3", &nowhere), AWAY),
        (
            "--state s3://absent/state",
            ("", ""),
            "the bucket does not exist",
        ),
        ("--state s3:///state", ("", ""), "`s3://BUCKET/PREFIX`"),
        ("--state $S3/../other", ("", ""), "cannot hold"),
    ] {
        for command in ["run", "checkpoints list", "dead-letters list"] {
            let mut command = job.command(&format!("{command} {state}"));
            command.envs(Some(variable).filter(|(name, _)| !name.is_empty()));
            let exited = Exited::of(&mut command, "").tells(&["s3://", told]);
            assert_eq!(exited.stderr.matches("error").count(), 1, "{exited:?}");
            assert_ne!(exited.omits("hunter2").code, Some(0));
        }
    }
    assert!(!job.path("out").exists() && !job.path("s3:").exists());
}
