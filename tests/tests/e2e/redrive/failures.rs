//! A redrive that is cut short neither loses nor doubles.

use std::process::Stdio;

use jobflow::connector::{Boundary, ConnectorError, Intake, Sink, Subtask, Writer};
use jobflow_tests::Program;

use super::*;

/// Redriven, the number 30 fails the flow for as long as `trap` is set.
fn trapped(trap: &Arc<AtomicBool>, source: fn(&Env) -> Stream<u64>) -> impl Fn(&Env, &Rig) + use<> {
    let trap = trap.clone();
    move |env, rig| {
        let (bug, trap) = (rig.bug(), trap.clone());
        source(env)
            .try_inspect(move |&n| bug(n < 50 && n % 5 == 0))
            .inspect(move |&n| assert!(n != 30 || !trap.load(SeqCst), "the trap"))
            .on_error(Directive::Escalate)
            .sink(Files::json_lines(rig.path("out")));
    }
}

#[test]
fn a_finished_flow_that_fails_keeps_its_letters_and_its_output() {
    let (rig, trap) = (Rig::new(), Arc::new(AtomicBool::new(true)));
    let runner = || rig.runner(trapped(&trap, |env| env.from_iter(0..100)));
    run(runner());
    rig.fix();
    let failed = redrive(runner());
    assert!(failed.failure.unwrap().contains("the trap"));
    assert_eq!(
        (
            failed.resolved,
            rig.letters().len(),
            rig.numbers("out").len()
        ),
        (0, 10, 90)
    );
    trap.store(false, SeqCst);
    check(&redrive(runner()), 10, &[]);
    assert_eq!(rig.numbers("out"), up_to(100));
}

#[test]
fn a_running_flow_that_fails_restarts_without_the_letters() {
    in_time(|| {
        let (rig, trap) = (Rig::new(), Arc::new(AtomicBool::new(true)));
        let source = |env: &Env| env.source(Generator::endless(|n| n)).filter(|&n| n < 100);
        let running = rig
            .runner(trapped(&trap, source))
            .parallelism(1)
            .start()
            .unwrap();
        rig.await_letters(10);
        rig.fix();
        let failed = only(running.redrive(&Selection::new()).unwrap());
        assert!(failed.failure.unwrap().contains("the trap"));
        assert_eq!((failed.resolved, rig.letters().len()), (0, 10));
        trap.store(false, SeqCst);
        check(&only(running.redrive(&Selection::new()).unwrap()), 10, &[]);
        drop(running);
        assert_eq!(rig.numbers("out"), up_to(100));
    });
}

/// A sink that cannot commit while its flag is set.
#[derive(Clone)]
struct Brittle(Arc<AtomicBool>);

impl Sink<u64> for Brittle {
    type Commit = ();
    type Writer = Self;

    fn describe(&self) -> String {
        "brittle".to_owned()
    }

    fn open(&self, _: &Subtask) -> Result<Self, ConnectorError> {
        Ok(self.clone())
    }

    fn commit(&self, _: u64, _: Vec<()>) -> Result<(), ConnectorError> {
        match self.0.load(SeqCst) {
            true => Err("the server is down".into()),
            false => Ok(()),
        }
    }
}

impl Writer<u64> for Brittle {
    type Commit = ();

    fn write(&mut self, records: &mut Intake<'_, u64>) -> Result<(), ConnectorError> {
        records.take();
        Ok(())
    }

    fn prepare(&mut self, _: Boundary) -> Result<Option<()>, ConnectorError> {
        Ok(Some(()))
    }
}

#[test]
fn a_commit_that_was_cut_short_is_completed_and_not_repeated() {
    let (rig, is_down) = (Rig::new(), Arc::new(AtomicBool::new(false)));
    let runner = || {
        let sink = Brittle(is_down.clone());
        rig.runner(move |env, rig| {
            let bug = rig.bug();
            let numbers = env.from_iter(0..9_u64).try_inspect(move |&n| bug(n < 3));
            numbers.clone().sink(sink.clone());
            numbers.sink(Files::json_lines(rig.path("out")));
        })
    };
    run(runner());
    rig.fix();
    is_down.store(true, SeqCst);
    assert!(
        redrive(runner())
            .failure
            .unwrap()
            .contains("the server is down")
    );
    assert_eq!((rig.letters().len(), rig.numbers("out").len()), (3, 6));
    is_down.store(false, SeqCst);
    check(&redrive(runner()), 3, &[]);
    assert_eq!((rig.letters().len(), rig.numbers("out")), (0, up_to(9)));
    assert_eq!(run(runner().overwrite(true)).flows[0].resumed, None);
}

#[test]
fn kills_at_any_moment_neither_lose_nor_double() {
    const COUNT: u64 = 3000;
    let probe = Program::new(env!("CARGO_BIN_EXE_probe"));
    let settings = format!("--flow numbers --count {COUNT} --output out");
    probe
        .run(&format!("{settings} --fail-below {}", COUNT / 2))
        .exits(0);
    let mut random = fastrand::Rng::with_seed(4);
    // In each round some records pass and the others fail again. The kills come later and later,
    // until one is too late.
    for fail_below in [1000, 500, 0] {
        let mut delay = millis(1);
        while probe.letters("").len() != fail_below {
            let subtasks = random.usize(1..=3);
            let line = format!(
                "dead-letters redrive {settings} --fail-below {fail_below} --parallelism {subtasks}"
            );
            let mut child = probe.command(&line).stderr(Stdio::null()).spawn().unwrap();
            std::thread::sleep(delay);
            child.kill().unwrap();
            child.wait().unwrap();
            delay = delay.mul_f64(1.0 + random.f64() / 2.0);
            assert!(delay < PATIENCE);
        }
        let passed: Vec<u64> = (fail_below as u64..COUNT).collect();
        assert_eq!(numbers_in(&probe.path("out")), passed);
    }
}
