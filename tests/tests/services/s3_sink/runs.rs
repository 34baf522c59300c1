//! Whole runs: refusals, outages and kills.

use std::fs;
use std::path::Path;

use jobflow_tests::sorting::kill_again_and_again;
use jobflow_tests::{Blank, Exited, in_time, wait_until};

use super::*;

const SORTER: &str = env!("CARGO_BIN_EXE_sorter");

#[test]
fn each_record_is_published_once_however_often_the_job_is_killed() {
    let (_server, prefix) = (S3.shared(), Prefix::fresh());
    kill_again_and_again(SORTER, &prefix, 6, 20_000);
    // A kill between beginning an upload and noting it leaves one, which has nothing in it.
    for (key, id) in uploads(&prefix) {
        let key = key.replace('%', "%25").replace('=', "%3D");
        assert!(!ask("GET", &format!("/{key}?uploadId={id}")).contains("<Part>"));
    }
}

#[test]
fn wrong_settings_and_earlier_output_are_refused_at_the_start() {
    let (_server, prefix) = (S3.shared(), Prefix::fresh());
    let sorter = prefix.program(SORTER);
    let run = "run --state state --output $S3/out --count";
    let mut wrong = sorter.command(&format!("{run} 9"));
    let exited = Exited::of(wrong.env("AWS_SECRET_ACCESS_KEY", "mistyped"), "");
    (exited.tells(&["cannot write to s3://tests/", "refuses the credentials"])).omits("mistyped");
    (sorter.run("run --state state --output s3://absent/out --count 9"))
        .tells(&["s3://absent/out", "the bucket does not exist"]);
    assert_eq!(prefix.files("out"), [""; 0]);

    sorter.run(&format!("{run} 9")).exits(0);
    sorter.run(&format!("{run} 2")).tells(&["an earlier run"]);
    prefix.put("out/gzip/two=0/notes.md", "7\n");
    sorter.run(&format!("{run} 2 --overwrite")).exits(0);
    assert_eq!(prefix.numbers("out/gzip"), [0, 1, 7]);
    prefix.put("out/gzip/two=0/part-00000", "theirs");
    (sorter.run(&format!("{run} 2 --overwrite"))).tells(&["jobflow did not write"]);
}

fn runner(state: &Path, source: Channel<String>, sink: Files) -> Runner<Blank> {
    let flow = move |env: &Env, _: &Blank| drop(env.source(source.clone()).sink(sink.clone()));
    let runner = Runner::new(Blank).with_flow("flow", flow).state(state);
    runner.parallelism(1).checkpoint_interval(Some(millis(20)))
}

#[test]
fn a_prefix_that_another_run_holds_is_refused() {
    in_time(|| {
        let (_server, prefix) = (S3.shared(), Prefix::fresh());
        let (state, sink) = (
            tempfile::tempdir().unwrap(),
            Files::lines(prefix.url("out")),
        );
        let (sender, source) = Channel::bounded(1);
        let first = runner(&state.path().join("first"), source, sink.clone());
        let running = first.start().unwrap();
        let rival = runner(&state.path().join("rival"), Channel::bounded(1).1, sink);
        let refusal = rival.overwrite(true).run().unwrap_err().to_string();
        assert!(refusal.contains("another run is writing"), "{refusal}");
        sender.send("0".to_owned()).unwrap();
        drop(sender);
        assert_eq!(running.wait().outcome, Outcome::Finished);
        assert_eq!(prefix.numbers("out"), [0]);
    });
}

#[test]
fn a_part_is_cut_back_to_a_savepoint_only_on_request() {
    in_time(|| {
        let (_server, prefix) = (S3.shared(), Prefix::fresh());
        let (state, sink) = (
            tempfile::tempdir().unwrap(),
            Files::lines(prefix.url("out")),
        );
        let path = |name| state.path().join(name);
        let (sender, source) = Channel::bounded(1);
        let first = runner(&path("first"), source, sink.clone());
        let running = first.start().unwrap();
        (0..25).for_each(|n| sender.send(wide(n)).unwrap());
        let flow = || running.report().flows.remove(0);
        wait_until(|| flow().operator("sink").unwrap().counts.ok == 25);
        let wanted = flow().checkpoints.count + 2;
        wait_until(|| flow().checkpoints.count >= wanted);
        // A copy of a checkpoint that holds an open part. They come and go meanwhile.
        let checkpoints = "test/flow/checkpoints";
        fs::create_dir_all(path("saved").join(checkpoints)).unwrap();
        wait_until(|| {
            let files = fs::read_dir(path("first").join(checkpoints))
                .unwrap()
                .flatten();
            let files = files.map(|file| file.path());
            let latest = files
                .filter(|it| it.extension().is_some_and(|it| it == "checkpoint"))
                .max();
            latest.is_some_and(|from| {
                let to = path("saved")
                    .join(checkpoints)
                    .join(from.file_name().unwrap());
                fs::copy(from, to).is_ok()
            })
        });
        sender.send(wide(25)).unwrap();
        drop(sender);
        assert_eq!(running.wait().outcome, Outcome::Finished);

        let again =
            || runner(&path("again"), Channel::bounded(1).1, sink.clone()).savepoint(path("saved"));
        let refusal = again().run().unwrap_err().to_string();
        assert!(refusal.contains("after the checkpoint"), "{refusal}");
        assert_eq!(prefix.numbers("out"), up_to(26));
        again().overwrite(true).run().unwrap();
        assert_eq!(prefix.numbers("out"), up_to(25));
        assert_tidy(&prefix);
    });
}

#[test]
fn an_outage_holds_the_flow_up_and_loses_nothing() {
    let (mut server, prefix) = (S3.sole(), Prefix::fresh());
    let state = tempfile::tempdir().unwrap();
    // In the first it is a checkpoint that waits, and in the second the writer.
    let jobs = [("few", 3, Some(millis(20))), ("many", 100, None)];
    let started = jobs.map(|(name, count, interval)| {
        let (sender, source) = Channel::bounded(1);
        let sink = Files::lines(prefix.url(&format!("out/{name}")));
        let runner = runner(&state.path().join(name), source, sink);
        (
            runner.checkpoint_interval(interval).start().unwrap(),
            sender,
            count,
        )
    });
    server.stop();
    let waiting = started.map(|(running, sender, count)| {
        std::thread::spawn(move || (0..count).for_each(|n| sender.send(wide(n)).unwrap()));
        wait_until(|| !running.report().flows[0].outages.is_empty());
        assert!(
            running.report().flows[0]
                .operator("sink")
                .unwrap()
                .counts
                .ok
                < 100
        );
        running
    });
    server.start();
    for (running, (name, count, _)) in waiting.into_iter().zip(jobs) {
        let report = in_time(move || running.wait());
        assert_eq!((report.outcome, report.dead()), (Outcome::Finished, 0));
        assert!(report.flows[0].restarts.is_empty());
        assert_eq!(prefix.numbers(&format!("out/{name}")), up_to(count));
    }
    assert_eq!(uploads(&prefix), []);
}
