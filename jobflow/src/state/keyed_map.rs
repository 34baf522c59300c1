//! The table in which an operator keeps a value for each key.
//!
//! An entry keeps its place for as long as it lasts, so a schedule can name it without its key.
//!
//! It is saved a part at a time while records go on flowing. An entry that is touched before its
//! turn is saved first, so the result is the table as it was when the save began.

use std::hint::select_unpredictable;
use std::{mem, ptr};

use super::index::{Index, ShortHash};
use super::pages::{Id, NOWHERE, Pages};
use super::{Saved, Saving, StateError};
use crate::record::codec::EncodeError;
use crate::record::{Key, Record, TableHash, column_for, prefetch, vectorized};
use crate::shell::{Failure, guard};

const SAVED_AT_ONCE: Id = 8192;

pub(crate) struct KeyedMap<K, V> {
    entries: Pages<Option<(K, V)>>,
    book: Book,
    save: Option<Box<Save>>,
}

/// Where each key is, and where none is.
struct Book {
    index: Index,
    hasher: TableHash,
    /// The latest is taken first, while it is in the cache.
    vacant: Vec<Id>,
}

struct Save {
    saving: Result<Saving, StateError>,
    /// The entries before this one have been saved.
    next: Id,
    /// For each place that there was at the start, whether it has been dealt with ahead of its turn.
    touched: Vec<bool>,
}

/// An entry is asked for this many records before its own, so that it loads while those are handled.
pub(crate) const AHEAD: usize = 48;

/// Where the keys of a batch probably are.
pub(crate) struct Guesses(Vec<Guess>);

/// Where one key probably is.
#[derive(Clone, Copy)]
pub(crate) struct Guess {
    id: Id,
    /// What a later key will want: its entry or, if it has none, its bucket.
    ahead: *const u8,
}

impl Guess {
    pub(crate) fn at(id: Id) -> Self {
        let ahead = ptr::from_ref(&0);
        Guess { id, ahead }
    }
}

impl Guesses {
    /// Gives the guess for a row.
    #[inline(always)]
    pub(crate) fn by_row(&self) -> impl Fn(usize) -> Guess + Copy {
        let guesses = &self.0[..];
        move |row| guesses.get(row).copied().unwrap_or(Guess::at(NOWHERE))
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = Id> + Clone {
        self.0.iter().map(|guess| guess.id)
    }
}

/// Where a key is or would be.
pub(crate) enum Place<'a, K, V> {
    Taken(Taken<'a, K, V>),
    Free(Free<'a, K, V>),
}

pub(crate) struct Taken<'a, K, V> {
    pub(crate) id: Id,
    entry: &'a mut Option<(K, V)>,
    book: &'a mut Book,
}

pub(crate) struct Free<'a, K, V> {
    map: &'a mut KeyedMap<K, V>,
    hash: ShortHash,
}

const IS_TAKEN: &str = "the place has just been found or filled";

impl Book {
    #[inline(always)]
    fn hash(&self, key: &impl Key) -> ShortHash {
        ShortHash::new(self.hasher.mixed(key))
    }
}

impl<K: Key, V: Record> KeyedMap<K, V> {
    pub(crate) fn with_capacity(keys: usize) -> Self {
        KeyedMap {
            entries: Pages::default(),
            book: Book {
                index: Index::with_capacity(keys),
                hasher: TableHash::default(),
                vacant: Vec::new(),
            },
            save: None,
        }
    }

    pub(crate) fn new() -> Self {
        KeyedMap::with_capacity(0)
    }

    /// Each step has a loop of its own, so that the waits for memory overlap.
    pub(crate) fn guess(&self, keys: &[&K]) -> Guesses {
        let (book, entries) = (&self.book, &self.entries);
        let (mut hashes, mut guesses) = (column_for(keys.len()), column_for(keys.len()));
        hashes.resize(keys.len(), ShortHash::new(0));
        guesses.resize(keys.len(), Guess::at(NOWHERE));
        // A key that panics here does so again in its record's shell.
        let _ = guard(|| {
            let (hashes, guesses) = (&mut hashes[..], &mut guesses[..]);
            vectorized(
                #[inline(always)]
                move |_| {
                    for (hash, &key) in hashes.iter_mut().zip(keys) {
                        *hash = book.hash(key);
                        book.index.prefetch(*hash);
                    }
                    for (row, &hash) in hashes.iter().enumerate() {
                        let id = book.index.guess(hash);
                        let (bucket, entry) = (book.index.address(hash), entries.address(id));
                        let wanted = select_unpredictable(id == NOWHERE, bucket, entry.cast());
                        guesses[row].id = id;
                        match row.checked_sub(AHEAD) {
                            Some(earlier) => guesses[earlier].ahead = wanted,
                            None => prefetch(entry),
                        }
                    }
                },
            );
            Ok(())
        });
        Guesses(guesses)
    }

