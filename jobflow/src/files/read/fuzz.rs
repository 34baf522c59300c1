//! However a text is read, shared out or resumed, it has the records that it has when read whole.

use std::fs::{self, File};
use std::io::{self, Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use super::cutter::{Chunk, Cutter, Framing, Place};
use super::open::{Opened, open};
use super::stripe::{Share, Stripe};
use crate::files::format::without_ending;
use crate::files::{Csv, Decoder, Format, Lines, Options};
use crate::fuzz::{mutate, rounds};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Row {
    id: u8,
    name: String,
    note: String,
}

/// A cutter clears room for all that it may read, which is slow without optimisation.
const LONGEST_TEXT: u64 = 2000;

/// Where it starts, and its text or, if that is over the limit, its length.
type Record = (Place, Result<Vec<u8>, u64>);

/// Input that comes in pieces of at most this size.
struct Trickle(Cursor<Vec<u8>>, Rng, usize);

impl Trickle {
    fn of(text: &[u8], random: &mut Rng) -> Self {
        let most = random.choice([1, 3, 20, 200]).unwrap();
        Trickle(Cursor::new(text.to_vec()), random.fork(), most)
    }
}

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.1.usize(1..=self.2).min(buffer.len());
        self.0.read(&mut buffer[..length])
    }
}

fn rows(random: &mut Rng) -> Vec<Row> {
    let cell = |random: &mut Rng| {
        let pieces = ["a", "bcd", "é", " ", ",", ";", "\"", "\n", "\r\n"];
        let pieces = (0..random.u8(..6)).map(|_| random.choice(pieces).unwrap());
        pieces.collect::<String>()
    };
    let row = |id| Row {
        id,
        name: cell(random),
        note: cell(random),
    };
    Vec::from_iter((0..12).map(row))
}

/// As the `csv` crate writes them.
fn table(rows: &[Row], random: &mut Rng) -> Vec<u8> {
    use csv::{QuoteStyle, Terminator, WriterBuilder};
    let mut writer = WriterBuilder::new()
        .delimiter(*random.choice(b",;").unwrap())
        .terminator(
            random
                .choice([Terminator::CRLF, Terminator::Any(b'\n')])
                .unwrap(),
        )
        .quote_style(
            random
                .choice([QuoteStyle::Necessary, QuoteStyle::Always])
                .unwrap(),
        )
        .from_writer(Vec::new());
    rows.iter().for_each(|row| writer.serialize(row).unwrap());
    writer.into_inner().unwrap()
}

fn records_in(chunk: &Chunk, framing: Framing) -> Vec<Record> {
    if let Some(length) = chunk.too_long {
        return vec![(chunk.start, Err(length))];
    }
    let (mut records, mut at, mut place) = (Vec::new(), 0, chunk.start);
    while let Some(line) = (chunk.bytes[at..].split_inclusive(|&it| it == framing.newline)).next() {
        let row = chunk.multiline.iter().find(|row| row.start == at);
        let bytes = row.map_or(line, |row| &chunk.bytes[row.clone()]);
        let text = without_ending(bytes, framing.newline);
        let fits = text.len() <= framing.max_record_bytes;
        records.push((place, fits.then(|| text.to_vec()).ok_or(text.len() as u64)));
        (at, place) = (at + bytes.len(), place.after(bytes, framing.newline));
    }
    assert_eq!(place, chunk.end);
    records
}

fn cut_all(mut text: impl Read, from: Place, framing: Framing) -> Vec<Record> {
    io::copy(&mut (&mut text).take(from.offset), &mut io::sink()).unwrap();
    let mut cutter = Cutter::new(text, from, framing);
    let chunks = std::iter::from_fn(|| cutter.next(LONGEST_TEXT).unwrap());
    chunks.flat_map(|it| records_in(&it, framing)).collect()
}

