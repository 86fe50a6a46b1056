//! Claims a Raft directory: one process at a time, and only for the member that it belongs to.

use crate::raft::wire::FORMAT;
use anyhow::{Context, bail, ensure};
use atomic_write_file::AtomicWriteFile;
use scheelite_proto::{NodeName, ServiceName};
use serde::{Deserialize, Serialize};
use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::Path;

pub const IDENTITY: &str = "identity.json";
pub const LOG: &str = "log";
pub const SNAPSHOT: &str = "snapshot";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Identity {
    pub service: ServiceName,
    pub node: NodeName,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

/// The directory is ours until the result is dropped. A refusal changes nothing in it.
pub fn claim(dir: &Path, ours: &Identity) -> anyhow::Result<File> {
    fs_err::create_dir_all(dir)?;
    let lock = fs_err::File::open(dir)?.into_file();
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => bail!(
            "another manager is using {}; stop it, or give this one a directory of its own",
            dir.display()
        ),
        locked => locked.with_context(|| format!("could not lock {}", dir.display()))?,
    }
    match read_if_present(&dir.join(IDENTITY))? {
        Some(stored) => check(dir, &stored, ours)?,
        None => adopt(dir, ours)?,
    }
    Ok(lock)
}

fn check(dir: &Path, stored: &[u8], ours: &Identity) -> anyhow::Result<()> {
    let unreadable = |error| damaged(dir, format_args!("{IDENTITY}: {error}"));
    let Versioned::<()> { format, .. } = serde_json::from_slice(stored).map_err(unreadable)?;
    ensure!(
        format <= FORMAT,
        "the Raft store in {} has format {format}, and this program reads up to format {FORMAT}; \
         run the newer Scheelite that wrote it",
        dir.display()
    );
    let stored: Identity = serde_json::from_slice(stored).map_err(unreadable)?;
    ensure!(
        (&stored.service, &stored.node) == (&ours.service, &ours.node),
        "the Raft store in {} belongs to {} of service {}, not to {} of service {}; \
         correct the configuration, or give this manager a directory of its own",
        dir.display(),
        stored.node,
        stored.service,
        ours.node,
        ours.service
    );
    Ok(())
}

fn adopt(dir: &Path, ours: &Identity) -> anyhow::Result<()> {
    if dir.join(LOG).exists() || dir.join(SNAPSHOT).exists() {
        return Err(damaged(dir, format_args!("{IDENTITY} is missing")));
    }
    let identity = Versioned {
        format: FORMAT,
        content: ours,
    };
    replace(&dir.join(IDENTITY), &serde_json::to_vec_pretty(&identity)?)?;
    Ok(sync(&dir.join(".."))?)
}

pub fn damaged(dir: &Path, cause: impl std::fmt::Display) -> anyhow::Error {
    anyhow::anyhow!(
        "the Raft store in {} is damaged ({cause:#}); if the other managers are intact, \
         move the directory away and this one will catch up from them",
        dir.display()
    )
}

pub fn read_if_present(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs_err::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}

/// Atomic and durable.
pub fn replace(path: &Path, content: &[u8]) -> anyhow::Result<()> {
    let write = || {
        let mut file = AtomicWriteFile::open(path)?;
        file.write_all(content)?;
        file.commit()
    };
    write().with_context(|| format!("could not write {}", path.display()))
}

pub fn sync(path: &Path) -> io::Result<()> {
    fs_err::File::open(path)?.sync_all()
}
