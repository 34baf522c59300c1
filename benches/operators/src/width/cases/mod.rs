//! The cases. Each is a flow, and under it a loop with the same result.

mod aggregates;
mod files;
mod hot_key;
mod joins;
mod memory;
mod state;
mod stateless;
mod time;

use super::case::Case;

pub(super) fn all() -> impl Iterator<Item = &'static Case> {
    let groups = [
        stateless::CASES,
        state::CASES,
        time::CASES,
        aggregates::CASES,
        joins::CASES,
        hot_key::CASES,
        files::CASES,
        memory::CASES,
    ];
    groups.into_iter().flatten()
}
