//! Every operator that has state, rebuilt from a checkpoint between each two records.

use std::fmt::Debug;

use fastrand::Rng;
use jobflow::testing::TestJob;
use jobflow::{Counts, WindowedStream};
use serde::{Deserialize, Serialize};

use super::*;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Event {
    id: u64,
    key: u8,
    time: i64,
}

impl Event {
    fn checked(&self) -> u64 {
        assert!(self.id % 11 != 5, "injected");
        self.id
    }
}

type Keyed = KeyedStream<u8, Event>;

/// The sources are bounded, so that operators which wait for the end are allowed.
fn events(env: &Env, name: &str) -> Stream<Event> {
    (env.source(Generator::new(0, |_| -> Event { unreachable!() }))).name(name)
}

fn timed(env: &Env, name: &str) -> Keyed {
    let timed = events(env, name).event_time(|event| event.time);
    timed.out_of_order(millis(3)).key_by(|event| event.key)
}

fn untimed(env: &Env, name: &str) -> Keyed {
    events(env, name).key_by(|event| event.key)
}

fn shown<T: Record + Debug>(results: Stream<T>) -> Stream<String> {
    results.map(|result| format!("{result:?}"))
}

#[derive(Debug, PartialEq)]
struct Trace {
    /// What came out after each record, and at the end.
    output: Vec<Vec<String>>,
    letters: Vec<String>,
    counts: Vec<Counts>,
}

type Flow = Arc<dyn Fn(&Env) -> Stream<String> + Send + Sync>;

fn trace(flow: Flow, sources: &[&str], between: impl Fn(&TestJob, usize)) -> Trace {
    let test = TestJob::with_flow(move |env| drop(flow(env).print()));
    let sources = Vec::from_iter(sources.iter().map(|name| test.source::<Event>(name)));
    let sink = test.sink::<String>("print");
    let (mut random, mut output) = (Rng::with_seed(7), Vec::new());
    for id in 0..36 {
        let behind = if id % 5 == 4 { 22 } else { 4 };
        let (key, time) = (random.u8(..3), 2 * id as i64 - random.i64(0..behind));
        sources[random.usize(..sources.len())].push([Event { id, key, time }]);
        between(&test, id as usize);
        test.advance_clock(millis(2));
        output.push(sink.take_sorted());
    }
    let report = test.finish();
    assert!(report.failure.is_none(), "{:#?}", report.failure);
    output.push(sink.take_sorted());
    let letters = test.dead_letters().into_iter();
    let letters = letters.map(|l| format!("{} {:?} {:?}", l.operator, l.failure.kind, l.record));
    let mut letters = Vec::from_iter(letters);
    letters.sort();
    let counts = Vec::from_iter(report.operators.iter().map(|operator| operator.counts));
    Trace {
        output,
        letters,
        counts,
    }
}

/// Returns how many letters the flow makes.
#[track_caller]
fn check(sources: &[&str], flow: impl Fn(&Env) -> Stream<String> + Send + Sync + 'static) -> usize {
    let flow: Flow = Arc::new(flow);
    let unbroken = trace(flow.clone(), sources, |_, _| {});
    assert!(unbroken.output.concat().len() > 2, "it tests nothing");
    let broken = trace(flow, sources, |test, step| match step % 3 {
        0 => test.crash_and_restore(),
        _ => test.rescale([2, 1, 3, 5][step % 4]),
    });
    assert_eq!(broken, unbroken);
    unbroken.letters.len()
}

fn summed(keyed: Keyed) -> Stream<String> {
    keyed.map_with_state(|sum: &mut u64, event| {
        *sum += event.id;
        format!("{} {sum}", event.checked())
    })
}

#[test]
fn state_with_and_without_a_lifetime() {
    assert!(check(&["a"], |env| summed(untimed(env, "a"))) > 0);
    check(&["a"], |env| summed(untimed(env, "a")).state_ttl(millis(5)));
    check(&["a"], |env| summed(timed(env, "a")).state_ttl(millis(5)));
}

#[test]
fn dedup() {
    check(&["a"], |env| shown(untimed(env, "a").dedup()));
    check(&["a"], |env| {
        shown(untimed(env, "a").dedup().state_ttl(millis(7)))
    });
    check(&["a"], |env| {
        shown(timed(env, "a").dedup().state_ttl(millis(7)))
    });
}

#[test]
fn timers_on_both_clocks() {
    let letters = check(&["a"], |env| {
        (timed(env, "a").with_timers())
            .process(|ids: &mut List<u64>, event, cx| {
                ids.push(event.id);
                cx.cancel_timer(event.time + 4);
                cx.set_timer(event.time + 6);
                cx.set_wall_timer(cx.now() + 5);
                event.checked();
            })
            .on_timer(|ids, timer, cx| {
                cx.emit(format!("{} {timer:?} {}", cx.key(), ids.len()));
                assert!(timer.time % 7 != 0, "injected");
                if ids.len() > 4 {
                    cx.clear_state();
                }
            })
    });
    assert!(letters > 3);
}

/// Checks each way of summing a window up, and returns how many letters they make.
#[track_caller]
fn check_folds(is_timed: bool, cut: fn(Keyed) -> WindowedStream<u8, Event>) -> usize {
    check(&["a"], move |env| {
        let mut events = events(env, "a");
        if is_timed {
            events = events
                .event_time(|event| event.time)
                .out_of_order(millis(3));
        }
        let windows = || cut(events.clone().key_by(|event| event.key));
        let add = |total: &Event, event: &Event| Event {
            id: total.id + event.id,
            ..*total
        };
        shown(windows().count())
            .union(shown(windows().aggregate(|event| Sum(event.checked()))))
            .union(shown(windows().reduce(add).map(|w| (w.window, w.value.id))))
            .union(shown(windows().apply(|_, _, events| events.len())))
    })
}

