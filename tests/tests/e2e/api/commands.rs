//! `status`, `pause`, `resume` and `stop`.

use super::*;

#[test]
fn they_find_the_job_beside_them() {
    let program = tally();
    program
        .run("status")
        .exits(2)
        .tells(&["not running with `--ui`"]);
    let job = serve(&program, "--escalate 1 --checkpoint-interval 50ms");
    wait_until(|| {
        let shown = program.run("status").stdout;
        ["restarts", "/s", "is unlucky", "set by"]
            .iter()
            .all(|it| shown.contains(it))
    });
    program.run("status").exits(0).prints(&[
        "Job `tally` is healthy",
        "first for this: outage 1",
        "Running sums",
        "dead 1 in `check`",
        "set by numbers",
    ]);

    program
        .run("pause --flow sum")
        .exits(2)
        .tells(&["did you mean `sums`"]);
    program.run("pause --flow sums").exits(0).omits("bystander");
    program
        .run("status")
        .prints(&["Running bystander", "Paused sums"]);
    program.run("resume").exits(0);
    let status: Value = serde_json::from_str(&program.run("status --json").stdout).unwrap();
    assert!(items(&status["report"]["flows"]).all(|flow| flow["is_paused"] == false));

    program.run("stop").exits(0).tells(&["To resume it"]);
    job.wait().exits(4).tells(&["Stopped sums"]);
    program.run("stop").exits(2).tells(&["not running"]);
}

#[test]
fn they_reach_flows_that_were_started_apart_and_pass_over_a_job_that_was_killed() {
    let program = tally();
    drop(serve(&program, ""));
    program.run("status").exits(2).tells(&["not running"]);
    let jobs = ["--flow sums", "--flow bystander"].map(|flow| serve(&program, flow));
    assert_eq!(program.run("status --json").lines().len(), 2);
    program.run("stop").exits(0);
    for job in jobs {
        job.wait().exits(4);
    }
}

#[test]
fn they_take_the_token_from_the_environment_and_it_is_kept_nowhere() {
    let program = tally();
    program
        .run("run --ui 0.0.0.0:0")
        .exits(2)
        .tells(&["JOBFLOW_UI_TOKEN"]);
    let with_token = |arguments| {
        let mut command = program.command(arguments);
        command.env("JOBFLOW_UI_TOKEN", TOKEN);
        command
    };
    let job = Live::serving(&program, &mut with_token("run --slow --ui 0.0.0.0:0"));
    program.run("stop").exits(2).tells(&["needs its token"]);
    let card = std::fs::read_dir(program.path(".jobflow/tally.ui"))
        .unwrap()
        .next();
    let card = std::fs::read(card.unwrap().unwrap().path()).unwrap();
    assert!(!String::from_utf8_lossy(&card).contains(TOKEN));
    Exited::of(&mut with_token("status --json"), "")
        .exits(0)
        .omits(TOKEN);
    Exited::of(&mut with_token("stop"), "").exits(0);
    job.wait().exits(4).omits(TOKEN);
}

#[test]
fn they_leave_another_job_alone() {
    check(|rig| {
        let stop = format!("stop --ui {}", rig.api.0);
        tally()
            .run(&stop)
            .exits(2)
            .tells(&["is `test`, not `tally`"]);
        assert_eq!(rig.api.flow()["phase"], "running");
    });
}

#[derive(Job)]
#[job(name = "tally")]
struct Namesake;

#[test]
fn status_fails_for_an_unhealthy_job_and_shows_its_text_as_text() {
    in_time(|| {
        const TEXT: &str = "\u{1b}[2J\u{9b}\u{202e}";
        let state = tempfile::tempdir().unwrap();
        let runner = Runner::new(Namesake).with_flow("flow", |env, _| {
            env.from_iter([TEXT.to_owned()])
                .name(TEXT)
                .try_for_each(|text| Err(text.clone().into()))
                .on_error(Directive::Stop)
                .name(format!("{TEXT}end"));
        });
        let job = runner
            .state(state.path())
            .ui(on_any_port())
            .start()
            .unwrap();
        wait_until(|| job.wait_for(millis(1)));
        for (flag, escape) in [("", r"\u{1b}[2J"), ("--json", r"\u001b[2J")] {
            let status = tally().define("$STATE", state.path().display().to_string());
            let mut command = status.command(&format!("status --state $STATE {flag}"));
            // Or the stream would drop escapes by itself.
            command.env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1");
            let shown = Exited::of(&mut command, "").exits(1).prints(&[escape]);
            shown.omits("\u{1b}[2J").omits("\u{9b}").omits("\u{202e}");
        }
    });
}

#[test]
fn a_job_that_hangs_is_ended_at_its_deadline() {
    let program = tally();
    let job = serve(&program, "--hang --stop-deadline 100ms");
    wait_until(|| program.path("reached").exists());
    program.run("stop").exits(0);
    job.wait().exits(1).tells(&["did not stop within 100ms"]);
}

#[test]
fn a_supervised_job_is_found_again_after_a_crash_and_stays_stopped() {
    use rustix::process::{Pid, Signal, kill_process};

    let program = tally();
    let job = serve(&program, "--supervise");
    let first = job.apis()[0].get("status")["pid"].as_i64().unwrap();
    kill_process(Pid::from_raw(first as i32).unwrap(), Signal::KILL).unwrap();
    wait_until(|| job.apis().len() == 2);
    program.run("status").exits(0);
    program.run("stop").exits(0);
    job.wait().exits(4);
}
