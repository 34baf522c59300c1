//! A file that holds one small value, which is rewritten in place. It outlives its writer's death,
//! but not a power cut, and nor does the supervisor who reads it.
//!
//! | Bytes | |
//! | --- | --- |
//! | 4 | the version, little-endian |
//! | 4 | the CRC-32 of the value |
//! | 8 | the length of the value |
//! | | the value, in the codec, and then whatever is left of longer ones |

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::marker::PhantomData;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::record::codec;

const VERSION: u32 = 1;
const HEADER_BYTES: usize = 16;

/// What a slip can hold.
pub(crate) trait Note: Serialize + DeserializeOwned {
    const FILE: &str;
}

pub(crate) struct Slip<T> {
    file: File,
    note: PhantomData<T>,
}

fn header_of(value: &[u8]) -> Vec<u8> {
    let (sum, length) = (crc32fast::hash(value), value.len() as u64);
    [
        &VERSION.to_le_bytes()[..],
        &sum.to_le_bytes(),
        &length.to_le_bytes(),
    ]
    .concat()
}

impl<T: Note> Slip<T> {
    pub(crate) fn open(folder: &Path) -> io::Result<Self> {
        let mut options = File::options();
        let options = options.read(true).write(true).create(true).truncate(false);
        Ok(Slip {
            file: options.open(folder.join(T::FILE))?,
            note: PhantomData,
        })
    }

    /// If it fails, the slip is left empty, so that the note before is not taken for this one.
    pub(crate) fn write(&mut self, note: &T) -> io::Result<()> {
        let mut write = || {
            let value = codec::encode(note).map_err(io::Error::other)?;
            self.file.rewind()?;
            self.file.write_all(&[header_of(&value), value].concat())
        };
        write().inspect_err(|_| drop(self.clear()))
    }

    pub(crate) fn clear(&mut self) -> io::Result<()> {
        self.file.set_len(0)
    }

    /// `None` if it is empty, was half written, or is of another version.
    pub(crate) fn read(&mut self) -> Option<T> {
        let mut bytes = Vec::new();
        self.file.rewind().ok()?;
        self.file.read_to_end(&mut bytes).ok()?;
        let (header, rest) = bytes.split_first_chunk::<HEADER_BYTES>()?;
        let length = u64::from_le_bytes(*header.last_chunk()?);
        let value = rest.get(..usize::try_from(length).ok()?)?;
        (header_of(value) == header).then(|| codec::decode(value).ok())?
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    impl Note for String {
        const FILE: &str = "text";
    }

    #[test]
    fn only_a_whole_note_of_this_version_is_read() {
        let folder = tempfile::tempdir().unwrap();
        let mut slip = Slip::<String>::open(folder.path()).unwrap();
        assert_eq!(slip.read(), None);
        slip.write(&"a longer note".to_owned()).unwrap();
        slip.write(&"short".to_owned()).unwrap();
        assert_eq!(slip.read().unwrap(), "short");

        let path = folder.path().join(String::FILE);
        let whole = fs::read(&path).unwrap();
        for changed in [0, 4, 8, 15, HEADER_BYTES + 2] {
            let mut bytes = whole.clone();
            bytes[changed] ^= 1;
            fs::write(&path, bytes).unwrap();
            assert_eq!(slip.read(), None, "byte {changed}");
        }
    }
}
