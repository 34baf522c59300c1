//! The marker as an object. A bucket has no locks, so it is leased, and names who holds it.

use std::io;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Site;
use crate::connector::SinkStart;
use crate::files::write::folder::refuse;
use crate::files::write::marker::{IS_HELD, NAME};
use crate::s3::{Fenced, Lease, Tenancy, Trouble};

/// A holder that is silent this long is taken for dead. The clocks of others play no part.
const SILENCE: Duration = Duration::from_secs(10);

/// It is let go when this is dropped.
pub(super) struct HeldMarker(Lease<Content>);

#[derive(Default, Serialize, Deserialize)]
struct Content {
    mark: String,
    holder: Option<Holder>,
}

#[derive(Serialize, Deserialize)]
struct Holder {
    lineage: String,
    attempt: String,
}

impl Tenancy for Content {
    fn release(&mut self) {
        self.holder = None;
    }
}

impl HeldMarker {
    pub(super) fn take(site: &Site, start: &SinkStart) -> io::Result<Self> {
        let marker = Fenced::read(&site.bucket, &site.key(NAME))?;
        // The hold on the flow's state shows that its earlier attempts are over.
        let is_over = |holder: &Holder| {
            holder.lineage == start.lineage
                && holder.attempt != start.attempt
                && !start.is_savepoint
        };
        let is_free = |content: &Content| content.holder.as_ref().is_none_or(is_over);
        let claim = |content: &mut Content| {
            let (lineage, attempt) = (start.lineage.clone(), start.attempt.clone());
            content.holder = Some(Holder { lineage, attempt });
        };
        let lease = Lease::take(marker, SILENCE, is_free, claim)?;
        lease.map_or_else(|| refuse(IS_HELD), |lease| Ok(HeldMarker(lease)))
    }

    pub(super) fn read(&self) -> String {
        self.0.look(|content| content.mark.clone())
    }

    pub(super) fn write(&self, text: &str) -> io::Result<()> {
        match (self.0).update(|content| text.trim_end().clone_into(&mut content.mark)) {
            Err(error) if error.trouble == Trouble::Ousted => refuse(IS_HELD),
            stored => Ok(stored?),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::s3::assert_stored;

    #[test]
    fn a_stored_marker_of_version_1_is_read() {
        let (lineage, attempt) = ("7d6438701e4e".to_owned(), "cccee709f414".to_owned());
        let mark = r#"{"version":1,"lineage":"7d6438701e4e","sink":"0f3a11c29b54","checkpoint":3,"with_open_parts":false,"subfolders":true}"#;
        let content = Content {
            mark: mark.to_owned(),
            holder: Some(Holder { lineage, attempt }),
        };
        assert_stored("s3-v1/marker.json", &content);
    }
}
