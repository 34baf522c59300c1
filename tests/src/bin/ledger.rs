//! A job with every kind of source position, state and bad record, for tests that kill it.
//!
//! Its results are the same in whatever order its records meet. A stored checkpoint of it is a
//! fixture, so its operators keep their names, types and windows.

use std::fmt::Debug;
use std::thread;
use std::time::Duration;

use jobflow::Record;
use jobflow::prelude::*;

/// Sums up numbered entries, of which each source has a quarter.
#[derive(Job)]
struct Ledger {
    /// How many entries each source has.
    count: u64,
    /// How long each entry takes to read.
    pause: Option<Duration>,
}

fn account(id: u64) -> u64 {
    id / 5 % 13
}

fn time(id: u64) -> i64 {
    (id * 10 + id * 7 % 30) as i64
}

#[operators]
fn paced(ids: Stream<u64>, pause: Option<Duration>) -> Stream<u64> {
    ids.inspect(move |_| pause.into_iter().for_each(thread::sleep))
}

#[operators]
fn entries(env: &Env, job: &Ledger) -> Stream<u64> {
    let generated = Generator::new(job.count, |n| 4 * n + 2);
    let sources = [
        env.source(Files::json_lines("plain.jsonl")).name("plain"),
        env.source(Files::json_lines("packed.jsonl.gz"))
            .name("packed"),
        env.source(generated).name("generated"),
        env.from_iter((0..job.count).map(|n| 4 * n + 3))
            .name("drawn"),
    ];
    let sources = sources.into_iter().map(|ids| paced(ids, job.pause));
    sources.reduce(Stream::union).unwrap()
}

#[operators]
fn line<T: Record + Debug>(results: Stream<T>, name: &'static str) -> Stream<String> {
    (results.name(name)).map(move |result| format!("{name} {result:?}"))
}

#[operators]
fn by_account(ids: Stream<u64>, one_in: u64) -> KeyedStream<u64, u64> {
    (ids.filter(move |id| id % one_in == 0)).key_by(|&id| account(id))
}

/// Each account's entries in each second, when that is over, and their number at the end.
#[operators]
fn timers(entries: KeyedStream<u64, u64>) -> Stream<(u64, i64, u64)> {
    const NEVER: i64 = 1 << 44;
    entries
        .with_timers()
        .process(|sums: &mut Map<i64, u64>, &id, cx| {
            let end = (time(id) / 1000 + 1) * 1000;
            *sums.get_or_default(end) += id;
            *sums.get_or_default(NEVER) += 1;
            cx.set_timer(end);
            cx.set_wall_timer(NEVER);
            assert!(id % 89 != 0, "a bad entry");
        })
        .on_timer(|sums, timer, cx| {
            let sum = sums.remove(&timer.time).ok_or("a timer has fired twice")?;
            cx.emit((*cx.key(), timer.time, sum));
            assert!(sum % 23 != 0, "a bad sum");
        })
}

#[job_flow(Ledger)]
fn accounts(env: &Env, job: &Ledger) {
    let ids = entries(env, job)
        .event_time(|&id| time(id))
        .out_of_order(millis(30));
    let keyed = |one_in| by_account(ids.clone(), one_in);
    let second = || Tumbling::of(secs(1));
    let sums = (keyed(1).window(second()))
        .try_aggregate(|&id| Ok(Sum((id % 97 != 0).then_some(id).ok_or("a bad amount")?)));
    let sliding = keyed(2).window(Sliding::of(secs(2)).every(secs(1))).count();
    let sessions = (keyed(1).window(Session::gap(millis(100)))).reduce(|a, b| a + b);
    let ranks = keyed(3).map_with_state(|seen: &mut u64, &id| {
        *seen += 1;
        (account(id), *seen)
    });
    let firsts = ids.clone().map(|id| id / 9).key_by(|&nine| nine).dedup();
    let near = keyed(2).interval_join(keyed(3), millis(20), millis(20));
    let names = env
        .from_iter(0..13_u64)
        .name("names")
        .table(|&account| account);
    let batches = env
        .source(Generator::new(3 * job.count, |n| n))
        .name("unbatched");
    let named = paced(batches, job.pause)
        .batch(7, hours(1))
        .name("batches")
        .flat_map(|batch| batch.clone())
        .lookup(&names, |&id, names| *names.get(&account(id)).unwrap());
    let lines = [
        line(sums, "sums"),
        line(sliding, "sliding"),
        line(sessions, "sessions"),
        line(keyed(3).window(Tumbling::records(7)).count(), "sevens"),
        line(keyed(5).window(second()).join(keyed(7)), "together"),
        line(near, "near"),
        line(keyed(101).left_join(keyed(503)), "pairs"),
        line(keyed(1).count(), "totals"),
        line(timers(keyed(1)), "timers"),
        line(ranks.state_ttl(days(1)), "ranks"),
        line(firsts, "firsts"),
        line(named, "named"),
    ];
    let lines = lines.into_iter().reduce(Stream::union).unwrap();
    lines.clone().sink(Files::lines("output/results"));
    lines.sink(Files::lines("output/rolled").roll_at(16 << 10));
    env.dead_letters()
        .map(|letter| format!("{} {:?}", letter.operator, letter.record))
        .sink(Files::lines("output/letters").roll_after(Duration::ZERO));
}

/// It finishes long before the other, and its subtasks share the file.
#[job_flow(Ledger)]
fn copies(env: &Env, _: &Ledger) {
    env.source(Files::json_lines::<u64>("plain.jsonl"))
        .map(|&id| (id, account(id)))
        .sink(Files::csv("output/copies").roll_at(4 << 10));
}

fn main() -> ExitCode {
    jobflow::main()
}
