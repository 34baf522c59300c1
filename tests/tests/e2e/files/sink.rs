//! Part files, and what goes into them.

use std::time::Instant;

use jobflow::connector::{ConnectorError, Sink, SinkStart, Subtask};
use jobflow::{Record, Report};
use jobflow_tests::PATIENCE;
use serde::ser::{Error, SerializeTuple, Serializer};

use super::*;

/// The content of the parts that can be seen.
fn published(folder: &Path) -> String {
    let parts = names_in(folder)
        .into_iter()
        .filter(|name| !name.starts_with('.'));
    parts
        .map(|name| fs::read_to_string(folder.join(name)).unwrap())
        .collect()
}

fn writing<T: Record + Clone + Sync>(
    scratch: &Scratch,
    records: Vec<T>,
    sink: impl Sink<T> + Clone,
) -> Runner<Blank> {
    scratch.runner(move |env| drop(env.from_iter(records.clone()).sink(sink.clone())))
}

/// What a sink writes, and the errors of its letters.
fn written<T: Record + Clone + Sync, S: Sink<T> + Clone>(
    records: Vec<T>,
    sink: impl Fn(PathBuf) -> S,
) -> (String, Vec<String>) {
    let scratch = Scratch::new();
    let report = writing(&scratch, records, sink(scratch.path("out")))
        .run()
        .unwrap();
    let errors = report
        .dead_letters()
        .map(|letter| letter.unwrap().failure.error);
    (published(&scratch.path("out")), errors.collect())
}

#[test]
fn what_is_written_reads_back() {
    let names = [
        "",
        " ",
        "a,b",
        "a;b",
        "\"",
        "a\r\nb\n",
        "\r",
        "\u{feff}é",
        &"x".repeat(999),
    ];
    let mut items = Vec::from_iter((0..900).map(|n| item(names[n % names.len()], n as u64)));
    items.sort();
    let scratch = Scratch::new();
    let json = Files::json_lines::<Item>(scratch.path("json"));
    let csv = Files::csv::<Item>(scratch.path("csv"));
    let (records, sinks) = (items.clone(), (json.clone(), csv.clone()));
    let runner = scratch.runner(move |env| {
        let records = env.from_iter(records.clone()).rebalance();
        records.clone().sink(sinks.0.clone());
        records.sink(sinks.1.clone());
    });
    assert_eq!(runner.parallelism(3).run().unwrap().dead(), 0);
    assert_eq!(read(2, json).sorted(), items);
    assert_eq!(read(2, csv).sorted(), items);
}

#[test]
fn a_part_is_hidden_until_it_is_complete() {
    let scratch = Scratch::new();
    let (out, (sender, channel)) = (scratch.path("out"), Channel::bounded(1));
    let sink = Files::lines(&out);
    let flow = move |env: &Env| drop(env.source(channel.clone()).sink(sink.clone()));
    let running = scratch.runner(flow).start().unwrap();
    let (line, started) = ("x".repeat(1 << 20), Instant::now());
    sender.send(line.clone()).unwrap();
    while !names_in(&out).iter().any(|name| name.starts_with(".part-")) {
        assert!(!running.wait_for(millis(1)) && started.elapsed() < PATIENCE);
    }
    assert_eq!(published(&out), "");

    let rival = writing(&scratch, vec![1], Files::json_lines(&out));
    let rival = rival.state(scratch.path(".rival")).overwrite(true);
    assert_has(&refused(rival), "another run is writing");

    drop(sender);
    assert_eq!(running.wait().outcome, Outcome::Finished);
    assert!(published(&out) == line + "\n");
    assert!(!names_in(&out).iter().any(|name| name.starts_with(".part-")));
}

#[test]
fn earlier_output_is_replaced_only_on_request_and_by_a_run_that_finishes() {
    let scratch = Scratch::new();
    let out = scratch.path("out");
    let run = |numbers| writing(&scratch, numbers, Files::json_lines::<u8>(&out));
    run(vec![1]).run().unwrap();
    assert_has(&refused(run(vec![2])), "`--overwrite`");

    let sink = Files::json_lines::<u8>(&out);
    let failing = scratch.runner(move |env| {
        let inverses = env.from_iter([1, 0]).map(|number| 1 / number);
        inverses.on_error(Directive::Stop).sink(sink.clone());
    });
    let report: Report = failing.overwrite(true).run().unwrap();
    assert_eq!(report.outcome, Outcome::Failed);
    assert_eq!(published(&out), "1\n");

    run(vec![3]).overwrite(true).run().unwrap();
    assert_eq!(published(&out), "3\n");
    scratch.write("out/notes.md", "mine");
    run(vec![]).overwrite(true).run().unwrap();
    assert_eq!(published(&out), "mine");

    scratch.write("out/part-00000", "theirs");
    assert_has(
        &refused(run(vec![4]).overwrite(true)),
        "jobflow did not write",
    );
}

#[test]
fn a_job_cannot_write_into_its_own_input() {
    let scratch = Scratch::new();
    scratch.write("in/a", "a\n");
    let (source, sink) = (
        Files::lines(scratch.path("in")),
        Files::lines(scratch.path("in/out")),
    );
    let flow = move |env: &Env| drop(env.source(source.clone()).sink(sink.clone()));
    assert_has(&refused(scratch.runner(flow)), "would read its own output");
}

