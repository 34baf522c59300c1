//! A small blocking client for S3 and the servers that speak its protocol.
//!
//! [`Address`] and [`S3Error`] exist without the feature `s3`, so that such a path is refused, and
//! never taken for a folder named `s3:`.

#![cfg_attr(
    not(feature = "s3"),
    allow(dead_code, unused_imports, reason = "only for the refusal")
)]

mod address;
#[cfg(feature = "s3")]
mod bucket;
#[cfg(feature = "s3")]
mod diagnosis;
mod error;
#[cfg(feature = "s3")]
mod fenced;
#[cfg(feature = "s3")]
mod lease;

pub(crate) use address::Address;
#[cfg(feature = "s3")]
pub(crate) use bucket::{Bucket, Expect, Object, name_in};
pub(crate) use error::{S3Error, Trouble, to_connector_error};
#[cfg(feature = "s3")]
pub(crate) use fenced::Fenced;
#[cfg(all(test, feature = "s3"))]
pub(crate) use fenced::assert_stored;
#[cfg(feature = "s3")]
pub(crate) use lease::{Lease, Tenancy};
