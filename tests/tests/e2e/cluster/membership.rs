//! Who gets in, and what happens when one comes or goes.

use std::io::{Read, Write};
use std::net::TcpStream;

use jobflow::StartError;
use jobflow_tests::wait_until;

use super::*;

fn counting(processes: usize, output: &Collect<(u64, u64)>) -> Team {
    let sink = output.clone();
    Team::new(processes, move |env| {
        drop(
            env.source(Generator::new(3000, |n| n))
                .key_by(|n| n % 3)
                .count()
                .sink(sink.clone()),
        );
    })
}

const COUNTS: [(u64, u64); 3] = [(0, 1000), (1, 1000), (2, 1000)];

#[test]
fn a_follower_that_is_stopped_leaves_after_a_checkpoint_and_the_others_wait_for_it() {
    let output = Collect::new();
    let sink = output.clone();
    let team = Team::new(3, move |env| {
        let numbers = env
            .source(Generator::endless(|n| n))
            .filter(|n| n % 100 == 0);
        let keyed = numbers.key_by(|n| n / 100 % 7);
        let count = |count: &mut u64, n: &u64| {
            *count += 1;
            (n / 100 % 7, *count)
        };
        drop(keyed.map_with_state(count).sink(sink.clone()));
    });
    let mut all = team.start_all();
    for _ in 0..2 {
        let read = all[0].report().flows[0].read();
        wait_until(|| all[2].report().flows[0].read() > read + 1000);
        let leaver = all.pop().unwrap();
        leaver.stop();
        assert_eq!(in_time(|| leaver.wait()).outcome, Outcome::Stopped);
        wait_until(|| outage(&all[1]).contains(&format!("process 2 at {}", team.peers[2])));
        all.push(team.start(2));
    }
    let read = all[0].report().flows[0].read();
    wait_until(|| all[2].report().flows[0].read() > read + 1000);
    all[0].stop();
    let report = wait_for_all(all);
    assert!(report.flows[0].restarts.is_empty(), "{report:#?}");
    let counts = sorted(&output);
    assert_eq!(
        counts.len() as u64,
        report.flows[0].operator("sink").unwrap().counts.ok
    );
    let follows = |pair: &[(u64, u64)]| {
        pair[1] == (pair[0].0, pair[0].1 + 1) || pair[1].0 > pair[0].0 && pair[1].1 == 1
    };
    assert!(counts.windows(2).all(follows));
}

#[test]
fn either_side_can_be_stopped_while_it_waits_for_the_other() {
    for process in 0..2 {
        let team = counting(2, &Collect::new());
        let alone = team.start(process);
        wait_until(|| outage(&alone).contains(&format!("process {} at", 1 - process)));
        alone.stop();
        assert_eq!(in_time(|| alone.wait()).outcome, Outcome::Stopped);
    }
}

#[test]
fn junk_and_callers_who_say_nothing_keep_no_peer_out() {
    let output = Collect::new();
    let team = counting(2, &output);
    let leader = team.start(0);
    let connect = || TcpStream::connect(&team.peers[0]).unwrap();
    let silent = Vec::from_iter((0..200).map(|_| connect()));
    let mut random = fastrand::Rng::with_seed(7);
    for round in 0..50 {
        let start: &[u8] = [&b""[..], b"jobflow1", b"GET / HTTP/1.1\r\n"][round % 3];
        let junk = [
            start,
            &Vec::from_iter((0..random.usize(..500)).map(|_| random.u8(..))),
        ]
        .concat();
        let (mut socket, mut answer) = (connect(), Vec::new());
        let _ = (
            socket.write_all(&junk),
            socket.shutdown(std::net::Shutdown::Write),
        );
        let _ = socket.read_to_end(&mut answer);
        assert_eq!(answer, b"");
    }
    assert!(
        wait_for_all(vec![leader, team.start(1)]).flows[0]
            .restarts
            .is_empty()
    );
    assert_eq!(sorted(&output), COUNTS);
    drop(silent);
}

#[test]
fn a_peer_with_another_secret_is_kept_out() {
    let output = Collect::new();
    let team = counting(2, &output);
    let start = |process, secret: &str| {
        let cluster = Cluster::new(&team.peers, process).secret(Secret::new(secret));
        team.runner(process).cluster(cluster).start().unwrap()
    };
    let (leader, stranger) = (start(0, "the right secret"), start(1, "the wrong secret"));
    wait_until(|| outage(&stranger).contains("JOBFLOW_CLUSTER_SECRET"));
    assert_eq!(leader.report().flows[0].read(), 0);
    drop(stranger);
    wait_for_all(vec![leader, start(1, "the right secret\n")]);
    assert_eq!(sorted(&output), COUNTS);
}

#[test]
fn a_peer_that_differs_is_refused_with_the_difference_and_the_leader_waits_on() {
    let output = Collect::new();
    let team = counting(2, &output);
    let leader = team.start(0);
    let with_flow = |flow: fn(&Env)| Team {
        peers: team.peers.clone(),
        ..Team::new(2, flow)
    };
    let other = with_flow(|env| drop(env.from_iter([1]).print()));
    for (runner, difference) in [
        (
            team.runner(1).parallelism(2),
            "the parallelism is 1 in process 0, and 2 in process 1",
        ),
        (
            other.runner(1),
            "the plan of flow `flow` is source, key_by, count, sink in process 0, and",
        ),
    ] {
        let report = in_time(|| runner.run()).unwrap();
        let refusal = &report.flows[0].failure.as_ref().unwrap().failure.error;
        assert!(
            report.outcome == Outcome::Refused && refusal.contains(difference),
            "{refusal}"
        );
    }
    wait_for_all(vec![leader, team.start(1)]);
    assert_eq!(sorted(&output), COUNTS);
}

#[test]
fn a_cluster_that_cannot_work_is_refused_at_the_start() {
    let team = counting(2, &Collect::new());
    let here = team.peers[0].as_str();
    let _taken = std::net::TcpListener::bind(here).unwrap();
    let ours = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let open = format!("0.0.0.0:{}", ours.local_addr().unwrap().port());
    for (cluster, reason) in [
        (Cluster::new([here, &open], 0), "needs a secret"),
        (Cluster::new([here], 0).listen(&open), "needs a secret"),
        (
            Cluster::new([here], 0).secret(Secret::new("short")),
            "under 16 characters",
        ),
        (Cluster::new([here, "localhost"], 0), "HOST:PORT"),
        (Cluster::new([here, here], 0), "given twice"),
        (Cluster::new([here], 1), "no process 1"),
        (Cluster::new([here], 0), "cannot listen on"),
    ] {
        let error = team.runner(0).cluster(cluster).start().err().unwrap();
        assert!(
            matches!(&error, StartError::Cluster(said) if said.contains(reason)),
            "{error}"
        );
    }
}