    #[inline(always)]
    pub(crate) fn prefetch(&self, id: Id) {
        self.entries.prefetch(id);
    }

    /// For reading ahead only.
    #[inline(always)]
    pub(crate) fn peek(&self, id: Id) -> Option<&V> {
        Some(&self.entries.get(id)?.as_ref()?.1)
    }

    #[inline(always)]
    fn holds(&self, id: Id, key: &K) -> bool {
        matches!(self.entries.get(id), Some(Some((other, _))) if other == key)
    }

    #[inline(always)]
    pub(crate) fn place(&mut self, key: &K, guess: Guess) -> Place<'_, K, V> {
        prefetch(guess.ahead.cast::<Option<(K, V)>>());
        let guess = guess.id;
        if self.save.is_none() && self.holds(guess, key) {
            return Place::Taken(self.taken(guess).expect(IS_TAKEN));
        }
        match self.search(key, guess) {
            Ok(id) => Place::Taken(self.taken(id).expect(IS_TAKEN)),
            Err(hash) => Place::Free(Free { map: self, hash }),
        }
    }

    #[inline(never)]
    fn search(&mut self, key: &K, guess: Id) -> Result<Id, ShortHash> {
        let id = match self.holds(guess, key) {
            true => guess,
            false => {
                let hash = self.book.hash(key);
                (self.book.index.find(hash, |id| self.holds(id, key))).ok_or(hash)?
            }
        };
        self.touch(id);
        Ok(id)
    }

    /// The entry at this place, if there is one.
    #[inline(always)]
    pub(crate) fn at(&mut self, id: Id) -> Option<Taken<'_, K, V>> {
        self.touch(id);
        self.taken(id)
    }

    #[inline(always)]
    fn taken(&mut self, id: Id) -> Option<Taken<'_, K, V>> {
        let entry = self.entries.get_mut(id).filter(|entry| entry.is_some())?;
        let book = &mut self.book;
        Some(Taken { id, entry, book })
    }

    /// Called before a place is changed.
    #[inline(always)]
    fn touch(&mut self, id: Id) {
        if let Some(save) = &mut self.save {
            save.preserve(&self.entries, id);
        }
    }

    /// Adds a key that it does not have.
    pub(crate) fn insert(&mut self, key: K, value: V) -> Taken<'_, K, V> {
        let hash = self.book.hash(&key);
        Free { map: self, hash }.insert(key, value)
    }

    /// Call it until it gives the table as it was at the first call, and `local` as it was then.
    pub(crate) fn save<L: Record>(&mut self, local: &L) -> Result<Option<Saved>, StateError> {
        let mut save = self.save.take().unwrap_or_else(|| {
            Box::new(Save {
                saving: Saving::new(local),
                next: 0,
                touched: vec![false; self.entries.end() as usize],
            })
        });
        let mut saving = save.saving?;
        let end = save.touched.len() as Id;
        let part = save.next..end.min(save.next.saturating_add(SAVED_AT_ONCE));
        save.next = part.end;
        for id in part.filter(|&id| !save.touched[id as usize]) {
            if let Some(Some((key, value))) = self.entries.get(id) {
                saving.add::<K, V>(key, value)?;
            }
        }
        if save.next == end {
            return Ok(Some(saving.finish()));
        }
        save.saving = Ok(saving);
        self.save = Some(save);
        Ok(None)
    }

    /// Empties the table, which must not be being saved.
    pub(crate) fn take_all(&mut self) -> impl Iterator<Item = (K, V)> + use<K, V> {
        let entries = mem::replace(self, KeyedMap::new()).entries;
        entries.into_pages().flatten().flatten()
    }
}

impl Save {
    #[cold]
    #[inline(never)]
    fn preserve<K: Key, V: Record>(&mut self, entries: &Pages<Option<(K, V)>>, id: Id) {
        if id >= self.next
            && let Some(is_touched) = self.touched.get_mut(id as usize)
            && !mem::replace(is_touched, true)
            && let Some(Some((key, value))) = entries.get(id)
            && let Ok(saving) = &mut self.saving
        {
            // This runs in a record's shell, and the record is not to blame.
            let panicked = |failure: Failure| Err(EncodeError::Syntax(failure.to_string()).into());
            let added = guard(|| Ok(saving.add::<K, V>(key, value))).unwrap_or_else(panicked);
            if let Err(error) = added {
                self.saving = Err(error);
            }
        }
    }
}

