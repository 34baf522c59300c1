//! A line for each flow on the terminal, while the job runs.

use std::collections::VecDeque;

use indicatif::{HumanCount, MultiProgress, ProgressBar, ProgressStyle};

use crate::cli::output::BARS;
use crate::cli::run::summary;
use crate::cli::run::watermark::Stall;
use crate::connector::overlay::Overlay;
use crate::runtime::{FlowReport, Outcome};
use crate::sync::lock;

/// The rate is that of the last two seconds: steady enough to read, and a stall shows.
const RATE_TICKS: usize = 20;
/// The length of every bar.
const STEPS: u64 = 1000;

/// Dropping it takes it off the terminal.
pub(super) struct Progress {
    overlay: Overlay,
    lines: Vec<Line>,
}

impl Progress {
    /// `None` if there is no terminal to draw on.
    pub(super) fn new(flows: &[FlowReport]) -> Option<Self> {
        let display = Some(MultiProgress::new()).filter(|display| !display.is_hidden())?;
        let width = flows.iter().map(|flow| flow.name.len()).max().unwrap_or(0);
        let line_of = |flow| Line::new(&display, flow, width);
        let lines: Vec<Line> = flows.iter().map(line_of).collect();
        let bars: Vec<ProgressBar> = lines.iter().map(|line| line.bar.clone()).collect();
        *lock(&BARS) = Some(display);
        let overlay = Overlay::new(move || {
            let mut display = lock(&BARS);
            bars.iter().for_each(ProgressBar::finish_and_clear);
            *display = None;
        });
        Some(Progress { overlay, lines })
    }

    pub(super) fn draw(&mut self, flows: &[FlowReport]) {
        let lines = self.lines.iter_mut().zip(flows);
        self.overlay
            .draw(|| lines.for_each(|(line, flow)| line.draw(flow)));
    }
}

struct Line {
    bar: ProgressBar,
    /// The time and the records read, at the last ticks.
    samples: VecDeque<(f64, u64)>,
    stall: Stall,
}

impl Line {
    fn new(display: &MultiProgress, flow: &FlowReport, name_width: usize) -> Self {
        let gauge = match flow.progress {
            Some(_) => "[{bar:20.cyan}] {percent:>3}%",
            None => "{spinner:.cyan}",
        };
        let template = format!("{{prefix:{name_width}.bold}} {gauge} {{wide_msg}}");
        let style = ProgressStyle::with_template(&template).expect("the template is well formed");
        let bar = ProgressBar::hidden()
            .with_style(style.progress_chars("=> "))
            .with_prefix(flow.name.clone());
        bar.set_length(STEPS);
        Line {
            bar: display.add(bar),
            // A resumed flow's count starts with what earlier runs have read.
            samples: VecDeque::from([(flow.seconds, flow.read())]),
            stall: Stall::default(),
        }
    }

    fn draw(&mut self, flow: &FlowReport) {
        let read = flow.read();
        let pace = match flow.outcome {
            Outcome::Running => format!("{}/s", HumanCount(self.rate(flow.seconds, read))),
            ended => summary::verdict(ended).0.to_lowercase(),
        };
        let (read, dead) = (HumanCount(read), HumanCount(flow.dead()));
        let mut message = format!("{read} read, {dead} dead, {pace}");
        if let Some(stall) = self.stall.watch(flow) {
            message += &format!(", {stall}");
        }
        self.bar.set_message(message);
        let position = (flow.progress.unwrap_or(0.0) * STEPS as f64) as u64;
        self.bar.update(|state| state.set_pos(position));
    }

    fn rate(&mut self, now: f64, read: u64) -> u64 {
        let (then, read_then) = self.samples[0];
        if self.samples.len() == RATE_TICKS {
            self.samples.pop_front();
        }
        self.samples.push_back((now, read));
        (read.saturating_sub(read_then) as f64 / (now - then)).round() as u64
    }
}
