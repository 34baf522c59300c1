//! Compressing parts. Each write is a whole gzip member or zstd frame, so a part is a valid file at
//! every length that a checkpoint may hold, and an open part needs no compressor of its own.

use std::io::{self, Write};

use flate2::write::GzEncoder;

#[derive(Clone, Copy)]
pub(super) enum Compression {
    Gzip,
    Zstd,
}

pub(super) enum Compressor {
    Gzip,
    Zstd(zstd::bulk::Compressor<'static>),
}

impl Compression {
    pub(super) const ALL: [Self; 2] = [Compression::Gzip, Compression::Zstd];

    pub(super) fn suffix(self) -> &'static str {
        match self {
            Compression::Gzip => ".gz",
            Compression::Zstd => ".zst",
        }
    }

    pub(super) fn compressor(self) -> io::Result<Compressor> {
        Ok(match self {
            Compression::Gzip => Compressor::Gzip,
            Compression::Zstd => {
                let mut compressor = zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
                compressor.include_checksum(true)?;
                Compressor::Zstd(compressor)
            }
        })
    }
}

impl Compressor {
    pub(super) fn compress(&mut self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Compressor::Gzip => {
                let mut member = GzEncoder::new(Vec::new(), flate2::Compression::default());
                member.write_all(bytes)?;
                member.finish()
            }
            Compressor::Zstd(compressor) => compressor.compress(bytes),
        }
    }
}
