//! Segments as files, `STATE/JOB/FLOW/letters/RUN/SEGMENT.letters`.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufReader, Write};
use std::path::Path;

use super::archive::{Append, Archive, Bytes, Closed, Tape, length_to_keep, path_of};
use super::format::EXTENSION;
use super::{Extents, StoreError};
use crate::disk::{Access, create_folder, sync_folder};
use crate::place::{Folder, Place};

impl Archive for Folder {
    fn runs(&self, folder: &Path) -> io::Result<Vec<String>> {
        self.names(folder)
    }

    fn segments(&self, run: &Path) -> io::Result<Vec<Closed>> {
        let closed = |segment: String| -> Closed {
            let path = path_of(run, &segment);
            let open = || Ok(Box::new(BufReader::new(File::open(path)?)) as Bytes);
            (segment, Box::new(open))
        };
        Ok(segments_in(run)?.map(closed).collect())
    }

    #[cfg(feature = "ui")]
    fn lengths(&self, run: &Path) -> io::Result<Extents> {
        let measure = |segment: String| match fs::metadata(path_of(run, &segment)) {
            // A restart has just removed it.
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            found => Some(found.map(|found| (segment, found.len()))),
        };
        segments_in(run)?.filter_map(measure).collect()
    }

    fn segments_at_a_glance(&self) -> usize {
        usize::MAX
    }

    fn start(&self, run: &Path) -> io::Result<()> {
        create_folder(run, Access::Private)
    }

    fn remove_if_empty(&self, run: &Path) -> bool {
        fs::remove_dir(run).is_ok()
    }

    fn create(&self, run: &Path, segment: &str) -> io::Result<Box<dyn Append>> {
        // Someone may have cleared the folder away while it was empty.
        self.start(run)?;
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.append(true).create_new(true);
        Ok(Box::new(options.open(path_of(run, segment))?))
    }

    fn sync(&self, run: &Path, before: &Extents, now: &Extents) -> io::Result<()> {
        for (segment, length) in now {
            if before.get(segment) != Some(length) {
                sync_segment(run, segment)?;
            }
        }
        match now.len() > before.len() {
            true => sync_folder(run),
            false => Ok(()),
        }
    }

    fn settle(&self, run: &Path) -> io::Result<()> {
        let mut segments = segments_in(run)?.peekable();
        if segments.peek().is_some() {
            sync_folder(run)?;
        }
        segments.try_for_each(|segment| sync_segment(run, &segment))
    }

    fn rewind(&self, run: &Path, checkpoint: Option<&Extents>) -> Result<Extents, StoreError> {
        let mut left = Extents::new();
        for segment in segments_in(run).map_err(StoreError::reading(run))? {
            let path = path_of(run, &segment);
            let rewind = || -> io::Result<Option<u64>> {
                let kept = length_to_keep(checkpoint, &segment, fs::metadata(&path)?.len())?;
                match kept {
                    Some(kept) => File::options().write(true).open(&path)?.set_len(kept)?,
                    None => fs::remove_file(&path)?,
                }
                Ok(kept)
            };
            let kept = rewind().map_err(StoreError::writing(&path))?;
            left.extend(kept.map(|length| (segment, length)));
        }
        Ok(left)
    }
}

/// The bytes are with the operating system then, where they outlive this process.
impl Append for File {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.write_all(bytes)
    }
}

impl Tape for BufReader<File> {
    #[cfg(feature = "ui")]
    fn wind(&mut self, count: u64) -> io::Result<()> {
        self.seek_relative(count.try_into().map_err(io::Error::other)?)
    }
}

fn segments_in(run: &Path) -> io::Result<impl Iterator<Item = String>> {
    let segment = |name: String| Some(name.strip_suffix(EXTENSION)?.strip_suffix('.')?.to_owned());
    Ok(Folder.names(run)?.into_iter().filter_map(segment))
}

fn sync_segment(run: &Path, segment: &str) -> io::Result<()> {
    let file = File::options().append(true).open(path_of(run, segment))?;
    file.sync_data()
}
