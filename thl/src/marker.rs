//! The small file outside the log's directory, by which a loss shows and is remembered.

use crate::{Error, FORMAT_VERSION, disk, segment};
use atomic_write_file::AtomicWriteFile;
use fs_err::File;
use serde::{Deserialize, Serialize};
use std::{
    io::{self, Read, Write},
    path::Path,
};

const LONGEST_REASON: usize = 4096;
/// Room for the longest reason, however it is escaped.
const LARGEST_MARKER: u64 = 1 << 16;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Marker {
    /// A file that must exist. It is raised after a file is created and lowered before one is
    /// removed, so a crash can leave newer files than this, but never too few.
    pub newest: Option<u64>,
    pub loss: Option<String>,
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    // Naming the function makes the field required: a damaged name must not read as null.
    #[serde(deserialize_with = "Option::deserialize")]
    newest: Option<String>,
    #[serde(deserialize_with = "Option::deserialize")]
    loss: Option<String>,
}

impl Marker {
    /// None if it is missing. One that makes no sense may have held a loss, and so counts as one.
    pub fn load(path: &Path) -> Result<Option<Self>, Error> {
        let Some(file) = disk::if_present(File::open(path))? else {
            return Ok(None);
        };
        let mut bytes = Vec::new();
        file.take(LARGEST_MARKER).read_to_end(&mut bytes)?;
        if let Ok(Versioned { version: found }) = serde_json::from_slice(&bytes)
            && found > FORMAT_VERSION
        {
            return Err(Error::NewerVersion {
                path: path.into(),
                found,
            });
        }
        Ok(Some(Self::parse(&bytes).unwrap_or_else(|| Self {
            newest: None,
            loss: Some(format!("{} was damaged", path.display())),
        })))
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let stored: Stored = serde_json::from_slice(bytes).ok()?;
        let newest = match stored.newest {
            Some(name) => Some(segment::number(&name)?),
            None => None,
        };
        Some(Self {
            newest,
            loss: stored.loss,
        })
    }

    pub fn set_loss(&mut self, reason: &str) {
        self.loss = Some(reason.chars().take(LONGEST_REASON).collect());
    }

    /// Atomic, and durable on return.
    pub fn save(&self, path: &Path) -> Result<(), Error> {
        let stored = Stored {
            version: FORMAT_VERSION,
            newest: self.newest.map(segment::name),
            loss: self.loss.clone(),
        };
        let write = || -> io::Result<()> {
            let mut text = serde_json::to_vec(&stored)?;
            text.push(b'\n');
            let mut file = AtomicWriteFile::open(path)?;
            file.write_all(&text)?;
            file.commit()
        };
        write().map_err(|error| disk::naming(path, "write", &error).into())
    }
}
