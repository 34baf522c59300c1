//! What a source gives, from where to where.

use jobflow::{Kind, Payload, Selection};
use rdkafka::Offset;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::Producer;
use serde_json::Value;

use super::topic::fresh_name;
use super::*;

#[track_caller]
fn check(
    source: impl Fn() -> Kafka<u64> + Send + Sync + 'static,
    expected: impl IntoIterator<Item = u64>,
) {
    let ran = run(2, move |env| env.source(source()));
    assert_eq!(
        ran.report.outcome,
        Outcome::Finished,
        "{:#?}",
        ran.report.flows[0].failure
    );
    assert_eq!(ran.sorted(), Vec::from_iter(expected));
}

#[test]
fn a_value_that_does_not_decode_costs_only_itself() {
    with_broker(|| {
        let topic = Topic::new(1);
        topic.send_numbers(0..49);
        topic.send([topic.record().payload(b"\xFF\xFE\x00")]);
        topic.send_numbers(50..100);
        let ran = run(2, move |env| env.source(topic.numbers().end_at_latest()));
        assert_eq!(ran.output, Vec::from_iter((0..100).filter(|&n| n != 49)));
        assert!(ran.report.flows[0].restarts.is_empty());
        let letter = ran.only_letter();
        assert_eq!(letter.record, Payload::Bytes(vec![0xFF, 0xFE, 0]));
        assert_eq!(letter.failure.kind, Kind::Decode);
        let origin = letter.origin.as_ref().unwrap().to_string();
        assert_eq!(origin, format!("{}[0] at offset 49", topic.name));
    });
}

#[test]
fn a_tombstone_is_no_error_and_differs_from_empty_bytes() {
    with_broker(|| {
        let topic = Topic::new(1);
        let (key, value) = ("trace", Some("1f"));
        let headers = OwnedHeaders::new().insert(Header { key, value });
        topic.send([
            topic.record().key(b"gone"),
            topic.record().payload(b"").headers(headers).timestamp(77),
        ]);
        let bytes = move || Kafka::bytes(brokers(), topic.name).end_at_latest();
        let ran = run(1, move |env| env.source(bytes().messages()));
        let [tombstone, empty] = &ran.output[..] else {
            panic!("{:?}", ran.output);
        };
        assert_eq!(
            (tombstone.key_text(), &tombstone.value),
            (Some("gone"), &None)
        );
        assert_eq!((&empty.key, &empty.value), (&None, &Some(vec![])));
        assert_eq!(empty.header("trace"), Some(&b"1f"[..]));
        assert_eq!(
            (&*empty.topic, empty.offset, empty.timestamp),
            (topic.name, 1, Some(77))
        );

        let ran = run(1, move |env| env.source(bytes()).name("in"));
        assert_eq!(ran.output, [Vec::<u8>::new()]);
        let counts = ran.counts("in");
        assert_eq!((counts.input, counts.filtered, counts.dead), (2, 1, 0));
    });
}

#[test]
fn a_stored_message_keeps_null_apart_from_a_tombstone() {
    for message in [KafkaMessage::new(Value::Null), KafkaMessage::tombstone("k")] {
        let stored = serde_json::to_string(&message).unwrap();
        assert_eq!(
            serde_json::from_str::<KafkaMessage<Value>>(&stored).unwrap(),
            message
        );
    }
}

#[test]
fn it_starts_and_ends_where_it_is_told_to() {
    with_broker(|| {
        let (topic, other, group) = (Topic::new(3), Topic::new(1), fresh_name());
        topic.send_numbers(0..30);
        other.send_numbers(30..35);
        topic.commit_for(group, 8);
        let all = move || topic.numbers().end_at_latest();
        check(all, 0..30);
        check(move || all().start_at_latest(), []);
        check(move || all().start_at_time(11_i64), 10..30);
        check(move || all().start_at_time(30_i64), [29]);
        check(
            move || all().start_at_time(6_i64).end_at_time(21_i64),
            5..20,
        );
        check(
            move || {
                all()
                    .and_topic(other.name)
                    .group(group)
                    .start_at_committed()
            },
            24..35,
        );
        assert_eq!(topic.offsets_of(group), [Offset::Offset(10); 3]);
    });
}

