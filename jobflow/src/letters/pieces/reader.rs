//! Reading a segment, a piece at a time.

use std::io::{self, Cursor, Read};

use super::index::{Folder, Segment};
use crate::letters::archive::Tape;
use crate::letters::format::invalid;

pub(super) struct SegmentReader {
    folder: Folder,
    name: String,
    segment: Segment,
    /// How far the segment has been downloaded, and how far it is to be.
    position: u64,
    end: u64,
    piece: Cursor<Vec<u8>>,
}

impl SegmentReader {
    pub(super) fn new(folder: Folder, name: String, segment: Segment) -> Self {
        SegmentReader {
            folder,
            name,
            position: 0,
            end: segment.length,
            segment,
            piece: Cursor::default(),
        }
    }

    fn download(&mut self) -> io::Result<()> {
        let missing = || invalid("it is damaged: a piece is missing or cut short");
        let piece = self.segment.pieces().find(|it| it.contains(&self.position));
        let piece = piece.ok_or_else(missing)?;
        let key = self.folder.key_of(&self.name, self.segment.epoch, &piece);
        let Some((_, mut bytes)) = self.folder.bucket.get(&key)? else {
            // A running flow merges pieces, and one that resumes cuts them off.
            let now = self.folder.index()?.content.segments.remove(&self.name);
            let now = now.unwrap_or_default();
            if now == self.segment {
                return Err(missing());
            }
            (self.end, self.segment) = (self.end.min(now.length), now);
            return Ok(());
        };
        if bytes.len() as u64 != piece.end - piece.start {
            return Err(missing());
        }
        let end = piece.end.min(self.end);
        bytes.truncate((end - piece.start) as usize);
        self.piece = Cursor::new(bytes);
        self.piece.set_position(self.position - piece.start);
        self.position = end;
        Ok(())
    }
}

impl Read for SegmentReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.piece.read(buffer)?;
            if count > 0 || buffer.is_empty() || self.position >= self.end {
                return Ok(count);
            }
            self.download()?;
        }
    }
}

impl Tape for SegmentReader {
    #[cfg(feature = "ui")]
    fn wind(&mut self, count: u64) -> io::Result<()> {
        let at = self.piece.position();
        let in_hand = count.min((self.piece.get_ref().len() as u64).saturating_sub(at));
        self.piece.set_position(at + in_hand);
        self.position += count - in_hand;
        Ok(())
    }
}
