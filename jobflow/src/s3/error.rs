//! What can go wrong with S3, sorted by what the caller can do next.

use std::error::Error;
use std::{io, iter};

use crate::connector::ConnectorError;

/// It gives the reason and what to do, and holds no secret. The caller names the path.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{reason}")]
pub(crate) struct S3Error {
    pub(crate) trouble: Trouble,
    reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trouble {
    /// It may pass. A write that fails so may have been carried out, or may yet be.
    Outage,
    /// There is no such object or upload. A missing bucket is `Lasting`.
    Missing,
    /// The object is not the one that was expected.
    Changed,
    /// Another process holds the flow's state now.
    Ousted,
    /// The settings are wrong.
    Lasting,
}

impl S3Error {
    pub(crate) fn new(trouble: Trouble, reason: impl Into<String>) -> Self {
        let reason = reason.into();
        S3Error { trouble, reason }
    }
}

impl Trouble {
    /// That of the [`S3Error`] among an error's causes, if there is one.
    pub(crate) fn behind(error: &(dyn Error + 'static)) -> Option<Trouble> {
        let mut causes = causes(error);
        causes.find_map(|cause| Some(cause.downcast_ref::<S3Error>()?.trouble))
    }
}

/// Sorts an error that may have come from S3.
pub(crate) fn to_connector_error(error: impl Error + Send + Sync + 'static) -> ConnectorError {
    match Trouble::behind(&error) {
        Some(Trouble::Outage) => ConnectorError::Unavailable(error.into()),
        Some(Trouble::Ousted) => ConnectorError::Lasting(error.into()),
        _ => error.into(),
    }
}

/// From the error itself down. `source` alone skips what an [`io::Error`] wraps.
pub(super) fn causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| {
        match error.downcast_ref().and_then(io::Error::get_ref) {
            Some(wrapped) => Some(wrapped as _),
            None => error.source(),
        }
    })
}

impl From<S3Error> for io::Error {
    fn from(error: S3Error) -> Self {
        match error.trouble {
            Trouble::Missing => io::Error::new(io::ErrorKind::NotFound, error),
            _ => io::Error::other(error),
        }
    }
}
