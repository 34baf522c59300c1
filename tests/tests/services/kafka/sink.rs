//! What a sink writes, what it rejects, and that it writes once.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use jobflow::Kind;
use jobflow::connector::{Boundary, ConnectorError, Intake, Sink, Subtask, Writer};
use rdkafka::Message;
use rdkafka::message::Headers;

use super::topic::fresh_name;
use super::*;

/// Writes the records, and gives the letters.
#[track_caller]
fn write<T: Record + Clone + Sync>(
    records: Vec<T>,
    sink: impl Fn() -> Kafka<T> + Send + Sync + 'static,
) -> Vec<DeadLetter> {
    let site = Site::new();
    let runner = site.runner(move |env| drop(env.from_iter(records.clone()).sink(sink())));
    let report = runner.parallelism(1).run().unwrap();
    assert_eq!(
        report.outcome,
        Outcome::Finished,
        "{:#?}",
        report.flows[0].failure
    );
    letters(&report)
}

#[test]
fn keys_go_to_the_partitions_that_the_java_client_chooses() {
    with_broker(|| {
        // The hashes of these keys in the Java client.
        let hashes = [
            ("21", -973_932_308_i32),
            ("foobar", -790_332_482),
            ("abc", 479_470_107),
        ];
        let topic = Topic::new(7);
        let keys = Vec::from_iter(hashes.map(|(key, _)| key.to_owned()));
        write(keys, move || {
            let sink = Kafka::text(brokers(), topic.name).key(String::clone);
            sink.header("length", |text| text.len().to_string())
        });
        let messages = topic.messages(3);
        for (key, hash) in hashes {
            let message = messages
                .iter()
                .find(|it| it.key() == Some(key.as_bytes()))
                .unwrap();
            assert_eq!(message.partition(), (hash & i32::MAX) % 7);
            assert_eq!(message.payload(), Some(key.as_bytes()));
            let header = message.headers().unwrap().get(0);
            assert_eq!(
                (header.key, header.value),
                ("length", Some(key.len().to_string().as_bytes()))
            );
        }
    });
}

#[test]
fn whole_messages_are_written_as_they_are() {
    with_broker(|| {
        let topic = Topic::new(1);
        let mut messages = vec![
            KafkaMessage::new(vec![])
                .with_key("")
                .with_header("a", "1")
                .with_header("a", ""),
            KafkaMessage::tombstone("gone"),
        ];
        messages[1].headers.push(("bare".to_owned(), None));
        for (offset, message) in (0..).zip(&mut messages) {
            (message.topic, message.offset) = (topic.name.to_owned(), offset);
            message.timestamp = Some(1000 + offset);
        }
        let kafka = move || Kafka::bytes(brokers(), topic.name).messages();
        write(messages.clone(), kafka);
        topic.messages(2);
        assert_eq!(
            run(1, move |env| env.source(kafka().end_at_latest())).output,
            messages
        );
    });
}

#[test]
fn a_record_over_the_limit_is_a_letter_with_no_retries() {
    with_broker(|| {
        let texts = |lengths: [usize; 3]| Vec::from(lengths.map(|length| "x".repeat(length)));
        let lengths = |topic: Topic, count| {
            Vec::from_iter(
                topic
                    .messages(count)
                    .iter()
                    .map(|it| it.payload().unwrap().len()),
            )
        };
        let topic = Topic::new(1);
        let letters = write(texts([1, 2_000_000, 3]), move || {
            Kafka::text(brokers(), topic.name)
        });
        assert_eq!(lengths(topic, 2), [1, 3]);
        let [letter] = &letters[..] else {
            panic!("{} letters", letters.len());
        };
        assert_eq!((letter.failure.kind, letter.attempts), (Kind::TooLarge, 1));
        assert_has(&letter.failure.error, &[topic.name, "1048588"]);

        // The topic's own limit counts, for one message and for a batch.
        for (limit, sizes) in [("3000000", [1, 2_000_000, 3]), ("2000", [1903, 900, 1000])] {
            let topic = Topic::create(fresh_name(), 1, &[("max.message.bytes", limit)]);
            assert_eq!(
                write(texts(sizes), move || Kafka::text(brokers(), topic.name)),
                []
            );
            assert_eq!(lengths(topic, 3), sizes);
        }
    });
}

#[test]
fn a_message_that_the_topic_refuses_costs_only_itself() {
    with_broker(|| {
        let topic = Topic::create(fresh_name(), 1, &[("cleanup.policy", "compact")]);
        let keyed = |n: u64| KafkaMessage::new(n).with_key(n.to_string());
        let mut messages = Vec::from_iter((0..3000).map(keyed));
        messages[1].key = None;
        messages[2500].timestamp = Some(i64::MAX / 2);
        let letters = write(messages, move || topic.numbers().messages());
        let expected = Vec::from_iter((0..3000).filter(|n| ![1, 2500].contains(n)));
        assert_eq!(topic.values::<u64>(2998), expected);
        assert_eq!(letters.len(), 2);
        assert_has(&letters[0].failure.error, &["needs a key"]);
        assert_has(&letters[1].failure.error, &["further from the present"]);
    });
}

