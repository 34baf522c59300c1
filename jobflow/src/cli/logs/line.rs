//! One event as one line, whatever its text holds.

use std::error::Error;
use std::fmt::{Debug, Write};
use std::iter;

use indexmap::IndexMap;
use serde_json::Value as Json;
use tracing::Level;
use tracing::field::{Field, Visit};

use crate::cli::output::{BAD, DIM, GOOD, WARY, paint};
use crate::cli::text;

#[derive(Clone, Default)]
pub(super) struct Fields(IndexMap<&'static str, Json>);

impl Fields {
    fn set(&mut self, field: &Field, value: impl Into<Json>) {
        self.0.insert(field.name(), value.into());
    }
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.set(field, format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set(field, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        match value.is_finite() {
            true => self.set(field, value),
            false => self.record_debug(field, &value),
        }
    }

    fn record_error(&mut self, field: &Field, error: &(dyn Error + 'static)) {
        let chain = iter::successors(Some(error), |&error| error.source());
        let messages: Vec<String> = chain.take(32).map(ToString::to_string).collect();
        self.set(field, messages.join(": "));
    }
}

pub(super) struct Line<'a> {
    level: Level,
    target: &'a str,
    message: String,
    fields: Fields,
}

impl<'a> Line<'a> {
    pub(super) fn new(level: Level, target: &'a str, mut fields: Fields) -> Self {
        let message = match fields.0.shift_remove("message") {
            Some(Json::String(message)) => message,
            other => other.map_or_else(String::new, |value| value.to_string()),
        };
        Line {
            level,
            target,
            message,
            fields,
        }
    }

    pub(super) fn of_prose(prose: &str) -> Self {
        let (level, message) = match prose.split_once(": ") {
            Some(("error", message)) => (Level::ERROR, message),
            Some(("warning", message)) => (Level::WARN, message),
            _ => (Level::INFO, prose),
        };
        Line {
            message: message.to_owned(),
            ..Line::new(level, "jobflow::cli", Fields::default())
        }
    }

    pub(super) fn json(self) -> String {
        let head = [
            ("time", now()),
            ("level", self.level.to_string()),
            ("target", self.target.to_owned()),
            ("message", self.message),
        ];
        let mut all = IndexMap::from(head.map(|(name, text)| (name.to_owned(), Json::from(text))));
        for (name, value) in self.fields.0 {
            let prefix = if all.contains_key(name) { "field." } else { "" };
            all.insert(format!("{prefix}{name}"), value);
        }
        text::json(serde_json::to_string(&all).unwrap_or_default()) + "\n"
    }

    pub(super) fn text(self) -> String {
        let style = match self.level {
            Level::ERROR => BAD,
            Level::WARN => WARY,
            Level::INFO => GOOD,
            _ => DIM,
        };
        let mut line = format!(
            "{} {} {} {}",
            paint(DIM, now()),
            paint(style, format!("{:>5}", self.level)),
            paint(DIM, format!("{}:", text::line(self.target))),
            text::line(self.message)
        );
        let is_plain = |c: char| c.is_alphanumeric() || "_-.:/*".contains(c);
        for (name, value) in self.fields.0 {
            let value = match value {
                Json::String(word) if !word.is_empty() && word.chars().all(is_plain) => word,
                value => text::json(value.to_string()),
            };
            let _ = write!(line, " {}{value}", paint(DIM, format!("{name}=")));
        }
        line + "\n"
    }
}

fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}
