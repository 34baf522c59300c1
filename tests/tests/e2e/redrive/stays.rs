//! Letters that stay, because redriving them would give a wrong result.

use super::*;

/// Runs one program to its end, fixes the bug and redrives with another. The one letter stays.
#[track_caller]
fn reason_between(old: fn(&Env, &Rig), new: fn(&Env, &Rig)) -> StayReason {
    let rig = Rig::new();
    fs::write(rig.path("in"), "short\nrather too long\n").unwrap();
    run(rig.runner(old));
    let letters = rig.letters();
    assert_eq!(letters.len(), 1, "{letters:#?}");
    rig.fix();
    let report = redrive(rig.runner(new));
    assert_eq!((report.resolved, report.staying()), (0, 1), "{report:#?}");
    assert_eq!(report.stayed[0].example, letters[0].id);
    assert_eq!(rig.letters(), letters);
    report.stayed[0].reason.clone()
}

#[track_caller]
fn reason(flow: fn(&Env, &Rig)) -> StayReason {
    reason_between(flow, flow)
}

fn checked(numbers: Stream<i64>, rig: &Rig) -> Stream<i64> {
    let bug = rig.bug();
    numbers.try_inspect(move |&n| bug(n == 2)).name("check")
}

fn timed(env: &Env) -> Stream<i64> {
    env.from_iter(1..=3_i64).event_time(|&n| n)
}

fn end<T: jobflow::Record>(stream: Stream<T>) {
    stream.for_each(|_| ());
}

#[test]
fn its_window_or_interval_has_closed() {
    let session = reason(|env, rig| {
        end(checked(timed(env), rig)
            .window(Session::gap(secs(1)))
            .count())
    });
    assert_eq!(session, StayReason::Closed("count".into()));
    let interval = reason(|env, rig| {
        let right = checked(timed(env), rig).key_by(|&n| n);
        end(timed(env)
            .key_by(|&n| n)
            .interval_join(right, secs(1), secs(1)));
    });
    assert_eq!(interval, StayReason::Closed("interval_join".into()));
}

#[test]
fn its_final_result_has_been_written() {
    let join = reason(|env, rig| {
        end(timed(env)
            .key_by(|&n| n)
            .join(checked(timed(env), rig).key_by(|&n| n)))
    });
    assert_eq!(join, StayReason::Written("join".into()));
    let own = reason(|env, rig| {
        let bug = rig.bug();
        end(timed(env)
            .key_by(|_| 0)
            .try_aggregate(move |&n| bug(n == 2).map(|()| Sum(n))));
    });
    assert_eq!(own, StayReason::Written("aggregate".into()));
    let untimed = reason(|env, rig| {
        let times = checked(env.from_iter(1..=3), rig).event_time(|&n| n);
        end(times.window(Tumbling::of(secs(1))).count());
    });
    assert_eq!(untimed, StayReason::Written("count".into()));
}

fn with_timers(numbers: Stream<i64>, rig: &Rig, bad_timer: i64) {
    let (keyed, bug) = (numbers.key_by(|&n| n).with_timers(), rig.bug());
    end::<()>(
        keyed
            .process(|_: &mut u64, &n, cx| cx.set_timer(n))
            .try_on_timer(move |_, timer, _| bug(timer.time == bad_timer)),
    );
}

#[test]
fn the_end_has_fired_the_timers_after_it() {
    let stay = reason(|env, rig| with_timers(checked(timed(env), rig), rig, 0));
    assert_eq!(stay, StayReason::Written("process".into()));
}

#[test]
fn it_is_a_timer_or_a_failed_merge() {
    assert_eq!(
        reason(|env, rig| with_timers(timed(env), rig, 2)),
        StayReason::NotARecord
    );
    let merge = reason(|env, _| end(timed(env).key_by(|_| 0).aggregate(|_| Sum(u64::MAX))));
    assert_eq!(merge, StayReason::NotARecord);
}

#[test]
fn it_was_shortened() {
    let stay = reason(|env, rig| end(env.source(Files::lines(rig.path("in")).max_record_bytes(8))));
    assert_eq!(stay, StayReason::Incomplete);
}

#[test]
fn the_program_has_changed_around_it() {
    let old = |env: &Env, rig: &Rig| end(checked(env.from_iter(1..=3), rig));
    let gone = reason_between(old, |env, _| {
        end(env.from_iter(1..=3_i64).inspect(|_| ()).name("other"))
    });
    assert_eq!(gone, StayReason::OperatorGone);
    let retyped = reason_between(old, |env, _| {
        end(env
            .from_iter(1..=3_i64)
            .map(|n| n.to_string())
            .inspect(|_| ())
            .name("check"));
    });
    assert!(matches!(retyped, StayReason::Undecodable(why) if why.contains("expected a string")));
    assert_eq!(
        reason_between(old, |env, rig| end(checked(timed(env), rig))),
        StayReason::Untimed
    );
}

#[test]
fn a_later_run_has_read_its_record_again() {
    let flow = |env: &Env, rig: &Rig| end(checked(timed(env), rig));
    let rig = Rig::new();
    run(rig.runner(flow));
    rig.fix();
    run(rig.runner(flow));
    check(
        &redrive(rig.runner(flow)),
        0,
        &[(StayReason::EarlierRun, 1)],
    );
    check(
        &only(
            rig.store()
                .discard(&Selection::new().earlier_runs())
                .unwrap(),
        ),
        1,
        &[],
    );
    assert_eq!(rig.letters(), []);
}

#[test]
fn no_checkpoint_holds_it() {
    let flow = |env: &Env, rig: &Rig| {
        let bug = rig.bug();
        checked(env.from_iter(0..4), rig)
            .try_inspect(move |&n| bug(n == 3))
            .on_error(Directive::Stop)
            .sink(Files::json_lines(rig.path("out")));
    };
    let rig = Rig::new();
    let runner = || rig.runner(flow).parallelism(1).checkpoint_interval(None);
    assert_eq!(run(runner()).outcome, Outcome::Failed);
    rig.fix();
    let stays = [(StayReason::AfterCheckpoint, 1)];
    check(&redrive(runner()), 0, &stays);
    check(
        &only(rig.store().discard(&Selection::new()).unwrap()),
        0,
        &stays,
    );
    run(runner());
    assert_eq!((rig.numbers("out"), rig.letters()), (up_to(4), vec![]));
}
