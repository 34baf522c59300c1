//! Finding a file's header and delimiter, and refusing a file that does not fit the record type.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::cell::CellError;
use super::row::RowDecoder;
use super::split::{Quoting, Splitter, Stop};
use super::{DELIMITERS, Dialect, columns, quoted};
use crate::Record;
use crate::files::format::{Body, Head, without_ending};
use crate::record::Shape;

/// How many lines that are not blank are searched for the header, and tried as records.
const MOST_LINES: usize = 100;

type Found<T> = Result<Option<Body<RowDecoder<T>>>, String>;

/// A line of the head, read as a row with one of the delimiters.
struct Row {
    line: usize,
    start: usize,
    end: usize,
    text: String,
    /// Trimmed.
    cells: Vec<String>,
    quoting: Quoting,
}

struct Search<'a> {
    dialect: &'a Dialect,
    /// By line, and then by delimiter.
    rows: Vec<Row>,
    /// More of the file would not help.
    is_final: bool,
}

pub(super) fn find<T: Record>(head: &Head<'_>, dialect: &Dialect) -> Found<T> {
    let search = Search::new(head, dialect);
    let shape = Shape::of::<T>();
    if search.rows.is_empty() {
        // An empty file has no records. A longer blank start leaves the header unknown.
        let quoting = Quoting::new(b',', head.newline);
        let nothing = RowDecoder::new(dialect, quoting, Vec::new());
        return Ok(head.is_final.then(|| nothing.into_body(head.bytes.len())));
    }
    match shape {
        Shape::Fields(fields) if dialect.has_header => search.by_names(&fields),
        _ => search.in_first_row(&shape),
    }
}

impl<'a> Search<'a> {
    fn new(head: &Head<'_>, dialect: &'a Dialect) -> Self {
        let stated = dialect.delimiter.map(|delimiter| vec![delimiter as u8]);
        let delimiters = stated.unwrap_or(DELIMITERS.to_vec());
        let splitter = |delimiter| Splitter::new(Quoting::new(delimiter, head.newline));
        let mut splitters: Vec<Splitter> = delimiters.into_iter().map(splitter).collect();
        let (mut rows, mut start, mut searched) = (Vec::new(), 0, 0);
        let lines = head.bytes.split_inclusive(|&byte| byte == head.newline);
        for (index, line) in lines.enumerate() {
            if searched == MOST_LINES {
                break;
            }
            if !splitters
                .iter()
                .any(|splitter| splitter.quoting.is_blank(line))
            {
                let span = start..start + line.len();
                let row = |splitter| Row::at(head, index + 1, &span, splitter);
                rows.extend(splitters.iter_mut().map(row));
                searched += 1;
            }
            start += line.len();
        }
        Search {
            dialect,
            rows,
            is_final: head.is_final || searched == MOST_LINES,
        }
    }

    /// The header is the first row that names the most fields.
    fn by_names<T: Record>(&self, fields: &[Vec<&str>]) -> Found<T> {
        let named = |row: &Row| {
            let candidates = columns::candidates(fields, &row.cells);
            candidates
                .iter()
                .filter(|columns| !columns.is_empty())
                .count()
        };
        let rank = |row: &&Row| (Reverse(named(row)), row.line, Reverse(row.cells.len()));
        let complete = self.rows.iter().find(|row| named(row) == fields.len());
        let is_in_the_running = |row: &&Row| complete.is_none_or(|best| row.line <= best.line);
        let Some(header) = self
            .rows
            .iter()
            .take_while(is_in_the_running)
            .min_by_key(rank)
        else {
            return Ok(None);
        };
        if named(header) == 0 {
            return self.refuse(format!(
                "none of its first lines names the column `{}`, or any other; line {} is {}. If it \
                 has no header, set `.no_header()`; if its delimiter is not `,`, `;`, tab or `|`, \
                 set `.delimiter(..)`",
                fields[0][0],
                header.line,
                quoted(&header.text),
            ));
        }
        let mut decoder = self.decoder_under(header);
        decoder.columns = columns::choose(fields, &header.cells)?;
        if let Some(field) = self.missing_field(header, &mut decoder) {
            let mut message = format!(
                "it has no column `{}`; the header on line {} has {}",
                fields[field].join("` or `"),
                header.line,
                columns::list(&header.cells),
            );
            if header.text.contains(char::REPLACEMENT_CHARACTER) {
                message += ". If the file is not UTF-8, set `.encoding(..)`";
            }
            return self.refuse(message);
        }
        if decoder.columns.contains(&None) && self.below(header).next().is_none() && !self.is_final
        {
            return Ok(None);
        }
        let mut above = self.like(header).take_while(|row| row.line < header.line);
        let is_full = |row: &Row| row.filled() > 1 && row.filled() * 2 > row.cells.len();
        if let Some(row) = above.find(|row| is_full(row) && attempt(&mut decoder, row).is_ok()) {
            return Err(format!(
                "line {} could be a title or a record, as it is above the header on line {}; \
                 remove it, or move it below the header",
                row.line, header.line,
            ));
        }
        Ok(Some(decoder.into_body(header.end)))
    }

    /// A field can do without its column only if it has a default, and only decoding a row shows
    /// whether it has.
    fn missing_field<T: Record>(&self, header: &Row, decoder: &mut RowDecoder<T>) -> Option<usize> {
        let unmatched = decoder.columns.iter().position(Option::is_none)?;
        for row in self.below(header) {
            match attempt(decoder, row) {
                Ok(()) => return None,
                Err(Some(field)) if decoder.columns.get(field) == Some(&None) => {
                    return Some(field);
                }
                Err(_) => {}
            }
        }
        self.below(header).next().map(|_| unmatched)
    }

