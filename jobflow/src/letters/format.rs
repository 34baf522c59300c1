//! The bytes of the store's files: a magic word, a version, then frames.
//!
//! A frame is its body's length and CRC-32, both 32-bit little-endian, and a MessagePack body. In
//! a segment the first holds the [`Header`], and each of the others one letter. Other files have one.

use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::shell::CodeSpan;
use crate::{place, version};

/// What a kind of file starts with, and what to call it.
pub(crate) struct Signature {
    pub(crate) magic: [u8; 4],
    pub(crate) version: u32,
    pub(crate) name: &'static str,
}

pub(super) const SEGMENT: Signature = Signature {
    magic: *b"JFDL",
    version: 1,
    name: "dead-letter file",
};

const FRAME_PREFIX: usize = 8;

pub(super) const EXTENSION: &str = "letters";

/// What all letters of a segment share.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Header {
    pub(crate) segment: String,
    pub(crate) job: String,
    pub(crate) flow: String,
    pub(crate) subtask: usize,
    pub(crate) operators: Arc<[OperatorLabel]>,
    /// Set in a cluster.
    #[serde(default)]
    pub(crate) process: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OperatorLabel {
    pub(crate) name: String,
    pub(crate) site: CodeSpan,
    /// By these it is found again in a changed program, as in a checkpoint.
    #[serde(default)]
    pub(crate) is_named: bool,
    #[serde(default)]
    pub(crate) kind: String,
    #[serde(default)]
    pub(crate) code: u64,
}

pub(crate) fn id_of(segment: &str, number: u64) -> String {
    format!("{segment}-{number}")
}

impl Header {
    pub(crate) fn new(
        job: &str,
        flow: &str,
        subtask: usize,
        operators: Arc<[OperatorLabel]>,
    ) -> Self {
        Header {
            // 51 random bits, short enough to type.
            segment: (0..10).map(|_| fastrand::digit(36)).collect(),
            job: job.to_owned(),
            flow: flow.to_owned(),
            subtask,
            operators,
            process: None,
        }
    }
}

pub(super) fn write_start(
    out: &mut Vec<u8>,
    signature: &Signature,
    first: &impl Serialize,
) -> io::Result<()> {
    out.extend(signature.magic);
    out.extend(signature.version.to_le_bytes());
    write_frame(out, first)
}

/// A file of one frame.
pub(crate) fn encode_whole(signature: &Signature, value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    write_start(&mut bytes, signature, value).map(|()| bytes)
}

/// What [`encode_whole`] made, or `None` if there is no such file.
pub(crate) fn read_whole<T: DeserializeOwned>(
    path: &Path,
    signature: &Signature,
) -> io::Result<Option<T>> {
    let Some(bytes) = place::of(path)?.read(path)? else {
        return Ok(None);
    };
    let value = read_start(&mut &bytes[..], signature)?;
    value
        .map(Some)
        .ok_or_else(|| invalid("it is damaged: it is cut short"))
}

pub(super) fn write_frame(out: &mut Vec<u8>, value: &impl Serialize) -> io::Result<()> {
    let start = out.len();
    out.extend([0; FRAME_PREFIX]);
    rmp_serde::encode::write(out, value).map_err(io::Error::other)?;
    let (prefix, body) = out[start..].split_at_mut(FRAME_PREFIX);
    let length =
        u32::try_from(body.len()).map_err(|_| io::Error::other("a letter is over 4 GiB"))?;
    prefix[..4].copy_from_slice(&length.to_le_bytes());
    prefix[4..].copy_from_slice(&crc32fast::hash(body).to_le_bytes());
    Ok(())
}

/// `None` if the file ends before its first frame does.
pub(super) fn read_start<T: DeserializeOwned>(
    input: &mut impl Read,
    signature: &Signature,
) -> io::Result<Option<T>> {
    let Some([magic, version]) = read_words(input)? else {
        return Ok(None);
    };
    if magic != u32::from_le_bytes(signature.magic) {
        return Err(invalid(format!("it is not a {}", signature.name)));
    }
    version::check(version, signature.version).map_err(|other| invalid(format!("it {other}")))?;
    read_frame(input)
}

/// `None` at the end of the file. A last frame that is cut short is still being written, or its
/// writer was killed, and counts as the end.
pub(super) fn read_frame<T: DeserializeOwned>(input: &mut impl Read) -> io::Result<Option<T>> {
    let Some([length, checksum]) = read_words(input)? else {
        return Ok(None);
    };
    // The buffer grows as bytes arrive, so a damaged length cannot claim much memory.
    let mut body = Vec::with_capacity(length.min(1 << 16) as usize);
    if input.take(length.into()).read_to_end(&mut body)? < length as usize {
        return match starts_with_body(&body, checksum) {
            true => Err(invalid("it is damaged: a length is wrong")),
            false => Ok(None),
        };
    }
    if crc32fast::hash(&body) != checksum {
        return Err(invalid("it is damaged: a checksum does not match"));
    }
    rmp_serde::from_slice(&body).map(Some).map_err(invalid)
}

/// No checksum covers a length, but a body shows where it ends, and half of one is never a whole value.
fn starts_with_body(bytes: &[u8], checksum: u32) -> bool {
    // Far more than a body has, as a record is in it as bytes.
    const DEPTH: usize = 64;
    let mut rest = bytes;
    rmpv::decode::read_value_ref_with_max_depth(&mut rest, DEPTH).is_ok()
        && crc32fast::hash(&bytes[..bytes.len() - rest.len()]) == checksum
}

fn read_words(input: &mut impl Read) -> io::Result<Option<[u32; 2]>> {
    let mut words = [[0; 4]; 2];
    match input.read_exact(words.as_flattened_mut()) {
        Ok(()) => Ok(Some(words.map(u32::from_le_bytes))),
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(None),
        Err(error) => Err(error),
    }
}

pub(super) fn invalid(reason: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, reason)
}
