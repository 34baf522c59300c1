//! Finding partitions that the flow does not yet read.

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::split::{Cursor, Part, Scout, Split};
use super::watch::Watch;
use crate::Record;
use crate::connector::{Emitter, Status};
use crate::kafka::cluster::{Listing, Partition};

pub(super) struct ScoutReader {
    pub(super) scout: Scout,
    pub(super) found: Vec<Split>,
    watch: Arc<Watch>,
    edition: u64,
}

impl ScoutReader {
    pub(super) fn new(scout: Scout, watch: Arc<Watch>) -> Self {
        ScoutReader {
            scout,
            found: Vec::new(),
            watch,
            edition: 0,
        }
    }

    pub(super) fn poll<T: Record>(&mut self, out: &mut Emitter<'_, T>) -> Status {
        if let Some(listing) = self.watch.news(&mut self.edition) {
            self.find_in(&listing);
            out.go_idle();
        }
        // A table has not caught up before the new splits have been opened.
        match self.found.is_empty() {
            true => Status::Pending,
            false => Status::Ready,
        }
    }

    /// Of the new partitions, takes those that fall to this scout. They are read from their start.
    fn find_in(&mut self, listing: &Listing) {
        let Scout { index, count, seen } = &mut self.scout;
        for (topic, info) in listing {
            let seen = seen.entry(topic.clone()).or_default();
            let shift = (xxh3_64(topic.as_bytes()) % *count as u64) as usize;
            let is_mine = |&number: &i32| (shift + number as usize) % *count == *index;
            for number in (*seen..info.partitions).filter(is_mine) {
                let topic = topic.clone();
                self.found.push(Split(Part::Partition(Cursor {
                    partition: Partition { topic, number },
                    topic_id: info.id,
                    next: None,
                    first: 0,
                    end: None,
                })));
            }
            *seen = info.partitions.max(*seen);
        }
    }
}
