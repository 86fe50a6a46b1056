//! An agent's disk: the fence, which is always synced, and the log, whose tail may not be.

use crate::env::{Env, Sabotage};
use crate::oracle::Transaction;
use scheelite_proto::{AgentId, History, Link, Seqno};
use scheelite_replicator_agent::internals::chain::{self, ChainBreak};
use scheelite_replicator_agent::internals::fence::Fence;
use scheelite_thl::Header;
use std::sync::Arc;

pub struct Record {
    pub header: Header,
    /// None is a heartbeat.
    pub transaction: Option<Transaction>,
}

#[derive(Default)]
pub struct Store {
    pub fence: Fence,
    pub log: Vec<Arc<Record>>,
    /// How many of the records are synced.
    pub synced: usize,
    /// What an empty log continues from.
    pub anchor: Option<Link>,
    /// It may have acknowledged records that it no longer has.
    pub lost: bool,
}

impl Store {
    pub fn blank(env: &mut Env) -> Self {
        let mut store = Self::default();
        store.fence.agent = AgentId(env.unique());
        store
    }

    pub fn history(&self) -> &History {
        &self.fence.directive.history
    }

    pub fn first(&self) -> Option<Seqno> {
        self.log.first().map(|record| record.header.seqno)
    }

    pub fn written(&self) -> Option<Link> {
        self.end_of(self.log.len())
    }

    pub fn stored(&self) -> Option<Link> {
        self.end_of(self.synced)
    }

    pub fn stored_seqno(&self) -> Option<Seqno> {
        self.stored().map(|link| link.seqno)
    }

    fn end_of(&self, records: usize) -> Option<Link> {
        match self.log[..records].last() {
            Some(record) => Some(record.header.link()),
            None => self.anchor.clone(),
        }
    }

    /// Empty if the log begins later.
    pub fn from(&self, seqno: Seqno) -> &[Arc<Record>] {
        let index = self.first().and_then(|first| seqno.0.checked_sub(first.0));
        (index.and_then(|index| self.log.get(index as usize..))).unwrap_or_default()
    }

    pub fn append(&mut self, record: Arc<Record>) -> Result<(), ChainBreak> {
        chain::check(self.written().as_ref(), &record.header, self.history())?;
        self.log.push(record);
        Ok(())
    }

    pub fn sync(&mut self) {
        self.synced = self.log.len();
    }

    /// Makes the log ready for a new writer, or for the answer to a seal.
    pub fn settle(&mut self) {
        self.sync();
        self.anchor = None;
    }

    pub fn cut(&mut self, env: &mut Env) {
        let last = self.log.last().map(|record| record.header.link());
        let from = last.and_then(|last| chain::cut(&last, self.history()));
        if let Some(from) = from.filter(|_| env.sabotage != Some(Sabotage::NoCut)) {
            env.count("logs cut to the history");
            self.log.retain(|record| record.header.seqno < from);
            self.settle();
        }
    }

    pub fn lose_unsynced(&mut self, env: &mut Env) {
        let kept = env.rng.usize(self.synced..=self.log.len());
        if kept < self.log.len() {
            env.count("unsynced tails lost");
            self.log.truncate(kept);
        }
    }

    pub fn lose_log(&mut self) {
        self.log.clear();
        self.settle();
        self.lost = true;
    }
}
