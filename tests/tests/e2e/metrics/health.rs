use jobflow::connector::{ConnectorError, Intake, Sink, Subtask, Writer};
use jobflow::prelude::*;
use jobflow::testing::TestJob;
use jobflow::{Phase, StallCause};
use jobflow_tests::{Blank, in_time};

use super::{Service, once, runner, says};

/// The flow is stalled, with this reason, until its service comes up.
#[track_caller]
fn check_stall(cause: StallCause, words: &'static str, end: fn(Stream<u64>, Service)) {
    in_time(move || {
        let (state, service) = (tempfile::tempdir().unwrap(), Service::default());
        let own = service.clone();
        let flow = move |env: &Env| end(env.source(Generator::endless(|n| n)), own.clone());
        let runner =
            runner(&state, flow).restart(RestartStrategy::fixed_delay(u32::MAX, millis(30)));
        let job = runner.start().unwrap();
        let flow = once(&job, |flow| says(flow, words));
        assert_eq!(flow.stalls[0].cause, cause);
        assert!(flow.stalls[0].seconds >= 0.08);
        assert!(job.pause("flow"));
        assert!(job.report().health().is_healthy);
        assert!(job.resume("flow"));
        service.come_up();
        once(&job, |flow| {
            flow.stalls.is_empty() && flow.health.is_healthy
        });
    });
}

#[test]
fn a_call_that_does_not_return_is_a_stall() {
    check_stall(
        StallCause::Overdue,
        "a call in `slow` has not returned",
        |numbers, service| {
            numbers.for_each(move |_| service.wait()).name("slow");
        },
    );
}

#[test]
fn a_record_that_waits_is_a_stall_of_its_operator() {
    check_stall(
        StallCause::NoProgress,
        "`ask` has records in hand",
        |numbers, service| {
            let asked = numbers.rebalance().try_map(move |_| Ok(service.ask()?));
            asked.name("ask").for_each(|_| {});
        },
    );
}

#[test]
fn a_slow_call_that_gets_no_answer_is_a_stall_with_one_record() {
    check_stall(
        StallCause::NoProgress,
        "`ask` has records in hand",
        |numbers, service| {
            let asked = (numbers.filter(|n| *n == 0))
                .try_map_blocking(Call::new(), move |_| Ok(service.ask()?));
            asked.name("ask").for_each(|_| {});
        },
    );
}

#[test]
fn restarting_again_and_again_is_a_stall() {
    check_stall(
        StallCause::Restarts,
        "the service is down",
        |numbers, service| {
            let asked = numbers.try_map(move |_| Ok(service.ask()?));
            asked.on_error(Directive::Escalate).for_each(|_| {});
        },
    );
}

#[test]
fn a_long_outage_is_a_stall() {
    struct Away(Service, Subtask);
    struct Remote(Service);
    impl Sink<u64> for Remote {
        type Writer = Away;
        type Commit = ();
        fn describe(&self) -> String {
            "a service".to_owned()
        }
        fn open(&self, subtask: &Subtask) -> Result<Away, ConnectorError> {
            Ok(Away(self.0.clone(), subtask.clone()))
        }
    }
    impl Writer<u64> for Away {
        type Commit = ();
        fn write(&mut self, intake: &mut Intake<'_, u64>) -> Result<(), ConnectorError> {
            match self.0.ask() {
                Ok(()) => self.1.end_outage(),
                Err(down) => self.1.report_outage(down),
            }
            intake.take();
            Ok(())
        }
    }
    check_stall(
        StallCause::Outage,
        "the service is down",
        |numbers, service| {
            numbers.sink(Remote(service));
        },
    );
}

#[test]
fn records_that_wait_on_purpose_are_no_stall() {
    in_time(|| {
        let state = tempfile::tempdir().unwrap();
        let (sender, channel) = Channel::bounded(1);
        let flow = move |env: &Env| {
            drop(
                env.source(channel.clone())
                    .batch(10, hours(1))
                    .for_each(|_| {}),
            )
        };
        let job = runner(&state, flow)
            .time_limit(millis(200))
            .start()
            .unwrap();
        sender.send(1).unwrap();
        let since = once(&job, |flow| flow.read() == 1).seconds;
        let flow = once(&job, |flow| flow.seconds > since + 0.5);
        assert_eq!(flow.operator("batch").unwrap().counts.pending, 1);
        assert_eq!((flow.phase, flow.stalls), (Phase::Running, vec![]));
        assert_eq!(job.report().readiness(), Ok(()));
        job.stop();
        assert!(job.report().readiness().is_err());
        assert!(job.wait().health().is_healthy);
    });
}

#[test]
fn a_few_bad_records_at_the_start_are_not_yet_over_budget() {
    let test = TestJob::with_flow(|env| {
        env.source(Channel::default())
            .for_each(|n: &u64| assert_eq!(*n, 0))
            .name("check");
    });
    let input = test.source::<u64>("source");
    input.push(1..100);
    assert!(test.report().health.is_healthy);
    input.push([1]);
    assert!(says(
        &test.report(),
        "100 of 100 records became dead letters in `check`"
    ));
    input.push([0; 100]);
    assert!(test.report().health.is_healthy);
}

#[test]
fn a_failed_flow_makes_its_job_unhealthy_unless_it_is_optional() {
    let run = |choose: fn(Runner<Blank>) -> Runner<Blank>| {
        let state = tempfile::tempdir().unwrap();
        let flow = |env: &Env| drop(env.from_iter([1]).for_each(|_| panic!("no")).name("check"));
        let runner = runner(&state, flow).error_budget(ErrorBudget::count(0));
        let report = in_time(move || choose(runner).run().unwrap());
        assert!(says(&report.flows[0], "error budget"));
        report.health()
    };
    let reason = run(|runner| runner).reason.unwrap();
    assert!(
        reason.starts_with("flow `flow`: it has failed in `check`"),
        "{reason}"
    );
    assert!(run(|runner| runner.optional("flow")).is_healthy);
}