    /// With no names to look for, the table starts at the first row, and the delimiter is the one
    /// that gives that the most cells.
    fn in_first_row<T: Record>(&self, shape: &Shape) -> Found<T> {
        let line = self.rows[0].line;
        let mut firsts: Vec<&Row> = self.rows.iter().filter(|row| row.line == line).collect();
        firsts.sort_by_key(|row| Reverse(row.cells.len()));
        let first = firsts[0];
        if let Some(rival) = firsts.get(1)
            && rival.cells.len() == first.cells.len()
            && first.cells.len() > 1
        {
            let [one, other] = [first, rival].map(|row| char::from(row.quoting.delimiter));
            return Err(format!(
                "its delimiter could be {one:?} or {other:?}; set `.delimiter(..)`"
            ));
        }
        let mut decoder = self.decoder_under(first);
        if !self.dialect.has_header {
            let width = match shape {
                Shape::Fields(fields) => fields.len(),
                Shape::Tuple(length) => *length,
                Shape::Open => first.cells.len(),
            };
            return Ok(Some(decoder.without_header(width).into_body(first.start)));
        }
        if self.is_title(first) {
            return Err(format!(
                "line {line} could be a title, as most rows below it have more cells; remove what \
                 is above the header, read the rows as a struct, or set `.delimiter(..)`"
            ));
        }
        let mut seen = HashSet::new();
        let is_repeat = |name: &&String| !name.is_empty() && !seen.insert((*name).clone());
        let has_number = first.cells.iter().any(|cell| cell.parse::<f64>().is_ok());
        match (shape, first.cells.iter().find(is_repeat)) {
            (Shape::Tuple(length), _) if !(first.width()..=first.cells.len()).contains(length) => {
                Err(format!(
                    "it has {} columns, and a record has {length}",
                    first.cells.len()
                ))
            }
            (Shape::Tuple(_), _) if has_number && attempt(&mut decoder, first).is_ok() => Err(
                format!("line {line} is a record, and not a header; set `.no_header()`"),
            ),
            (Shape::Open, Some(name)) => Err(format!("two columns are named {}", quoted(name))),
            _ => Ok(Some(decoder.into_body(first.end))),
        }
    }

    /// A line of one cell says nothing of the delimiter, so then any may make the others wider.
    fn is_title(&self, first: &Row) -> bool {
        let is_wider = |row: &&Row| {
            (first.filled() == 1 || row.quoting.delimiter == first.quoting.delimiter)
                && row.start >= first.end
                && row.width() > first.width()
        };
        let lines: HashSet<_> = self
            .rows
            .iter()
            .filter(is_wider)
            .map(|row| row.line)
            .collect();
        2 * lines.len() > self.below(first).count()
    }

    fn decoder_under<T: Record>(&self, header: &Row) -> RowDecoder<T> {
        let quoting = Quoting {
            fewest: header.width(),
            most: header.cells.len(),
            ..header.quoting
        };
        let mut decoder = RowDecoder::new(self.dialect, quoting, header.cells.clone());
        decoder.header = Some(header.text.clone());
        decoder
    }

    /// The rows that have the same delimiter.
    fn like(&self, header: &Row) -> impl Iterator<Item = &Row> {
        let delimiter = header.quoting.delimiter;
        let rows = self.rows.iter();
        rows.filter(move |row| row.quoting.delimiter == delimiter)
    }

    fn below(&self, header: &Row) -> impl Iterator<Item = &Row> {
        let end = header.end;
        self.like(header).filter(move |row| row.start >= end)
    }

    /// Refuses the file, unless the real header may be yet to come.
    fn refuse<T>(&self, message: String) -> Found<T> {
        if self.is_final {
            Err(message)
        } else {
            Ok(None)
        }
    }
}

impl Row {
    fn at(
        head: &Head<'_>,
        line: usize,
        span: &std::ops::Range<usize>,
        splitter: &mut Splitter,
    ) -> Row {
        let end = match splitter.split(&head.bytes[span.start..]) {
            Stop::Newline(length) => span.start + length,
            Stop::EndOfText => head.bytes.len(),
            _ => span.end,
        };
        let bytes = without_ending(&head.bytes[span.start..end], head.newline);
        let text = String::from_utf8_lossy(bytes).into_owned();
        splitter.split(bytes);
        let cells: Vec<_> = splitter.texts().map(String::from_utf8_lossy).collect();
        let quoting = Quoting {
            is_padded: cells.len() > 1 && cells[1..].iter().all(|cell| cell.starts_with(' ')),
            ..splitter.quoting
        };
        Row {
            line,
            start: span.start,
            end,
            cells: cells.iter().map(|cell| cell.trim().to_owned()).collect(),
            text,
            quoting,
        }
    }

    /// Up to its last cell that is not empty.
    fn width(&self) -> usize {
        let last = self.cells.iter().rposition(|cell| !cell.is_empty());
        last.map_or(0, |last| last + 1)
    }

    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }
}

/// Decodes a row as a trial. The error is the field that had no value, if that was the cause.
fn attempt<T: Record>(decoder: &mut RowDecoder<T>, row: &Row) -> Result<(), Option<usize>> {
    match catch_unwind(AssertUnwindSafe(|| decoder.read(&row.text))) {
        Ok(Ok(_)) => Ok(()),
        Ok(Err(CellError::NoValue(field))) => Err(Some(field)),
        _ => Err(None),
    }
}
