use jobflow::prelude::*;
use jobflow::testing::TestJob;
use jobflow_tests::{in_time, run};

use super::{counters, once, runner};

#[test]
fn each_operator_has_its_own_on_any_thread() {
    #[operators]
    fn flow(env: &Env) -> Stream<u64> {
        let seen = counter!("seen");
        seen.add(1_000_000);
        env.source(Generator::new(300, |n| n))
            .inspect(|n| {
                seen.add(1);
                counter!("sum").add(*n);
            })
            .name("plain")
            .map_async(Call::new(), async |n| {
                counter!("seen").add(1);
                tokio::task::yield_now().await;
                counter!("seen").add(1);
                *n
            })
            .name("async")
            .map_blocking(Call::new(), |n| {
                seen.add(3);
                *n
            })
            .name("blocking")
    }
    let ran = run(2, flow);
    let flow = &ran.report.flows[0];
    assert_eq!(counters(flow, "source"), []);
    assert_eq!(counters(flow, "plain"), [("seen", 300), ("sum", 44_850)]);
    assert_eq!(counters(flow, "async"), [("seen", 600)]);
    assert_eq!(counters(flow, "blocking"), [("seen", 900)]);
}

#[test]
fn a_poll_counts_for_its_source() {
    in_time(|| {
        let state = tempfile::tempdir().unwrap();
        let fetch = |_, _| {
            counter!("fetches").add(1);
            [1]
        };
        let flow = move |env: &Env| drop(env.source(Poll::every(hours(1), fetch)).for_each(|_| {}));
        let job = runner(&state, flow).start().unwrap();
        once(&job, |flow| counters(flow, "source") == [("fetches", 1)]);
    });
}

#[test]
fn a_failed_record_keeps_its_count_and_a_restore_rewinds_to_the_checkpoint() {
    let test = TestJob::with_flow(|env| {
        let check = |n: &u64| {
            counter!("calls").add(1);
            assert_ne!(*n, 2);
        };
        env.source(Channel::default()).for_each(check).name("check");
    });
    let input = test.source::<u64>("source");
    input.push([1, 2, 3]);
    assert_eq!(test.counts("check").dead, 1);
    test.checkpoint();
    // The test's thread is the flow's too, and this is no operator's.
    counter!("calls").add(100);
    input.push([4, 5]);
    assert_eq!(counters(&test.report(), "check"), [("calls", 5)]);
    test.crash_and_restore();
    assert_eq!(counters(&test.report(), "check"), [("calls", 5)]);
    test.rescale(3);
    input.push([6]);
    assert_eq!(counters(&test.finish(), "check"), [("calls", 6)]);
}
