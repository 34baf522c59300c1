//! The example `takings` is killed again and again, and each server is restarted under it.
//!
//! JOBFLOW_KILLS sets how often. The servers' own clients judge the result.

use std::process::{Child, Command, Stdio};
use std::{env, fs, thread};

use fastrand::Rng;
use jobflow_tests::{POSTGRES, Program};
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::topic::{config, fresh_name};
use super::*;

const SHOPS: [&str; 3] = ["north", "east", "west"];
const PARTITIONS: i32 = 3;

/// Sells, and keeps the results that are due as `psql` prints them.
struct Till {
    producer: ThreadedProducer<DefaultProducerContext>,
    topic: Topic,
    minute: i64,
    expected: Vec<String>,
    rng: Rng,
}

impl Till {
    /// Each shop sells once in each partition. That closes the minute before.
    fn sell_for_a_minute(&mut self) {
        let start = self.minute * 60_000;
        for shop in SHOPS {
            let mut total = 0;
            for partition in 0..PARTITIONS {
                let (cents, time) = (self.rng.i64(1..10_000), start + self.rng.i64(6_000..60_000));
                let sale = json!({"shop": shop, "cents": cents, "time": time}).to_string();
                let record = self.topic.record().partition(partition);
                self.send(record.payload(sale.as_bytes()));
                total += cents;
            }
            self.expected
                .push(format!("{shop}|{start}|{PARTITIONS}|{total}"));
        }
        self.minute += 1;
    }

    fn send(&self, record: BaseRecord<'_, [u8], [u8]>) {
        self.producer
            .send(record)
            .map_err(|(error, _)| error)
            .unwrap();
    }
}

/// It is killed when this is dropped.
struct Process<'a> {
    child: Child,
    program: &'a Program,
}

impl Process<'_> {
    fn checkpoint(&self) -> u64 {
        let files = fs::read_dir(self.program.path("state/takings/by_minute/checkpoints"));
        let number = |file: fs::DirEntry| {
            let name = file.file_name().into_string().ok()?;
            name.strip_suffix(".checkpoint")?
                .split('.')
                .next()?
                .parse()
                .ok()
        };
        let files = files.into_iter().flatten().flatten();
        files.filter_map(number).max().unwrap_or(0)
    }

    fn log(&self) -> String {
        fs::read_to_string(self.program.path("log")).unwrap()
    }

    #[track_caller]
    fn check_alive(&mut self) {
        assert_eq!(self.child.try_wait().unwrap(), None, "{}", self.log());
    }

    /// Returns as soon as the last of them is stored, which is before its commit.
    fn await_checkpoints(&mut self, count: u64, till: &mut Till) {
        let wanted = self.checkpoint() + count;
        wait_until(|| {
            self.check_alive();
            if till.rng.u8(..4) == 0 {
                till.sell_for_a_minute();
            }
            self.checkpoint() >= wanted
        });
    }
}

impl Drop for Process<'_> {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

fn lines_of(command: &mut Command) -> Vec<String> {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let text = String::from_utf8(output.stdout).unwrap();
    sorted(text.lines().map(String::from).collect())
}

fn psql(statement: &str) -> Vec<String> {
    lines_of(POSTGRES.script().args(["psql", "--command", statement]))
}

#[track_caller]
fn assert_same(found: &[String], expected: &[String]) {
    let first = iter::zip(found, expected).find(|(found, expected)| found != expected);
    assert_eq!((found.len(), first), (expected.len(), None));
}

#[test]
fn both_servers_get_every_result_once() {
    let kills: u64 = env::var("JOBFLOW_KILLS").map_or(5, |kills| kills.parse().unwrap());
    let (mut kafka, mut postgres) = (KAFKA.sole(), POSTGRES.sole());
    let database = POSTGRES.setting("url");
    let name: &str = fresh_name().replace('-', "_").leak();
    let (input, output) = (Topic::new(PARTITIONS), Topic::create(name, PARTITIONS, &[]));
    psql(&format!(
        "CREATE TABLE {name} (shop text, minute bigint, sales bigint, cents bigint)"
    ));
    let mut till = Till {
        producer: config().set("enable.idempotence", "true").create().unwrap(),
        topic: input,
        minute: 0,
        expected: Vec::new(),
        rng: Rng::with_seed(kills),
    };
    let program = Program::new(env!("CARGO_BIN_EXE_all-examples")).job("takings");
    let start = |parallelism: u64| {
        let mut command = program.command(&format!(
            "run --brokers {} --input {} --output {name} --database {database} --state state \
             --parallelism {parallelism} --checkpoint-interval 20ms",
            brokers(),
            input.name,
        ));
        let log = fs::File::create(program.path("log")).unwrap();
        Process {
            child: command.stdout(Stdio::null()).stderr(log).spawn().unwrap(),
            program: &program,
        }
    };

    let mut rng = Rng::with_seed(kills);
    for kill in 0..kills {
        let mut process = start(1 + kill % 4);
        let server = [(kills / 3, &mut kafka), (2 * kills / 3, &mut postgres)];
        if let Some((_, server)) = server.into_iter().find(|(at, _)| *at == kill) {
            process.await_checkpoints(3, &mut till);
            server.stop();
            (0..20).for_each(|_| till.sell_for_a_minute());
            server.start();
            process.await_checkpoints(3, &mut till);
        } else if kill % 5 == 3 {
            // While it recovers.
            thread::sleep(millis(rng.u64(..800)));
        } else {
            process.await_checkpoints(rng.u64(1..4), &mut till);
            thread::sleep(millis(rng.u64(..3) * rng.u64(..20)));
        }
        process.check_alive();
    }

    let mut process = start(2);
    let expected = sorted(till.expected.clone());
    till.sell_for_a_minute();
    output.messages(expected.len());
    kill_process(Pid::from_child(&process.child), Signal::TERM).unwrap();
    wait_until(|| process.child.try_wait().unwrap().is_some());
    assert!(process.child.wait().unwrap().success(), "{}", process.log());
    assert_eq!(program.letters("--state state"), [Value::Null; 0]);
    assert_same(&psql(&format!("SELECT * FROM {name}")), &expected);

    // A consumer that has seen the end of each partition has seen any duplicate.
    (0..PARTITIONS).for_each(|at| till.send(output.record().partition(at).payload(b"end")));
    till.producer.flush(PATIENCE).unwrap();
    let mut lines = lines_of(KAFKA.script().args([
        "consume",
        &format!("--topic={name}"),
        "--from-beginning",
        "--isolation-level=read_committed",
        &format!("--max-messages={}", expected.len() + PARTITIONS as usize),
        "--timeout-ms=30000",
    ]));
    lines.retain(|line| line != "end");
    let as_row = |line: &String| {
        let result: Value = serde_json::from_str(line).unwrap();
        let [shop, minute, sales, cents] =
            ["shop", "minute", "sales", "cents"].map(|it| &result[it]);
        format!("{}|{minute}|{sales}|{cents}", shop.as_str().unwrap())
    };
    assert_same(&sorted(lines.iter().map(as_row).collect()), &expected);
    println!("{} results after {kills} kills", expected.len());
}
