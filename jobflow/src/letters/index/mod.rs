//! An index of the letters that match a search. It counts them by group and finds a page of them
//! without reading the others, and follows the store as that grows, is cut back or is resolved.

mod column;
mod page;
mod scan;
mod search;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Instant;

use indexmap::IndexSet;
use serde::Serialize;

use super::groups::{Groups, Variety};
use super::{DeadLetter, LetterSet};
use crate::shell::{CodeSpan, Kind};
use crate::sync::lock;
use crate::time::show;
use column::Column;
use scan::Scan;

/// Which letters an index holds.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Scope {
    search: String,
    has_earlier_runs: bool,
}

/// Which of an index's letters are meant.
#[derive(Clone, Default)]
pub(crate) struct Filter {
    pub(crate) flow: Option<String>,
    /// Its key.
    pub(crate) group: Option<u64>,
}

pub(crate) struct Index {
    pub(crate) scope: Scope,
    /// It is never held during I/O.
    table: Mutex<Table>,
    scan: Mutex<Scan>,
}

#[derive(Default)]
struct Table {
    /// Their counts include letters that have gone since. The columns have the true ones.
    groups: Groups,
    /// A column knows a group by its place in here.
    keys: IndexSet<u64>,
    /// By segment.
    columns: BTreeMap<String, Column>,
    as_of: Option<Instant>,
}

#[derive(Serialize)]
pub(crate) struct Summary {
    id: String,
    flow: String,
    operator: String,
    kind: Kind,
    error: String,
    variety: Variety,
    count: u64,
    first_time: String,
    last_time: String,
    site: CodeSpan,
}

impl Scope {
    pub(crate) fn new(search: &str, has_earlier_runs: bool) -> Self {
        Scope {
            search: search.trim().to_lowercase(),
            has_earlier_runs,
        }
    }
}

impl Table {
    /// `None` for a letter that is not to be shown.
    fn push(&mut self, segment: &str, letter: Option<DeadLetter>, time: i64, end: u64) {
        let group = letter.map(|letter| self.keys.insert_full(self.groups.add(letter)).0 as u32);
        if let Some(column) = self.columns.get_mut(segment) {
            column.push(group, time, end);
        }
    }

    /// The columns that have any such letters, each with its name and the group to look for.
    fn select<'a>(
        &'a self,
        filter: &'a Filter,
    ) -> impl Iterator<Item = (&'a String, &'a Column, Option<u32>)> {
        let place = |key| self.keys.get_index_of(&key).unwrap_or(self.keys.len()) as u32;
        let group = filter.group.map(place);
        (self.columns.iter())
            .filter(|(_, column)| filter.flow.as_ref().is_none_or(|it| *it == column.run.flow))
            .filter(move |(_, column)| column.count(group) > 0)
            .map(move |(name, column)| (name, column, group))
    }
}

impl Index {
    pub(crate) fn new(scope: Scope) -> Self {
        Index {
            scope,
            table: Mutex::default(),
            scan: Mutex::default(),
        }
    }

    /// It has all letters that were in the store at this time.
    pub(crate) fn as_of(&self) -> Option<Instant> {
        lock(&self.table).as_of
    }

    /// What is wrong with each segment that cannot be read to its end.
    pub(crate) fn damage(&self) -> Vec<String> {
        let table = lock(&self.table);
        let columns = table.columns.values();
        columns.filter_map(|column| column.damage.clone()).collect()
    }

    /// The largest groups, with how many groups and how many letters there are in all.
    pub(crate) fn summarize(&self, filter: &Filter, most: usize) -> (Vec<Summary>, usize, u64) {
        let table = lock(&self.table);
        let mut tallies = BTreeMap::new();
        for (_, column, only) in table.select(filter) {
            let own = column.tallies.iter();
            own.filter(|(group, _)| only.is_none_or(|only| only == **group))
                .for_each(|(&group, tally)| tally.add_to(&mut tallies, group));
        }
        let tally_of = |key| tallies.get(&(table.keys.get_index_of(&key)? as u32));
        let groups = table.groups.iter();
        let mut groups = Vec::from_iter(groups.filter_map(|it| Some((it, tally_of(it.3.key)?))));
        groups.sort_by_key(|((.., group), tally)| (Reverse(tally.count), group.key));
        let largest = groups.into_iter().take(most);
        let summaries = largest.map(|((flow, operator, site, group), tally)| Summary {
            id: format!("{:016x}", group.key),
            flow: flow.to_owned(),
            operator: operator.to_owned(),
            kind: group.kind,
            error: group.error.clone(),
            variety: group.variety,
            count: tally.count,
            first_time: show(tally.first),
            last_time: show(tally.last),
            site: site.clone(),
        });
        let total = tallies.values().map(|tally| tally.count).sum();
        (summaries.collect(), tallies.len(), total)
    }

    pub(crate) fn letters(&self, filter: &Filter) -> LetterSet {
        let (table, mut letters) = (lock(&self.table), LetterSet::default());
        for (name, column, group) in table.select(filter) {
            (column.hits(group)).for_each(|hit| letters.insert(name, hit.number));
        }
        letters
    }
}