#[test]
fn only_what_is_committed_is_read_and_markers_hold_up_no_end() {
    with_broker(|| {
        let (topic, group) = (Topic::new(1), fresh_name());
        topic.begin_with(0..5).commit_transaction(PATIENCE).unwrap();
        topic.begin_with(5..10).abort_transaction(PATIENCE).unwrap();
        wait_until(|| topic.end() == 12);
        let open = topic.begin_with(10..15);
        check(move || topic.numbers().end_at_latest(), 0..5);

        let site = Site::new();
        let (runner, output) = site.reader(move || topic.numbers().group(group));
        let running = runner.start().unwrap();
        expect(&output, 0..5);
        open.commit_transaction(PATIENCE).unwrap();
        expect(&output, 10..15);
        // Past the last marker, or the group would always lag by one.
        wait_until(|| topic.offsets_of(group) == [Offset::Offset(18)]);
        stop(running);
    });
}

#[test]
fn a_compacted_topic_is_read_to_its_end() {
    with_broker(|| {
        let settings = [
            ("cleanup.policy", "compact"),
            ("segment.ms", "1"),
            ("min.cleanable.dirty.ratio", "0"),
        ];
        let topic = Topic::create(fresh_name(), 1, &settings);
        for (time, key, value) in [
            (10, b"a", b"1"),
            (20, b"b", b"2"),
            (30, b"b", b"3"),
            (40, b"c", b"4"),
        ] {
            topic.send([topic.record().key(key).payload(value).timestamp(time)]);
        }
        wait_until(|| topic.values::<u64>(0) == [1, 3, 4]);
        check(move || topic.numbers().end_at_latest(), [1, 3, 4]);
        check(move || topic.numbers().end_at_time(30_i64), [1]);
    });
}

#[test]
fn a_lookup_waits_until_the_table_has_the_whole_topic() {
    with_broker(|| {
        let topic = Topic::new(3);
        topic.send_numbers(0..3000);
        let ran = run(2, move |env| {
            let table = env.source(topic.numbers()).table(|&n| n);
            env.from_iter([0_u64, 2998, 2999, 3000])
                .lookup(&table, |n, rows| rows.get(n).is_some())
        });
        assert_eq!(
            ran.sorted(),
            [(0, true), (2998, true), (2999, true), (3000, false)]
        );
    });
}

#[test]
fn each_partition_has_a_watermark_and_scouts_hold_none_back() {
    with_broker(|| {
        let topic = Topic::new(2);
        topic.send_numbers((0..400).step_by(2));
        let (site, output) = (Site::new(), Collect::new());
        let sink = output.clone();
        let runner = site.runner(move |env| {
            env.source(topic.numbers())
                .event_time(|&n| n as i64)
                .out_of_order(millis(0))
                .window(Tumbling::of(millis(100)))
                .count()
                .map(|counted| counted.value)
                .sink(sink.clone());
        });
        let running = runner.parallelism(3).start().unwrap();
        wait_until(|| running.report().flows[0].read() == 200);
        topic.send_numbers((1..400).step_by(2));
        expect(&output, [100; 3]);
        assert_eq!(stop(running).dead(), 0);
    });
}

#[test]
fn a_letter_is_decoded_again_with_its_key() {
    with_broker(|| {
        let topic = Topic::new(1);
        topic.send([
            topic.record().key(b"a").payload(b"1"),
            topic.record().key(b"b").payload(b"x"),
        ]);
        let source = move |radix| {
            let decode =
                move |bytes: &[u8]| Ok(u64::from_str_radix(str::from_utf8(bytes)?, radix)?);
            Kafka::decode_with(brokers(), topic.name, decode).end_at_latest()
        };
        let site = Site::new();
        assert_eq!(site.reader(move || source(10)).0.run().unwrap().dead(), 1);
        let (fixed, output) = site.reader(move || source(36));
        assert_eq!(fixed.redrive(&Selection::new()).unwrap()[0].resolved, 1);
        assert_eq!(output.take(), [33]);

        let site = Site::new();
        assert_eq!(
            site.reader(move || source(10).messages())
                .0
                .run()
                .unwrap()
                .dead(),
            1
        );
        let (fixed, output) = site.reader(move || source(36).messages());
        assert_eq!(fixed.redrive(&Selection::new()).unwrap()[0].resolved, 1);
        let message = output.take().remove(0);
        assert_eq!((message.key_text(), message.value), (Some("b"), Some(33)));
    });
}
