//! A cluster gives what one process gives.

use std::fmt::Write;

use super::*;

fn flights() -> Program {
    let job = Program::new(env!("CARGO_BIN_EXE_all-examples")).job("flights");
    let mut random = fastrand::Rng::with_seed(1);
    let mut flights = "carrier,tailnum,origin,arr_delay,distance,time_hour\n".to_owned();
    let mut hours = "origin,precip,time_hour\n".to_owned();
    for (day, hour) in (1..=28).flat_map(|day| (0..24).map(move |hour| (day, hour))) {
        let time = format!("2013-01-{day:02}T{hour:02}:00:00Z");
        writeln!(hours, "EWR,{},{time}", random.u8(..2)).unwrap();
        for _ in 0..15 {
            let mut or_missing = |most| match random.u16(..most) {
                0 => "NA".to_owned(),
                number => number.to_string(),
            };
            let (plane, delay) = (or_missing(100), or_missing(50));
            let carrier = random.choice(["AA", "UA", "AA", "UA", "DL", "ZZ"]).unwrap();
            let (origin, miles) = (random.choice(["EWR", "JFK"]).unwrap(), random.u16(..));
            writeln!(flights, "{carrier},{plane},{origin},{delay},{miles},{time}").unwrap();
        }
    }
    job.write("flights.csv", flights);
    job.write("weather.csv", hours);
    job.write(
        "airlines.csv",
        "carrier,name\nAA,American\nDL,Delta\nUA,United\n",
    );
    job
}

#[test]
fn flights_gives_the_same_output_and_letters_on_three_processes() {
    let (alone, together) = (flights(), flights());
    alone.run("--input flights.csv").exits(0);
    Members::start(&together, 3, "--input flights.csv").exit(0);
    for flow in ["delays", "planes", "daily", "weather"] {
        let letters = |job: &Program| {
            let letters = job.letters(&format!("--flow {flow}")).into_iter();
            let shown =
                letters.map(|it| format!("{} {} {}", it["operator"], it["kind"], it["record"]));
            let mut shown = Vec::from_iter(shown);
            shown.sort();
            shown
        };
        let (folder, expected) = (format!("out/{flow}"), letters(&alone));
        assert!(alone.output(&folder).len() > 3 && expected.is_empty() == (flow == "daily"));
        assert_eq!(together.output(&folder), alone.output(&folder));
        assert_eq!(letters(&together), expected);
    }
    let letters = together.letters("");
    assert!((0..3).all(|process| letters.iter().any(|letter| letter["process"] == process)));
}

#[test]
fn a_job_goes_on_from_three_processes_to_two_and_then_to_one() {
    let new = || Ledger::new(LEDGER, 2000, 200);
    let (expected, ledger) = (new().unbroken(), new());
    for processes in [3, 2] {
        let before = ledger.latest_checkpoint();
        let arguments = ledger.arguments(&format!("--pause 5ms {OFTEN}"));
        let mut members = Members::start(&ledger.program, processes, &arguments);
        members.until(|_| ledger.latest_checkpoint() > before + 1);
        for exited in members.stop(4) {
            assert_eq!(exited.stderr.contains("resumed"), processes == 2);
        }
    }
    ledger.finish().tells(&["Resuming flow `accounts`"]);
    ledger.assert_gives(&expected);
}

#[test]
fn a_table_and_watermarks_reach_all_processes_while_the_job_runs() {
    let job = crowd();
    let mut members = Members::start(&job, 3, &format!("--flow squares {OFTEN}"));
    members.until(|_| published(&job, "squares") >= 30);
    members.stop(0);
    assert_squares(&job);
}

#[test]
fn letters_of_all_processes_are_redriven_into_a_running_cluster() {
    let job = crowd();
    let mut members = Members::start(&job, 3, &format!("--flow checked {OFTEN}"));
    members.until(|_| published(&job, "checked") == 6 && job.letters("").len() == 6);
    assert!(job.letters("").iter().any(|letter| letter["process"] == 2));
    job.write("fixed", "");
    let redriven = job.run("dead-letters redrive --flow checked").exits(0);
    redriven.tells(&["Redrove 6 dead letters", "which is running"]);
    members.stop(0);
    let mut expected = Vec::from_iter((0..12).map(|n| format!("[{n},1]")));
    expected.sort();
    assert_eq!(
        (job.output("checked"), job.letters("").len()),
        (expected, 0)
    );
}

#[test]
fn letters_are_redriven_by_one_process_after_a_cluster_has_finished() {
    let job = Program::new(PROBE);
    Members::start(&job, 3, "--fail-below 4 --output out").exit(0);
    let redriven = job.run("dead-letters redrive --output out").exits(0);
    redriven.tells(&["Redrove 4 dead letters"]);
    assert_eq!(
        job.output("out"),
        Vec::from_iter((0..10).map(|n| n.to_string()))
    );
}
