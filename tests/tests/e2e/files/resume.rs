//! A reader that is opened at another's position gives exactly the rest.

use std::sync::Arc;

use jobflow::connector::{ConnectorError, Emitter, Reader, Status, Subtask};

use super::sharing::Sample;
use super::*;

type Make<S> = Arc<dyn Fn() -> S + Send + Sync>;

/// After every `step` records, throws its reader away and has a new source open its position.
struct Forgetful<S> {
    make: Make<S>,
    step: usize,
}

struct Reopening<S: Source> {
    source: Forgetful<S>,
    subtask: Subtask,
    reader: S::Reader,
    /// How many more records the reader may hand over.
    left: usize,
}

impl<S> Clone for Forgetful<S> {
    fn clone(&self) -> Self {
        Forgetful {
            make: self.make.clone(),
            step: self.step,
        }
    }
}

impl<S: Source<Record = Item>> Source for Forgetful<S> {
    type Record = Item;
    type Split = S::Split;
    type Reader = Reopening<S>;

    fn describe(&self) -> String {
        "a forgetful source".to_owned()
    }

    fn is_bounded(&self) -> bool {
        true
    }

    fn splits(&self, parallelism: usize) -> Result<Vec<S::Split>, ConnectorError> {
        (self.make)().splits(parallelism)
    }

    fn open(&self, split: S::Split, subtask: &Subtask) -> Result<Reopening<S>, ConnectorError> {
        let stored = serde_json::to_string(&split)?;
        Ok(Reopening {
            source: self.clone(),
            left: self.step,
            subtask: subtask.clone(),
            reader: (self.make)().open(serde_json::from_str(&stored)?, subtask)?,
        })
    }
}

impl<S: Source<Record = Item>> Reader for Reopening<S> {
    type Record = Item;
    type Split = S::Split;

    fn poll(&mut self, out: &mut Emitter<'_, Item>) -> Result<Status, ConnectorError> {
        // Taking up the room is the one way to make a reader stop early.
        while out.room() > self.left {
            out.push(Item::default());
        }
        let room = out.room();
        let status = self.reader.poll(out)?;
        self.left -= room - out.room();
        if self.left == 0 {
            *self = self.source.open(self.position(), &self.subtask)?;
        }
        Ok(status)
    }

    fn position(&self) -> S::Split {
        self.reader.position()
    }
}

fn read_in_steps<S: Source<Record = Item>>(
    parallelism: usize,
    step: usize,
    make: impl Fn() -> S + Send + Sync + 'static,
) -> Ran<Item> {
    let source = Forgetful {
        make: Arc::new(make),
        step,
    };
    run(parallelism, move |env| {
        env.source(source.clone()).filter(|item| item.count > 0)
    })
}

#[track_caller]
fn check<S>(sample: &Sample, parallelism: usize, step: usize, source: S)
where
    S: Source<Record = Item> + Clone,
{
    let mut ran = read_in_steps(parallelism, step, move || source.clone());
    ran.output.sort_by_key(|item| item.count);
    assert!(ran.output == sample.items);
    assert_eq!(letters(&ran), sample.bad);
}

#[test]
fn a_reader_resumes_after_every_record() {
    let forms: [fn(&str) -> Vec<u8>; 5] = [
        |text| text.trim_end().into(),
        |text| format!("\u{feff}{text}").into(),
        |text| utf16(text, u16::to_le_bytes),
        |text| gzip(text),
        |text| zstd(text),
    ];
    let (scratch, json, csv) = (Scratch::new(), Sample::json(1, 5000), Sample::csv(1, 5000));
    assert!(!json.bad.is_empty() && !csv.bad.is_empty());
    for form in forms {
        check(
            &json,
            1,
            1,
            Files::json_lines(scratch.write("in", form(&json.content))),
        );
        check(
            &csv,
            1,
            1,
            Files::csv(scratch.write("in", form(&csv.content))),
        );
    }
}

#[test]
fn subtasks_that_share_a_file_resume() {
    let (scratch, sample) = (Scratch::new(), Sample::csv(2, 900_000));
    check(
        &sample,
        3,
        499,
        Files::csv(scratch.write("in", &sample.content)),
    );
}

#[test]
fn a_changed_file_is_refused() {
    let table =
        |name: &str, rows| "item_name,count\n".to_owned() + &format!("{name},1\n").repeat(rows);
    for replacement in [table("b", 100), table("b", 200), table("a", 50)] {
        let scratch = Scratch::new();
        let path = scratch.write("in", table("a", 100));
        let positions = Files::csv::<Item>(&path).splits(1).unwrap();
        Files::csv::<Item>(&path).resume(&positions).unwrap();
        fs::write(&path, &replacement).unwrap();
        let refusal = format!("{:?}", Files::csv::<Item>(&path).resume(&positions));
        assert_has(&refusal, "cannot resume reading");
        assert_has(&refusal, "the file has changed");
    }
}
