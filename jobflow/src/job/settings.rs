//! A job's fields as settings: how each is described, and how its text becomes its value.

use std::collections::HashMap;
use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

/// One field of a job.
#[doc(hidden)]
#[derive(Debug)]
pub struct Setting {
    pub name: &'static str,
    pub help: &'static str,
    pub default: Option<&'static str>,
    pub shape: Shape,
    pub secret: bool,
}

#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Required,
    Optional,
    List,
    Flag,
}

/// The text of each setting that has any, defaults included.
#[doc(hidden)]
#[derive(Default)]
pub struct Values(pub HashMap<&'static str, Vec<String>>);

#[doc(hidden)]
#[derive(Debug)]
pub enum SettingError {
    Missing {
        name: &'static str,
    },
    Invalid {
        name: &'static str,
        text: String,
        reason: String,
    },
}

type Parser<T> = fn(&str) -> Result<T, String>;

impl Values {
    pub fn list<T>(&self, name: &'static str, parse: Parser<T>) -> Result<Vec<T>, SettingError> {
        let texts = self.0.get(name).into_iter().flatten();
        let value_of = |text: &String| {
            parse(text).map_err(|reason| SettingError::Invalid {
                name,
                text: text.clone(),
                reason,
            })
        };
        texts.map(value_of).collect()
    }

    pub fn optional<T>(
        &self,
        name: &'static str,
        parse: Parser<T>,
    ) -> Result<Option<T>, SettingError> {
        Ok(self.list(name, parse)?.pop())
    }

    pub fn one<T>(&self, name: &'static str, parse: Parser<T>) -> Result<T, SettingError> {
        self.optional(name, parse)?
            .ok_or(SettingError::Missing { name })
    }

    pub fn flag(&self, name: &'static str) -> Result<bool, SettingError> {
        Ok(self.optional(name, parse::<bool>)?.unwrap_or(false))
    }
}

#[doc(hidden)]
pub fn parse<T: FromStr<Err: Display>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error: T::Err| error.to_string())
}

#[doc(hidden)]
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    parse::<humantime::Duration>(text).map(Duration::from)
}
