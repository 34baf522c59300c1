//! Standard output.

use std::io::{self, IsTerminal, Write};

use serde::Serialize;

use crate::connector::{ConnectorError, Intake, Sink, Subtask, Writer, claim_terminal};
use crate::files::write_json;
use crate::{Failure, Record, Stream, Terminal};

/// What a pipe holds.
const BUFFER_BYTES: usize = 64 << 10;

impl<T: Record> Stream<T> {
    /// Ends the stream by printing each record on a line of standard output: a string as it is, and
    /// anything else as JSON.
    ///
    /// On a terminal, control characters are escaped. If the output is a pipe and its reader goes
    /// away, as `head` does, the run ends quietly.
    ///
    /// ```
    /// # jobflow::__doc_flow!(|env| {
    /// env.from_iter(1..=3).map(|n| format!("{n} squared is {}", n * n)).print();
    /// # });
    /// ```
    #[track_caller]
    pub fn print(self) -> Terminal {
        self.sink_as("print", Stdout)
    }
}

struct Stdout;

impl<T: Record> Sink<T> for Stdout {
    type Commit = ();
    type Writer = Printer;

    fn describe(&self) -> String {
        "stdout".to_owned()
    }

    fn open(&self, _: &Subtask) -> Result<Printer, ConnectorError> {
        Ok(Printer {
            lines: Vec::new(),
            is_terminal: io::stdout().is_terminal(),
        })
    }
}

struct Printer {
    /// Only whole lines, so that those of two subtasks never mix.
    lines: Vec<u8>,
    is_terminal: bool,
}

impl<T: Record> Writer<T> for Printer {
    type Commit = ();

    fn write(&mut self, records: &mut Intake<'_, T>) -> Result<(), ConnectorError> {
        records.encode(&mut self.lines, |record, lines| {
            append(record, self.is_terminal, lines)
        });
        if self.lines.len() < BUFFER_BYTES {
            return Ok(());
        }
        Writer::<T>::flush(self)
    }

    fn flush(&mut self) -> Result<(), ConnectorError> {
        if self.lines.is_empty() {
            return Ok(());
        }
        // Also for a pipe, whose reader is likely to write to the terminal.
        claim_terminal();
        let mut stdout = io::stdout().lock();
        let written = stdout.write_all(&self.lines).and_then(|()| stdout.flush());
        self.lines.clear();
        written.map_err(|error| match error.kind() {
            io::ErrorKind::BrokenPipe => ConnectorError::Closed,
            _ => format!("cannot write to stdout: {error}").into(),
        })
    }
}

fn append(record: &impl Serialize, is_terminal: bool, lines: &mut Vec<u8>) -> Result<(), Failure> {
    let mut json = Vec::new();
    write_json(record, &mut json)?;
    let mut text = String::from_utf8(json)?;
    // Going by the JSON takes in every type that is written as a string.
    if text.starts_with('"') {
        text = serde_json::from_str(&text)?;
    }
    if is_terminal {
        for c in text.chars() {
            match c {
                // In JSON's spelling, so that a line of JSON is still one.
                _ if c.is_control() && c != '\t' => write!(lines, "\\u{:04x}", u32::from(c))?,
                _ => write!(lines, "{c}")?,
            }
        }
    } else {
        lines.extend_from_slice(text.as_bytes());
    }
    lines.push(b'\n');
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(record: impl Serialize, is_terminal: bool) -> String {
        let mut line = Vec::new();
        append(&record, is_terminal, &mut line).unwrap();
        String::from_utf8(line).unwrap()
    }

    #[test]
    fn strings_are_bare_and_the_rest_is_json() {
        assert_eq!(printed("a \"b\"\x1b", false), "a \"b\"\x1b\n");
        assert_eq!(printed(("a", 1), false), "[\"a\",1]\n");
    }

    #[test]
    fn a_terminal_gets_no_control_characters() {
        assert_eq!(printed("é\x1b[2J\r\t", true), "é\\u001b[2J\\u000d\t\n");
        assert_eq!(printed(["\u{9b}\x7f"], true), "[\"\\u009b\\u007f\"]\n");
    }
}
