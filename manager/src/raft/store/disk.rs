//! The stored format. Every call here blocks.
//!
//! `log/` is a sled tree of protobuf messages: each entry under `#` and its big-endian index, the
//! rest by name. `snapshot` is a message followed by its CRC-32C. `identity.json` gives the version
//! of both.

use super::Contents;
use super::directory::{self, Identity, LOG, SNAPSHOT, damaged};
use crate::raft::MAX_CHANGE_BYTES;
use crate::raft::types::{Entry, LogId, Reach, Snapshot, Vote};
use crate::raft::wire::Wire;
use anyhow::{Context, ensure};
use openraft::LogIdOptionExt;
use prost::Message;
use std::fs::File;
use std::path::{Path, PathBuf};

const VOTE: &str = "vote";
const COMMITTED: &str = "committed";
const PURGED: &str = "purged";
const FLOOR: &str = "floor";
const ENTRY: &[u8] = b"#";

const CACHE_BYTES: u64 = 16 << 20;

/// sled puts a page larger than a quarter of a segment in a file of its own, which it never syncs.
/// A page holds about 20 values at most; this leaves room for 32. sled refuses to open a tree with
/// another segment size, so it is part of the format.
const SEGMENT_BYTES: usize = 4 << 20;
const _: () = assert!(32 * MAX_CHANGE_BYTES <= SEGMENT_BYTES / 4);

pub enum Write {
    Vote(Vote),
    Committed(Option<LogId>),
    Purged(LogId),
    Floor(Reach),
    Entry(Entry),
    Remove(u64),
    Snapshot(Snapshot),
}

pub struct Disk {
    dir: PathBuf,
    db: sled::Db,
    /// sled's data file, which its `flush` writes but does not fsync.
    data: fs_err::File,
    _claim: File,
}

impl Disk {
    pub fn open(dir: &Path, identity: &Identity) -> anyhow::Result<(Self, Contents)> {
        let claim = directory::claim(dir, identity)?;
        let log = dir.join(LOG);
        let config = sled::Config::new()
            .path(&log)
            .cache_capacity(CACHE_BYTES)
            .segment_size(SEGMENT_BYTES)
            .flush_every_ms(None);
        let db = config.open().map_err(|error| match error {
            sled::Error::Io(_) => anyhow::anyhow!("could not open {}: {error}", log.display()),
            _ => damaged(dir, error),
        })?;
        let disk = Self {
            dir: dir.to_owned(),
            db,
            data: fs_err::File::open(log.join("db"))?,
            _claim: claim,
        };
        let snapshot = directory::read_if_present(&dir.join(SNAPSHOT))?;
        let contents = disk.load(snapshot).map_err(|error| damaged(dir, error))?;
        // What was read will count as stored, yet a killed process may not have synced it.
        disk.write(Vec::new(), true)?;
        for path in [&log.join("conf"), &log, dir] {
            directory::sync(path)?;
        }
        Ok((disk, contents))
    }

    fn load(&self, snapshot: Option<Vec<u8>>) -> anyhow::Result<Contents> {
        let mut contents = Contents {
            vote: self.get(VOTE)?,
            committed: self.get(COMMITTED)?,
            purged: self.get(PURGED)?,
            floor: self.get(FLOOR)?,
            snapshot: snapshot.as_deref().map(decode_snapshot).transpose()?,
            entries: Default::default(),
        };
        for value in self.db.scan_prefix(ENTRY).values() {
            let entry: Entry = decode(&value?)?;
            contents.entries.insert(entry.log_id.index, entry);
        }
        let covered = contents.snapshot.as_ref().and_then(|s| s.meta.last_log_id);
        ensure!(
            contents.purged.index() <= covered.index(),
            "its snapshot is missing or older than its log"
        );
        ensure!(
            covered.is_none() || contents.vote.is_some(),
            "its log is missing"
        );
        Ok(contents)
    }

    fn get<T: Wire<Message: Message + Default>>(&self, key: &str) -> anyhow::Result<Option<T>> {
        self.db.get(key)?.as_deref().map(decode).transpose()
    }

    /// Without `sync`, the writes survive the death of the process but not a power cut.
    pub fn write(&self, writes: Vec<Write>, sync: bool) -> anyhow::Result<()> {
        let mut batch = sled::Batch::default();
        for write in writes {
            match write {
                Write::Vote(vote) => batch.insert(VOTE, encode(vote)),
                Write::Committed(Some(id)) => batch.insert(COMMITTED, encode(id)),
                Write::Committed(None) => batch.remove(COMMITTED),
                Write::Purged(id) => batch.insert(PURGED, encode(id)),
                Write::Floor(floor) => batch.insert(FLOOR, encode(floor)),
                Write::Entry(entry) => batch.insert(entry_key(entry.log_id.index), encode(entry)),
                Write::Remove(index) => batch.remove(entry_key(index)),
                Write::Snapshot(snapshot) => {
                    // The log goes first: an old tail must not outlive the snapshot that replaces it.
                    self.commit(std::mem::take(&mut batch), true)?;
                    directory::replace(&self.dir.join(SNAPSHOT), &encode_snapshot(snapshot))?;
                }
            }
        }
        self.commit(batch, sync)
    }

    fn commit(&self, batch: sled::Batch, sync: bool) -> anyhow::Result<()> {
        let written = self.db.apply_batch(batch).and_then(|()| self.db.flush());
        written.with_context(|| format!("could not write {}", self.data.path().display()))?;
        if sync {
            self.data.sync_data()?;
        }
        Ok(())
    }

    pub fn close(self) -> std::io::Result<()> {
        drop(self.db);
        // sled's background threads can hold its lock a little longer; keep the claim till then.
        self.data.file().lock()?;
        self.data.file().unlock()
    }
}

fn entry_key(index: u64) -> Vec<u8> {
    [ENTRY, &index.to_be_bytes()].concat()
}

fn encode(value: impl Wire<Message: Message>) -> Vec<u8> {
    value.pack().encode_to_vec()
}

fn decode<T: Wire<Message: Message + Default>>(bytes: &[u8]) -> anyhow::Result<T> {
    Ok(T::unpack(Message::decode(bytes)?)?)
}

fn encode_snapshot(snapshot: Snapshot) -> Vec<u8> {
    let mut bytes = encode(snapshot);
    bytes.extend(crc32c::crc32c(&bytes).to_be_bytes());
    bytes
}

fn decode_snapshot(bytes: &[u8]) -> anyhow::Result<Snapshot> {
    let intact = bytes
        .split_last_chunk()
        .filter(|(message, checksum)| crc32c::crc32c(message).to_be_bytes() == **checksum);
    decode(intact.context("its snapshot fails its checksum")?.0)
}