impl<K: Key, V> Taken<'_, K, V> {
    #[inline(always)]
    pub(crate) fn pair(&mut self) -> (&K, &mut V) {
        let (key, value) = self.entry.as_mut().expect(IS_TAKEN);
        (key, value)
    }

    #[inline(always)]
    pub(crate) fn value(&mut self) -> &mut V {
        self.pair().1
    }

    #[inline(always)]
    pub(crate) fn remove(self) {
        if let Some((key, _)) = &self.entry {
            self.book.index.remove(self.book.hash(key), self.id);
            self.book.vacant.push(self.id);
        }
        *self.entry = None;
    }
}

impl<'a, K: Key, V: Record> Free<'a, K, V> {
    #[inline(always)]
    pub(crate) fn insert(self, key: K, value: V) -> Taken<'a, K, V> {
        let Free { map, hash } = self;
        let id = (map.book.vacant.pop()).unwrap_or_else(|| map.entries.push(None));
        if let Some(&soon) = map.book.vacant.iter().nth_back(AHEAD / 4) {
            map.prefetch(soon);
        }
        map.touch(id);
        map.book.index.insert(hash, id);
        let (entry, book) = (map.entries.get_mut(id).expect(IS_TAKEN), &mut map.book);
        *entry = Some((key, value));
        Taken { id, entry, book }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::sync::Arc;

    use super::*;
    use crate::state::Restore;

    /// Its hash goes by its first part only.
    #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
    struct Colliding(u32, u32);

    impl std::hash::Hash for Colliding {
        fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
            self.0.hash(hasher);
        }
    }

    #[test]
    fn it_acts_as_a_map_however_hashes_collide() {
        let mut random = fastrand::Rng::with_seed(1);
        for (hashes, alike) in [(20, 1), (9000, 1), (300, 12), (2, 100)] {
            let (mut map, mut model) = (KeyedMap::new(), BTreeMap::new());
            for step in 0..300 {
                let any = |_| Colliding(random.u32(..hashes), random.u32(..alike));
                let keys = Vec::from_iter((0..100).map(any));
                let guesses = map.guess(&Vec::from_iter(&keys));
                for (key, guess) in keys.iter().zip(guesses.ids()) {
                    let found = match map.place(key, Guess::at(guess)) {
                        Place::Taken(mut taken) => {
                            let value = *taken.value();
                            taken.remove();
                            Some(value)
                        }
                        Place::Free(free) => {
                            free.insert(key.clone(), step);
                            None
                        }
                    };
                    assert_eq!(found, model.remove(key));
                    model.extend(found.is_none().then(|| (key.clone(), step)));
                }
            }
            assert!(map.entries.end() <= hashes * alike);
            assert!(BTreeMap::from_iter(map.take_all()) == model);
        }
    }

    #[test]
    fn a_save_gives_the_table_as_it_was_whatever_happens_meanwhile() {
        let mut map = KeyedMap::new();
        let before: BTreeMap<u32, u32> = (0..40_000).map(|key| (key, key * 2)).collect();
        for (&key, &value) in &before {
            map.insert(key, value);
        }
        let mut random = fastrand::Rng::with_seed(1);
        let mut steps = 0;
        let saved = loop {
            if let Some(saved) = map.save(&steps).unwrap() {
                break saved;
            }
            steps += 1;
            for _ in 0..10_000 {
                let key = random.u32(..60_000);
                match map.place(&key, Guess::at(key)) {
                    Place::Taken(taken) if random.bool() => taken.remove(),
                    Place::Taken(mut taken) => *taken.value() += 1,
                    Place::Free(free) => _ = free.insert(key, 7),
                }
            }
        };
        assert!(steps > 2);
        assert_eq!(saved.keys(), before.len());
        let (parts, mut after) = (&[Arc::new(saved)], BTreeMap::new());
        for subtask in 0..3 {
            let restore = Restore {
                parts,
                subtask,
                subtasks: 3,
                most_per_group: usize::MAX,
            };
            let take =
                |step: &i32, key, value| assert_eq!((*step, after.insert(key, value)), (0, None));
            restore.entries(take).unwrap();
        }
        assert_eq!(after, before);
    }
}
