//! The split that has the disk surveyed, opens lanes, and forgets the logs that are gone.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::survey::Survey;
use super::table::{Log, LooseEnd, MAX_OPEN, Table};
use super::{Follow, Part};
use crate::Record;
use crate::connector::{ConnectorError, Emitter, Status, Subtask};
use crate::files::read::feed::{Feed, Outbox};
use crate::files::read::records::ByLine;
use crate::sync::lock;
use crate::time::{millis, secs};

/// The pause after a survey is this many times as long as that took, so that many files cost latency
/// and not a core.
const PAUSE_FACTOR: u32 = 50;
const SHORTEST_PAUSE: Duration = millis(100);
const LONGEST_PAUSE: Duration = secs(10);

pub(super) struct Scout {
    table: Arc<Mutex<Table>>,
    /// A message for each survey that has been made.
    surveys: Feed<()>,
    has_surveyed: bool,
    holds_watermark: bool,
    pub(super) found: Vec<Part>,
}

impl Scout {
    pub(super) fn new<F>(source: &Follow<F>, subtask: &Subtask) -> Result<Self, ConnectorError> {
        let survey = Survey {
            path: source.path.clone(),
            encoding: source.options.encoding()?,
            patience: source.patience,
            table: source.table.clone(),
            suspects: HashMap::new(),
        };
        let own = subtask.clone();
        Ok(Scout {
            table: source.table.clone(),
            surveys: Feed::spawn(&subtask.waker, move |outbox| repeat(survey, &own, outbox))?,
            has_surveyed: false,
            holds_watermark: true,
            found: Vec::new(),
        })
    }

    pub(super) fn position(&self) -> Part {
        Part::Scout(Box::new(lock(&self.table).clone()))
    }

    pub(super) fn has_caught_up(&self) -> bool {
        let table = lock(&self.table);
        self.has_surveyed && table.due.is_empty() && table.has_caught_up(None)
    }

    pub(super) fn poll<T: Record>(
        &mut self,
        out: &mut Emitter<'_, T>,
    ) -> Result<Status, ConnectorError> {
        while self.surveys.next()?.is_some() {
            self.has_surveyed = true;
        }
        let mut table = lock(&self.table);
        self.found = open_lanes(&mut table);
        let must_hold = !self.has_surveyed || !table.due.is_empty();
        while let Some(log) = table.gone.pop() {
            if report_loss(&log, out) {
                return Ok(Status::Ready);
            }
        }
        match (
            std::mem::replace(&mut self.holds_watermark, must_hold),
            must_hold,
        ) {
            (false, true) => out.promise(i64::MIN),
            (true, false) => out.go_idle(),
            _ => {}
        }
        Ok(Status::Pending)
    }
}

fn open_lanes(table: &mut Table) -> Vec<Part> {
    let mut lanes = Vec::new();
    while table.open.len() < MAX_OPEN
        && let Some(key) = table.due.pop_front()
    {
        if let Some(log) = table.logs.get(&key)
            && log.has_file()
            && !table.is_open(key)
        {
            lanes.push(Part::Lane(key, log.path.display().to_string()));
            table.open.push((key, 0));
        }
    }
    // What a file had before it was rotated comes before what the new one has.
    if !lanes.is_empty() {
        for (key, goal) in &mut table.open {
            *goal = table.logs.get(key).map_or(0, |log| log.listed.length);
        }
    }
    lanes
}

fn repeat(mut survey: Survey, subtask: &Subtask, outbox: &Outbox<()>) -> std::io::Result<()> {
    let mut has_failed = false;
    loop {
        let surveyed = survey.run();
        match &surveyed {
            Ok(_) if has_failed => subtask.end_outage(),
            Ok(_) => {}
            Err(error) => {
                subtask.report_outage(format!("cannot read {}: {error}", survey.path.display()));
            }
        }
        has_failed = surveyed.is_err();
        if !has_failed {
            outbox.send(())?;
        }
        let pause = surveyed.unwrap_or_default() * PAUSE_FACTOR;
        outbox.pause(pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE))?;
    }
}

/// Makes a letter of what a log that is gone is known to have had unread. Returns whether it had any.
fn report_loss<T: Record>(log: &Log, out: &mut Emitter<'_, T>) -> bool {
    let (name, line) = (log.path.display().to_string(), log.bookmark.place.line);
    let fate = match log.is_overwritten {
        true => "truncated",
        false => "deleted or moved away",
    };
    match &log.loose_end {
        Some(LooseEnd::Reported) => return false,
        None if log.unread() == 0 => return false,
        Some(LooseEnd::Unended(bytes)) if log.unread() == 0 => {
            let message = format!(
                "the file was {fate} before this line was ended; if its last line needs no ending, \
                 set `.finished_after(..)`"
            );
            out.locate_with(Arc::new(ByLine(name)));
            out.reject(line, bytes, message.into());
        }
        _ => {
            let message = format!("{name} was {fate} before it had been read from line {line} on");
            out.reject_request(&name, &message.into());
        }
    }
    true
}
