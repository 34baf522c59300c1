//! Into a job that has finished.

use serde::{Deserialize, Serialize};

use super::*;

fn fan_out(env: &Env, rig: &Rig) {
    let (numbers, bug) = (env.source(Generator::new(100, |n| n)), rig.bug());
    numbers.clone().sink(Files::json_lines(rig.path("a")));
    numbers
        .try_inspect(move |n| bug(n % 20 == 7))
        .sink(Files::json_lines(rig.path("b")));
}

#[test]
fn both_branches_of_a_fan_out_hold_each_record_once() {
    let rig = Rig::new();
    let report = run(rig.runner(fan_out));
    assert_eq!(rig.numbers("b").len(), 95);
    rig.fix();
    check(&redrive(rig.runner(fan_out)), 5, &[]);
    let again = rig.runner(fan_out).redrive(&Selection::new()).unwrap();
    assert!(again.is_empty(), "{again:#?}");
    assert_eq!(
        (rig.numbers("a"), rig.numbers("b")),
        (up_to(100), up_to(100))
    );
    assert_eq!(report.dead_letters().count(), 0);
    // It is finished again, so the next run is a new one.
    let next = run(rig.runner(fan_out).overwrite(true));
    assert_eq!(next.flows[0].resumed, None);
}

#[test]
fn a_record_that_fails_again_is_a_new_letter_with_its_origin_and_time() {
    let flow = |env: &Env, rig: &Rig| {
        let bug = rig.bug();
        env.source(Files::json_lines::<i64>(rig.path("in")))
            .event_time(|n| n * 1000)
            .try_inspect(move |&n| bug(n > 1))
            .for_each(|_| ());
    };
    let rig = Rig::new();
    fs::write(rig.path("in"), "1\n2\n3\n").unwrap();
    run(rig.runner(flow));
    let before = rig.letters();
    // The input is not needed.
    fs::remove_file(rig.path("in")).unwrap();
    let report = redrive(rig.runner(flow));
    assert_eq!((report.resolved, report.new_letters), (2, 2));
    let after = rig.letters();
    assert_eq!(after.len(), 2);
    for (old, new) in before.iter().zip(&after) {
        assert_ne!(old.id, new.id);
        assert!(old.origin.is_some() && old.event_time.is_some());
        assert_eq!(
            (&old.record, &old.origin, old.event_time),
            (&new.record, &new.origin, new.event_time)
        );
    }
    rig.fix();
    check(&redrive(rig.runner(flow)), 2, &[]);
    assert_eq!(rig.letters(), []);
}

#[test]
fn a_keyed_operator_finds_its_state_at_another_parallelism() {
    for is_borrowed in [false, true] {
        let flow = move |env: &Env, rig: &Rig| {
            let (pairs, bug) = (env.source(Generator::new(200, |n| (n % 20, n))), rig.bug());
            let keyed = match is_borrowed {
                true => pairs.key_by_ref(|pair| &pair.0),
                false => pairs.key_by(|pair| pair.0),
            };
            keyed
                .try_map_with_state(move |seen: &mut u64, &(key, n)| {
                    *seen += 1;
                    bug(n % 3 == 0).map(|()| (*seen - 1) * 20 + key)
                })
                .sink(Files::json_lines(rig.path("out")));
        };
        let rig = Rig::new();
        run(rig.runner(flow));
        rig.fix();
        check(&redrive(rig.runner(flow).parallelism(5)), 67, &[]);
        assert_eq!(rig.numbers("out"), up_to(200));
    }
}

#[test]
fn a_window_whose_closure_failed_is_given_to_it_again() {
    let flow = |env: &Env, rig: &Rig| {
        let bug = rig.bug();
        env.from_iter(0..30_i64)
            .event_time(|&n| n)
            .window(Tumbling::of(millis(10)))
            .try_apply(move |_, window, records| {
                bug(window.start == 10).map(|()| records.iter().sum::<i64>())
            })
            .map(|sum| sum.value)
            .sink(Files::json_lines(rig.path("out")));
    };
    let rig = Rig::new();
    run(rig.runner(flow));
    rig.fix();
    check(&redrive(rig.runner(flow)), 1, &[]);
    assert_eq!(rig.numbers("out"), [45, 145, 245]);
}

#[test]
fn a_lookup_has_its_table() {
    let flow = |env: &Env, rig: &Rig| {
        let (table, bug) = (env.from_iter((0..9_u64).map(|n| (n + 100, n))), rig.bug());
        env.from_iter(100..109_u64)
            .try_lookup(&table.table(|row| row.0), move |n, rows| {
                bug(n % 2 == 0).map(|()| rows.get(n).unwrap().1)
            })
            .map(|found| found.1)
            .sink(Files::json_lines(rig.path("out")));
    };
    let rig = Rig::new();
    run(rig.runner(flow));
    rig.fix();
    check(&redrive(rig.runner(flow)), 5, &[]);
    assert_eq!(rig.numbers("out"), up_to(9));
}

#[derive(Serialize, Deserialize)]
struct Row<N> {
    name: String,
    amount: N,
}

