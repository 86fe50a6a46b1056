//! Small files in the agent's data directory, for what must outlast both the log and the database.

use crate::trouble::{Result, Trouble};
use atomic_write_file::AtomicWriteFile;
use serde::{Serialize, de::DeserializeOwned};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use tokio::task::block_in_place;

pub fn read<T: DeserializeOwned>(path: PathBuf) -> Result<Option<T>> {
    let text = match block_in_place(|| fs_err::read(&path)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        text => text?,
    };
    let damaged = |error| {
        let path = path.display();
        Trouble::Lasting(format!("{path} is damaged ({error}); remove it"))
    };
    serde_json::from_slice(&text).map_err(damaged)
}

/// Atomic, and durable on return.
pub async fn write(path: PathBuf, value: &impl Serialize) -> Result<()> {
    let text = serde_json::to_vec(value).map_err(Trouble::lasting)?;
    tokio::task::spawn_blocking(move || store(&path, &text)).await?
}

/// As [`replace`], with an error that names the file.
pub fn store(path: &Path, text: &[u8]) -> Result<()> {
    let failed = |why| Trouble::Lasting(format!("cannot write {}: {why}", path.display()));
    replace(path, text).map_err(failed)
}

/// Atomic, and durable on return. It blocks.
pub fn replace(path: &Path, text: &[u8]) -> io::Result<()> {
    let mut file = AtomicWriteFile::open(path)?;
    file.write_all(text)?;
    file.commit()
}
