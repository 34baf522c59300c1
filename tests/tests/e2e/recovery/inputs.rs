//! What a run that is started again reads.

use std::sync::Mutex;

use super::Then::*;
use super::*;

#[test]
fn nothing_before_the_checkpoint_is_read_again() {
    static SEEN: Mutex<Vec<u64>> = Mutex::new(Vec::new());
    let flow = |env: &Env, numbers: Stream<u64>, site: &Site| {
        let checked = numbers.inspect(|&n| {
            SEEN.lock().unwrap().push(n);
            assert!(n != 3 && n != 9);
        });
        copy(env, checked, site);
    };
    let site = Site::new();
    site.visit((10, Crash), flow).run();
    let report = site.visit((10, End), flow).run();
    assert_eq!(*SEEN.lock().unwrap(), up_to(10));
    assert_eq!((report.dead(), report.dead_letters().count()), (2, 2));
    assert_eq!(site.output::<u64>("out"), [0, 1, 2, 4, 5, 6, 7, 8]);
}

fn reading(path: &'static str) -> impl Fn(&Env, Stream<u64>, &Site) + Send + Sync {
    move |env, numbers, site| {
        let file = env.source(Files::json_lines::<u64>(site.path(path)));
        copy(env, numbers.union(file), site);
    }
}

#[test]
fn files_must_be_those_that_were_being_read() {
    let site = Site::new();
    let write = |name: &str, text: &str| fs::write(site.path(name), text).unwrap();
    fs::create_dir(site.path("in")).unwrap();
    write("in/a", "100\n");
    write("other", "100\n");
    site.visit((1, Stop), reading("in")).run();

    (site.visit((2, End), reading("other"))).refuses(&["in/a", "not in its input"]);
    write("in/b", "200\n");
    (site.visit((2, End), reading("in"))).refuses(&["in/b", "added"]);
    fs::remove_file(site.path("in/b")).unwrap();
    fs::rename(site.path("in/a"), site.path("kept")).unwrap();
    write("in/a", "300\n");
    (site.visit((2, End), reading("in"))).refuses(&["in/a", "has changed", "--fresh"]);

    fs::rename(site.path("kept"), site.path("in/a")).unwrap();
    site.visit((2, End), reading("in")).run();
    assert_eq!(site.output::<u64>("out"), [0, 1, 100]);
}

#[test]
fn a_generator_must_have_the_same_count() {
    let generating = |count| {
        move |env: &Env, numbers: Stream<u64>, site: &Site| {
            let generated = env.source(Generator::new(count, |n| n + 1));
            copy(env, numbers.union(generated), site);
        }
    };
    let site = Site::new();
    site.visit((1, Stop), generating(5)).run();
    (site.visit((1, End), generating(6))).refuses(&["`source", "has changed"]);
    site.visit((1, End), generating(5)).run();
    assert_eq!(site.output::<u64>("out"), up_to(6));
}

#[test]
fn an_iterator_must_give_the_same_items() {
    let drawing = |items: &'static [u64]| {
        move |env: &Env, numbers: Stream<u64>, site: &Site| {
            // The numbers wait for a table, so all items have been drawn by the stop.
            let table = env.from_iter(items.iter().copied()).table(|item| *item);
            let sizes = numbers.lookup(&table, |_, table| table.len() as u64);
            copy(env, sizes.map(|(_, size)| *size), site);
        }
    };
    let site = Site::new();
    site.visit((1, Stop), drawing(&[1, 2])).run();
    for other in [&[1, 3][..], &[1], &[1, 2, 3]] {
        (site.visit((2, End), drawing(other))).refuses(&["the iterator does not give"]);
    }
    site.visit((2, End), drawing(&[1, 2])).run();
    assert_eq!(site.output::<u64>("out"), [2, 2]);
}

#[test]
fn a_flow_that_has_finished_waits_for_the_others_and_then_all_start_anew() {
    let with_quick = |run: Runner<Blank>, site: &Site| {
        let site = site.clone();
        run.with_flow("quick", move |env, _| {
            let counts = env.from_iter([0_u64, 1, 1]).inspect(|&n| assert!(n > 0));
            (counts.key_by(|&n| n).count()).sink(site.sink("quick"));
        })
    };
    let site = Site::new();
    site.visit((5, Crash), copy).with(with_quick).run();
    let parts = files_in(&site.path("quick"), "part-");
    site.visit((7, Stop), copy).with(with_quick).run();
    let report = site.visit((9, End), copy).with(with_quick).run();
    assert_eq!(files_in(&site.path("quick"), "part-"), parts);
    assert_eq!(site.output::<(u64, u64)>("quick"), [(1, 2)]);
    assert_eq!(site.output::<u64>("out"), up_to(9));
    assert_eq!((report.dead(), report.dead_letters().count()), (1, 1));
    assert_eq!(site.checkpoints().len(), 2);

    (site.visit((3, End), copy).with(with_quick)).refuses(&["an earlier run"]);
    let again = site.visit((3, End), copy).with(with_quick);
    let report = again.with(|run, _| run.overwrite(true)).run();
    assert!(report.flows.iter().all(|flow| flow.resumed.is_none()));
    assert_eq!(site.output::<u64>("out"), up_to(3));
    assert_eq!(site.output::<(u64, u64)>("quick"), [(1, 2)]);
}
