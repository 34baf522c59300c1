//! A message as the bytes that wait in a checkpoint: a version, and then tagged fields.

use crate::Failure;

const VERSION: u8 = 1;

const VALUE: u8 = b'v';
const KEY: u8 = b'k';
const TIMESTAMP: u8 = b't';
const HEADER_NAME: u8 = b'h';
/// It belongs to the name before it.
const HEADER_VALUE: u8 = b'w';

/// Appends a row to a buffer. A later key replaces an earlier one.
pub(in crate::kafka) struct RowBuilder<'a>(&'a mut Vec<u8>);

impl<'a> RowBuilder<'a> {
    pub(super) fn new(buffer: &'a mut Vec<u8>) -> Self {
        buffer.push(VERSION);
        RowBuilder(buffer)
    }

    pub(in crate::kafka) fn value(
        &mut self,
        write: impl FnOnce(&mut Vec<u8>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        self.0.extend([VALUE, 0, 0, 0, 0]);
        let start = self.0.len();
        write(self.0)?;
        let length = self.0.len().checked_sub(start);
        let length = length.ok_or("the encoder may only append to its buffer")?;
        self.0[start - 4..start].copy_from_slice(&length_of(length)?);
        Ok(())
    }

    pub(super) fn key(&mut self, key: &[u8]) -> Result<(), Failure> {
        self.field(KEY, key)
    }

    pub(super) fn timestamp(&mut self, time: i64) -> Result<(), Failure> {
        // librdkafka takes 0 for the present.
        if time <= 0 {
            return Err(format!("the timestamp {time} is not after the start of 1970").into());
        }
        self.field(TIMESTAMP, &time.to_le_bytes())
    }

    pub(super) fn header(&mut self, name: &str, value: Option<&[u8]>) -> Result<(), Failure> {
        self.field(HEADER_NAME, name.as_bytes())?;
        value.map_or(Ok(()), |value| self.field(HEADER_VALUE, value))
    }

    fn field(&mut self, tag: u8, bytes: &[u8]) -> Result<(), Failure> {
        self.0.push(tag);
        self.0.extend(length_of(bytes.len())?);
        self.0.extend_from_slice(bytes);
        Ok(())
    }
}

fn length_of(length: usize) -> Result<[u8; 4], Failure> {
    let length = u32::try_from(length).map_err(|_| "the message is over 4 GiB long")?;
    Ok(length.to_le_bytes())
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Row<'a> {
    pub(super) key: Option<&'a [u8]>,
    pub(super) value: Option<&'a [u8]>,
    pub(super) timestamp: Option<i64>,
    pub(super) headers: Vec<(&'a str, Option<&'a [u8]>)>,
}

impl<'a> Row<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let mut rest = bytes.strip_prefix(&[VERSION])?;
        let mut row = Row::default();
        while let Some((&tag, after)) = rest.split_first() {
            let (length, after) = after.split_first_chunk()?;
            let (field, after) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
            match tag {
                VALUE => row.value = Some(field),
                KEY => row.key = Some(field),
                TIMESTAMP => row.timestamp = Some(i64::from_le_bytes(field.try_into().ok()?)),
                HEADER_NAME => row.headers.push((str::from_utf8(field).ok()?, None)),
                HEADER_VALUE => row.headers.last_mut()?.1 = Some(field),
                _ => return None,
            }
            rest = after;
        }
        Some(row)
    }

    /// The most that it can take in a batch of its own, which is what a topic limits.
    pub(super) fn size(&self) -> usize {
        const BATCH: usize = 61;
        const RECORD: usize = 36;
        const HEADER: usize = 10;
        let length = |bytes: Option<&[u8]>| bytes.map_or(0, <[u8]>::len);
        let headers =
            (self.headers.iter()).map(|&(name, value)| HEADER + name.len() + length(value));
        BATCH + RECORD + length(self.key) + length(self.value) + headers.sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_is_read() {
        let bytes = b"\x01v\0\0\0\0k\x01\0\0\0ah\x01\0\0\0bh\x01\0\0\0cw\x01\0\0\0dt\x08\0\0\0\x07\0\0\0\0\0\0\0";
        let row = Row {
            key: Some(b"a"),
            value: Some(b""),
            timestamp: Some(7),
            headers: vec![("b", None), ("c", Some(b"d"))],
        };
        assert_eq!(Row::parse(bytes), Some(row));
        assert_eq!(Row::parse(&bytes[..bytes.len() - 1]), None);
        assert_eq!(Row::parse(b"\x02"), None);
    }
}
