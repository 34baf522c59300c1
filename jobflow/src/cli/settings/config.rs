//! The `--config` file. It may hold secrets, so its errors give a line's number and never its text.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use toml::de::{DeTable, DeValue};

use super::Given;
use crate::cli::diagnostic::Diagnostic;
use crate::cli::refusal::suggest;
use crate::cli::run;
use crate::job::{JobInfo, Shape};

/// Far more than any settings take, so that a data file given by mistake is refused at once.
const MAX_BYTES: u64 = 1 << 20;

pub(super) fn read(path: &Path, job: &JobInfo) -> Result<HashMap<&'static str, Given>, Diagnostic> {
    let name = path.display();
    let source = load(path).map_err(|error| {
        Diagnostic::error(format!("cannot read the config file {name}")).cause(error)
    })?;
    let place = |offset: usize| {
        let breaks = source.bytes().take(offset).filter(|&byte| byte == b'\n');
        format!("{name}:{}", breaks.count() + 1)
    };
    let table = DeTable::parse(&source).map_err(|error| {
        let place = error.span().map_or(name.to_string(), |at| place(at.start));
        Diagnostic::error(format!("invalid TOML at {place}")).cause(error.message())
    })?;
    let mut settings = HashMap::new();
    for (key, value) in table.get_ref() {
        let (place, key) = (place(key.span().start), key.get_ref());
        let Some(setting) = job.settings.iter().find(|setting| setting.name == key) else {
            let title = format!("job `{}` has no setting `{key}`, at {place}", job.name);
            return Err(Diagnostic::error(title).help(instead_of(key, job)));
        };
        let texts = match value.get_ref() {
            DeValue::Array(items) if setting.shape == Shape::List => {
                items.iter().map(|item| text_of(item.get_ref())).collect()
            }
            value => text_of(value).map(|text| vec![text]),
        };
        let texts = texts.ok_or_else(|| {
            let wanted = match setting.shape {
                Shape::List => "an array of strings or numbers",
                _ => "one value, not an array or a table",
            };
            Diagnostic::error(format!("`{key}` takes {wanted}, at {place}"))
        })?;
        settings.insert(setting.name, Given { texts, place });
    }
    Ok(settings)
}

fn instead_of(key: &str, job: &JobInfo) -> String {
    if run::flags().any(|flag| flag.get_id() == key) {
        return format!("the file holds only the job's own settings; pass `--{key}`");
    }
    let known: Vec<&str> = job.settings.iter().map(|setting| setting.name).collect();
    suggest(key, &known, "settings")
}

fn load(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?.take(MAX_BYTES + 1);
    let source = io::read_to_string(&mut file);
    match file.limit() {
        0 => Err(io::Error::other("it is larger than 1 MiB")),
        _ => source,
    }
}

/// The value as it would be written after its flag.
fn text_of(value: &DeValue<'_>) -> Option<String> {
    Some(match value {
        DeValue::String(text) => text.to_string(),
        DeValue::Integer(number) => u128::from_str_radix(number.as_str(), number.radix())
            .map_or_else(|_| number.to_string(), |number| number.to_string()),
        DeValue::Float(number) => number.as_str().to_owned(),
        DeValue::Boolean(truth) => truth.to_string(),
        DeValue::Datetime(time) => time.to_string(),
        DeValue::Array(_) | DeValue::Table(_) => return None,
    })
}
