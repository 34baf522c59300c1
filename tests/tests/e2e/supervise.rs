//! `run --supervise` and the watchdog, with processes that really die.
#![cfg(unix)]

use std::fs::{self, File};
use std::process::Child;
use std::sync::Mutex;
use std::sync::mpsc::channel;
use std::thread;

use jobflow::prelude::*;
use jobflow_tests::{Blank, Exited, Program, in_time, wait_until};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

const KEYS: u64 = 7;
const STEPS: u64 = 3000;

fn plain(count: u64) -> Vec<Value> {
    (0..count).map(|n| json!({"key": n % KEYS})).collect()
}

fn step(place: &str, deed: &str) -> Value {
    // The further entries come in another order in each process.
    json!({"key": 0, "plan": {place: deed, "a": "1", "b": "2", "c": "3"}})
}

fn lines(steps: &[Value]) -> String {
    steps.iter().map(|step| format!("{step}\n")).collect()
}

/// The program, with `special` steps spread among `count` plain ones.
fn fragile(count: u64, special: &[Value]) -> Program {
    let program = Program::new(env!("CARGO_BIN_EXE_fragile"));
    let mut steps = plain(count);
    for (index, step) in special.iter().enumerate() {
        steps.insert(
            count as usize * (index + 1) / (special.len() + 1),
            step.clone(),
        );
    }
    program.write("in.jsonl", lines(&steps));
    program
}

/// The output of an unsupervised run over the plain steps, and `more` of key 0.
fn clean_output(count: u64, more: usize) -> Vec<String> {
    let program = fragile(count, &vec![json!({"key": 0}); more]);
    program.run("").exits(0);
    program.output("out")
}

/// The operator, error and record of each letter, sorted. All are of kind `crash`.
fn crashes(program: &Program) -> Vec<(String, String, Value)> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut crashes = Vec::new();
    for letter in program.letters("") {
        assert_eq!(letter["kind"], "crash", "{letter}");
        let (operator, error) = (text(&letter["operator"]), text(&letter["error"]));
        crashes.push((operator, error, letter["record"].clone()));
    }
    crashes.sort_by_key(|(operator, error, _)| (operator.clone(), error.clone()));
    crashes
}

fn report(program: &Program) -> Value {
    serde_json::from_slice(&fs::read(program.path("report.json")).unwrap()).unwrap()
}

/// A run in the background, with its stderr in a file.
struct Started<'a>(&'a Program, Child);

impl<'a> Started<'a> {
    fn new(program: &'a Program, arguments: &str) -> Self {
        let stderr = File::create(program.path("stderr")).unwrap();
        let child = program.command(arguments).stderr(stderr).spawn().unwrap();
        Started(program, child)
    }

