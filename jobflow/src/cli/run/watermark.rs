//! Naming the splits that keep a flow's windows and timers from firing.

use annotate_snippets::Level;

use crate::cli::diagnostic::Diagnostic;
use crate::cli::text;
use crate::runtime::{FlowReport, Outcome};
use crate::time::show;

/// A shorter pause is common on a stream that is doing well.
const STALL_SECONDS: f64 = 5.0;
/// More names would not fit on a line.
const NAMES: usize = 3;

/// Notices when a running flow's watermark stands still.
#[derive(Default)]
pub(super) struct Stall {
    time: Option<i64>,
    since: f64,
}

impl Stall {
    /// Takes the latest report. Returns words for the progress line, if there is a stall.
    pub(super) fn watch(&mut self, flow: &FlowReport) -> Option<String> {
        let watermark = flow.watermark.as_ref();
        let time = watermark.and_then(|watermark| watermark.time);
        if time != self.time || watermark.is_none() {
            (self.time, self.since) = (time, flow.seconds);
        }
        let is_stalled =
            flow.outcome == Outcome::Running && flow.seconds - self.since >= STALL_SECONDS;
        let splits = &watermark.filter(|_| is_stalled)?.held_back_by;
        Some(format!("watermark held back by {}", names(splits)))
    }
}

/// For the summary: why a flow that was stopped may have given less than was expected.
pub(super) fn at_stop(flow: &FlowReport) -> Option<Diagnostic> {
    let watermark = (flow.watermark.as_ref()).filter(|_| flow.outcome == Outcome::Stopped)?;
    let state = match watermark.time {
        Some(time) => format!("its watermark at {}", show(time)),
        None => "no watermark".to_owned(),
    };
    let title = format!("flow `{}` stopped with {state}", flow.name);
    let diagnostic = Diagnostic::new(Level::NOTE, title)
        .note("held back by", names(&watermark.held_back_by))
        .help("if a split can be quiet for long, put `.idle_after(..)` after `event_time`");
    Some(diagnostic)
}

pub(in crate::cli) fn names(splits: &[String]) -> String {
    let shown = splits[..splits.len().min(NAMES)].join(", ");
    let rest = if splits.len() > NAMES {
        " and more"
    } else {
        ""
    };
    text::line(shown + rest)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{TestJob, TestSource};
    use crate::{Channel, secs};

    fn timed<const SPLITS: usize>(name: &'static str) -> (TestJob, [TestSource<i64>; SPLITS]) {
        let test = TestJob::with_flow(move |env| {
            let times = env.source(Channel::<i64>::default()).name(name);
            times.event_time(|time| *time).print();
        });
        let splits = test.splits(name);
        (test, splits)
    }

    #[test]
    fn splits_are_named_only_while_the_watermark_stands_still() {
        let (test, [first, second]) = timed("in");
        let mut stall = Stall::default();
        let mut after = |seconds| {
            test.advance_clock(secs(seconds));
            stall.watch(&test.report())
        };
        first.push([10]);
        assert_eq!(after(4), None);
        assert_eq!(after(1).unwrap(), "watermark held back by in: split 1");
        second.push([20]);
        assert_eq!(after(1), None);
        assert_eq!(after(5).unwrap(), "watermark held back by in: split 0");
    }

    #[test]
    fn a_stopped_flow_names_a_few_splits_as_plain_text() {
        let (test, [first, ..]) = timed::<5>("\u{1b}[2J");
        first.push([10]);
        assert!(at_stop(&test.report()).is_none());
        let told = at_stop(&test.stop()).unwrap().render();
        assert!(told.contains("stopped with no watermark"), "{told}");
        assert!(told.contains(r"\u{1b}[2J: split 3 and more"), "{told}");
    }
}
