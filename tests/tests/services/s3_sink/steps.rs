//! What is in the bucket after each checkpoint and crash.

use std::sync::{Arc, Mutex};

use jobflow::connector::{ConnectorError, Sink, SinkStart, Subtask};
use jobflow::testing::{Delivery, TestJob, TestSource, check_sink};

use super::*;

fn stepped(sink: impl Sink<String> + Clone) -> (TestJob, TestSource<String>) {
    let flow = move |env: &Env| drop(env.source(Channel::<String>::default()).sink(sink.clone()));
    let test = TestJob::with_flow(flow).keep_sink("sink");
    let lines = test.source("source");
    (test, lines)
}

#[test]
fn a_part_spans_checkpoints_and_shows_when_it_is_old() {
    let (_server, prefix) = (S3.shared(), Prefix::fresh());
    let (test, lines) = stepped(Files::lines(prefix.url("out")).zstd().roll_after(secs(10)));
    for second in 0..14 {
        lines.push([second.to_string()]);
        test.checkpoint();
        assert_eq!(prefix.numbers("out"), up_to((second + 1) / 11 * 11));
        assert!(prefix.hidden("out").len() <= 1);
        test.advance_clock(secs(1));
    }
    test.finish();
    assert_eq!(
        (prefix.numbers("out"), prefix.published("out").len()),
        (up_to(14), 2)
    );
    assert_tidy(&prefix);
}

#[test]
fn it_keeps_the_contract_of_a_sink() {
    let (_server, prefix) = (S3.shared(), Prefix::fresh());
    let sink = || {
        Files::json_lines::<u64>(prefix.url("out"))
            .gzip()
            .partition_by(|n| n % 2)
    };
    check_sink(sink, Delivery::ExactlyOnce, &up_to(24), || {
        prefix.numbers("out")
    });
    assert_tidy(&prefix);
}

type Parts = <Files as Sink<String>>::Commit;
type Checkpoints = Vec<(u64, Vec<Parts>)>;

/// It recovers as if the crash had come before the third checkpoint was stored.
#[derive(Clone)]
struct LosesTheThird(Files, Arc<Mutex<Checkpoints>>);

impl Sink<String> for LosesTheThird {
    type Commit = Parts;
    type Writer = <Files as Sink<String>>::Writer;

    fn describe(&self) -> String {
        Sink::<String>::describe(&self.0)
    }

    fn start(&self, start: &SinkStart) -> Result<(), ConnectorError> {
        Sink::<String>::start(&self.0, start)
    }

    fn recover(&self, start: &SinkStart, mut parts: Vec<Parts>) -> Result<(), ConnectorError> {
        let mut start = start.clone();
        if let Some((number, second)) = self.1.lock().unwrap().get(1).cloned() {
            (start.checkpoint, parts) = (Some(number), second);
        }
        Sink::<String>::recover(&self.0, &start, parts)
    }

    fn open(&self, subtask: &Subtask) -> Result<Self::Writer, ConnectorError> {
        Sink::open(&self.0, subtask)
    }

    fn sync(&self, parts: &[Parts]) -> Result<(), ConnectorError> {
        Sink::<String>::sync(&self.0, parts)
    }

    fn commit(&self, checkpoint: u64, parts: Vec<Parts>) -> Result<(), ConnectorError> {
        let mut commits = self.1.lock().unwrap();
        commits.push((checkpoint, parts.clone()));
        match commits.len() {
            3 => Ok(()),
            _ => Sink::<String>::commit(&self.0, checkpoint, parts),
        }
    }

    fn close(&self) {
        Sink::<String>::close(&self.0);
    }
}

#[test]
fn a_crash_publishes_what_the_checkpoint_holds_and_leaves_no_upload() {
    let (_server, prefix) = (S3.shared(), Prefix::fresh());
    let sink = Files::lines(prefix.url("out")).roll_at(12 << 20);
    let (test, lines) = stepped(LosesTheThird(sink, Arc::default()));
    for step in [0..22, 22..25] {
        lines.push(step.map(wide));
        test.checkpoint();
    }
    assert!(
        prefix
            .hidden("out")
            .iter()
            .any(|name| name.ends_with("~begun"))
    );
    (25..120).for_each(|n| lines.push([wide(n)]));
    assert_eq!(prefix.numbers("out"), up_to(0));
    assert!(uploads(&prefix).len() > 2);
    test.crash_and_restore();
    assert_eq!(prefix.numbers("out"), up_to(25));
    assert_tidy(&prefix);
    (25..120).for_each(|n| lines.push([wide(n)]));
    test.finish();
    assert_eq!(prefix.numbers("out"), up_to(120));
    assert_tidy(&prefix);
}

#[test]
fn parts_that_are_too_short_to_upload_do_not_fill_the_memory() {
    let (_server, prefix) = (S3.shared(), Prefix::fresh());
    let by_rest = |line: &str| line.split(' ').next().unwrap().parse::<u64>().unwrap() % 20;
    let (test, lines) = stepped(Files::lines(prefix.url("out")).partition_by(by_rest));
    (0..140).for_each(|n| lines.push([wide(n)]));
    assert!(!uploads(&prefix).is_empty());
    assert_eq!(prefix.numbers("out"), up_to(0));
    test.finish();
    assert_eq!(prefix.numbers("out"), up_to(140));
    assert_tidy(&prefix);
}

#[test]
fn an_upload_that_a_rule_has_aborted_is_made_again_or_reported() {
    let _server = S3.shared();
    for count in [2, 22] {
        let prefix = Prefix::fresh();
        let (test, lines) = stepped(Files::lines(prefix.url("out")));
        for step in [0..count - 1, count - 1..count] {
            lines.push(step.map(wide));
            test.checkpoint();
        }
        for (key, id) in uploads(&prefix) {
            ask("DELETE", &format!("/{key}?uploadId={id}"));
        }
        let failure = format!("{:?}", test.finish().failure);
        match count {
            2 => assert_eq!(prefix.numbers("out"), up_to(2), "{failure}"),
            _ => assert!(failure.contains("has been removed"), "{failure}"),
        }
    }
}
