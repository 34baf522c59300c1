//! Files of sales, read and written without jobflow.

use std::fs::File;
use std::io::{BufRead, BufWriter, Write};
use std::path::Path;

use anyhow::Result;

use super::input::{Event, Sale};
use crate::digest::Digest;

pub(super) fn read_json_lines(mut reader: impl BufRead, digest: &mut Digest) -> Result<()> {
    let mut line = String::new();
    while reader.read_line(&mut line)? > 0 {
        digest.add(serde_json::from_str::<Sale>(&line)?.row());
        line.clear();
    }
    Ok(())
}

pub(super) fn read_csv(path: &Path, digest: &mut Digest) -> Result<()> {
    for sale in csv::Reader::from_path(path)?.deserialize::<Sale>() {
        digest.add(sale?.row());
    }
    Ok(())
}

pub(super) fn write_json_lines(to: impl Write, events: impl Iterator<Item = Event>) -> Result<()> {
    let mut writer = BufWriter::new(to);
    for event in events {
        serde_json::to_writer(&mut writer, &Sale::from(event))?;
        writer.write_all(b"\n")?;
    }
    Ok(writer.flush()?)
}

pub(super) fn write_csv(to: impl Write, events: impl Iterator<Item = Event>) -> Result<()> {
    let mut writer = csv::Writer::from_writer(to);
    for event in events {
        writer.serialize(Sale::from(event))?;
    }
    Ok(writer.flush()?)
}

/// Makes a file that is on the disk when this returns.
pub(super) fn create_synced(path: &Path, write: impl FnOnce(&File) -> Result<()>) -> Result<()> {
    let file = File::create(path)?;
    write(&file)?;
    Ok(file.sync_all()?)
}