/// Writes half of itself, and then fails if it is 0 and panics if it is 1.
#[derive(Clone, Deserialize)]
struct Fragile(u8);

impl Serialize for Fragile {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut pair = serializer.serialize_tuple(2)?;
        pair.serialize_element(&self.0)?;
        match self.0 {
            0 => return Err(S::Error::custom("it failed")),
            1 => panic!("it panicked"),
            _ => pair.serialize_element(&self.0)?,
        }
        pair.end()
    }
}

#[test]
fn an_encoder_that_fails_or_panics_leaves_no_part_of_its_line() {
    let records = [0, 2, 1, 3].map(Fragile).to_vec();
    for ((content, errors), expected) in [
        (
            written(records.clone(), Files::json_lines::<Fragile>),
            "[2,2]\n[3,3]\n",
        ),
        (written(records, Files::csv::<Fragile>), "2,2\n3,3\n"),
    ] {
        assert_eq!((&*content, errors.len()), (expected, 2));
        assert_has(&errors[0], "it failed");
        assert_has(&errors[1], "it panicked");
    }
    let (content, errors) = written(["a", "b\nc", "d"].map(String::from).to_vec(), Files::lines);
    assert_eq!(content, "a\nd\n");
    assert_has(&errors[0], "line break");
}

#[test]
fn a_number_that_json_cannot_hold_does_not_become_null() {
    let records = [None, Some(f64::NAN), Some(1.5), Some(f64::INFINITY)].map(|x| (x,));
    let (content, errors) = written(records.to_vec(), Files::json_lines);
    assert_eq!((&*content, errors.len()), ("[null]\n[1.5]\n", 2));
    assert_has(&errors[0], "NaN or infinity");
}

#[test]
fn text_is_never_a_formula() {
    let items = ["=1+1", " @A1", "-5", "a;=1"]
        .map(|name| item(name, 1))
        .to_vec();
    let (guarded, _) = written(items.clone(), Files::csv::<Item>);
    assert_eq!(
        guarded,
        "item_name,count\n'=1+1,1\n' @A1,1\n-5,1\n\"a;=1\",\"1\"\n"
    );
    let (bare, _) = written(items, |path| Files::csv::<Item>(path).allow_formulas());
    assert_has(&bare, "\n=1+1,1\n");
}

#[test]
fn a_field_never_lands_in_the_column_of_another() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Sparse {
        #[serde(skip_serializing_if = "Option::is_none")]
        a: Option<u8>,
        #[serde(skip_serializing_if = "Option::is_none")]
        b: Option<u8>,
    }

    let rows = [
        (Some(1), None),
        (None, Some(2)),
        (Some(3), Some(3)),
        (Some(4), None),
    ];
    let (content, errors) = written(
        rows.map(|(a, b)| Sparse { a, b }).to_vec(),
        Files::csv::<Sparse>,
    );
    assert_eq!((&*content, errors.len()), ("a\n1\n4\n", 2));
    assert_has(&errors[0], "other columns");
}

#[test]
fn a_row_is_a_flat_struct_or_any_tuple() {
    let row = (None::<u8>, (1.5, item("a", 2)));
    let (content, _) = written(vec![row.clone()], |path| {
        Files::csv(path).no_header().delimiter(';')
    });
    assert_eq!(content, ";1.5;a;2\n");
    let (content, errors) = written(vec![row], Files::csv);
    assert_eq!(content, "");
    assert_has(&errors[0], "flat struct");

    let scratch = Scratch::new();
    let sink = Files::csv(scratch.path("out")).decimal(',');
    assert_has(
        &refused(writing(&scratch, vec![(1.5,)], sink)),
        "only for reading",
    );
}

#[derive(Clone)]
struct CommitsTwice(Files);

impl Sink<String> for CommitsTwice {
    type Commit = <Files as Sink<String>>::Commit;
    type Writer = <Files as Sink<String>>::Writer;

    fn describe(&self) -> String {
        Sink::<String>::describe(&self.0)
    }

    fn start(&self, start: &SinkStart) -> Result<(), ConnectorError> {
        Sink::<String>::start(&self.0, start)
    }

    fn open(&self, subtask: &Subtask) -> Result<Self::Writer, ConnectorError> {
        Sink::open(&self.0, subtask)
    }

    fn commit(&self, checkpoint: u64, parts: Vec<Self::Commit>) -> Result<(), ConnectorError> {
        Sink::<String>::commit(&self.0, checkpoint, parts.clone())?;
        Sink::<String>::commit(&self.0, checkpoint, parts)
    }
}

#[test]
fn a_repeated_commit_is_harmless() {
    let scratch = Scratch::new();
    let sink = CommitsTwice(Files::lines(scratch.path("out")));
    let report = writing(&scratch, vec!["a".to_owned()], sink).run().unwrap();
    assert_eq!(report.outcome, Outcome::Finished);
    assert_eq!(published(&scratch.path("out")), "a\n");
}
