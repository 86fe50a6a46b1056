//! The file being appended to: what is buffered, what is written and what is synced.

use crate::{Error, Record, disk, segment};
use fs_err::{File, os::unix::fs::FileExt};
use std::{io, path::Path};

/// A buffer is written out once it reaches this size, though readers see nothing of that.
const BUFFER: usize = 256 << 10;

pub(crate) struct Tail {
    pub number: u64,
    file: File,
    buffer: Vec<u8>,
    written: u64,
    synced: u64,
    /// Where the last whole transaction ends, perhaps within the buffer.
    whole: u64,
}

impl Tail {
    /// Cuts the file to `len`, which must end a transaction, and syncs it.
    pub fn open(dir: &Path, number: u64, len: u64) -> io::Result<Self> {
        let file = File::options()
            .write(true)
            .open(segment::path(dir, number))?;
        // Cutting nothing would still renew the file's age, which expiry goes by.
        if file.metadata()?.len() > len {
            file.set_len(len)?;
        }
        file.sync_all()?;
        Ok(Self {
            number,
            file,
            buffer: Vec::new(),
            written: len,
            synced: len,
            whole: len,
        })
    }

    pub fn whole_len(&self) -> u64 {
        self.whole
    }

    pub fn push(&mut self, record: &Record) -> io::Result<()> {
        self.buffer.extend_from_slice(record.frame());
        if record.header().last_fragment {
            self.whole = self.written + self.buffer.len() as u64;
        }
        if self.buffer.len() >= BUFFER {
            self.write_out()?;
        }
        Ok(())
    }

    pub fn write_out(&mut self) -> io::Result<()> {
        self.file.write_all_at(&self.buffer, self.written)?;
        self.written += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }

    pub fn sync(&mut self) -> Result<(), Error> {
        self.write_out()?;
        if self.synced < self.written
            && let Err(error) = self.file.sync_data()
        {
            // Recovery does this too, but a process that opens the log afresh would not know to.
            let _ = self.rewrite_unsynced();
            return Err(error.into());
        }
        if !disk::is_in_place(&self.file)? {
            return Err(Error::Deleted {
                path: self.file.path().into(),
            });
        }
        self.synced = self.written;
        Ok(())
    }

    /// After a failed sync, Linux may keep the pages that it could not write and call them clean,
    /// so that the next sync succeeds without them. Writing them again makes it cover them.
    pub fn rewrite_unsynced(&self) -> io::Result<()> {
        let opened = File::options()
            .read(true)
            .write(true)
            .open(self.file.path());
        let Some(file) = disk::if_present(opened)? else {
            return Ok(());
        };
        let mut chunk = vec![0; BUFFER];
        let mut offset = self.synced;
        loop {
            let count = file.read_at(&mut chunk, offset)?;
            if count == 0 {
                return Ok(());
            }
            file.write_all_at(&chunk[..count], offset)?;
            offset += count as u64;
        }
    }

    /// Makes later writes and syncs go to `handle`, so that a test can have them fail.
    #[cfg(test)]
    pub fn redirect(&mut self, handle: std::fs::File) {
        *self.file.file_mut() = handle;
    }
}
