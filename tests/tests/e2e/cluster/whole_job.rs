//! Limits, failures and commands are for the whole job, whichever process meets them.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use jobflow_tests::wait_until;

use super::*;

#[test]
fn all_processes_keep_to_one_error_budget() {
    let team = Team::new(3, |env| {
        drop(
            env.source(Generator::new(3000, |n| n))
                .for_each(|n| assert!(n % 100 != 99)),
        );
    });
    let start = |process| {
        team.runner(process)
            .error_budget(ErrorBudget::count(20))
            .start()
            .unwrap()
    };
    let report = wait_for_all((0..3).map(start).collect());
    assert_eq!((report.outcome, report.dead()), (Outcome::Failed, 20));
    assert_eq!(report.dead_letters().count(), 20);
}

#[test]
fn all_processes_keep_to_one_limit_on_calls() {
    for limit in [1, 4] {
        let (running, most) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicU64::new(0)));
        let seen = most.clone();
        let report = Team::new(3, move |env| {
            let (running, most) = (running.clone(), most.clone());
            let call = Call::new().concurrency(limit);
            let calls = env
                .source(Generator::new(90, |n| n))
                .map_blocking(call, move |_| {
                    most.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
                    std::thread::sleep(millis(2));
                    running.fetch_sub(1, SeqCst)
                });
            drop(calls.name("call").for_each(|_| ()));
        })
        .run();
        assert_eq!(report.flows[0].operator("call").unwrap().counts.ok, 90);
        assert!(seen.load(SeqCst) <= limit as u64);
    }
}

#[test]
fn the_first_cause_is_the_failure_in_a_follower_and_no_peer_is_blamed() {
    let report = Team::new(3, |env| {
        let numbers = env.source(Generator::endless(|n| n));
        let checked = numbers
            .inspect(|_| assert!(std::thread::current().name() != Some("flow-2"), "bad disk"));
        drop(
            checked
                .on_error(Directive::Stop)
                .name("check")
                .rebalance()
                .for_each(|_| ()),
        );
    })
    .run();
    let failure = report.flows[0].failure.as_ref().unwrap();
    assert_eq!(
        (failure.operator.as_deref(), failure.subtask),
        (Some("check"), Some(2))
    );
    assert_eq!(failure.record.as_ref().unwrap().process, Some(2));
    assert!(
        failure.failure.error == "bad disk" && failure.consequences.is_empty(),
        "{failure:#?}"
    );
    assert!(report.flows[0].restarts.is_empty());
}

#[test]
fn a_follower_pauses_the_flow_everywhere() {
    let team = Team::new(2, |env| {
        drop(env.source(Generator::endless(|n| n)).for_each(|_| ()))
    });
    let all = team.start_all();
    wait_until(|| all[1].report().flows[0].read() > 0);
    assert!(all[1].pause("flow") && !all[1].pause("other"));
    let mut reads = Vec::new();
    wait_until(|| {
        reads.push(all[0].report().flows[0].read());
        all[1].report().flows[0].is_paused
            && reads.len() > 100
            && reads[reads.len() - 100] == reads[reads.len() - 1]
    });
    assert!(all[1].resume("flow"));
    wait_until(|| all[0].report().flows[0].read() > reads[reads.len() - 1]);
    all[0].stop();
    assert_eq!(wait_for_all(all).outcome, Outcome::Stopped);
}
