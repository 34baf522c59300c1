//! Keeping the user informed until the job is over.

use std::time::Duration;

use super::news::News;
use super::peers;
use super::progress::Progress;
use super::signals::Signals;
use crate::cli::output::{self, BOLD, paint};
use crate::runtime::{Outcome, Report, Running};

const TICK: Duration = Duration::from_millis(100);
/// A job that is over sooner shows no bar, which would only flash.
const FIRST_DRAW_SECONDS: f64 = 0.3;

/// Returns the last report.
pub(super) fn watch(running: &Running, signals: &Signals, mut wants_bars: bool) -> Report {
    let mut report = running.report();
    let mut news: Vec<News> = report.flows.iter().map(|_| News::default()).collect();
    let mut progress: Option<Progress> = None;
    let (mut is_over, mut has_told_stop) = (false, false);
    let mut told_of_peers = 0;
    loop {
        let flows = news.iter_mut().zip(&report.flows);
        let mut text: String = flows.map(|(news, flow)| news.of(flow)).collect();
        text += &peers::news(&report, &mut told_of_peers);
        let is_running = report.outcome == Outcome::Running;
        if is_running && signals.is_stopping() && !std::mem::replace(&mut has_told_stop, true) {
            text += &paint(BOLD, "Stopping");
            text += " with a last checkpoint; another signal ends the process at once\n";
        }
        if !text.is_empty() {
            output::tell(&text);
        }
        if is_over {
            return report;
        }
        if report.seconds >= FIRST_DRAW_SECONDS && std::mem::take(&mut wants_bars) {
            progress = Progress::new(&report.flows);
        }
        if let Some(progress) = &mut progress {
            progress.draw(&report.flows);
        }
        is_over = running.wait_for(TICK);
        report = running.report();
    }
}
