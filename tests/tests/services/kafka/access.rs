//! TLS and SASL, and what is refused at the start.

use std::net::TcpListener;

use super::topic::fresh_name;
use super::*;

fn secure() -> KafkaBrokers {
    KafkaBrokers::new(format!("127.0.0.1:{}", KAFKA.setting("secure-port")))
}

fn signed_in(password: &str) -> KafkaBrokers {
    secure()
        .tls_with_ca(KAFKA.folder().join("certificate.pem"))
        .sasl("PLAIN", "alice", &Secret::new(password))
}

fn as_source(kafka: impl Fn() -> Kafka<String> + Send + Sync + 'static) -> String {
    refusal(Site::new().reader(kafka).0)
}

fn as_sink(kafka: impl Fn() -> Kafka<String> + Send + Sync + 'static) -> String {
    let flow = move |env: &Env| drop(env.from_iter([String::new()]).sink(kafka()));
    refusal(Site::new().runner(flow))
}

/// Both as a source and as a sink.
#[track_caller]
fn check_refused(brokers: KafkaBrokers, topic: &'static str, pieces: &[&str]) {
    assert!(!format!("{brokers} {brokers:?}").contains("hunter2"));
    let kafka = move || Kafka::text(&brokers, topic);
    for error in [as_source(kafka.clone()), as_sink(kafka)] {
        assert_has(&error, pieces);
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn it_reads_and_writes_over_tls_with_a_password() {
    with_broker(|| {
        let (input, output) = (Topic::new(1), Topic::new(1));
        input.send_numbers(0..10);
        let brokers = signed_in(&KAFKA.setting("password")).property("compression.type", "zstd");
        let site = Site::new();
        let runner = site.runner(move |env| {
            env.source(Kafka::text(&brokers, input.name).end_at_latest())
                .sink(Kafka::text(&brokers, output.name));
        });
        assert_eq!(runner.run().unwrap().outcome, Outcome::Finished);
        assert_eq!(output.values::<u64>(10), Vec::from_iter(0..10));
    });
}

#[test]
fn a_wrong_password_or_an_unknown_certificate_is_refused() {
    with_broker(|| {
        let topic = Topic::new(1).name;
        check_refused(
            signed_in("hunter2"),
            topic,
            &["cannot sign in", "Invalid username or password"],
        );
        let trusting_none = secure().sasl("PLAIN", "alice", &Secret::new("hunter2"));
        check_refused(
            trusting_none,
            topic,
            &["cannot sign in", "certificate verify failed"],
        );
    });
}

#[test]
fn a_missing_topic_is_refused_and_not_created() {
    with_broker(|| {
        let name = fresh_name();
        check_refused(brokers().into(), name, &[&format!("has no topic {name}")]);
        let error = as_source(move || Kafka::text(brokers(), name).by_pattern());
        assert_has(&error, &["matches the pattern"]);
        assert!(!Topic::exists(name));
    });
}

#[test]
fn a_server_that_does_not_answer_is_named() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap().to_string();
    let brokers = KafkaBrokers::new(&address).timeout(millis(200));
    in_time(move || check_refused(brokers, "any", &[&address, "is not available"]));
}

#[test]
fn wrong_settings_are_refused() {
    with_broker(|| {
        let with = |name, value| KafkaBrokers::new(brokers()).property(name, value);
        check_refused(
            with("sasl.pasword", "hunter2"),
            "a",
            &["`sasl.pasword`", "No such"],
        );
        check_refused(with("auto.offset.reset", "latest"), "a", &["cannot be set"]);
        let secret = with("client.id", "a").secret_property("check.crcs", &Secret::new("hunter2"));
        check_refused(secret, "a", &["`check.crcs`"]);
        check_refused(
            format!("ann:hunter2@{}", brokers()).into(),
            "a",
            &["KafkaBrokers::sasl"],
        );
        check_refused(brokers().into(), "a,b", &["not the name of a topic"]);
        let text = || Kafka::text(brokers(), "(");
        assert_has(
            &as_source(move || text().by_pattern()),
            &["pattern of topics is wrong"],
        );
        assert_has(
            &as_source(move || text().start_at_committed()),
            &["needs a `group`"],
        );
        assert_has(
            &as_source(move || text().end_at_time(i64::MAX / 2)),
            &["not yet come"],
        );
        assert_has(
            &as_source(move || text().at_least_once()),
            &["is for a Kafka sink"],
        );
        assert_has(
            &as_sink(move || text().group("g")),
            &["is for a Kafka source"],
        );
    });
}
