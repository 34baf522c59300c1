//! Watching and steering a job.

use std::fs;

use super::*;

#[test]
fn status_and_history_follow_the_job() {
    check(|rig| {
        rig.send(["a", "b", "bad!"]);
        wait_until(|| {
            let history = rig.api.get("history");
            let last = items(&history["flows"]["flow"]).last().unwrap();
            [&last["read"], &last["out"], &last["dead"]] == [3, 2, 1]
        });
        let status = rig.api.get("status");
        assert_eq!([&status["process"], &status["processes"]], [0, 1]);
        assert_eq!(status["report"]["flows"][0]["operators"][1]["dead"], 1);
    });
}

#[test]
fn a_flow_is_paused_and_resumed_and_the_job_is_stopped() {
    check(|rig| {
        rig.api.post("flows/flow/pause", json!({}));
        assert!(rig.job.report().flows[0].is_paused);
        rig.send(["a"]);
        rig.api.post("flows/flow/resume", json!({}));
        wait_until(|| rig.job.report().flows[0].out() == 1);
        assert_eq!(rig.api.ask("POST /api/flows/other/pause", "").status, 404);
        assert_eq!(rig.api.ask("GET /readyz", "").status, 200);

        rig.api.post("stop", json!({}));
        wait_until(|| rig.api.flow()["outcome"] == "stopped");
        assert_eq!(rig.api.ask("POST /api/flows/flow/pause", "").status, 409);
        assert_eq!(rig.api.ask("GET /readyz", "").status, 503);
    });
}

#[test]
fn a_flow_over_its_budget_fails_the_probes_which_tell_strangers_no_more() {
    in_time(|| {
        let rig = Rig::with(on_any_port().token(TOKEN.into()));
        assert_eq!(rig.api.ask("GET /healthz", "").json()["is_ok"], true);
        rig.send(["bad!"; 2000]);
        wait_until(|| rig.api.ask("GET /healthz", "").status == 503);
        let bearer = format!("Authorization: Bearer {TOKEN}");
        for probe in ["GET /healthz", "GET /readyz"] {
            let told = rig.api.send(probe, &["Host: pod", &bearer], "");
            assert!(told.body.contains("over its error budget"), "{told:?}");
            let bare = rig.api.send(probe, &["Host: pod"], "");
            assert_eq!((bare.status, bare.body.contains("budget")), (503, false));
        }
    });
}

#[test]
fn a_savepoint_goes_where_the_server_says_and_a_job_starts_from_it() {
    in_time(|| {
        let (state, other) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let flow = |env: &Env| drop(env.source(Generator::endless(|n| n)).for_each(|_| ()));
        let job = runner(&state, flow).start().unwrap();
        wait_until(|| job.report().flows[0].checkpoints.count > 0);
        let wish = other.path().join("wish");
        let request = format!("savepoint?path={}", wish.display());
        let saved = Api::of(&job).post(&request, json!({ "path": wish }));
        drop(job);
        let path = PathBuf::from(saved["path"].as_str().unwrap());
        assert_eq!(path.parent().unwrap(), state.path().join("test.savepoints"));
        assert_eq!(fs::read_dir(&other).unwrap().count(), 0);

        let next = runner(&other, flow).savepoint(path).start().unwrap();
        assert!(
            next.report().flows[0]
                .resumed
                .as_ref()
                .unwrap()
                .is_savepoint
        );
    });
}

#[test]
fn every_file_of_the_page_is_served_and_no_other() {
    check(|rig| {
        let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../jobflow/src/ui/page");
        for file in fs::read_dir(page).unwrap().map(Result::unwrap) {
            let name = file.file_name().into_string().unwrap();
            let reply = rig.api.ask(&format!("GET /{name}"), "");
            assert!(name == "types.js" || reply.status == 200, "{name}");
        }
        assert!(rig.api.ask("GET /", "").head.contains("text/html"));
        for path in ["/../mod.rs", "/%2e%2e/mod.rs", "/page/main.js", "/api/none"] {
            assert_eq!(
                rig.api.ask(&format!("GET {path}"), "").status,
                404,
                "{path}"
            );
        }
    });
}

#[test]
fn a_job_with_a_page_runs_inside_an_async_runtime() {
    in_time(|| {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .build()
            .unwrap();
        let state = tempfile::tempdir().unwrap();
        let runner = runner(&state, |env| drop(env.from_iter(0..3).for_each(|_| ())));
        let report = runtime.block_on(async { runner.run() }).unwrap();
        assert_eq!(report.outcome, Outcome::Finished);
    });
}
