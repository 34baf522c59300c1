//! Counting letters by flow, operator and error, in bounded memory.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;

use serde::Serialize;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::DeadLetter;
use crate::logs::pattern::pattern;
use crate::shell::{CodeSpan, Kind};

/// How many errors of one operator are told apart: some hundreds of kilobytes.
const TRACKED: usize = 1000;
/// How many of those get a row of their own: the most frequent, as many as fit on a screen.
const SHOWN: usize = 20;
/// A row has the start of an error, and `show` has the rest.
const ERROR_CHARS: usize = 160;

/// By flow and operator.
#[derive(Default)]
pub(crate) struct Groups(BTreeMap<(String, String), Errors>);

struct Errors {
    site: CodeSpan,
    /// By kind and pattern.
    tracked: HashMap<u64, Group>,
    /// All others, by kind and the line that raised them, of which a program has only so many.
    rest: BTreeMap<u64, Group>,
}

/// Letters with alike errors, and the first of them as an example.
pub(crate) struct Group {
    /// The same in every process and at every reading.
    pub(crate) key: u64,
    pub(crate) kind: Kind,
    pub(crate) count: u64,
    pub(crate) variety: Variety,
    pub(crate) id: String,
    pub(crate) error: String,
    /// The hash of the example's whole error.
    exact: u64,
    key_among_rest: u64,
}

/// How much the errors of a group differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Variety {
    Same,
    Similar,
    Mixed,
}

/// One operator's groups, the largest first.
pub(crate) struct Section {
    pub(crate) flow: String,
    pub(crate) operator: String,
    pub(crate) site: CodeSpan,
    pub(crate) groups: Vec<Group>,
}

impl FromIterator<DeadLetter> for Groups {
    fn from_iter<I: IntoIterator<Item = DeadLetter>>(letters: I) -> Self {
        let mut groups = Groups::default();
        for letter in letters {
            groups.add(letter);
        }
        groups
    }
}

impl Groups {
    /// Returns the key of its group.
    pub(crate) fn add(&mut self, letter: DeadLetter) -> u64 {
        let (kind, message) = (letter.failure.kind, letter.failure.to_string());
        let names = [&*letter.flow, &letter.operator, &kind.to_string()];
        let place = (names.iter()).fold(0, |seed, name| xxh3_64_with_seed(name.as_bytes(), seed));
        let group = Group {
            key: xxh3_64_with_seed(pattern(&message).as_bytes(), place),
            kind,
            count: 1,
            variety: Variety::Same,
            id: letter.id,
            error: shorten(&message, ERROR_CHARS),
            exact: xxh3_64(message.as_bytes()),
            key_among_rest: place ^ letter.failure.raised_at.map_or(0, |it| u64::from(it.line)),
        };
        let errors = self.0.entry((letter.flow, letter.operator));
        let errors = errors.or_insert_with(|| Errors {
            site: letter.site,
            tracked: HashMap::new(),
            rest: BTreeMap::new(),
        });
        errors.add(group)
    }

    /// All that are told apart, each with its flow, its operator and that one's code.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str, &CodeSpan, &Group)> {
        self.0.iter().flat_map(|((flow, operator), errors)| {
            let groups = errors.tracked.values().chain(errors.rest.values());
            groups.map(move |group| (&**flow, &**operator, &errors.site, group))
        })
    }

    pub(crate) fn into_sections(self) -> Vec<Section> {
        let section = |((flow, operator), errors): (_, Errors)| Section {
            flow,
            operator,
            site: errors.site.clone(),
            groups: errors.into_groups(),
        };
        self.0.into_iter().map(section).collect()
    }
}

impl Errors {
    fn add(&mut self, group: Group) -> u64 {
        let key = group.key;
        if let Some(known) = self.tracked.get_mut(&key) {
            known.absorb(&group, Variety::Similar);
        } else if self.tracked.len() < TRACKED {
            self.tracked.insert(key, group);
        } else {
            return self.add_to_rest(group);
        }
        key
    }

    fn add_to_rest(&mut self, group: Group) -> u64 {
        let key = group.key_among_rest;
        self.rest
            .entry(key)
            .and_modify(|rest| rest.absorb(&group, Variety::Mixed))
            .or_insert(Group { key, ..group });
        key
    }

    fn into_groups(mut self) -> Vec<Group> {
        let rank = |group: &Group| (Reverse(group.count), group.id.len(), group.id.clone());
        let mut groups: Vec<Group> = self.tracked.drain().map(|(_, group)| group).collect();
        groups.sort_by_cached_key(rank);
        for group in groups.split_off(SHOWN.min(groups.len())) {
            self.add_to_rest(group);
        }
        groups.extend(self.rest.into_values());
        groups.sort_by_cached_key(rank);
        groups
    }
}

impl Group {
    fn absorb(&mut self, other: &Group, if_different: Variety) {
        self.count += other.count;
        if other.exact != self.exact {
            self.variety = if_different;
        }
    }
}

/// At most `limit` characters, and an ellipsis if there were more.
pub(crate) fn shorten(text: impl Display, limit: usize) -> String {
    let text = text.to_string();
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