/// The subtasks take turns at random, and now and then one is resumed from its position.
fn cut_in_stripes(path: &Path, from: Place, framing: Framing, random: &mut Rng) -> Vec<Record> {
    let (count, block_bytes) = (random.u64(1..=4), random.u64(1..80));
    let (length, starts) = (fs::metadata(path).unwrap().len(), Arc::default());
    let open = |index, place| {
        let (file, starts) = (File::open(path).unwrap(), Arc::clone(&starts));
        let share = Share {
            index,
            count,
            block_bytes,
        };
        (
            index,
            Stripe::new(file, length, share, place, framing, starts).unwrap(),
        )
    };
    let mut stripes = Vec::from_iter((0..count).map(|index| open(index, from)));
    let mut records = Vec::new();
    while !stripes.is_empty() {
        let (index, mut stripe) = stripes.swap_remove(random.usize(..stripes.len()));
        let Some(chunk) = stripe.next().unwrap() else {
            continue;
        };
        let mut found = records_in(&chunk, framing);
        if random.u8(..8) == 0 {
            let unread = found.split_off(random.usize(..=found.len()));
            stripes.push(open(index, unread.first().map_or(chunk.end, |it| it.0)));
        } else {
            stripes.push((index, stripe));
        }
        records.extend(found);
    }
    records.sort();
    records
}

/// Returns the records, unless the text is refused.
fn check_cuts<F: Format>(
    format: F,
    text: &[u8],
    path: &Path,
    random: &mut Rng,
) -> Option<Vec<Record>> {
    let options = Options {
        max_record_bytes: random.choice([0, 7, 20, 40, 1000]).unwrap(),
        ..Options::new(format)
    };
    let opened = open(Cursor::new(text.to_vec()), path, &options).ok();
    let Opened {
        start, mut layout, ..
    } = opened.filter(|opened| opened.is_plain)?;
    let framing = layout.framing;
    let whole = cut_all(text, start, framing);
    assert_eq!(cut_all(Trickle::of(text, random), start, framing), whole);
    fs::write(path, text).unwrap();
    assert_eq!(cut_in_stripes(path, start, framing, random), whole);
    for text in whole
        .iter()
        .flat_map(|record| &record.1)
        .flat_map(|it| str::from_utf8(it))
    {
        // It may be refused, but not by a panic.
        let _ = layout.decoder.decode(text);
    }
    Some(whole)
}

fn damaged_table(random: &mut Rng) -> Vec<u8> {
    let mut text = table(&rows(random), random);
    if random.u8(..8) == 0 {
        text.iter_mut()
            .filter(|it| **it == b'\n')
            .for_each(|it| *it = b'\r');
    }
    (0..random.u8(..4)).fold(text, |text, _| mutate(&text, random))
}

#[test]
fn any_cut_of_a_damaged_table_gives_the_same_rows() {
    let (file, mut accepted) = (tempfile::NamedTempFile::new().unwrap(), 0);
    rounds(200, |random| {
        let (text, path) = (damaged_table(random), file.path());
        let records = match random.u8(..3) {
            0 => check_cuts(Csv::<Row>::new(), &text, path, random),
            1 => check_cuts(Csv::<serde_json::Value>::new(), &text, path, random),
            _ => {
                let mut format = Csv::<Vec<String>>::new();
                format.dialect.has_header = false;
                check_cuts(format, &text, path, random)
            }
        };
        accepted += usize::from(records.is_some());
    });
    assert!(accepted > 100, "{accepted}");
}

#[test]
fn any_cut_of_a_text_gives_each_line_once() {
    let file = tempfile::NamedTempFile::new().unwrap();
    rounds(100, |random| {
        let text = damaged_table(random);
        if let Some(records) = check_cuts(Lines, &text, file.path(), random) {
            let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
            let newline = if text.contains(&b'\n') { b'\n' } else { b'\r' };
            assert_eq!(
                records.len(),
                text.split_inclusive(|&it| it == newline).count()
            );
        }
    });
}

#[test]
fn a_sound_table_comes_back_however_it_trickles_in() {
    rounds(100, |random| {
        let rows = rows(random);
        let input = Trickle::of(&table(&rows, random), random);
        let opened = open(
            input,
            Path::new("rows.csv"),
            &Options::new(Csv::<Row>::new()),
        )
        .unwrap();
        let mut layout = opened.layout;
        let records = cut_all(opened.text, opened.start, layout.framing);
        let texts = records
            .into_iter()
            .map(|it| String::from_utf8(it.1.unwrap()).unwrap());
        let read = texts.map(|text| layout.decoder.decode(&text).unwrap());
        assert_eq!(Vec::from_iter(read), rows);
    });
}
