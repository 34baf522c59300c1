//! How flows find their job, in a binary that holds many.

use jobflow::prelude::*;
use jobflow::{Report, StartError};
use jobflow_test_flows::{Warehouse, deliveries};

use super::line_marked;

fn run<J: Job>(runner: Runner<J>) -> Result<Report, StartError> {
    let state = tempfile::tempdir().unwrap();
    let runner = runner.state(state.path());
    jobflow_tests::in_time(|| runner.run())
}

fn flow_names(report: &Report) -> Vec<&str> {
    report.flows.iter().map(|flow| &*flow.name).collect()
}

#[derive(Default, Job)]
#[job(name = "shop", parallelism = 3, on_error = skip)]
struct Shop {
    greeting: String,
    #[job(skip)]
    results: Collect<String>,
}

#[job_flow(Shop)]
fn greet(env: &Env, job: &Shop) {
    env.from_iter([0, 6])
        .map(|n| format!("{} {}", job.greeting, 6 / n))
        .sink(job.results.clone());
}

mod elsewhere {
    use jobflow::prelude::*;

    #[job_flow(super::Shop, name = "audit", parallelism = 2, on_error = dead_letter)]
    fn private_to_its_module(env: &Env) {
        env.from_iter([0, 6]).map(|n| 6 / n).for_each(|_| ());
    }

    #[job_flow(super::Twins)]
    #[rustfmt::skip]
    fn twin(_: &Env) {} // first twin
}

#[test]
fn a_job_runs_its_own_flows_from_any_module_with_their_keys() {
    let results = Collect::new();
    let job = Shop {
        greeting: "hello".into(),
        results: results.clone(),
    };
    let report = run(Runner::new(job)).unwrap();
    assert_eq!(report.job, "shop");
    assert_eq!(flow_names(&report), ["audit", "greet"]);
    assert_eq!(results.take(), ["hello 1"]);

    let map_of = |flow| {
        let map = report.flow(flow).unwrap().operator("map").unwrap();
        (map.parallelism, map.counts.skipped, map.counts.dead)
    };
    assert_eq!(map_of("greet"), (3, 1, 0));
    assert_eq!(map_of("audit"), (2, 0, 1));
}

/// A flow of this crate, for a job of another.
#[job_flow(Warehouse)]
fn largest(env: &Env, job: &Warehouse) {
    deliveries(env, job)
        .key_by(|_| ())
        .aggregate(|(_, quantity)| Max(*quantity))
        .map(|(_, largest)| format!("largest: {}", largest.0))
        .sink(job.results.clone());
}

#[test]
fn a_job_and_its_flows_may_be_in_another_crate() {
    let results = Collect::new();
    let job = Warehouse {
        delivery: vec!["+nut,5;+bolt,0;note".into(), "+nut,;+bolt,many".into()],
        results: results.clone(),
        ..Warehouse::default()
    };
    let report = run(Runner::new(job)).unwrap();
    assert_eq!(flow_names(&report), ["largest", "stock"]);
    let mut results = results.take();
    results.sort();
    assert_eq!(results, ["largest: 5", "nut: 6 in 2"]);

    let parse = report.flow("stock").unwrap().operator("map").unwrap();
    assert_eq!((parse.counts.skipped, parse.counts.dead), (1, 1));
    assert!(std::path::Path::new(&parse.site.file).ends_with("flows/src/lib.rs"));
    assert!(parse.site.text.contains("reject!(StockError::Empty);"));
}

#[derive(Job)]
struct Twins;

#[job_flow(Twins, name = "twin")]
#[rustfmt::skip]
fn other_twin(_: &Env) {} // second twin

#[test]
fn two_flows_of_one_name_are_refused_with_both_places() {
    let [first, second] = ["first twin", "second twin"].map(|mark| {
        format!(
            "{}:{}",
            file!(),
            line_marked(include_str!("registry.rs"), mark)
        )
    });
    let refusal = run(Runner::new(Twins)).unwrap_err().to_string();
    let expected = format!("two flows are named `twin`, at {first} and at {second};");
    assert!(refusal.starts_with(&expected), "{refusal}");
}

#[derive(Job)]
struct Countdown {
    start: String,
}

#[job_flow(Countdown)]
fn count_down(env: &Env, job: &Countdown) -> anyhow::Result<()> {
    env.from_iter((0..job.start.parse::<u32>()?).rev())
        .for_each(|_| ());
    Ok(())
}

#[test]
fn a_flow_that_returns_an_error_keeps_the_job_from_starting() {
    let from = |text: &str| run(Runner::new(Countdown { start: text.into() }));
    assert_eq!(from("3").unwrap().flows[0].read(), 3);
    let refusal = from("x").unwrap_err().to_string();
    assert!(
        refusal.starts_with("flow `count_down` could not be built: invalid digit"),
        "{refusal}"
    );
}
