//! Secrets, and the files and folders that only their owner can read.

use anyhow::{Context, Result};
use fs_err::os::unix::fs::OpenOptionsExt;
use rand::distr::{Alphanumeric, SampleString};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

/// It fails if the file exists.
pub fn create_private(path: &Path) -> Result<fs_err::File> {
    let mut options = fs_err::OpenOptions::new();
    Ok(options
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)?)
}

pub fn write_private(path: &Path, text: &str) -> Result<()> {
    Ok(create_private(path)?.write_all(text.as_bytes())?)
}

/// With any missing parents. One that exists is left as it is.
pub fn make_private_dirs(dir: &Path) -> Result<()> {
    let made = std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(dir);
    made.with_context(|| format!("cannot create {}", dir.display()))
}

pub fn random_secret() -> String {
    Alphanumeric.sample_string(&mut rand::rng(), 24)
}