fn amounts<N: jobflow::Record + Copy>(env: &Env, rig: &Rig) {
    let csv = env
        .source(Files::csv::<Row<N>>(rig.path("csv")))
        .name("csv");
    let json = env
        .source(Files::json_lines::<Row<N>>(rig.path("json")))
        .name("json");
    (csv.union(json).map(|row| row.amount)).sink(Files::json_lines(rig.path("out")));
}

fn write_amounts(rig: &Rig) {
    fs::create_dir(rig.path("csv")).unwrap();
    fs::write(rig.path("csv/1.csv"), "name,amount\nann,1\n\"b\nob\",300\n").unwrap();
    fs::write(rig.path("csv/2.csv"), "amount;name\n400;cy\n2;di\n").unwrap();
    fs::write(
        rig.path("json"),
        "{\"name\":\"ed\",\"amount\":500}\n{\"name\n",
    )
    .unwrap();
}

#[test]
fn input_that_did_not_decode_goes_through_its_source_again() {
    let rig = Rig::new();
    write_amounts(&rig);
    assert_eq!(run(rig.runner(amounts::<u8>)).dead(), 4);
    let report = redrive(rig.runner(amounts::<u16>));
    assert_eq!((report.resolved, report.staying()), (3, 1), "{report:#?}");
    assert!(
        matches!(&report.stayed[0].reason, StayReason::Undecodable(why) if why.contains("EOF"))
    );
    assert_eq!(rig.numbers("out"), [1, 2, 300, 400, 500]);
}

#[test]
fn a_row_stays_if_the_header_of_its_file_has_changed() {
    let rig = Rig::new();
    write_amounts(&rig);
    run(rig.runner(amounts::<u8>));
    fs::write(rig.path("csv/2.csv"), "name;amount\n400;cy\n2;di\n").unwrap();
    let report = redrive(rig.runner(amounts::<u16>));
    let csv = report.stayed.iter().find(|stayed| stayed.operator == "csv");
    assert!(
        csv.unwrap().reason.to_string().contains("has changed"),
        "{report:#?}"
    );
    assert_eq!(rig.numbers("out"), [1, 2, 300, 500]);
}

#[test]
fn a_line_decodes_once_its_encoding_is_named() {
    let (rig, lines) = (Rig::new(), Collect::new());
    let read_as = |encoding: &'static str| {
        let lines = lines.clone();
        rig.runner(move |env, rig| {
            env.source(Files::lines(rig.path("in")).encoding(encoding))
                .sink(lines.clone());
        })
    };
    fs::write(rig.path("in"), b"tea\ncaf\xE9\n").unwrap();
    run(read_as("utf-8"));
    assert_eq!(redrive(read_as("utf-8")).staying(), 1);
    check(&redrive(read_as("windows-1252")), 1, &[]);
    assert_eq!(lines.take(), ["tea", "café"]);
}

#[test]
fn an_unnamed_operator_is_found_by_its_code_when_it_has_moved() {
    #[operators]
    fn shifted(env: &Env, rig: &Rig, is_new: bool) {
        let (mut numbers, bug) = (env.from_iter(0..4_u64), rig.bug());
        if is_new {
            numbers = numbers.map(|n| n + 1000);
        }
        numbers
            .map(|&n| bug(n == 2).map(|()| n).unwrap())
            .sink(Files::json_lines(rig.path("out")));
    }
    let rig = Rig::new();
    run(rig.runner(|env, rig| shifted(env, rig, false)));
    rig.fix();
    check(
        &redrive(rig.runner(|env, rig| shifted(env, rig, true))),
        1,
        &[],
    );
    assert_eq!(rig.numbers("out"), up_to(4));
}

#[test]
fn a_preview_changes_nothing() {
    let rig = Rig::new();
    run(rig.runner(fan_out));
    rig.fix();
    let letters = rig.letters();
    let chosen = Selection::new().id(&letters[0].id).id(&letters[3].id);
    check(
        &only(rig.runner(fan_out).preview_redrive(&chosen).unwrap()),
        2,
        &[],
    );
    assert_eq!((rig.letters(), rig.numbers("b").len()), (letters, 95));
    check(&only(rig.runner(fan_out).redrive(&chosen).unwrap()), 2, &[]);
    assert_eq!((rig.letters().len(), rig.numbers("b").len()), (3, 97));
}

#[test]
fn a_run_from_a_savepoint_takes_the_letters_that_it_holds() {
    let rig = Rig::new();
    run(rig.runner(fan_out));
    let checkpoints = "test/flow/checkpoints";
    fs::create_dir_all(rig.path("saved").join(checkpoints)).unwrap();
    for file in fs::read_dir(rig.path("state").join(checkpoints)).unwrap() {
        let file = file.unwrap();
        fs::copy(
            file.path(),
            rig.path("saved").join(checkpoints).join(file.file_name()),
        )
        .unwrap();
    }
    let from_savepoint = || rig.runner(fan_out).savepoint(rig.path("saved"));
    run(from_savepoint());
    rig.fix();
    check(&redrive(rig.runner(fan_out)), 5, &[]);
    assert_eq!((rig.numbers("b"), rig.letters().len()), (up_to(100), 0));
    // Going back takes their output away, so they are letters again.
    run(from_savepoint().overwrite(true));
    assert_eq!((rig.numbers("b").len(), rig.letters().len()), (95, 5));
}