#[test]
fn tumbling_windows() {
    let with_late = check_folds(true, |keyed| keyed.window(Tumbling::of(millis(6))));
    let with_fewer = check_folds(true, |keyed| {
        (keyed.window(Tumbling::of(millis(6)))).allowed_lateness(millis(8))
    });
    assert!(with_late > with_fewer);
    check_folds(true, |keyed| {
        keyed.window(Tumbling::of(days(1)).in_zone("Asia/Tokyo"))
    });
}

#[test]
fn sliding_windows() {
    check_folds(true, |keyed| {
        keyed.window(Sliding::of(millis(8)).every(millis(4)))
    });
    check_folds(true, |keyed| {
        keyed.window(Sliding::of(millis(3)).every(millis(7)))
    });
    check_folds(true, |keyed| {
        (keyed.window(Sliding::of(millis(12)).every(millis(1)))).allowed_lateness(millis(4))
    });
}

#[test]
fn sessions() {
    check_folds(true, |keyed| keyed.window(Session::gap(millis(4))));
    check_folds(true, |keyed| {
        (keyed.window(Session::gap(millis(4)))).allowed_lateness(millis(9))
    });
}

#[test]
fn windows_of_records() {
    check_folds(false, |keyed| keyed.window(Tumbling::records(5)));
    check_folds(false, |keyed| keyed.window(Sliding::records(5).every(2)));
}

#[test]
fn windows_on_the_wall_clock() {
    check_folds(false, |keyed| {
        keyed.window(Tumbling::of(millis(9)).wall_clock())
    });
    check_folds(false, |keyed| {
        keyed.window(Session::gap(millis(5)).wall_clock())
    });
}

#[test]
fn results_at_the_end() {
    check(&["a"], |env| {
        let events = events(env, "a");
        let keyed = || events.clone().key_by(|event| event.key);
        let latest = |a: &Event, b: &Event| if a.time > b.time { *a } else { *b };
        shown(keyed().count())
            .union(shown(keyed().aggregate(|event| Sum(event.checked()))))
            .union(shown(keyed().reduce(latest)))
    });
}

#[test]
fn joins() {
    let both = ["a", "b"];
    let windows = |env: &Env| timed(env, "a").window(Tumbling::of(millis(12)));
    check(&both, |env| {
        shown(untimed(env, "a").join(untimed(env, "b")))
    });
    check(&both, |env| {
        shown(untimed(env, "a").left_join(untimed(env, "b")))
    });
    check(&both, move |env| shown(windows(env).join(timed(env, "b"))));
    check(&both, move |env| {
        shown(windows(env).left_join(timed(env, "b")))
    });
    let late = check(&both, |env| {
        shown(timed(env, "a").interval_join(timed(env, "b"), millis(5), millis(9)))
    });
    assert!(late > 0);
}

#[test]
fn a_table_that_changes() {
    check(&["a", "b"], |env| {
        let latest = env.source(Channel::<Event>::default()).name("b");
        let latest = latest.table(|event| event.key);
        let ids = events(env, "a").lookup(&latest, |_, rows| {
            Vec::from_iter(rows.iter().map(|row| row.id))
        });
        shown(ids)
    });
}

#[test]
fn batches() {
    check(&["a"], |env| shown(events(env, "a").batch(5, hours(1))));
}

#[test]
fn the_stream_of_letters() {
    check(&["a"], |env| {
        events(env, "a").map(Event::checked).for_each(|_| {});
        let operators = env.dead_letters().key_by(|letter| letter.operator.clone());
        operators.map_with_state(|count: &mut u64, _| {
            *count += 1;
            count.to_string()
        })
    });
}

#[test]
fn a_window_fires_once_though_its_key_never_comes_again() {
    let test = TestJob::with_flow(|env| {
        let counts = timed(env, "a").window(Tumbling::of(millis(10))).count();
        counts.map(|count| (count.key, count.value)).print();
    });
    let (events, counts) = (test.source("a"), test.sink::<(u8, u64)>("print"));
    for (key, time, fired) in [(0, 1, &[][..]), (1, 100, &[(0, 1)]), (1, 101, &[])] {
        events.push([Event { id: 0, key, time }]);
        test.crash_and_restore();
        assert_eq!(counts.take(), fired);
    }
}

#[test]
fn a_restored_batch_waits_for_the_table_that_it_is_looked_up_in() {
    fn flow(env: &Env, numbers: Stream<u64>, site: &Site, then: Option<Then>) {
        let mut batches = numbers.batch(100, hours(1)).name("batch");
        if let Some(then) = then {
            let rows = Numbers::new(1, then);
            let table = env.source(rows).name("rows").table(|&n| n).name("table");
            batches = (batches.lookup(&table, |_, rows| assert_eq!(rows.len(), 1)))
                .map(|(batch, ())| batch.clone());
        }
        // So that a part is open, and checkpoints go on.
        let other = env.from_iter([100]).name("other");
        copy(env, batches.flat_map(Vec::clone).union(other), site);
    }
    let site = Site::new();
    let visit = |input, table| site.visit(input, move |env, n, site| flow(env, n, site, table));
    visit((3, Then::Crash), None).run();
    // The table is never complete, so the numbers are not read, and it is stopped at once.
    let stopped = visit((3, Then::Stop), Some(Then::Stop)).runner;
    in_time(|| drop(stopped.start().unwrap()));
    assert_eq!(site.output::<u64>("out"), [100]);
    visit((4, Then::End), Some(Then::End)).run();
    assert_eq!(site.output::<u64>("out"), [0, 1, 2, 3, 100]);
}