#[test]
fn a_message_that_only_the_broker_refuses_is_a_letter() {
    with_broker(|| {
        let (site, topic) = (Site::new(), Topic::new(1));
        let (sender, channel) = Channel::bounded(1);
        let sink =
            move |env: &Env| drop(env.source(channel.clone()).sink(topic.numbers().messages()));
        let running = site.runner(sink).checkpoint_interval(None).start().unwrap();
        sender.send(KafkaMessage::new(1)).unwrap();
        wait_until(|| topic.end() == 1);
        topic.set("message.timestamp.before.max.ms", "3600000");
        let mut old = KafkaMessage::new(2);
        old.timestamp = Some(1);
        sender.send(old).unwrap();
        wait_until(|| running.report().dead() == 1);
        sender.send(KafkaMessage::new(3)).unwrap();
        drop(sender);
        assert_has(
            &letters(&running.wait())[0].failure.error,
            &["Kafka refuses"],
        );
        assert_eq!(topic.values::<u64>(2), [1, 3]);
    });
}

#[test]
fn dead_letters_go_to_a_topic() {
    with_broker(|| {
        let (input, dead) = (Topic::new(1), Topic::new(1));
        input.send([b"1", b"?"].map(|value| input.record().payload(value)));
        let site = Site::new();
        let runner = site.runner(move |env| {
            env.source(input.numbers().end_at_latest())
                .sink(Collect::new());
            env.dead_letters()
                .sink(dead.json::<DeadLetter>().key(|letter| letter.id.clone()));
        });
        let stored = letters(&runner.run().unwrap());
        assert_eq!(stored.len(), 1);
        assert_eq!(dead.values::<DeadLetter>(1), stored);
    });
}

#[test]
fn only_at_least_once_shows_records_before_a_checkpoint() {
    with_broker(|| {
        let (input, exact, quick) = (Topic::new(2), Topic::new(1), Topic::new(1));
        input.send_numbers(0..10);
        let site = Site::new();
        let runner = site.runner(move |env| {
            let numbers = env.source(input.numbers());
            numbers.clone().sink(exact.numbers());
            numbers.sink(quick.numbers().at_least_once());
        });
        let running = runner.checkpoint_interval(None).start().unwrap();
        assert_eq!(sorted(quick.values::<u64>(10)), Vec::from_iter(0..10));
        wait_until(|| exact.end() == 10);
        assert!(exact.messages(0).is_empty());
        stop(running);
        assert_eq!(sorted(exact.values::<u64>(10)), Vec::from_iter(0..10));
    });
}

/// A sink that commits before Kafka's does, and calls this the first time that it has had records.
#[derive(Clone)]
struct Before(
    Arc<dyn Fn() -> Result<(), ConnectorError> + Send + Sync>,
    Arc<AtomicBool>,
);

struct HasRecords(bool);

impl Sink<u64> for Before {
    type Commit = ();
    type Writer = HasRecords;

    fn describe(&self) -> String {
        "before".to_owned()
    }

    fn open(&self, _: &Subtask) -> Result<HasRecords, ConnectorError> {
        Ok(HasRecords(false))
    }

    fn commit(&self, _: u64, prepared: Vec<()>) -> Result<(), ConnectorError> {
        match !prepared.is_empty() && !self.1.swap(true, SeqCst) {
            true => (self.0)(),
            false => Ok(()),
        }
    }
}

impl Writer<u64> for HasRecords {
    type Commit = ();

    fn write(&mut self, records: &mut Intake<'_, u64>) -> Result<(), ConnectorError> {
        self.0 |= !records.take().is_empty();
        Ok(())
    }

    fn prepare(&mut self, _: Boundary) -> Result<Option<()>, ConnectorError> {
        Ok(std::mem::take(&mut self.0).then_some(()))
    }
}

/// The broker aborts the transaction after the checkpoint is stored and before its commit.
fn outlast_an_abort(dies: bool) {
    let (site, topic) = (Site::new(), Topic::new(1));
    let wait_for_abort = move || {
        // The records, and then the broker's marker.
        wait_until(|| topic.end() > 100);
        assert!(topic.messages(0).is_empty());
        if dies { Err("a crash".into()) } else { Ok(()) }
    };
    let before = Before(Arc::new(wait_for_abort), Arc::default());
    let runner = || {
        let before = before.clone();
        let runner = site.runner(move |env| {
            let hasty = KafkaBrokers::new(brokers()).property("transaction.timeout.ms", "1500");
            let numbers = env.from_iter(0..100_u64);
            numbers.clone().sink(before.clone());
            numbers.sink(Kafka::json::<u64>(hasty, topic.name));
        });
        runner.parallelism(1).checkpoint_interval(None)
    };
    if dies {
        assert_has(&failure(runner().start().unwrap()), &["a crash"]);
    }
    let report = runner().run().unwrap();
    assert_eq!(
        report.outcome,
        Outcome::Finished,
        "{:#?}",
        report.flows[0].failure
    );
    assert_eq!(report.flows[0].resumed.is_some(), dies);
    assert_eq!(topic.values::<u64>(100), Vec::from_iter(0..100));
    assert!(topic.end() > 200, "they were not written again");
}

#[test]
fn a_crash_between_checkpoint_and_commit_writes_the_records_once() {
    with_broker(|| outlast_an_abort(true));
}

#[test]
fn a_transaction_that_times_out_is_written_again() {
    with_broker(|| outlast_an_abort(false));
}

#[test]
fn a_resumed_run_does_not_repeat_what_was_committed() {
    with_broker(|| {
        let (site, input, output) = (Site::new(), Topic::new(2), Topic::new(1));
        for below in [10, 20] {
            input.send_numbers(below - 10..below);
            let runner =
                site.runner(move |env| drop(env.source(input.numbers()).sink(output.numbers())));
            let running = runner.checkpoint_interval(None).start().unwrap();
            wait_until(|| running.report().flows[0].read() == below);
            stop(running);
        }
        assert_eq!(sorted(output.values::<u64>(20)), Vec::from_iter(0..20));
    });
}
