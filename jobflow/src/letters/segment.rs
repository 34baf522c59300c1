//! Reading one segment of letters.

use std::io::{self, Read, Take};
use std::iter;
use std::path::Path;
use std::sync::Arc;

use super::archive::{Bytes, Closed, path_of};
use super::format::{self, Header, OperatorLabel};
use super::{DeadLetter, StoreError};
use crate::shell::Entry;

/// A letter as it is stored.
pub(crate) struct Filed {
    /// It has the entry's operator.
    pub(crate) header: Arc<Header>,
    pub(crate) number: u64,
    /// The length of the segment up to here, this letter included.
    pub(crate) end: u64,
    pub(crate) entry: Entry,
}

impl Filed {
    pub(crate) fn id(&self) -> String {
        format::id_of(&self.header.segment, self.number)
    }

    pub(crate) fn operator(&self) -> &OperatorLabel {
        &self.header.operators[self.entry.operator]
    }

    pub(super) fn into_letter(self) -> Option<DeadLetter> {
        DeadLetter::assemble(&self.header, self.number, self.entry)
    }
}

pub(super) fn read_segment(
    run: &Path,
    (name, open): Closed,
    is_unmasked: bool,
) -> impl Iterator<Item = Result<Filed, StoreError>> + use<> {
    let path = path_of(run, &name);
    let mut segment = Some(open().and_then(Segment::open));
    iter::from_fn(move || {
        let mut step = || -> io::Result<Option<Filed>> {
            let Some(mut open) = segment.take().transpose()?.flatten() else {
                return Ok(None);
            };
            let mut letter = open.next()?;
            if is_unmasked && let Some(letter) = &mut letter {
                letter.entry.unmask();
            }
            segment = letter.is_some().then_some(Ok(Some(open)));
            Ok(letter)
        };
        step().map_err(StoreError::reading(&path)).transpose()
    })
}

pub(super) struct Segment {
    /// Its limit counts the bytes down.
    input: Take<Bytes>,
    header: Arc<Header>,
    letters: u64,
}

impl Segment {
    pub(super) fn open(bytes: Bytes) -> io::Result<Option<Self>> {
        let mut input = bytes.take(u64::MAX);
        let header = format::read_start(&mut input, &format::SEGMENT)?;
        Ok(header.map(|header| Segment {
            input,
            header,
            letters: 0,
        }))
    }

    /// How many bytes and letters are behind it.
    pub(super) fn position(&self) -> (u64, u64) {
        (u64::MAX - self.input.limit(), self.letters)
    }

    /// Goes on to a [position](Self::position), unless it is past that.
    #[cfg(feature = "ui")]
    pub(super) fn wind_to(&mut self, (offset, letters): (u64, u64)) -> io::Result<()> {
        if let Some(count) = offset.checked_sub(self.position().0) {
            self.input.get_mut().wind(count)?;
            self.input.set_limit(u64::MAX - offset);
            self.letters = letters;
        }
        Ok(())
    }

    pub(super) fn next(&mut self) -> io::Result<Option<Filed>> {
        let Some(entry) = format::read_frame::<Entry>(&mut self.input)? else {
            return Ok(None);
        };
        if entry.operator >= self.header.operators.len() {
            return Err(format::invalid("it is damaged: a letter names no operator"));
        }
        self.letters += 1;
        Ok(Some(Filed {
            header: self.header.clone(),
            number: self.letters,
            end: self.position().0,
            entry,
        }))
    }
}
