//! File sinks across checkpoints and runs.

use jobflow::testing::TestJob;
use jobflow_tests::sorting::Shelf;

use super::Then::*;
use super::*;

#[test]
fn output_must_go_where_it_went() {
    let elsewhere = |_: &Env, numbers: Stream<u64>, site: &Site| {
        numbers.sink(site.sink("moved"));
    };
    let site = Site::new();
    site.visit((5, Crash), copy).run();
    (site.visit((9, End), elsewhere)).refuses(&["moved", "not in this folder"]);
    fs::remove_dir_all(site.path("moved")).unwrap();
    fs::rename(site.path("out"), site.path("moved")).unwrap();
    site.visit((9, End), copy).refuses(&["not in this folder"]);
    site.visit((9, End), elsewhere).run();
    assert_eq!(site.output::<u64>("moved"), up_to(9));
}

#[test]
fn two_sinks_cannot_swap_folders() {
    let split = |[low, high]: [&'static str; 2]| {
        move |_: &Env, numbers: Stream<u64>, site: &Site| {
            (numbers.clone().filter(|&n| n < 5).sink(site.sink(low))).name("low");
            numbers
                .filter(|&n| n >= 5)
                .sink(site.sink(high))
                .name("high");
        }
    };
    let site = Site::new();
    site.visit((3, Crash), split(["a", "b"])).run();
    (site.visit((9, End), split(["b", "a"]))).refuses(&["not in this folder"]);
    site.visit((9, End), split(["a", "b"])).run();
    assert_eq!(site.output::<u64>("a"), up_to(5));
    assert_eq!(site.output::<u64>("b"), [5, 6, 7, 8]);
}

#[test]
fn a_sink_that_is_renamed_keeps_what_it_has_published() {
    let renamed = |_: &Env, numbers: Stream<u64>, site: &Site| {
        numbers.sink(site.sink("out")).name("renamed");
    };
    let site = Site::new();
    site.visit((5, Stop), copy).run();
    let visit = site.visit((9, End), renamed);
    (visit.with(|run, _| run.overwrite(true).drop_state("sink"))).run();
    assert_eq!(site.output::<u64>("out"), up_to(9));
}

#[test]
fn parts_roll_by_size() {
    let site = Site::new();
    let rolling = |_: &Env, numbers: Stream<u64>, site: &Site| {
        numbers.sink(site.sink("out").roll_at(30));
    };
    site.visit((100, End), rolling).run();
    let parts = files_in(&site.path("out"), "part-");
    let sizes = Vec::from_iter(parts.iter().map(|part| part.metadata().unwrap().len()));
    assert_eq!(sizes, [32, 30, 30, 30, 30, 30, 30, 30, 30, 18]);
    assert_eq!(site.output::<u64>("out"), up_to(100));
}

#[test]
fn a_part_stays_open_across_checkpoints_until_it_is_old() {
    let site = Site::new();
    let out = site.path("out");
    let test = TestJob::with_flow(move |env| {
        let sink = Files::json_lines(&out).roll_after(secs(10));
        env.source(Channel::<u64>::default()).sink(sink);
    });
    let test = test.keep_sink("sink");
    let numbers = test.source::<u64>("source");
    for second in 0..25 {
        numbers.push([second]);
        test.checkpoint();
        let shown = (second + 1) / 11 * 11;
        assert_eq!(site.output::<u64>("out"), up_to(shown), "at {second}");
        test.advance_clock(secs(1));
    }
    test.finish();
    assert_eq!(files_in(&site.path("out"), "part-").len(), 3);
    assert_eq!(site.output::<u64>("out"), up_to(25));
}

#[test]
fn subfolders_go_back_to_a_savepoint_only_on_request() {
    let by_rest = |_: &Env, numbers: Stream<u64>, site: &Site| {
        numbers.sink(site.sink::<u64>("out").gzip().partition_by(|n| n % 3));
    };
    let site = Site::new();
    site.visit((10, Stop), by_rest).run();
    fs::rename(site.path("state"), site.path("saved")).unwrap();
    let from_savepoint = |run: Runner<Blank>, site: &Site| run.savepoint(site.path("saved"));
    site.visit((20, Stop), by_rest).with(from_savepoint).run();
    fs::remove_dir_all(site.path("state")).unwrap();
    let again = || site.visit((15, End), by_rest).with(from_savepoint);
    again().refuses(&["after the checkpoint"]);
    assert_eq!(site.path("").numbers("out"), up_to(20));
    again().with(|run, _| run.overwrite(true)).run();
    assert_eq!(site.path("").numbers("out"), up_to(15));
}
