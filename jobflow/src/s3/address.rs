//! Paths of the form `s3://BUCKET/KEY`.

use std::fmt;
use std::path::Path;

use super::{S3Error, Trouble};

const SCHEME: &str = "s3://";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub(crate) bucket: String,
    /// A key or a prefix, with no slash at either end. It is taken as written, with no `%` escapes.
    pub(crate) key: String,
}

impl Address {
    /// Whether the path is meant for S3, well-formed or not.
    pub(crate) fn is_meant(path: &Path) -> bool {
        let start = path.as_os_str().as_encoded_bytes().get(..SCHEME.len());
        start.is_some_and(|start| start.eq_ignore_ascii_case(SCHEME.as_bytes()))
    }

    /// `None` for a local path. Without the feature `s3`, any other is an error that names it.
    pub(crate) fn parse(path: &Path) -> Result<Option<Self>, S3Error> {
        if !Address::is_meant(path) {
            return Ok(None);
        }
        let refuse = |reason: &str| S3Error::new(Trouble::Lasting, reason);
        if !cfg!(feature = "s3") {
            return Err(refuse(
                "this program was built without S3; turn on jobflow's feature `s3`",
            ));
        }
        let text = path.to_str().ok_or_else(|| refuse("it is not UTF-8"))?;
        // `Path::join` puts the platform's separator in.
        let text = text[SCHEME.len()..].replace(std::path::MAIN_SEPARATOR, "/");
        let (bucket, key) = text.split_once('/').unwrap_or((&text, ""));
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_');
        if !bucket.starts_with(|c: char| c.is_ascii_alphanumeric()) || !bucket.chars().all(is_plain)
        {
            return Err(refuse(
                "it does not start with a bucket's name; write `s3://BUCKET/PREFIX`",
            ));
        }
        let key = object_store::path::Path::parse(key).map_err(|_| {
            refuse("an S3 path cannot hold `//`, `.` or `..` as a part, or a control character")
        })?;
        Ok(Some(Address {
            bucket: bucket.to_owned(),
            key: key.into(),
        }))
    }

    /// What is below it under this name.
    pub(crate) fn join(&self, name: &str) -> Address {
        let slash = if self.key.is_empty() { "" } else { "/" };
        Address {
            bucket: self.bucket.clone(),
            key: format!("{}{slash}{name}", self.key),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}{}/{}", self.bucket, self.key)
    }
}
