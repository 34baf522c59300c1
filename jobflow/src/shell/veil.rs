//! What is shown of a failed record that holds masked values.

use serde::{Deserialize, Serialize};

use super::{Description, Entry, Kind, Stored};
use crate::record::mask::{STARS, Secrets, without_quotations};

#[derive(Clone)]
pub(crate) enum Veil {
    /// The record with stars for its masked values, and those values.
    Fields(Stored, Secrets),
    /// There is no telling where in it they are.
    Whole,
}

/// An entry's error and record as they were.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Unmasked {
    failure: Description,
    record: Stored,
}

impl Veil {
    pub(super) fn put_on(self, entry: &mut Entry) {
        // Parsers and servers quote values in forms that cannot be foreseen.
        let hides_quotations = matches!(entry.failure.kind, Kind::Decode | Kind::Encode);
        let (shown, secrets) = match self {
            Veil::Fields(shown @ Stored::Record(_), secrets) => (shown, secrets),
            Veil::Fields(..) | Veil::Whole => hide_whole(&entry.record),
        };
        let hide = |message: &mut String| {
            *message = match hides_quotations {
                true => secrets.hide_in(&without_quotations(message)),
                false => secrets.hide_in(message),
            };
        };
        entry.unmasked = Some(Box::new(Unmasked {
            failure: entry.failure.clone(),
            record: std::mem::replace(&mut entry.record, shown),
        }));
        hide(&mut entry.failure.error);
        entry.failure.causes.iter_mut().for_each(hide);
    }
}

fn hide_whole(record: &Stored) -> (Stored, Secrets) {
    let mut secrets = Secrets::default();
    match record {
        Stored::Record(bytes) => secrets.add_encoded(bytes),
        Stored::Raw(bytes) => secrets.add_text(&String::from_utf8_lossy(bytes)),
        Stored::Unavailable(reason) => secrets.add_text(reason),
        // Its error is the engine's, and quotes nothing.
        Stored::Shortened { .. } => {}
    }
    let shown = match record {
        Stored::Record(_) | Stored::Raw(_) => Stored::Raw(STARS.into()),
        Stored::Shortened { length, .. } => Stored::shortened(STARS.as_bytes(), *length),
        Stored::Unavailable(_) => Stored::Unavailable(STARS.into()),
    };
    (shown, secrets)
}

impl Entry {
    /// The record as it failed, which must not be shown.
    pub(crate) fn real_record(&self) -> &Stored {
        self.unmasked.as_ref().map_or(&self.record, |it| &it.record)
    }

    /// Another error about its record, in a form that may be shown.
    pub(crate) fn discreetly(&self, message: &str) -> String {
        match &self.unmasked {
            Some(real) => (hide_whole(&real.record).1).hide_in(&without_quotations(message)),
            None => message.to_owned(),
        }
    }

    pub(crate) fn unmask(&mut self) {
        if let Some(real) = self.unmasked.take() {
            (self.failure, self.record) = (real.failure, real.record);
        }
    }
}
