//! What a manager must remember: its vote, its log and its latest snapshot.
//!
//! Compaction keeps all of it small, so it is also held in memory, where it is read. One thread
//! does the writing, in the order in which the changes were made.

mod directory;
mod disk;
#[cfg(test)]
mod tests;
mod writer;

pub use directory::Identity;

use super::types::{Entry, LogId, Reach, Snapshot, Types, Vote};
use disk::{Disk, Write};
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::type_config::TypeConfigExt;
use openraft::{LogIdOptionExt, LogState, RaftLogReader};
use std::collections::BTreeMap;
use std::io;
use std::ops::RangeBounds;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use writer::Writer;

#[derive(Default)]
pub struct Contents {
    pub vote: Option<Vote>,
    pub committed: Option<LogId>,
    pub purged: Option<LogId>,
    pub entries: BTreeMap<u64, Entry>,
    pub snapshot: Option<Snapshot>,
    /// How far the others were when this store joined them. None until it has.
    pub floor: Option<Reach>,
}

impl Contents {
    pub fn last(&self) -> Option<LogId> {
        let last = self.entries.last_key_value();
        last.map(|(_, entry)| entry.log_id).or(self.purged)
    }

    /// All that this member has seen, or may have seen before it lost its store.
    pub fn reach(&self) -> Reach {
        let own = Reach {
            term: self.vote.as_ref().map_or(0, |vote| vote.leader_id.term),
            last: self.last(),
        };
        own.merge(self.floor.unwrap_or_default())
    }

    fn remove(&mut self, range: impl RangeBounds<u64>) -> Vec<Write> {
        let removed = self.entries.extract_if(range, |_, _| true);
        removed.map(|(index, _)| Write::Remove(index)).collect()
    }
}

#[derive(Clone)]
pub struct Store {
    contents: Arc<Mutex<Contents>>,
    writer: Writer,
}

impl Store {
    /// Blocks while it reads the disk.
    pub fn open(dir: &Path, identity: &Identity) -> anyhow::Result<Self> {
        let (disk, contents) = Disk::open(dir, identity)?;
        Ok(Self {
            contents: Arc::new(Mutex::new(contents)),
            writer: Writer::spawn(disk)?,
        })
    }

    /// May be ahead of the disk.
    pub fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes a change in memory and queues its writes under one lock, which keeps their order.
    fn change(
        &self,
        synced: Option<IOFlushed<Types>>,
        change: impl FnOnce(&mut Contents) -> Vec<Write>,
    ) -> io::Result<()> {
        let mut contents = self.contents();
        self.writer.write(change(&mut contents), synced)
    }

    /// Returns once this change and all before it would survive a power cut.
    async fn change_durably(
        &self,
        change: impl FnOnce(&mut Contents) -> Vec<Write>,
    ) -> io::Result<()> {
        let (synced, result) = Types::oneshot();
        self.change(Some(IOFlushed::signal(synced)), change)?;
        result.await.map_err(|_| writer::closed())?
    }

    pub async fn sync(&self) -> io::Result<()> {
        self.change_durably(|_| Vec::new()).await
    }

    pub async fn save_floor(&self, floor: Reach) -> io::Result<()> {
        self.change_durably(|contents| {
            contents.floor = Some(floor);
            vec![Write::Floor(floor)]
        })
        .await
    }

    /// Keeps the newer snapshot: one from the leader can overtake one that is being built.
    pub async fn save_snapshot(&self, snapshot: Snapshot) -> io::Result<()> {
        self.change_durably(|contents| {
            let current = contents.snapshot.as_ref();
            if current.is_some_and(|current| current.meta.last_log_id > snapshot.meta.last_log_id) {
                return Vec::new();
            }
            contents.snapshot = Some(snapshot.clone());
            vec![Write::Snapshot(snapshot)]
        })
        .await
    }

    /// Returns once the directory can be opened again.
    pub async fn close(&self) {
        self.writer.close().await;
    }

    /// Stalls the disk until the result is dropped.
    #[cfg(test)]
    pub fn stall(&self) -> impl Sized + use<> {
        self.writer.stall()
    }
}

impl RaftLogReader<Types> for Store {
    async fn try_get_log_entries<R: RangeBounds<u64> + Send>(
        &mut self,
        range: R,
    ) -> io::Result<Vec<Entry>> {
        // Not `range(range)`, which panics if the bounds are reversed.
        let start = (range.start_bound(), std::ops::Bound::Unbounded);
        let contents = self.contents();
        let entries = contents.entries.range::<u64, _>(start);
        let entries = entries.take_while(|(index, _)| range.contains(index));
        Ok(entries.map(|(_, entry)| entry.clone()).collect())
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.contents().vote.clone())
    }
}

impl RaftLogStorage<Types> for Store {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let contents = self.contents();
        Ok(LogState {
            last_purged_log_id: contents.purged,
            last_log_id: contents.last(),
        })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.change_durably(|contents| {
            contents.vote = Some(vote.clone());
            vec![Write::Vote(vote.clone())]
        })
        .await
    }

    /// Not waited for: losing it only makes the state older until a leader is heard again.
    async fn save_committed(&mut self, committed: Option<LogId>) -> io::Result<()> {
        self.change(None, |contents| {
            contents.committed = committed;
            vec![Write::Committed(committed)]
        })
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogId>> {
        Ok(self.contents().committed)
    }

    async fn append<I>(&mut self, entries: I, synced: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
    {
        self.change(Some(synced), |contents| {
            let keep = |entry: Entry| {
                contents.entries.insert(entry.log_id.index, entry.clone());
                Write::Entry(entry)
            };
            entries.into_iter().map(keep).collect()
        })
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        self.change(None, |contents| contents.remove(last.next_index()..))
    }

    async fn purge(&mut self, last: LogId) -> io::Result<()> {
        self.change(None, |contents| {
            contents.purged = Some(last);
            let mut writes = contents.remove(..=last.index);
            writes.push(Write::Purged(last));
            writes
        })
    }
}
