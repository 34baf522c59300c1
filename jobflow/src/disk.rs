//! Folders that are still there after a power cut, and locks on files.

use std::fs::{DirBuilder, File};
use std::io;
use std::path::Path;

/// Who may look into a folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Default,
    /// Only the user who runs the job, since state and dead letters hold users' data.
    Private,
}

/// Makes the folder and those above it, where they are missing.
pub(crate) fn create_folder(folder: &Path, access: Access) -> io::Result<()> {
    let folder = std::path::absolute(folder)?;
    let missing = folder.ancestors().take_while(|path| !path.exists()).count();
    let mut builder = DirBuilder::new();
    if access == Access::Private {
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    }
    builder.recursive(true).create(&folder)?;
    folder
        .ancestors()
        .skip(1)
        .take(missing)
        .try_for_each(sync_folder)
}

/// A new file lasts only once the folder that names it is on the disk too.
pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    // Windows cannot open a folder as a file.
    if cfg!(unix) {
        File::open(folder)?.sync_all()?;
    }
    Ok(())
}

/// A file that has been locked. Closing it would not free the lock while a child process that
/// another thread is starting still has a copy of its handle.
pub(crate) struct Locked(pub(crate) File);

impl Drop for Locked {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
