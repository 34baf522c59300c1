//! Matching a header's names to a struct's fields.

use super::quoted;

/// For each field, the columns that it could be. An exact name beats one that differs in case or
/// spacing.
pub(super) fn candidates(fields: &[Vec<&str>], names: &[String]) -> Vec<Vec<usize>> {
    let is_exact = |name: &str| fields.iter().any(|field| field.contains(&name));
    let loose: Vec<Option<String>> = names
        .iter()
        .map(|name| (!is_exact(name)).then(|| loosen(name)))
        .collect();
    let of_field = |field: &Vec<&str>| {
        let columns = 0..names.len();
        let exact = columns.clone().filter(|&at| field.contains(&&*names[at]));
        let exact: Vec<usize> = exact.collect();
        if !exact.is_empty() {
            return exact;
        }
        let field: Vec<_> = field.iter().map(|name| Some(loosen(name))).collect();
        columns.filter(|&at| field.contains(&loose[at])).collect()
    };
    fields.iter().map(of_field).collect()
}

/// The one column of each field, if it has any.
pub(super) fn choose(fields: &[Vec<&str>], names: &[String]) -> Result<Vec<Option<usize>>, String> {
    let choose = |(field, columns): (&Vec<&str>, Vec<usize>)| match columns[..] {
        [first, second, ..] => Err(format!(
            "columns {} ({}) and {} ({}) could both be `{}`; rename one of them",
            first + 1,
            quoted(&names[first]),
            second + 1,
            quoted(&names[second]),
            field[0],
        )),
        _ => Ok(columns.first().copied()),
    };
    let candidates = candidates(fields, names);
    fields.iter().zip(candidates).map(choose).collect()
}

fn loosen(name: &str) -> String {
    let is_spacing = |c: &char| c.is_whitespace() || matches!(c, '_' | '-' | '.');
    let letters = name.chars().filter(|c| !is_spacing(c));
    letters.flat_map(char::to_lowercase).collect()
}

/// The start of a header, for a message.
pub(super) fn list(names: &[String]) -> String {
    const SHOWN: usize = 30;
    let mut shown: Vec<String> = names.iter().take(SHOWN).map(|name| quoted(name)).collect();
    if names.len() > SHOWN {
        shown.push(format!("and {} more", names.len() - SHOWN));
    }
    shown.join(", ")
}
