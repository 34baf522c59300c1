//! A backlog as a checkpoint holds it.
//!
//! A barrier does not wait for calls. The records that have not gone out are state, and those that
//! had no result yet are called again after a restore.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::backlog::Backlog;
use super::request::{Identity, Provenance, Request};
use crate::operator::NO_SPLIT;
use crate::record::{Key, Locator, Origin, Record};
use crate::state::{Restore, Saved, Saving, StateError};

#[derive(Serialize, Deserialize)]
struct SavedCall<T, U> {
    record: T,
    time: Option<i64>,
    origin: Option<Origin>,
    attempts: u32,
    /// None or one. An `Option` would not survive the codec if `U` were one too.
    result: Vec<U>,
}

impl<K: Key, T: Record, U: Record> Backlog<K, T, U> {
    pub(super) fn save(&self) -> Result<Saved, StateError> {
        if self.entries.is_empty() {
            return Ok(Saved::default());
        }
        let mut saving = Saving::new(&())?;
        for entry in self.entries.values() {
            let call = SavedCall {
                record: &entry.request.record,
                time: entry.request.time,
                origin: entry.request.origin(),
                attempts: entry.attempts,
                result: entry.result.iter().collect(),
            };
            saving.add::<K, SavedCall<T, U>>(&entry.key, &call)?;
        }
        Ok(saving.finish())
    }

    pub(super) fn restore(
        &mut self,
        saved: &Restore<'_>,
        identity: &Arc<Identity>,
    ) -> Result<(), StateError> {
        saved.entries(|&(), key, mut call: SavedCall<T, U>| {
            let request = Request {
                record: call.record,
                time: call.time,
                mark: call.origin.as_ref().map(|_| 0),
                provenance: Arc::new(Provenance {
                    locator: call
                        .origin
                        .map(|origin| Arc::new(origin) as Arc<dyn Locator>),
                    lane: NO_SPLIT.into(),
                    ticket: None,
                    operator: identity.clone(),
                }),
            };
            self.add(key, request, call.attempts, call.result.pop());
        })
    }
}