    /// Waits for the next process to come to the gate.
    fn arrival(&self) -> Pid {
        let path = self.0.path("arrived");
        wait_until(|| path.exists());
        let id = fs::read_to_string(&path).unwrap().parse().unwrap();
        fs::remove_file(path).unwrap();
        Pid::from_raw(id).unwrap()
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.1), signal).unwrap();
    }

    fn stderr(&self) -> String {
        fs::read_to_string(self.0.path("stderr")).unwrap()
    }

    fn open_gate(mut self) -> Exited {
        self.0.write("open", "");
        wait_until(|| self.1.try_wait().unwrap().is_some());
        Exited {
            code: self.1.wait().unwrap().code(),
            stdout: String::new(),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Started<'_> {
    fn drop(&mut self) {
        let _ = self.1.kill();
        let _ = self.1.wait();
    }
}

const ABORTED: &str =
    "the process died of SIGABRT (an abort, a stack overflow or a failed allocation)";

fn crash(operator: &str, error: &str, record: &Value) -> (String, String, Value) {
    (operator.into(), error.into(), json!({"value": record}))
}

fn check_three_culprits(flags: &str) {
    let [overflow, abort, endless] = [
        step("first", "overflow"),
        step("keyed", "abort"),
        step("first", "loop"),
    ];
    let program = fragile(STEPS, &[overflow.clone(), abort.clone(), endless.clone()]);
    let flags = format!("--supervise --first-limit 1s --report report.json {flags}");
    let ran = program.run(&flags).exits(0);
    ran.tells(&["in: `first` of flow `steps`, at tests/src/bin/fragile.rs:"]);
    let expected = [
        crash("first", "a call did not return within 1s", &endless),
        crash("first", ABORTED, &overflow),
        crash("keyed", ABORTED, &abort),
    ];
    assert_eq!(crashes(&program), expected);
    assert_eq!(program.output("out"), clean_output(STEPS, 0));

    let report = report(&program);
    let flows = report["flows"].as_array().unwrap().iter();
    let operators = flows.flat_map(|flow| flow["operators"].as_array().unwrap());
    let first = operators.clone().find(|o| o["name"] == "first").unwrap();
    assert_eq!([&first["in"], &first["dead"]], [STEPS + 3, 2]);
    assert!(operators.into_iter().all(|o| o["pending"] == 0));
}

#[test]
fn an_overflow_an_abort_and_a_loop_cost_three_records() {
    check_three_culprits("--parallelism 1 --fresh");
}

#[test]
fn they_do_so_in_parallel_and_among_checkpoints() {
    check_three_culprits("--parallelism 3 --checkpoint-interval 5ms --fresh");
}

#[test]
fn a_decoder_a_timer_and_a_kill_are_traced_too() {
    let (decode, kill) = (step("decode", "abort"), step("first", "kill"));
    let program = fragile(100, &[decode.clone(), kill.clone(), step("timer", "abort")]);
    program.run("--supervise --parallelism 2").exits(0);
    let killed = "the process died of SIGKILL (it ran out of memory, or was killed)";
    let expected = [
        crash("first", killed, &kill),
        crash(
            "keyed",
            ABORTED,
            &json!({"key": 0, "time": 5, "clock": "event"}),
        ),
        (
            "read".into(),
            ABORTED.into(),
            json!({"text": decode.to_string()}),
        ),
    ];
    assert_eq!(crashes(&program), expected);
    assert_eq!(program.output("out"), clean_output(100, 1));
}

#[test]
fn of_equal_records_only_the_one_that_meets_the_fatal_state_is_blamed() {
    let fourth = step("at 4", "abort");
    let program = fragile(0, &[]);
    let mut steps = vec![fourth.clone(); 4];
    steps.extend([json!({"key": 0}), fourth.clone()]);
    program.write("in.jsonl", lines(&steps));
    program.run("--supervise --parallelism 1").exits(0);
    assert_eq!(crashes(&program), [crash("keyed", ABORTED, &fourth)]);
    assert_eq!(program.output("out"), clean_output(0, 5));
}

#[test]
fn full_speed_returns_after_the_culprit() {
    // Slow steps give checkpoints their time. A careful process would be caught at the second abort.
    let mut steps = vec![step("first", "abort")];
    steps.extend(vec![step("first", "dawdle"); 50]);
    steps.push(step("keyed", "abort"));
    let program = fragile(0, &[]);
    program.write("in.jsonl", lines(&steps));
    let ran = program.run("--supervise --parallelism 1 --checkpoint-interval 5ms");
    let round = [
        "one record at a time",
        "the same record",
        "found the record",
    ];
    ran.exits(0).tells(&[round, round].concat());
}

#[test]
fn kills_from_outside_blame_no_record() {
    let program = fragile(STEPS, &[step("first", "gate")]);
    let started = Started::new(&program, "--supervise --parallelism 2");
    // The last finds the process careful, and in the call of that record.
    for _ in 0..3 {
        kill_process(started.arrival(), Signal::KILL).unwrap();
    }
    started.arrival();
    let ran = started.open_gate().exits(0);
    ran.tells(&["died of SIGKILL", "from the last checkpoint"]);
    assert_eq!(crashes(&program), []);
    assert_eq!(program.output("out"), clean_output(STEPS, 1));
}

#[test]
fn the_strategy_gives_up_where_no_record_is_to_blame() {
    let program = fragile(0, &[]);
    program.write("doomed", "");
    let ran = program.run("--supervise --flow doomed").exits(1);
    assert_eq!(ran.stderr.matches("restarting in").count(), 3);
    ran.tells(&[
        "error: the process died of SIGABRT",
        "in: `make` of flow `doomed`",
        "the restart strategy has given up",
    ]);
}

#[test]
fn a_pipe_is_not_restarted() {
    let program = fragile(0, &[]);
    let mut piped = program.command("--supervise --input -");
    let ran = Exited::of(&mut piped, &lines(&[step("first", "abort")]));
    let ran = ran.exits(1).omits("restarting");
    ran.tells(&["cannot be restarted: flow `steps` reads an input that cannot be read again"]);
}

#[test]
fn a_child_that_exits_by_itself_gives_its_code() {
    let program = fragile(10, &[step("first", "exit")]);
    program.run("--supervise").exits(7).omits("restarting");
    assert!(!program.path(".jobflow/fragile/doomed/supervisor").exists());
    program.run("--supervise --input missing --fresh").exits(2);
}

#[test]
fn signals_stop_the_child_in_order() {
    for signal in [Signal::TERM, Signal::INT] {
        let program = fragile(STEPS, &[step("first", "gate")]);
        let started = Started::new(&program, "--supervise --parallelism 1");
        started.arrival();
        started.signal(signal);
        wait_until(|| started.stderr().contains("Stopping"));
        started.open_gate().exits(4).tells(&["Stopped steps"]);
        program.run("--supervise").exits(0).tells(&["Resuming"]);
        assert_eq!(program.output("out"), clean_output(STEPS, 1));
    }
}

#[test]
fn the_child_does_not_outlive_its_supervisor() {
    let program = fragile(10, &[step("first", "gate")]);
    let started = Started::new(&program, "--supervise");
    started.arrival();
    assert!(program.path(".jobflow/fragile/doomed/supervisor").exists());
    program.run("--supervise").exits(2);
    let lock = File::open(program.path(".jobflow/fragile/steps/lock")).unwrap();
    assert!(lock.try_lock().is_err());
    started.signal(Signal::KILL);
    wait_until(|| lock.try_lock().is_ok());
}

#[test]
fn the_watchdog_names_the_closure_once_without_a_supervisor() {
    let program = fragile(10, &[step("first", "gate")]);
    let started = Started::new(&program, "--time-limit 200ms");
    let warning = "a call in `first` of flow `steps` has not returned within 200ms";
    wait_until(|| started.stderr().contains(warning));
    let ran = started.open_gate().exits(0);
    assert_eq!(ran.stderr.matches(warning).count(), 1);
    ran.tells(&[warning, "--> tests/src/bin/fragile.rs:"]);
    assert_eq!(crashes(&program), []);
}

#[test]
fn the_watchdog_tells_a_hang_from_a_batch_of_slow_records() {
    let (release, held) = channel::<()>();
    let held: &Mutex<_> = Box::leak(Box::new(Mutex::new(held)));
    let state = tempfile::tempdir().unwrap();
    let runner = Runner::new(Blank).with_flow("flow", move |env, _| {
        env.from_iter([250])
            .try_flat_map(|&count| Ok::<_, Failure>(0..count))
            .try_inspect(|_| {
                thread::sleep(millis(10));
                Ok::<_, Failure>(())
            })
            .name("slow")
            .try_for_each(move |&n| match n {
                249 => held.lock().unwrap().recv().map_err(Failure::from),
                _ => Ok(()),
            })
            .name("stuck");
    });
    let runner = runner
        .time_limit(secs(1))
        .parallelism(1)
        .state(state.path());
    let report = in_time(move || {
        let running = runner.start().unwrap();
        wait_until(|| !running.report().flows[0].overdue.is_empty());
        release.send(()).unwrap();
        running.wait()
    });
    let overdue = report.flows[0].overdue.iter();
    let named: Vec<_> = overdue.map(|o| (&*o.operator, &*o.site.file)).collect();
    assert_eq!(named, [("stuck", file!())]);
    assert_eq!(report.outcome, Outcome::Finished);
}
