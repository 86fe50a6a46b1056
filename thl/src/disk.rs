//! Directories, locks and removals that hold after a power cut.

use crate::Error;
use fs_err::{self as fs, File};
use std::{
    fs::{Permissions, TryLockError},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::Path,
};

/// The log holds row data and password hashes.
pub(crate) const PRIVATE_FILE: u32 = 0o600;
const PRIVATE_DIR: u32 = 0o700;

pub(crate) fn parent(path: &Path) -> &Path {
    let named = path.parent().filter(|dir| !dir.as_os_str().is_empty());
    named.unwrap_or(Path::new("."))
}

/// Works on a directory too, where it makes the names in it durable.
pub(crate) fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Creates `dir`, private, if it is missing, along with any missing parents.
pub(crate) fn create_dir(dir: &Path) -> io::Result<()> {
    let named = dir.ancestors().filter(|dir| !dir.as_os_str().is_empty());
    let missing: Vec<_> = named.take_while(|dir| !dir.exists()).collect();
    fs::create_dir_all(dir)?;
    if !missing.is_empty() {
        fs::set_permissions(dir, Permissions::from_mode(PRIVATE_DIR))?;
    }
    missing.into_iter().try_for_each(|dir| sync(parent(dir)))
}

/// Durable on return, so that a crash cannot reorder a series of removals into a gap.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    if_present(fs::remove_file(path))?;
    sync(parent(path))
}

pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Whether the path that `file` was opened by still leads to it. A link count would miss a move.
pub(crate) fn is_in_place(file: &File) -> io::Result<bool> {
    let held = file.metadata()?;
    let named = if_present(fs::metadata(file.path()))?;
    Ok(named.is_some_and(|named| (named.dev(), named.ino()) == (held.dev(), held.ino())))
}

/// An exclusive lock on a file or directory.
pub(crate) struct Lock {
    file: File,
    open: fn(&Path) -> io::Result<File>,
}

impl Lock {
    /// Locks the directory itself, since a lock file in it would go when it is emptied.
    pub fn on_dir(dir: &Path) -> Result<Self, Error> {
        Self::take(dir, |dir| create_dir(dir).and_then(|()| File::open(dir)))
    }

    pub fn on_file(path: &Path) -> Result<Self, Error> {
        Self::take(path, |path| {
            create_dir(parent(path))?;
            File::options().create(true).append(true).open(path)
        })
    }

    fn take(path: &Path, open: fn(&Path) -> io::Result<File>) -> Result<Self, Error> {
        let file = open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Self { file, open }),
            Err(TryLockError::WouldBlock) => Err(Error::Locked { path: path.into() }),
            Err(TryLockError::Error(error)) => Err(naming(path, "lock", &error).into()),
        }
    }

    /// Creates and locks it again if it was removed.
    pub fn renew(&mut self) -> Result<(), Error> {
        if !is_in_place(&self.file)? {
            *self = Self::take(self.file.path(), self.open)?;
        }
        Ok(())
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child process, between fork and exec, shares the handle.
        let _ = self.file.unlock();
    }
}

/// For the few calls whose errors do not name their file.
pub(crate) fn naming(path: &Path, action: &str, error: &io::Error) -> io::Error {
    let message = format!("failed to {action} `{}`: {error}", path.display());
    io::Error::new(error.kind(), message)
}
