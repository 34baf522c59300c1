//! `checkpoints inspect`: what each flow's latest checkpoint holds.

use clap::ArgMatches;
use console::Alignment::{Left, Right};
use indicatif::{HumanBytes, HumanCount};
use serde::Serialize;
use serde_json::Value;

use super::{COLUMNS, row, unreadable};
use crate::checkpoint::{Checkpoint, SavedOperator, SavedState, Stage};
use crate::cli::diagnostic::Diagnostic;
use crate::cli::output::{self, DIM, paint, table};
use crate::cli::{Abort, Exit, args, text};
use crate::operator::source::Split;
use crate::record::{codec, mask};
use crate::runtime::Shelf;
use crate::shell::Counts;
use crate::time::{BEFORE_TIME, show};

/// A folder of files has thousands of splits. The JSON has them all.
const SPLITS_SHOWN: usize = 20;

#[derive(Serialize)]
struct Contents<'a> {
    version: u32,
    job: &'a str,
    flow: &'a str,
    checkpoint: u64,
    time: String,
    stage: Stage,
    can_resume: bool,
    operators: Vec<Operator<'a>>,
}

#[derive(Serialize)]
struct Operator<'a> {
    name: &'a str,
    kind: &'a str,
    #[serde(flatten)]
    counts: Counts,
    keys: Option<usize>,
    bytes: Option<usize>,
    splits: Vec<Position>,
}

#[derive(Serialize)]
struct Position {
    split: usize,
    has_ended: bool,
    watermark: Option<i64>,
    position: Value,
}

pub(super) fn inspect(
    shelf: Shelf<'_>,
    flows: &[String],
    args: &ArgMatches,
) -> Result<Exit, Abort> {
    let (as_json, is_unmasked) = (args.get_flag("json"), args::wants_unmasked(args));
    let (mut shown, mut exit) = (Vec::new(), Exit::Done);
    for flow in flows {
        match shelf.latest(flow) {
            Ok(Some(checkpoint)) => {
                shown.push(render(&checkpoint, as_json, is_unmasked).map_err(|error| {
                    let title = format!("cannot show the checkpoint of flow `{flow}`");
                    Abort::Failed(Diagnostic::error(title).cause(error))
                })?)
            }
            Ok(None) => {}
            Err(error) => exit = unreadable(&error),
        }
    }
    output::print(&shown.join(if as_json { "" } else { "\n" }))?;
    Ok(exit)
}

fn render(checkpoint: &Checkpoint, as_json: bool, is_unmasked: bool) -> anyhow::Result<String> {
    let operators = checkpoint
        .operators
        .iter()
        .map(|it| Operator::of(it, is_unmasked));
    let operators: Vec<Operator<'_>> = operators.collect::<Result<_, _>>()?;
    if !as_json {
        let splits: String = operators.iter().map(Operator::positions).collect();
        return Ok(table("", COLUMNS, &[row(checkpoint)]) + &counts(&operators) + &splits);
    }
    let contents = Contents {
        version: 1,
        job: &checkpoint.job,
        flow: &checkpoint.flow,
        checkpoint: checkpoint.number,
        time: show(checkpoint.time),
        stage: checkpoint.stage,
        can_resume: checkpoint.can_resume,
        operators,
    };
    Ok(text::json(serde_json::to_string(&contents)?) + "\n")
}

fn counts(operators: &[Operator<'_>]) -> String {
    let head = "operator kind keys state in ok filtered skipped dead pending".split(' ');
    let mut head = head.map(|word| paint(DIM, word));
    let mut rows = vec![std::array::from_fn(|_| head.next().unwrap_or_default())];
    rows.extend(operators.iter().map(Operator::row));
    let alignments = std::array::from_fn(|column| if column < 2 { Left } else { Right });
    table("  ", alignments, &rows)
}

impl<'a> Operator<'a> {
    fn of(saved: &'a SavedOperator, is_unmasked: bool) -> anyhow::Result<Self> {
        let state = saved.state.as_ref();
        let mut splits = match state.filter(|_| saved.kind == "source") {
            Some(state) => Split::all_in(&state.parts)?,
            None => Vec::new(),
        };
        splits.sort_by_key(|split| split.number);
        let position = |split: &Split| {
            anyhow::Ok(Position {
                split: split.number,
                has_ended: split.has_ended,
                watermark: Some(split.mark).filter(|&mark| mark > BEFORE_TIME && !split.has_ended),
                position: match split.is_masked && !is_unmasked {
                    true => mask::STARS.into(),
                    false => codec::to_json(&split.position)?,
                },
            })
        };
        Ok(Operator {
            name: &saved.name,
            kind: &saved.kind,
            counts: saved.counts,
            keys: state.map(SavedState::keys),
            bytes: state.map(SavedState::bytes),
            splits: splits.iter().map(position).collect::<Result<_, _>>()?,
        })
    }

    fn row(&self) -> [String; 10] {
        let number = |number: u64| HumanCount(number).to_string();
        let keys = self.keys.filter(|&keys| keys > 0);
        let bytes = self.bytes.filter(|&bytes| bytes > 0);
        [
            text::line(self.name),
            text::line(self.kind),
            keys.map_or_else(String::new, |keys| number(keys as u64)),
            bytes.map_or_else(String::new, |bytes| HumanBytes(bytes as u64).to_string()),
            number(self.counts.input),
            number(self.counts.ok),
            number(self.counts.filtered),
            number(self.counts.skipped),
            number(self.counts.dead),
            number(self.counts.pending),
        ]
    }

    fn positions(&self) -> String {
        let line = |split: &Position| {
            let progress = match (split.has_ended, split.watermark) {
                (true, _) => ", ended".to_owned(),
                (false, Some(time)) => format!(", watermark {}", show(time)),
                (false, None) => String::new(),
            };
            let (name, number, position) = (self.name, split.split, &split.position);
            text::line(format!("  `{name}`, split {number}{progress}: {position}")) + "\n"
        };
        let mut lines: String = self.splits.iter().take(SPLITS_SHOWN).map(line).collect();
        if self.splits.len() > SPLITS_SHOWN {
            let more = self.splits.len() - SPLITS_SHOWN;
            lines += &format!("  and {more} more, which `--json` shows\n");
        }
        lines
    }
}
