//! The file of `--report`. It holds example records, so only the user may read it.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use crate::cli::diagnostic::Diagnostic;
use crate::cli::text;
use crate::runtime::Report;

pub(super) struct ReportFile<'a> {
    path: &'a Path,
    /// It stays open, since whoever reads a named pipe takes its closing for the end.
    existing: Option<File>,
}

impl<'a> ReportFile<'a> {
    /// Finds out whether the file can be written, and changes nothing: the run may yet be refused.
    pub(super) fn check(path: &'a Path) -> Result<Self, Diagnostic> {
        let existing = match options().create_new(true).open(path) {
            Ok(_) => fs::remove_file(path).map(|()| None),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                options().open(path).map(Some)
            }
            Err(error) => Err(error),
        };
        let existing = existing.map_err(|error| cannot_write(path, &error))?;
        Ok(ReportFile { path, existing })
    }

    pub(super) fn write(self, report: &Report) -> Result<(), Diagnostic> {
        let write = || {
            let json = text::json(serde_json::to_string_pretty(report)?) + "\n";
            let mut file = match self.existing {
                Some(file) if !file.metadata()?.is_file() => file,
                _ => replace(self.path)?,
            };
            file.write_all(json.as_bytes())
        };
        match write() {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(cannot_write(self.path, &error))
            }
            _ => Ok(()),
        }
    }
}

fn replace(path: &Path) -> io::Result<File> {
    let file = options().create(true).truncate(true).open(path)?;
    // A file that was there already has kept its mode.
    #[cfg(unix)]
    file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    Ok(file)
}

fn options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

fn cannot_write(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot write the report to {}", path.display())).cause(error)
}
