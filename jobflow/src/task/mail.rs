//! Where a task's dead letters go: to the store, to the report and to the flow's own stream of them.

use std::sync::Arc;

use super::{Ending, FlowRun};
use crate::connector::ConnectorError;
use crate::letters::{DeadLetter, Header, LetterSet, LetterWriter, StoreError, id_of};
use crate::logs::{FailureLog, Fate};
use crate::shell::Entry;

pub(super) struct Mail {
    flow: Arc<FlowRun>,
    writer: LetterWriter,
    /// The letters that the task has taken back since its last snapshot.
    pub(super) redriven: LetterSet,
}

impl Mail {
    pub(super) fn new(flow: Arc<FlowRun>, subtask: usize) -> Self {
        let spread = flow.plan.spread;
        let header = Header {
            process: spread.is_cluster().then_some(spread.process),
            ..Header::new(flow.job, &flow.plan.flow, subtask, flow.labels.clone())
        };
        let writer = LetterWriter::new(&flow.letters, flow.segments.clone(), header);
        Mail {
            flow,
            writer,
            redriven: LetterSet::default(),
        }
    }

    /// Stores the entries, and returns them as letters if they are `wanted`.
    pub(super) fn post(
        &mut self,
        entries: &mut Vec<Entry>,
        wanted: bool,
    ) -> Result<Vec<DeadLetter>, Ending> {
        let mut letters = Vec::new();
        self.flow.board.note_letter();
        for entry in entries.drain(..) {
            let operator = entry.operator;
            let number = self
                .writer
                .append(&entry)
                .map_err(|error| self.failed(error, Some(operator)))?;
            let header = self.writer.header();
            let id = || Some(id_of(&header.segment, number));
            self.flow.failure_logs[operator].note(Fate::Dead, &entry, header.subtask, id);
            let example = &self.flow.examples[operator];
            if (wanted || example.get().is_none())
                && let Some(letter) = DeadLetter::assemble(self.writer.header(), number, entry)
            {
                example.get_or_init(|| letter.clone());
                letters.extend(wanted.then_some(letter));
            }
        }
        Ok(letters)
    }

    /// For failures that leave no letter.
    pub(super) fn log(&self, mishaps: &mut Vec<(Fate, Entry)>) {
        let subtask = self.writer.header().subtask;
        for (fate, entry) in mishaps.drain(..) {
            self.flow.failure_logs[entry.operator].note(fate, &entry, subtask, || None);
        }
    }

    /// An entry as a letter that is not stored, and so has no id.
    pub(super) fn show(&self, entry: Entry) -> Option<DeadLetter> {
        let letter = DeadLetter::assemble(self.writer.header(), 0, entry)?;
        let id = String::new();
        Some(DeadLetter { id, ..letter })
    }

    pub(super) fn flush(&mut self) -> Result<(), Ending> {
        self.writer
            .flush()
            .map_err(|error| self.failed(error, None))
    }

    pub(super) fn extent(&mut self) -> Result<Option<(String, u64)>, Ending> {
        self.writer
            .extent()
            .map_err(|error| self.failed(error, None))
    }

    fn failed(&self, error: StoreError, operator: Option<usize>) -> Ending {
        Ending::of(
            ConnectorError::from(error),
            operator,
            Some(self.writer.header().subtask),
        )
    }
}

impl Drop for Mail {
    fn drop(&mut self) {
        self.flow.failure_logs.iter().for_each(FailureLog::flush);
        // Otherwise the last snapshot has flushed them. If this fails too, the flow has its cause.
        if self.flow.has_failed() {
            let _ = self.writer.flush();
        }
    }
}
