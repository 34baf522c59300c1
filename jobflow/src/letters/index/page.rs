//! Fetching some of an index's letters from the store.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};

use itertools::Itertools;

use super::column::Hit;
use super::{Filter, Index};
use crate::letters::archive::{Closed, path_of};
use crate::letters::segment::Segment;
use crate::letters::{DeadLetter, Filed, LetterRun, StoreError};
use crate::sync::lock;

/// A page ends early rather than hold more than this, but has one letter of any size.
const PAGE_BYTES: u64 = 2 << 20;

#[derive(Default)]
struct Page {
    /// By their place, each with its size.
    letters: BTreeMap<usize, (Filed, u64)>,
    bytes: u64,
    /// The first place that was given up. No later one is filled, which would leave a gap.
    end: Option<usize>,
}

impl Page {
    fn add(&mut self, place: usize, letter: Filed, size: u64) {
        if self.end.is_some_and(|end| end < place) {
            return;
        }
        self.letters.insert(place, (letter, size));
        self.bytes += size;
        while self.letters.len() > 1
            && self.bytes > PAGE_BYTES
            && let Some((place, (_, size))) = self.letters.pop_last()
        {
            (self.end, self.bytes) = (Some(place), self.bytes - size);
        }
    }
}

impl Index {
    /// The newest first, and how many there are in all.
    pub(crate) fn page(
        &self,
        filter: &Filter,
        offset: usize,
        limit: usize,
    ) -> Result<(Vec<DeadLetter>, u64), StoreError> {
        // For each run, by segment, the hits and their places on the page.
        let mut wanted = BTreeMap::<_, (LetterRun, BTreeMap<String, Vec<(usize, Hit)>>)>::new();
        let table = lock(&self.table);
        let counts = table.select(filter).map(|(_, it, group)| it.count(group));
        let total = counts.sum();
        let hits = table.select(filter).map(|(name, column, group)| {
            let hits = column.hits(group).take(column.count(group) as usize);
            hits.map(move |hit| (hit, name, &column.run))
        });
        let hits = hits.kmerge_by(|a, b| (a.0.time, a.1) > (b.0.time, b.1));
        for (place, (hit, name, run)) in hits.skip(offset).take(limit).enumerate() {
            let of_run = wanted.entry(run.folder.clone());
            let (_, segments) = of_run.or_insert_with(|| (run.clone(), BTreeMap::new()));
            segments.entry(name.clone()).or_default().push((place, hit));
        }
        drop(table);

        let mut page = Page::default();
        for (run, segments) in wanted.values() {
            for segment in run.segments()? {
                let path = path_of(&run.folder, &segment.0);
                if let Some(hits) = segments.get(&segment.0) {
                    match fetch(segment, hits, &mut page) {
                        // A restart has just removed it.
                        Err(error) if error.kind() == ErrorKind::NotFound => {}
                        outcome => outcome.map_err(StoreError::reading(&path))?,
                    }
                }
            }
        }
        let letters = page.letters.into_values().map(|(letter, _)| letter);
        Ok((letters.filter_map(Filed::into_letter).collect(), total))
    }
}

fn fetch((_, open): Closed, hits: &[(usize, Hit)], page: &mut Page) -> io::Result<()> {
    let Some(mut segment) = Segment::open(open()?)? else {
        return Ok(());
    };
    for (place, hit) in hits.iter().rev() {
        segment.wind_to(hit.from)?;
        let mut start = segment.position().0;
        while let Some(letter) = segment.next()? {
            let size = letter.end - std::mem::replace(&mut start, letter.end);
            if letter.number == hit.number {
                page.add(*place, letter, size);
                break;
            }
        }
    }
    Ok(())
}
