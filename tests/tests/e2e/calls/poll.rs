//! Ticks, and a flow's SLA.

use super::*;

#[derive(Job)]
struct Polled {
    #[job(skip)]
    fetches: Log<usize>,
}

#[job_flow(Polled, sla = "12s")]
fn tasks(env: &Env, job: &Polled) {
    env.source(Poll::every(secs(10), |shard, _| {
        job.fetches.add(shard);
        match job.fetches.all().len() {
            2 => reject!("the table is locked"),
            3 => Err(Down)?,
            _ => [5_000_u64, 15_000, 15_000],
        }
    }))
    .key_by(|n| *n)
    .map_async(Call::new().unordered(), async |n| *n)
    .name("call")
    .batch(10, secs(1))
    .print();
}

#[test]
fn a_tick_ends_only_when_its_records_have_an_outcome_and_a_failed_one_costs_a_letter() {
    let fetches = Log::default();
    let test = TestJob::new(
        Polled {
            fetches: fetches.clone(),
        },
        "tasks",
    )
    .parallelism(3);
    test.stub_slowly("call", |n: &u64| slow(*n));
    test.advance_clock(secs(39));
    assert_eq!(
        (fetches.all().len(), test.counts("source").missed_ticks),
        (1, 3)
    );
    let sla = test.report().sla.unwrap();
    assert_eq!((sla.records, sla.breaches, sla.worst_seconds), (3, 2, 31.0));
    test.advance_clock(secs(21));
    assert_eq!((fetches.all(), test.counts("call").input), (vec![0; 4], 6));
    let letters = test.dead_letters();
    assert_eq!(
        Vec::from_iter(letters.iter().map(|letter| &*letter.failure.error)),
        ["the table is locked"]
    );
}

#[test]
fn each_shard_gets_its_number_and_the_count_also_after_a_crash() {
    let test = TestJob::with_flow(|env| {
        env.source(Poll::every(secs(1), |shard, shards| [(shard, shards)]))
            .parallelism(3)
            .print();
    });
    let output = test.sink::<(usize, usize)>("print");
    assert_eq!(output.take_sorted(), [(0, 3), (1, 3), (2, 3)]);
    test.crash_and_restore();
    assert_eq!(output.take_sorted(), [(0, 3), (1, 3), (2, 3)]);
}

#[test]
fn cron_follows_its_zone_and_a_bad_pattern_is_refused() {
    let with = |pattern: &'static str| {
        TestJob::with_flow(move |env| {
            env.source(Poll::cron(pattern, |_, _| [()]).in_zone("Europe/Paris"))
                .print();
        })
    };
    // Midnight in UTC before the night in which Paris goes from UTC+1 to UTC+2.
    let test = with("0 9 * * *").clock(1_806_105_600_000_i64);
    let output = test.sink::<()>("print");
    for (wait, ticks) in [
        (hours(8) - secs(1), 0),
        (secs(1), 1),
        (hours(23) - secs(1), 0),
        (secs(1), 1),
    ] {
        test.advance_clock(wait);
        assert_eq!(output.take().len(), ticks);
    }
    assert!(
        with("soon")
            .start()
            .unwrap_err()
            .to_string()
            .contains("not a cron pattern")
    );
    assert!(
        with("0 0 30 2 *")
            .start()
            .unwrap_err()
            .to_string()
            .contains("never")
    );
}
