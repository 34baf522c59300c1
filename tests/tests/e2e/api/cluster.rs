//! The whole job from any process.

use jobflow::Cluster;
use jobflow_tests::free_addresses;

use super::*;

#[test]
fn a_follower_shows_and_steers_the_whole_job() {
    in_time(|| {
        let (state, peers) = (tempfile::tempdir().unwrap(), free_addresses(2));
        let is_fixed = Arc::<AtomicBool>::default();
        let start = |process| {
            let is_fixed = is_fixed.clone();
            let runner = runner(&state, move |env| {
                let is_fixed = is_fixed.clone();
                let numbers = env.source(Generator::endless(|n| n));
                numbers.try_for_each(move |&n| match n < 10 && !is_fixed.load(SeqCst) {
                    true => Err("the bug".into()),
                    false => Ok(()),
                });
            });
            runner
                .cluster(Cluster::new(&peers, process))
                .start()
                .unwrap()
        };
        let follower = start(1);
        let api = Api::of(&follower);
        for request in [
            "GET /readyz",
            "POST /api/stop",
            "POST /api/flows/flow/pause",
        ] {
            assert_eq!(api.ask(request, "").status, 503, "{request}");
        }
        let leader = start(0);
        wait_until(|| api.ask("GET /readyz", "").status == 200);
        let status = api.get("status");
        assert_eq!([&status["process"], &status["processes"]], [1, 2]);

        let group = api.once_there_are(10, "letters/groups")["groups"][0]["id"].take();
        is_fixed.store(true, SeqCst);
        let report = api.post("letters/redrive", json!({ "flow": "flow", "group": group }));
        assert_eq!(
            (&report["resolved"], &report["was_running"]),
            (&json!(10), &json!(true))
        );
        Api::of(&leader).once_there_are(0, "letters");
        let saved = api.post("savepoint", json!({}));
        assert!(PathBuf::from(saved["path"].as_str().unwrap()).is_dir());

        api.post("flows/flow/pause", json!({}));
        wait_until(|| leader.report().flows[0].is_paused);
        api.post("stop", json!({}));
        assert_eq!(
            [leader.wait().outcome, follower.wait().outcome],
            [Outcome::Stopped; 2]
        );
    });
}

#[test]
fn only_the_first_process_of_a_local_cluster_serves() {
    let program = tally();
    let job = serve(&program, "--processes 2");
    wait_until(|| program.path("reached").exists());
    program.run("status").exits(0).prints(&["in 2 processes"]);
    let cards = std::fs::read_dir(program.path(".jobflow/tally.ui")).unwrap();
    assert_eq!((cards.count(), job.apis().len()), (1, 1));
    program.run("stop").exits(0);
    job.wait().exits(4);
}
