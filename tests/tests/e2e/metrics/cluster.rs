use jobflow::prelude::*;
use jobflow::{BreakerState, Cluster, Phase};
use jobflow_tests::{free_addresses, in_time};

use super::{Service, counters, once, runner, says};

#[test]
fn every_process_shows_what_the_others_measure() {
    in_time(|| {
        let (state, peers) = (tempfile::tempdir().unwrap(), free_addresses(2));
        let service = Service::default();
        let start = |process: usize| {
            let service = service.clone();
            let flow = move |env: &Env| {
                let service = service.clone();
                let numbers = env.source(Generator::new(200, |n| n as i64));
                let times = numbers
                    .event_time(|n| *n)
                    .out_of_order(millis(0))
                    .name("time");
                // All that is measured here is the second process's.
                let own = times.filter(move |_| process == 1);
                let ask =
                    move |_: &i64| Ok(service.ask().inspect(|()| counter!("answers").add(1))?);
                let call =
                    Call::new().breaker(Breaker::after(1).pause(millis(10)).max_pause(millis(10)));
                own.try_map_blocking(call, ask).name("ask").for_each(|_| {});
            };
            runner(&state, flow)
                .cluster(Cluster::new(&peers, process))
                .start()
                .unwrap()
        };
        let second = start(1);
        assert_eq!(second.report().flows[0].phase, Phase::Starting);
        assert!(second.report().readiness().is_err());
        once(&second, |flow| says(flow, "outage"));
        let all = [start(0), second];
        for job in &all {
            once(job, |flow| {
                says(flow, "`ask` has records in hand")
                    && flow.stalls[0].subtask == Some(1)
                    && flow.operator("ask").unwrap().breaker > Some(BreakerState::Closed)
                    && flow.chains[0].subtasks[1].blocked_seconds > 0.0
            });
        }
        service.come_up();
        for flow in all.map(|job| job.wait().flows.remove(0)) {
            let (ask, load) = (flow.operator("ask").unwrap(), flow.chains[0].subtasks[1]);
            assert!(flow.health.is_healthy && flow.latency.count > 0);
            assert_eq!(
                Vec::from_iter(ask.subtasks.iter().map(|it| it.ok)),
                [0, 100]
            );
            assert_eq!(counters(&flow, "ask"), [("answers", 100)]);
            assert!(load.process == 1 && load.busy_seconds > 0.0);
            assert!(flow.operator("time").unwrap().watermark >= Some(198));
        }
    });
}
