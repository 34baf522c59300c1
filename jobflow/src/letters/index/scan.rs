//! Keeping an index in step with the store, a slice of time after another.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use super::column::Column;
use super::{Index, search};
use crate::letters::archive::{Closed, path_of};
use crate::letters::segment::Segment;
use crate::letters::{Extents, LetterRun, LetterSet, LetterStore, Selection, StoreError};
use crate::shell::Description;
use crate::sync::lock;

/// What only the scanning thread needs.
#[derive(Default)]
pub(super) struct Scan {
    /// How long the segments were at this time. It is reached however fast they grow.
    goal: Option<(Instant, Extents)>,
    /// By flow and run.
    resolved: HashMap<(String, String), LetterSet>,
}

fn key_of(run: &LetterRun) -> (String, String) {
    (run.flow.clone(), run.name.clone())
}

impl Index {
    /// Takes note of what has been cut off or resolved, and reads on for about this long.
    pub(crate) fn advance(
        &self,
        store: &LetterStore,
        flows: &[String],
        slice: Duration,
    ) -> Result<(), StoreError> {
        let (scan, started) = (&mut *lock(&self.scan), Instant::now());
        let selection = match self.scope.has_earlier_runs {
            true => Selection::new().earlier_runs(),
            false => Selection::new(),
        };
        let (mut runs, mut lengths) = (Vec::new(), Extents::new());
        for flow in flows {
            for run in selection.runs_among(&store.runs_of(flow)?) {
                let own = run.archive.lengths(&run.folder);
                let own = own.map_err(StoreError::reading(&run.folder))?;
                self.reconcile(&run, &own, scan)?;
                lengths.extend(own.clone());
                runs.push((run, own));
            }
        }
        (lock(&self.table).columns).retain(|name, _| lengths.contains_key(name));

        let (since, goal) = scan.goal.get_or_insert((started, lengths));
        let deadline = Instant::now() + slice;
        for (run, own) in runs {
            let due = |name: &str| {
                let length = *own.get(name)?.min(goal.get(name)?);
                (lock(&self.table).columns[name].seen < length).then_some(length)
            };
            if own.keys().all(|name| due(name).is_none()) {
                continue;
            }
            let resolved = &scan.resolved[&key_of(&run)];
            for segment in run.segments()? {
                if let Some(length) = due(&segment.0)
                    && !self.read(&run, segment, length, resolved, deadline)?
                {
                    return Ok(());
                }
            }
        }
        lock(&self.table).as_of = Some(*since);
        scan.goal = None;
        Ok(())
    }

    fn reconcile(&self, run: &LetterRun, own: &Extents, scan: &mut Scan) -> Result<(), StoreError> {
        let resolved = run.resolved()?;
        let known = scan.resolved.entry(key_of(run)).or_default();
        let has_changed = resolved != *known;
        let mut merged = known.clone();
        merged.add_all(&resolved);
        // A flow that goes back to an earlier checkpoint has not redriven what a later one had.
        let has_revived = merged.len() > resolved.len();
        for (name, &length) in own {
            let mut table = lock(&self.table);
            let column = table.columns.entry(name.clone());
            let column = column.or_insert_with(|| Column::new(run.clone()));
            // An attempt writes segments of its own, so one that was cut never grows again.
            column.cut(if has_revived { 0 } else { length });
            if has_changed {
                column.hide(resolved.numbers_in(name));
            }
        }
        *known = resolved;
        Ok(())
    }

    /// Returns whether it got as far as `length`.
    fn read(
        &self,
        run: &LetterRun,
        (name, open): Closed,
        length: u64,
        resolved: &LetterSet,
        deadline: Instant,
    ) -> Result<bool, StoreError> {
        let read = || -> io::Result<bool> {
            let Some(mut segment) = Segment::open(open()?)? else {
                return Ok(true);
            };
            let position = lock(&self.table).columns[&name].position();
            segment.wind_to(position)?;
            // Opening it may have used the time up, and must not have been in vain.
            let mut least = 0..256;
            while segment.position().0 < length
                && let Some(filed) = segment.next()?
            {
                let (time, end) = (filed.entry.time, filed.end);
                let letter = Some(filed).filter(|filed| !resolved.contains(&name, filed.number));
                let letter = (letter.and_then(|filed| filed.into_letter()))
                    .filter(|letter| search::matches(letter, &self.scope.search));
                lock(&self.table).push(&name, letter, time, end);
                if least.next().is_none() && Instant::now() >= deadline {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        let damage = match read().map_err(StoreError::reading(&path_of(&run.folder, &name))) {
            Ok(false) => return Ok(false),
            Ok(true) => None,
            Err(error) if error.source.kind() == ErrorKind::NotFound => None,
            Err(error) if error.source.kind() == ErrorKind::InvalidData => {
                Some(Description::text_of(&error))
            }
            Err(error) => return Err(error),
        };
        if let Some(column) = lock(&self.table).columns.get_mut(&name) {
            (column.seen, column.damage) = (length, damage);
        }
        Ok(true)
    }
}
