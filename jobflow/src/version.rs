//! The refusal that all stored formats share.

/// It completes a sentence that starts with the name of a file.
#[derive(Debug, thiserror::Error)]
#[error(
    "has format version {found}, and this program reads version {known}; build the job with a newer \
     jobflow"
)]
pub(crate) struct OtherVersion {
    found: u64,
    known: u32,
}

pub(crate) fn check(found: impl Into<u64>, known: u32) -> Result<(), OtherVersion> {
    let found = found.into();
    (found == u64::from(known))
        .then_some(())
        .ok_or(OtherVersion { found, known })
}
