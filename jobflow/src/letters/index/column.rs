//! What an index keeps of one segment: four bytes a letter, and a bookmark now and then.

use std::collections::BTreeMap;

use crate::letters::LetterRun;

/// In place of a group, for a letter that is resolved or does not match the search.
const HIDDEN: u32 = u32::MAX;
/// To reach a letter, fewer than this many are read in vain.
const LETTERS_A_BOOKMARK: usize = 64;

pub(super) struct Column {
    pub(super) run: LetterRun,
    /// The group of each letter.
    groups: Vec<u32>,
    bookmarks: Vec<Bookmark>,
    /// Where the last letter ends.
    end: u64,
    /// The length at which it was last read through. A killed writer leaves half a letter.
    pub(super) seen: u64,
    /// By group.
    pub(super) tallies: BTreeMap<u32, Tally>,
    pub(super) damage: Option<String>,
}

/// All letters from here to the next bookmark that are not hidden failed in the same millisecond.
struct Bookmark {
    offset: u64,
    letters_before: usize,
    time: i64,
}

#[derive(Clone, Copy)]
pub(super) struct Tally {
    pub(super) count: u64,
    pub(super) first: i64,
    pub(super) last: i64,
}

#[derive(Clone, Copy)]
pub(super) struct Hit {
    pub(super) time: i64,
    pub(super) number: u64,
    /// A position shortly before the letter.
    pub(super) from: (u64, u64),
}

impl Tally {
    pub(super) fn add_to(self, tallies: &mut BTreeMap<u32, Tally>, group: u32) {
        let sum = tallies.entry(group).or_insert(Tally { count: 0, ..self });
        sum.count += self.count;
        (sum.first, sum.last) = (sum.first.min(self.first), sum.last.max(self.last));
    }

    fn of_one(time: i64) -> Self {
        Tally {
            count: 1,
            first: time,
            last: time,
        }
    }
}

impl Column {
    pub(super) fn new(run: LetterRun) -> Self {
        Column {
            run,
            groups: Vec::new(),
            bookmarks: Vec::new(),
            end: 0,
            seen: 0,
            tallies: BTreeMap::new(),
            damage: None,
        }
    }

    /// Where reading goes on.
    pub(super) fn position(&self) -> (u64, u64) {
        (self.end, self.groups.len() as u64)
    }

    /// Adds the next letter, which is hidden if it has no group.
    pub(super) fn push(&mut self, group: Option<u32>, time: i64, end: u64) {
        let letters_before = self.groups.len();
        let is_served_by = |last: &Bookmark| {
            letters_before - last.letters_before < LETTERS_A_BOOKMARK
                && (last.time == time || group.is_none())
        };
        if !self.bookmarks.last().is_some_and(is_served_by) {
            self.bookmarks.push(Bookmark {
                offset: self.end,
                letters_before,
                time,
            });
        }
        self.groups.push(group.unwrap_or(HIDDEN));
        self.end = end;
        if let Some(group) = group {
            Tally::of_one(time).add_to(&mut self.tallies, group);
        }
    }

    /// Forgets the letters beyond this length, and a few before it, which are then read again.
    pub(super) fn cut(&mut self, length: u64) {
        let is_cut = self.end > length;
        while self.end > length
            && let Some(bookmark) = self.bookmarks.pop()
        {
            self.groups.truncate(bookmark.letters_before);
            self.end = bookmark.offset;
        }
        if is_cut || self.seen > length {
            (self.seen, self.damage) = (self.end, None);
            self.count_anew();
        }
    }

    pub(super) fn hide(&mut self, numbers: impl Iterator<Item = u64>) {
        let mut has_changed = false;
        for index in numbers.filter_map(|number| number.checked_sub(1)) {
            if let Some(group) = self.groups.get_mut(index as usize) {
                has_changed |= std::mem::replace(group, HIDDEN) != HIDDEN;
            }
        }
        if has_changed {
            self.count_anew();
        }
    }

    fn count_anew(&mut self) {
        let mut tallies = BTreeMap::new();
        for hit in self.hits(None) {
            Tally::of_one(hit.time).add_to(&mut tallies, self.groups[hit.number as usize - 1]);
        }
        self.tallies = tallies;
    }

    pub(super) fn count(&self, group: Option<u32>) -> u64 {
        match group {
            Some(group) => self.tallies.get(&group).map_or(0, |tally| tally.count),
            None => self.tallies.values().map(|tally| tally.count).sum(),
        }
    }

    /// The letters of one group or of all, the last first.
    pub(super) fn hits(&self, group: Option<u32>) -> impl Iterator<Item = Hit> {
        let (mut rest, mut bookmarks) = (&self.groups[..], &self.bookmarks[..]);
        std::iter::from_fn(move || {
            let index = match group {
                Some(group) => rest.iter().rposition(|&it| it == group),
                None => rest.iter().rposition(|&it| it != HIDDEN),
            }?;
            rest = &rest[..index];
            while bookmarks.last()?.letters_before > index {
                bookmarks.split_off_last();
            }
            let bookmark = bookmarks.last()?;
            Some(Hit {
                time: bookmark.time,
                number: index as u64 + 1,
                from: (bookmark.offset, bookmark.letters_before as u64),
            })
        })
    }
}
