//! Each example, run as a program.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use jobflow_tests::{Exited, Program};
use serde_json::{Value, json};

use crate::cli::examples;

/// The line and kind of each letter, sorted by line.
fn failures(job: &Program, filters: &str) -> Value {
    let mut letters = job.letters(filters);
    letters.sort_by_key(|letter| letter["origin"]["line"].as_u64());
    let brief = |letter: &Value| json!([letter["origin"]["line"], letter["kind"]]);
    letters.iter().map(brief).collect()
}

#[test]
fn akka_story_shows_each_directive_twice_in_a_row() {
    let job = examples().job("akka-story");
    for _ in 0..2 {
        let ran = job.run("").exits(0).omits("Resuming");
        let shipped = [(1, 1), (4, 1), (6, 2)].map(|(order, connection)| {
            format!("order {order} shipped over connection {connection}")
        });
        assert_eq!(ran.lines()[0], "6 orders booked");
        assert_eq!(ran.lines()[1..], shipped);
        ran.tells(&[
            "warning: flow `ledger` failed: the ledger has lost its lease",
            "restart 1 follows in 200ms",
            "warning: optional flow `recommendations` failed: the model is missing",
            "Failed recommendations",
            "optional",
            "Finished ledger",
            "1 restart",
            "Finished shipping 6 read 3 out 1 skipped 2 dead",
            "--flow recommendations",
        ]);
        let orders = job
            .letters("")
            .into_iter()
            .map(|it| it["record"]["value"].clone());
        assert_eq!(orders.collect::<Value>(), json!([2, 5]));
    }
}

#[test]
fn fraud_runs_on_its_sample() {
    let job = examples().job("fraud");
    let payments = include_str!("../../../examples/data/card_payments.jsonl");
    let rules = include_str!("../../../examples/data/rules.jsonl");
    job.write("examples/data/card_payments.jsonl", payments);
    job.write("examples/data/rules.jsonl", rules);
    let ran = job.run("--parallelism 3").exits(0);
    assert_eq!(ran.lines().len(), 2);
    assert_eq!(failures(&job, ""), json!([[8, "error"]]));
}

#[test]
fn payments_runs_on_its_sample_twice_in_a_row() {
    let job = examples().job("payments");
    let sample = include_str!("../../../examples/data/payments.jsonl");
    job.write("examples/data/payments.jsonl", sample);
    for _ in 0..2 {
        let ran = job.run("").exits(0).omits("panicked");
        assert_eq!(ran.lines().len(), 4);
        ran.tells(&["Finished totals 24 read 4 out 1 skipped 4 dead"]);
        let expected = json!([[5, "error"], [9, "panic"], [18, "error"], [21, "decode"]]);
        assert_eq!(failures(&job, ""), expected);
    }
}

