//! Counting letters by flow, operator and error, in bounded memory.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;

use xxhash_rust::xxh3::xxh3_64;

use super::DeadLetter;
use super::pattern::pattern;
use crate::shell::Kind;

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
    site: String,
    /// By kind and the hash of the pattern.
    tracked: HashMap<(Kind, u64), Group>,
    /// All others, by kind and the line that raised them, of which a program has only so many.
    rest: BTreeMap<(Kind, Option<u32>), Group>,
}

/// Letters with alike errors, and the first of them as an example.
pub(crate) struct Group {
    pub(crate) kind: Kind,
    pub(crate) count: u64,
    pub(crate) variety: Variety,
    pub(crate) id: String,
    pub(crate) error: String,
    /// The hash of the example's whole error.
    exact: u64,
    line: Option<u32>,
}

/// How much the errors of a group differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Variety {
    Same,
    Similar,
    Mixed,
}

/// One operator's groups, the largest first.
pub(crate) struct Section {
    pub(crate) flow: String,
    pub(crate) operator: String,
    pub(crate) site: String,
    pub(crate) groups: Vec<Group>,
}

impl FromIterator<DeadLetter> for Groups {
    fn from_iter<I: IntoIterator<Item = DeadLetter>>(letters: I) -> Self {
        let mut groups = Groups::default();
        for letter in letters {
            let message = letter.failure.to_string();
            let group = Group {
                kind: letter.failure.kind,
                count: 1,
                variety: Variety::Same,
                id: letter.id,
                error: shorten(&message, ERROR_CHARS),
                exact: xxh3_64(message.as_bytes()),
                line: letter.failure.raised_at.map(|location| location.line),
            };
            let errors = groups.0.entry((letter.flow, letter.operator));
            let errors = errors.or_insert_with(|| Errors {
                site: letter.site.to_string(),
                tracked: HashMap::new(),
                rest: BTreeMap::new(),
            });
            errors.add(xxh3_64(pattern(&message).as_bytes()), group);
        }
        groups
    }
}

impl Groups {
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
    fn add(&mut self, pattern: u64, group: Group) {
        let key = (group.kind, pattern);
        if let Some(known) = self.tracked.get_mut(&key) {
            known.absorb(&group, Variety::Similar);
        } else if self.tracked.len() < TRACKED {
            self.tracked.insert(key, group);
        } else {
            self.add_to_rest(group);
        }
    }

    fn add_to_rest(&mut self, group: Group) {
        self.rest
            .entry((group.kind, group.line))
            .and_modify(|rest| rest.absorb(&group, Variety::Mixed))
            .or_insert(group);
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
