//! Messages in the shape of rustc's: a title, the code at fault, and notes. It escapes all that it
//! is given.

use std::error::Error;
use std::fmt::Display;
use std::iter;

use annotate_snippets::renderer::DEFAULT_TERM_WIDTH;
use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};
use console::measure_text_width;

use super::text;
use crate::letters::DeadLetter;
use crate::shell::{CodeSpan, Description, Kind, Location};

/// An example's record, error and causes are each cut to about three lines of a terminal.
const EXAMPLE_CHARS: usize = 300;
/// The columns of a line of code that go to its number and its margins.
const GUTTER: usize = 9;

#[must_use]
pub(super) struct Diagnostic(Box<Parts>);

struct Parts {
    level: Level<'static>,
    title: String,
    /// The code, and what is written under it.
    site: Option<(CodeSpan, String)>,
    raised_at: Option<Location>,
    notes: Vec<(&'static str, String)>,
    is_whole: bool,
}

impl Diagnostic {
    pub(super) fn new(level: Level<'static>, title: impl Display) -> Self {
        Diagnostic(Box::new(Parts {
            level,
            title: text::line(title),
            site: None,
            raised_at: None,
            notes: Vec::new(),
            is_whole: false,
        }))
    }

    pub(super) fn error(title: impl Display) -> Self {
        Diagnostic::new(Level::ERROR, title)
    }

    /// An error with its chain of causes.
    pub(super) fn of_error(error: &dyn Error) -> Self {
        iter::successors(error.source(), |&cause| cause.source())
            .fold(Diagnostic::error(error), Diagnostic::cause)
    }

    /// From here on, examples are not shortened and notes keep their line breaks.
    pub(super) fn whole(mut self) -> Self {
        self.0.is_whole = true;
        self
    }

    pub(super) fn at(mut self, site: &CodeSpan, label: impl Display) -> Self {
        self.0.site = Some((site.clone(), text::line(label)));
        self
    }

    pub(super) fn note(mut self, name: &'static str, note: impl Display) -> Self {
        let note = match self.0.is_whole {
            true => text::block(&note.to_string()),
            false => text::line(note),
        };
        self.0.notes.push((name, note));
        self
    }

    pub(super) fn cause(self, cause: impl Display) -> Self {
        self.note("caused by", cause)
    }

    pub(super) fn help(self, help: impl Display) -> Self {
        self.note("help", help)
    }

    /// What lies behind a failure whose own message is in the title.
    pub(super) fn behind(self, failure: &Description) -> Self {
        let with_causes = failure.causes.iter().fold(self, Diagnostic::cause);
        with_causes.raised_by(failure)
    }

    /// A dead letter's error and its record.
    pub(super) fn letter(self, letter: &DeadLetter) -> Self {
        let failure = &letter.failure;
        let name = match failure.kind {
            Kind::Panic => "panic",
            _ => "error",
        };
        let with_cause = |this: Self, cause| this.excerpt("caused by", cause);
        let causes = failure.causes.iter();
        causes
            .fold(self.excerpt(name, &failure.error), with_cause)
            .raised_by(failure)
            .record_of(letter)
    }

    pub(super) fn record_of(self, letter: &DeadLetter) -> Self {
        let with_record = self.excerpt("record", text::record(&letter.record));
        match &letter.origin {
            Some(origin) => with_record.note("read from", origin),
            None => with_record,
        }
    }

    fn excerpt(self, name: &'static str, note: impl Display) -> Self {
        match self.0.is_whole {
            true => self.note(name, note),
            false => self.note(name, text::shorten(note, EXAMPLE_CHARS)),
        }
    }

    fn raised_by(mut self, failure: &Description) -> Self {
        self.0.raised_at.clone_from(&failure.raised_at);
        match &failure.raised_at {
            Some(location) => self.note("raised at", location),
            None => self,
        }
    }

    /// Styled lines, each with its line break.
    pub(super) fn render(&self) -> String {
        let Parts { level, title, .. } = &*self.0;
        let size = console::Term::stderr().size_checked();
        let width = size.map_or(DEFAULT_TERM_WIDTH, |(_, columns)| columns.into());
        let mut group = Group::with_title(level.clone().primary_title(title));
        if let Some((site, label)) = &self.0.site {
            group = group.elements(code(site, label, self.0.raised_at.as_ref(), width));
        }
        let notes = self.0.notes.iter();
        let notes = notes.map(|(name, note)| Level::NOTE.with_name(*name).message(note));
        let renderer = Renderer::styled().term_width(width);
        renderer.render(&[group.elements(notes)]) + "\n"
    }
}

fn code<'a>(
    site: &CodeSpan,
    label: &'a str,
    raised_at: Option<&Location>,
    width: usize,
) -> Vec<Element<'a>> {
    let path = text::line(&site.file);
    let label_as_note = Level::NOTE.message(label).into();
    if site.text.is_empty() {
        let origin = Origin::path(path)
            .line(site.line as usize)
            .char_column(site.column as usize);
        return vec![origin.into(), label_as_note];
    }
    let prefix = text::block(&site.prefix);
    let mut source = prefix.clone() + &text::block(&site.text);
    let closure = prefix.len()..source.len();
    // A label that the terminal would wrap is left out, or becomes a note.
    let if_it_fits = |label: &'a str, end: usize| {
        let line = source[..end].rsplit('\n').next().unwrap_or_default();
        (GUTTER + measure_text_width(line) + measure_text_width(label) <= width).then_some(label)
    };
    let beside = if_it_fits(label, closure.end);
    // The middle of a long closure is folded away, but for lines that are marked.
    let raised = raised_at
        .filter(|location| location.file == site.file && location.line > site.line)
        .and_then(|location| line_of(&source, (location.line - site.line) as usize))
        .map(|line| {
            let label = if_it_fits("raised here", line.end);
            AnnotationKind::Context.span(line).label(label)
        });
    // A site ends with its closure, and the call would look cut off without its bracket.
    if prefix.ends_with('(') {
        source.push(')');
    }
    let snippet = Snippet::source(source)
        .path(path)
        .line_start(site.line as usize)
        .annotation(AnnotationKind::Primary.span(closure).label(beside))
        .annotations(raised);
    let note = beside.is_none().then_some(label_as_note);
    iter::once(snippet.into()).chain(note).collect()
}

/// Where the code of line `index` is, without its indentation.
fn line_of(source: &str, index: usize) -> Option<std::ops::Range<usize>> {
    let mut lines = source.split_inclusive('\n');
    let start: usize = lines.by_ref().take(index).map(str::len).sum();
    let line = lines.next()?.trim_end();
    Some(start + line.len() - line.trim_start().len()..start + line.len())
}
