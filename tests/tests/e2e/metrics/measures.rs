use std::io;

use jobflow::prelude::*;
use jobflow::testing::TestJob;
use jobflow::{BreakerState, EdgeRoute, FlowReport};
use jobflow_tests::in_time;

use super::{Service, once, runner};

#[test]
fn chains_and_edges_draw_the_flow() {
    let test = TestJob::with_flow(|env| {
        env.from_iter([1u64])
            .key_by(|n| *n)
            .count()
            .name("count")
            .print();
        env.dead_letters().for_each(|_| {});
    });
    let flow = test.parallelism(2).finish();
    let kind = |index: usize| flow.operators[index].kind.as_str();
    let edges = flow.edges.iter().map(|edge| {
        assert!(flow.chains[edge.from_chain].operators.contains(&edge.from));
        assert!(flow.chains[edge.to_chain].operators.contains(&edge.to));
        assert_eq!(
            edge.from_chain == edge.to_chain,
            edge.route == EdgeRoute::Chained
        );
        (kind(edge.from), kind(edge.to), edge.route)
    });
    let edges = Vec::from_iter(edges);
    assert!(
        edges.contains(&("key_by", "count", EdgeRoute::Chained)),
        "{edges:?}"
    );
    assert!(
        edges.contains(&("count", "count", EdgeRoute::Key)),
        "{edges:?}"
    );
    assert!(
        edges.contains(&("print", "dead_letters", EdgeRoute::Letters)),
        "{edges:?}"
    );
}

#[test]
fn a_hot_key_shows_as_skew_and_state_is_sized_at_checkpoints() {
    let test = TestJob::with_flow(|env| {
        let keyed = env.source(Channel::<u64>::default()).key_by(|n| *n);
        keyed
            .map_with_state(|seen: &mut u64, _| *seen += 1)
            .name("seen")
            .print();
    });
    let test = test.parallelism(4);
    let seen = || test.report().operator("seen").unwrap().clone();
    let input = test.source::<u64>("source");
    input.push([7; 100]);
    let mut shares = Vec::from_iter(seen().subtasks.iter().map(|it| (it.input, it.ok)));
    shares.sort_unstable();
    assert_eq!(shares, [(0, 0), (0, 0), (0, 0), (100, 100)]);
    input.push(0..50);
    assert_eq!(seen().state_keys, 0);
    (0..25).for_each(|_| test.checkpoint());
    let checkpoints = test.report().checkpoints;
    assert_eq!(seen().state_keys, 50);
    assert!((100..checkpoints.bytes).contains(&seen().state_bytes));
    let numbers = checkpoints.recent.iter().map(|it| it.number);
    assert!(numbers.eq(checkpoints.latest - 19..=checkpoints.latest));
    assert_eq!(checkpoints.latest_time, Some(checkpoints.recent[19].time));
    test.crash_and_restore();
    assert_eq!(seen().state_keys, 50);
}

#[test]
fn operators_show_the_watermark_that_has_reached_them() {
    let test = TestJob::with_flow(|env| {
        let times = env
            .source(Channel::<i64>::default())
            .event_time(|time| *time);
        let keyed = times.out_of_order(millis(5)).name("time").key_by(|_| 0);
        keyed
            .window(Tumbling::of(millis(10)))
            .count()
            .name("count")
            .print();
    });
    let test = test.parallelism(2);
    let marks = |flow: FlowReport| {
        let flows = flow.watermark.as_ref().and_then(|it| it.time);
        (
            flows,
            ["source", "time", "count"].map(|it| flow.operator(it).unwrap().watermark),
        )
    };
    let input = test.source::<i64>("source");
    assert_eq!(marks(test.report()).1, [None; 3]);
    input.push([-100]);
    let (first, operators) = marks(test.report());
    assert!(matches!(first, Some(-106..=-105)), "{first:?}");
    assert_eq!(operators, [None, first, first]);
    input.push([100]);
    let second = first.map(|time| time + 200);
    assert_eq!(marks(test.report()).1, [None, second, second]);
    // The end of the input is no time to show.
    assert_eq!(marks(test.finish()).1, [None, Some(100), Some(100)]);
}

#[test]
fn a_breaker_shows_each_state_and_latency_is_sampled() {
    let test = TestJob::with_flow(|env| {
        let call = Call::new().breaker(Breaker::after(1).pause(secs(10)));
        let numbers = env.source(Channel::<u64>::default());
        numbers.map_blocking(call, |n| *n).name("call").print();
    });
    test.stub_slowly("call", |n: &u64| match n {
        0 => (
            secs(0),
            Err(io::Error::from(io::ErrorKind::ConnectionRefused).into()),
        ),
        _ => (secs(2), Ok(*n)),
    });
    let breaker = || test.report().operator("call").unwrap().breaker;
    let input = test.source::<u64>("source");
    // The second comes too soon after the first to be sampled.
    input.push([1]);
    input.push([1, 1, 1]);
    test.advance_clock(secs(2));
    let latency = test.report().latency;
    assert_eq!((latency.count, latency.sum_seconds), (1, 2.0));
    assert!(latency.buckets.contains(&(1.0, 0)) && latency.buckets.contains(&(2.5, 1)));
    assert_eq!(breaker(), Some(BreakerState::Closed));
    input.push([0]);
    assert_eq!(breaker(), Some(BreakerState::Open));
    input.push([1]);
    test.advance_clock(secs(11));
    assert_eq!(breaker(), Some(BreakerState::HalfOpen));
    test.advance_clock(secs(2));
    assert_eq!(breaker(), Some(BreakerState::Closed));
    assert_eq!(test.report().operator("source").unwrap().breaker, None);
}

#[test]
fn backpressure_shows_while_it_lasts_and_time_stops_with_the_flow() {
    in_time(|| {
        let (state, service) = (tempfile::tempdir().unwrap(), Service::default());
        let slow = service.clone();
        let flow = move |env: &Env| {
            let (slow, numbers) = (slow.clone(), env.source(Generator::new(1_000_000, |n| n)));
            numbers
                .parallelism(2)
                .for_each(move |_| slow.wait())
                .parallelism(1);
        };
        let job = runner(&state, flow).time_limit(secs(60)).start().unwrap();
        // The first worker is in the closure, so it is the second that finds its channel full.
        let flow = once(&job, |flow| {
            let (sender, receiver) = (flow.chains[0].subtasks[1], flow.chains[1].subtasks[0]);
            sender.blocked_seconds > 0.05 && receiver.busy_seconds > 0.05
        });
        assert_eq!(flow.chains[1].subtasks[0].blocked_seconds, 0.0);
        service.come_up();
        job.stop();
        let flow = once(&job, |flow| flow.outcome == Outcome::Stopped);
        assert_eq!(job.wait().flows[0].chains, flow.chains);
    });
}
