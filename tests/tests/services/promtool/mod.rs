//! `/metrics` of a real job, as Prometheus's own checker sees it.

use std::collections::HashMap;
use std::process::{Command, Stdio};

use jobflow::prelude::*;
use jobflow::{Secret, Ui};
use jobflow_tests::{Blank, Exited, free_addresses, in_time, wait_until};

const TOKEN: &str = "a-token-that-is-long-enough-0123456789";

/// It would end its label, and add a series, if it were not escaped.
const ODD_NAME: &str = "odd\\\"} 1\nforged{a=\"";

#[operators]
fn flow(env: &Env) {
    let numbers = (env.source(Generator::new(1000, |n| n as i64)))
        .event_time(|n| *n)
        .out_of_order(millis(0))
        .filter(|n| n % 10 != 0)
        .name(ODD_NAME)
        .map_blocking(Call::new(), |n| {
            counter!("asked").add(1);
            assert_ne!(n % 100, 1, "record {n} has an error text of its own");
            *n
        })
        .name("ask");
    numbers.clone().for_each(|_| {});
    let counts = numbers
        .key_by(|n| n % 7)
        .window(Tumbling::of(millis(100)))
        .count();
    counts.name("count").for_each(|_| {});
}

fn promtool(text: &str) -> Exited {
    let mut command = Command::new("promtool");
    command.args(["check", "metrics"]).stdin(Stdio::piped());
    Exited::of(command.stdout(Stdio::piped()).stderr(Stdio::piped()), text)
}

#[test]
fn promtool_passes_the_metrics_and_they_equal_the_report() {
    in_time(|| {
        let (state, address) = (tempfile::tempdir().unwrap(), free_addresses(1).remove(0));
        let job = (Runner::new(Blank).with_flow("flow", |env, _| flow(env)))
            .state(state.path())
            .parallelism(2)
            .sla("flow", hours(1))
            .ui(Ui::new().address(&address).token(Secret::new(TOKEN)))
            .start()
            .unwrap();
        let client = reqwest::blocking::Client::builder()
            .no_proxy()
            .build()
            .unwrap();
        let get = || client.get(format!("http://{address}/metrics"));
        let scrape = || get().bearer_auth(TOKEN).send().unwrap().text().unwrap();
        assert_eq!(get().send().unwrap().status(), 401);
        promtool(&scrape()).exits(0);
        wait_until(|| job.report().outcome == Outcome::Finished);
        let (text, flow) = (scrape(), job.report().flows.remove(0));
        promtool(&text).exits(0);
        promtool(&text.replace("_records_total", "_records")).exits(3);

        let lines = text.lines().filter(|line| !line.starts_with('#'));
        let pairs = Vec::from_iter(lines.map(|line| line.rsplit_once(' ').unwrap()));
        let series: HashMap<&str, &str> = pairs.iter().copied().collect();
        assert_eq!(series.len(), pairs.len());
        assert!(series.keys().all(|name| name.starts_with("jobflow_")));
        let value = |name: &str, labels: &str| -> f64 {
            let key = format!("jobflow_{name}{{{labels}}}");
            let value = series
                .get(&*key)
                .unwrap_or_else(|| panic!("no {key} in:\n{text}"));
            value.parse().unwrap()
        };
        for operator in &flow.operators {
            let own = format!("flow=\"flow\",operator={:?}", operator.name);
            let count = |name, more: &str| value(name, &format!("{own}{more}")) as u64;
            let outcome = |it| count("records_total", &format!(",outcome=\"{it}\""));
            let counts = operator.counts;
            assert_eq!(count("records_in_total", ""), counts.input);
            assert_eq!(count("records_pending", ""), counts.pending);
            assert_eq!(count("state_size_bytes", ""), operator.state_bytes);
            assert_eq!(
                ["ok", "filtered", "skipped", "dead"].map(outcome),
                [counts.ok, counts.filtered, counts.skipped, counts.dead]
            );
            let share = |it| count("subtask_records_in_total", &format!(",subtask=\"{it}\""));
            assert_eq!(
                (0..operator.subtasks.len()).map(share).sum::<u64>(),
                counts.input
            );
        }
        let (own, ask) = (r#"flow="flow""#, r#"flow="flow",operator="ask""#);
        let of_ask = |name, label| value(name, &format!("{ask},{label}"));
        assert_eq!(of_ask("records_total", r#"outcome="dead""#), 10.0);
        assert_eq!(of_ask("user_events_total", r#"name="asked""#), 900.0);
        assert_eq!(of_ask("breaker_state", r#"state="closed""#), 1.0);
        assert_eq!(value("flow_healthy", own), 1.0);
        assert_eq!(
            value("checkpoints_total", own),
            flow.checkpoints.count as f64
        );
        let busy = value(
            "chain_busy_seconds_total",
            r#"flow="flow",chain="0",operator="source",subtask="1""#,
        );
        assert!(busy > 0.0 && busy == flow.chains[0].subtasks[1].busy_seconds);
        let bucket = |limit: &str| {
            value(
                "flow_latency_seconds_bucket",
                &format!("{own},le=\"{limit}\""),
            ) as u64
        };
        assert!(flow.latency.count >= 890 && bucket("+Inf") == flow.latency.count);
        for (limit, count) in flow.latency.buckets {
            assert_eq!(bucket(&limit.to_string()), count);
        }
    });
}
