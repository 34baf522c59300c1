//! Topics that change while a flow runs, or while it is stopped.

use rdkafka::Offset;

use super::topic::fresh_name;
use super::*;

/// Runs until it has read these, and stops.
#[track_caller]
fn visit(
    site: &Site,
    source: impl Fn() -> Kafka<u64> + Send + Sync + 'static,
    expected: impl IntoIterator<Item = u64>,
) -> Report {
    let (runner, output) = site.reader(source);
    let running = runner.start().unwrap();
    expect(&output, expected);
    let report = stop(running);
    assert_eq!(output.take(), [0; 0]);
    report
}

#[test]
fn new_partitions_and_topics_are_read_once_at_any_parallelism() {
    with_broker(|| {
        let (site, stem) = (Site::new(), fresh_name());
        let topic =
            |name, partitions| Topic::create(format!("{stem}{name}").leak(), partitions, &[]);
        let source = move || {
            let source = Kafka::json::<u64>(brokers(), format!("{stem}-[a-z]"));
            source.by_pattern().discover_every(millis(50))
        };
        let first = topic("-a", 2);
        topic("-a-not", 1).send_numbers([999]);
        first.send_numbers(0..10);
        let (runner, output) = site.reader(source);
        let running = runner.parallelism(3).start().unwrap();
        expect(&output, 0..10);
        let (first, second) = (first.grow_to(5), topic("-b", 2));
        first.send_numbers(10..20);
        second.send_numbers(20..30);
        expect(&output, 10..30);
        stop(running);

        first.grow_to(6).send_numbers(30..40);
        second.delete();
        topic("-c", 4).send_numbers(40..50);
        visit(&site, source, 30..50);
    });
}

#[test]
fn the_latest_is_where_it_first_started() {
    with_broker(|| {
        let (site, topic) = (Site::new(), Topic::new(2));
        let source = move || topic.numbers().start_at_latest();
        topic.send_numbers(0..10);
        visit(&site, source, []);
        topic.send_numbers(10..20);
        visit(&site, source, 10..20);
    });
}

#[test]
fn a_saved_offset_that_was_deleted_is_an_error_that_names_the_gap() {
    with_broker(|| {
        let (site, topic) = (Site::new(), Topic::new(1));
        topic.send_numbers(0..10);
        visit(&site, move || topic.numbers(), 0..10);
        topic.send_numbers(10..30);
        topic.delete_before(25);
        let gap = format!("offsets 10 to 24 of {}[0] were deleted", topic.name);
        let error = refusal(site.reader(move || topic.numbers()).0);
        assert_has(&error, &[&gap, "skip_gaps"]);

        let report = visit(&site, move || topic.numbers().skip_gaps(), 25..30);
        let [letter] = &letters(&report)[..] else {
            panic!("{report:#?}");
        };
        assert_has(&letter.failure.error, &[&gap]);
    });
}

#[test]
fn messages_that_are_deleted_ahead_of_a_slow_reader_fail_the_flow() {
    with_broker(|| {
        let (site, topic) = (Site::new(), Topic::new(1));
        topic.send_numbers(0..1);
        let (runner, output) = site.reader(move || {
            let brokers = KafkaBrokers::new(brokers()).property("queued.min.messages", "1");
            Kafka::json::<u64>(brokers.property("fetch.message.max.bytes", "1"), topic.name)
        });
        let running = runner.start().unwrap();
        expect(&output, 0..1);
        assert!(running.pause("flow"));
        // A batch each, of which it fetches only the first few.
        (1..6).for_each(|n| topic.send_numbers([n]));
        topic.delete_before(6);
        assert!(running.resume("flow"));
        let error = failure(running);
        let next = 1 + output.take().len();
        assert_has(
            &error,
            &[&format!("offsets {next} to 5 of {}[0]", topic.name)],
        );
    });
}

#[test]
fn a_topic_that_was_created_again_is_refused_though_it_has_the_offset() {
    with_broker(|| {
        let (site, topic, group) = (Site::new(), Topic::new(1), fresh_name());
        let source = move || topic.numbers().group(group).discover_every(millis(50));
        topic.send_numbers(0..5);
        let (runner, output) = site.reader(source);
        let running = runner.start().unwrap();
        expect(&output, 0..5);
        wait_until(|| topic.offsets_of(group) == [Offset::Offset(5)]);
        topic.delete();
        Topic::create(topic.name, 1, &[]).send_numbers(100..120);
        let said = [topic.name, "deleted and created again", "--drop-state"];
        assert_has(&failure(running), &said);
        assert_has(&refusal(site.reader(source).0), &said);

        let (runner, output) = site.reader(source);
        let running = runner.drop_state("in").start().unwrap();
        expect(&output, 100..120);
        stop(running);
    });
}