#[test]
fn payments_totals_what_is_good() {
    let payment = |cents: i64, currency, last4, active| {
        let card = json!({"last4": last4, "active": active});
        json!({"id": 1, "customer": "c", "cents": cents, "currency": currency, "card": card})
    };
    let payments = [
        payment(1000, "EUR", "1111", true),
        payment(200, "USD", "1111", true),
        payment(30, "EUR", "4242", true),
        payment(4, "EUR", "1111", false),
        payment(i64::MAX, "GBP", "1111", true),
    ];
    let job = examples().job("payments");
    job.write("in.jsonl", payments.map(|p| p.to_string()).join("\n"));
    let ran = job.run("--input in.jsonl").exits(0);
    assert_eq!(ran.lines(), [r#"["c",{"payments":2,"euro_cents":1180}]"#]);
    assert_eq!(failures(&job, ""), json!([[5, "error"]]));
}

const FLIGHTS: &str = "\
carrier,flight,tailnum,origin,arr_delay,distance,time_hour
UA,1,N1,EWR,11,1400,2013-01-01T10:00:00Z
UA,2,N2,LGA,-4,200,2013-01-01T10:00:00Z
AA,3,N1,JFK,NA,30,2013-01-01T11:00:00Z
AA,4,NA,JFK,NA,500,2013-01-02T11:00:00Z
AA,5,N2,EWR,7,60,2013-01-02T12:00:00Z
";

#[test]
fn flights_gives_the_same_at_any_parallelism_gzipped_or_not() {
    let job = examples().job("flights");
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(FLIGHTS.as_bytes()).unwrap();
    job.write("flights.csv.gz", gzip.finish().unwrap());
    job.write("flights.csv", FLIGHTS);
    for input in ["flights.csv", "flights.csv.gz"] {
        for parallelism in [1, 2, 5] {
            let arguments = format!("--input {input} --parallelism {parallelism} --overwrite");
            job.run(&format!("{arguments} --flow delays --flow planes"))
                .exits(0);
            let delays = [
                r#"{"carrier":"AA","flights":1,"minutes":7}"#,
                r#"{"carrier":"UA","flights":2,"minutes":7}"#,
            ];
            let planes = [
                r#"{"tailnum":"N1","flights":2,"miles":1430}"#,
                r#"{"tailnum":"N2","flights":2,"miles":260}"#,
            ];
            assert_eq!(job.output("out/delays"), delays);
            assert_eq!(job.output("out/planes"), planes);
            assert_eq!(
                failures(&job, "--flow delays"),
                json!([[4, "error"], [5, "error"]])
            );
            assert_eq!(failures(&job, "--flow planes"), json!([[5, "panic"]]));
        }
    }
}

#[test]
fn flights_counts_by_new_york_day_and_by_weather() {
    let job = examples().job("flights");
    // The evening of the first in New York, and a carrier that has no name.
    let more = "UA,6,N1,EWR,0,1,2013-01-02T04:00:00Z\nZZ,7,N1,EWR,0,1,2013-01-02T05:00:00Z\n";
    job.write("data/flights.csv", format!("{FLIGHTS}{more}"));
    let hours = "\
origin,precip,time_hour
EWR,0.01,2013-01-01T10:00:00Z
LGA,0,2013-01-01T10:00:00Z
JFK,0,2013-01-01T11:00:00Z
EWR,0.5,2013-01-02T04:00:00Z
";
    job.write("data/weather.csv", hours);
    job.write(
        "data/airlines.csv",
        "carrier,name\nAA,American\nUA,United\n",
    );
    for parallelism in [1, 2, 5] {
        let arguments = format!("--input data/flights.csv --parallelism {parallelism}");
        job.run(&format!("{arguments} --overwrite")).exits(0);
        let daily = [
            r#"{"origin":"EWR","day":"2013-01-01","flights":2}"#,
            r#"{"origin":"EWR","day":"2013-01-02","flights":2}"#,
            r#"{"origin":"JFK","day":"2013-01-01","flights":1}"#,
            r#"{"origin":"JFK","day":"2013-01-02","flights":1}"#,
            r#"{"origin":"LGA","day":"2013-01-01","flights":1}"#,
        ];
        let weather = [
            r#"{"airline":"American","sky":"dry","flights":1}"#,
            r#"{"airline":"American","sky":"unknown","flights":2}"#,
            r#"{"airline":"United","sky":"dry","flights":1}"#,
            r#"{"airline":"United","sky":"wet","flights":2}"#,
        ];
        assert_eq!(job.output("out/daily"), daily);
        assert_eq!(job.output("out/weather"), weather);
        assert_eq!(job.letters("--flow weather").len(), 1);
    }

    job.write("calm.csv", "origin,precip,time_hour\n");
    job.write("names.csv", "carrier,name\nAA,Any\nUA,Any\nZZ,Any\n");
    let tables = "--weather calm.csv --airlines names.csv";
    job.run(&format!("--input data/flights.csv {tables} --overwrite"))
        .exits(0);
    let weather = [r#"{"airline":"Any","sky":"unknown","flights":7}"#];
    assert_eq!(job.output("out/weather"), weather);
}

#[test]
fn flights_refuses_an_unfit_input_with_one_error() {
    let job = examples().job("flights");
    job.write("short.csv", "carrier,tailnum,arr_delay\nUA,N1,3\n");
    for (input, named) in [
        ("none.csv", "none.csv"),
        ("*.tsv", "*.tsv"),
        ("short.csv", "distance"),
    ] {
        let refused = job.run(&format!("--input '{input}' --flow delays --flow planes"));
        assert_eq!(refused.stderr.matches("error:").count(), 1, "{refused:#?}");
        refused.exits(2).tells(&[named]);
        assert!(!job.path("out").exists());
    }
}

#[test]
fn wordcount_reads_a_file_or_stdin() {
    let job = examples().job("wordcount");
    let text = "To be, or not\n\nto BE: été";
    job.write("in.txt", text);
    for ran in [
        job.run("--input in.txt"),
        Exited::of(&mut job.command(""), text),
    ] {
        assert_eq!(
            ran.exits(0).lines(),
            ["be 2", "not 1", "or 1", "to 2", "été 1"]
        );
    }
}

#[test]
fn flink_story_handles_each_error_on_a_worker() {
    let ran = examples().job("flink-story").run("").exits(0);
    assert_eq!(ran.lines().len(), 8);
    assert_eq!(ran.stderr.matches("handled on thread `orders-").count(), 4);
    ran.tells(&[
        "described on thread `main`",
        "handled on",
        "4 dead letters in `ship`",
    ]);
}
