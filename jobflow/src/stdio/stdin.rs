//! Standard input.

use std::io::{self, IsTerminal};

use crate::connector::{ConnectorError, DecodeAgain, Source, Subtask, claim_terminal};
use crate::files::{
    Csv, FileReader, FileSplit, Format, Inputs, JsonLines, Lines, Options, decode_again,
    input_options,
};

/// A source that reads standard input to its end, as [`Files`](crate::Files) reads a file.
///
/// Records flow as they arrive. One source of a process may read it, on one subtask.
///
/// ```no_run
/// # jobflow::__doc_flow!(|env| {
/// env.source(Stdin::lines()).map(|line| line.to_uppercase()).print();
/// # });
/// ```
pub struct Stdin<F = Lines> {
    options: Options<F>,
    inputs: Inputs,
}

impl Stdin {
    /// Text with a record on each line, empty lines too.
    pub fn lines() -> Stdin<Lines> {
        Stdin::new(Lines)
    }

    /// A JSON value on each line.
    pub fn json_lines<T>() -> Stdin<JsonLines<T>> {
        Stdin::new(JsonLines::new())
    }

    /// A table with a header, whose columns are matched to the fields of `T` by name.
    pub fn csv<T>() -> Stdin<Csv<T>> {
        Stdin::new(Csv::new())
    }
}

impl<F> Stdin<F> {
    fn new(format: F) -> Self {
        Stdin {
            options: Options::new(format),
            inputs: Inputs::default(),
        }
    }
}

input_options!(Stdin);

impl<F: Format> Source for Stdin<F> {
    type Record = F::Record;
    type Split = FileSplit;
    type Reader = FileReader<F>;

    fn describe(&self) -> String {
        format!("{} from stdin", F::NAME)
    }

    fn is_bounded(&self) -> bool {
        true
    }

    fn max_parallelism(&self) -> usize {
        1
    }

    fn splits(&self, _: usize) -> Result<Vec<FileSplit>, ConnectorError> {
        if io::stdin().is_terminal() {
            claim_terminal();
        }
        Ok(vec![self.inputs.stdin(&self.options)?])
    }

    fn name(&self, split: &FileSplit) -> Option<String> {
        Some(split.name())
    }

    fn resume(&self, _: &[FileSplit]) -> Result<(), ConnectorError> {
        Err("it was reading files, and now reads stdin".into())
    }

    fn replays(&self, _: &FileSplit) -> bool {
        false
    }

    fn open(&self, split: FileSplit, subtask: &Subtask) -> Result<Self::Reader, ConnectorError> {
        self.inputs.open(&self.options, split, subtask)
    }

    fn decode_again(&self, positions: Vec<FileSplit>) -> Option<DecodeAgain<'_, F::Record>> {
        Some(decode_again(&self.options, positions))
    }

    fn close(&self) {
        self.inputs.close();
    }
}
