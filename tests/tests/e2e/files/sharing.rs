//! However many subtasks share a file, each record is read once and knows its line.

use fastrand::Rng;
use jobflow::connector::{ConnectorError, Source, Subtask};

use super::*;

/// Several of the blocks in which subtasks take turns.
const FILE_BYTES: usize = 1_100_000;

/// A file, and what reading it must give.
#[derive(Default)]
pub(super) struct Sample {
    pub(super) content: String,
    /// Each one's count is its line.
    pub(super) items: Vec<Item>,
    pub(super) bad: Vec<(u64, Payload)>,
}

impl Sample {
    pub(super) fn json(seed: u64, bytes: usize) -> Self {
        Sample::new(seed, bytes, "", |item| serde_json::to_string(item).unwrap())
    }

    pub(super) fn csv(seed: u64, bytes: usize) -> Self {
        Sample::new(seed, bytes, "A title\nitem_name,count\n", |item| {
            format!("\"{}\",{}", item.item_name.replace('"', "\"\""), item.count)
        })
    }

    fn new(seed: u64, bytes: usize, header: &str, spell: fn(&Item) -> String) -> Self {
        // Some look like whole rows to a reader that starts inside the quotes.
        let pieces = [
            "word ",
            "é",
            "\"",
            ",",
            "\n",
            "\r\n",
            "\nfake,1\n",
            "\n\"fake\",1\n",
        ];
        let mut random = Rng::with_seed(seed);
        let mut sample = Sample {
            content: header.to_owned(),
            ..Sample::default()
        };
        let mut line = 1 + header.lines().count() as u64;
        while sample.content.len() < bytes {
            let row = match random.u8(..20) {
                0 => String::new(),
                1 => {
                    sample.bad.push((line, text(&format!("bad {line}"))));
                    format!("bad {line}")
                }
                _ => {
                    let most = if random.u32(..2000) == 0 {
                        bytes / 8
                    } else {
                        40
                    };
                    let name = (0..random.usize(..most)).map(|_| random.choice(pieces).unwrap());
                    let item = item(&name.collect::<String>(), line);
                    sample.items.push(item.clone());
                    spell(&item)
                }
            };
            line += 1 + row.matches('\n').count() as u64;
            sample.content += &row;
            sample.content += if random.bool() { "\n" } else { "\r\n" };
        }
        sample
    }
}

fn check<S: Source<Record = Item> + Clone>(sample: &Sample, parallelism: usize, source: S) {
    let fails = |item: &Item| item.count.is_multiple_of(7);
    let mut ran = run(parallelism, move |env| {
        let items = env.source(source.clone());
        items.try_map(move |item| {
            if fails(item) {
                Err("sevens fail".into())
            } else {
                Ok(item.clone())
            }
        })
    });
    let (failed, passed): (Vec<_>, Vec<_>) = sample.items.iter().cloned().partition(fails);
    ran.output.sort_by_key(|item| item.count);
    assert!(
        ran.output == passed,
        "other records at parallelism {parallelism}"
    );
    let as_letter = |item: &Item| (item.count, Payload::Value(serde_json::json!(item)));
    let mut expected = Vec::from_iter(failed.iter().map(as_letter).chain(sample.bad.clone()));
    expected.sort_by_key(|(line, _)| *line);
    assert!(
        letters(&ran) == expected,
        "other letters at parallelism {parallelism}"
    );
}

#[test]
fn json_lines_are_each_read_once() {
    for (seed, parallelism) in (0..).zip([1, 2, 3, 8]) {
        let (scratch, sample) = (Scratch::new(), Sample::json(seed, FILE_BYTES));
        check(
            &sample,
            parallelism,
            Files::json_lines(scratch.write("in", &sample.content)),
        );
    }
}

#[test]
fn rows_with_quoted_newlines_are_each_read_once() {
    for (seed, parallelism) in (0..).zip([1, 2, 3, 8]) {
        let (scratch, sample) = (Scratch::new(), Sample::csv(seed, FILE_BYTES));
        check(
            &sample,
            parallelism,
            Files::csv(scratch.write("in", &sample.content)),
        );
    }
}

/// Has the splits of five subtasks whatever the parallelism, the last first, as a restore may.
#[derive(Clone)]
struct Redealt<S>(S);

impl<S: Source> Source for Redealt<S> {
    type Record = S::Record;
    type Split = S::Split;
    type Reader = S::Reader;

    fn describe(&self) -> String {
        self.0.describe()
    }

    fn is_bounded(&self) -> bool {
        true
    }

    fn splits(&self, _: usize) -> Result<Vec<S::Split>, ConnectorError> {
        Ok(self.0.splits(5)?.into_iter().rev().collect())
    }

    fn open(&self, split: S::Split, subtask: &Subtask) -> Result<S::Reader, ConnectorError> {
        self.0.open(split, subtask)
    }
}

#[test]
fn shares_that_meet_on_one_subtask_are_each_read_once() {
    let (scratch, sample) = (Scratch::new(), Sample::csv(5, FILE_BYTES));
    let path = scratch.write("in", &sample.content);
    for parallelism in [1, 2] {
        check(&sample, parallelism, Redealt(Files::csv(&path)));
    }
}

#[test]
fn a_split_is_named_by_its_file_and_share() {
    let scratch = Scratch::new();
    let large = scratch.write("in/large", "x\n".repeat(FILE_BYTES / 2));
    let small = scratch.write("in/small", "x\n");
    let source = Files::lines(scratch.path("in"));
    let splits = source.splits(2).unwrap();
    let names = Vec::from_iter(splits.iter().map(|split| source.name(split).unwrap()));
    let share = |number| format!("{} (share {number} of 2)", large.display());
    assert_eq!(names, [share(1), share(2), small.display().to_string()]);
}

#[test]
fn compressed_and_transcoded_rows_are_each_read_once() {
    let (scratch, sample) = (Scratch::new(), Sample::csv(9, FILE_BYTES / 2));
    let content = &sample.content;
    for bytes in [
        gzip(content),
        zstd(content),
        utf16(content, u16::to_le_bytes),
    ] {
        check(&sample, 2, Files::csv(scratch.write("in", bytes)));
    }
}

#[test]
fn stray_quotes_read_the_same_at_any_parallelism() {
    let mut random = Rng::with_seed(1);
    let long = "x".repeat(400);
    let pieces = [
        &*long, "\"", "\"", "\"\"", ",", ",", "\n", "\n", "\r\n", " ",
    ];
    let noise: String = (0..25_000)
        .map(|_| random.choice(pieces).unwrap())
        .collect();
    let scratch = Scratch::new();
    let path = scratch.write("in", format!("a,b\nc,d\n{noise}"));
    let source = Files::csv::<(String, String)>(path).max_record_bytes(1500);
    let alone = read(1, source.clone());
    assert!(alone.output.iter().any(|row| row.0.contains('\n')));
    for parallelism in [2, 4] {
        let shared = read(parallelism, source.clone());
        assert!(shared.sorted() == alone.sorted());
        assert!(letters(&shared) == letters(&alone));
    }
}

#[test]
fn a_large_file_gives_every_subtask_a_share() {
    let scratch = Scratch::new();
    let path = scratch.write("in", format!("{}\n", "x".repeat(9_999)).repeat(150));
    let ran = read(3, Files::json_lines::<u8>(path));
    let subtasks = std::collections::BTreeSet::from_iter(ran.letters.iter().map(|l| l.subtask));
    assert_eq!(Vec::from_iter(subtasks), [0, 1, 2]);
}
