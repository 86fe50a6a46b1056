//! Carries out the protocol's decisions on the state file and the log.

use super::Tip;
use super::fresh::Fresh;
use super::state_file::{self, Saved, ServerFiles, Trail};
use crate::protocol::{chain, fence::Fence};
use crate::trouble::{Result, Trouble};
use scheelite_config::Member;
use scheelite_proto::{AgentId, Directive, Generation, Grant, History, Link, NodeName, Seqno};
use scheelite_thl::{FileSpan, Listing, Log, Purge, Readers, Record};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;
use tokio::sync::watch;

pub struct Vault {
    node: NodeName,
    state_path: PathBuf,
    saved: Saved,
    log: Log,
    /// What an empty log continues from.
    anchor: Option<Link>,
    /// The log's loss is in the audit log, or was by command.
    loss_told: bool,
    /// It is kept apart from the log, which may be whole again before anyone asks.
    untold_loss: Option<String>,
    fence: watch::Sender<Arc<Fence>>,
    tip: watch::Sender<Tip>,
    /// Where a reader has met damage.
    pub(super) unreadable: watch::Sender<Option<Seqno>>,
    pub(super) fresh: Fresh,
    /// Another agent on the same directory would not know this one's promises.
    _lock: std::fs::File,
}

impl Vault {
    pub(super) fn open(member: &Member, file_size: u64) -> Result<Self> {
        let dir = member.data_dir.join("agent");
        fs_err::create_dir_all(&dir)?;
        let lock = fs_err::File::open(&dir)?.into_parts().0;
        lock.try_lock().map_err(|error| {
            Trouble::Lasting(format!(
                "cannot lock {} ({error}); is another agent running?",
                dir.display()
            ))
        })?;

        let (state_path, marker) = (dir.join("state.json"), member.thl_marker());
        let loaded = state_file::load(&state_path, member.name.as_str())?;
        // Without the marker a lost log would not show, so the managers must admit this agent anew.
        let known = loaded.is_some() && marker.try_exists()?;
        let mut saved = loaded.unwrap_or_default();
        if !known {
            saved.fence.agent = AgentId(rand::random());
            state_file::save(&state_path, member.name.as_str(), &saved)?;
        }
        let mut vault = Self {
            node: member.name.clone(),
            log: Log::open(&member.thl_dir, &marker, file_size)?,
            anchor: None,
            loss_told: false,
            untold_loss: None,
            fence: watch::Sender::new(Arc::new(saved.fence.clone())),
            tip: watch::Sender::default(),
            unreadable: watch::Sender::default(),
            fresh: Fresh::default(),
            state_path,
            saved,
            _lock: lock,
        };
        vault.settle()?;
        Ok(vault)
    }

    pub(super) fn outlets(&self) -> (watch::Receiver<Arc<Fence>>, watch::Receiver<Tip>, Readers) {
        (
            self.fence.subscribe(),
            self.tip.subscribe(),
            self.log.readers(),
        )
    }

    pub fn adopt(&mut self, directive: Directive) -> Result<()> {
        let Some(adoption) = self.saved.fence.adopt(&self.node, directive) else {
            return Ok(());
        };
        if adoption.replaces_lost_log {
            self.log.mark_lost("the agent's state was lost")?;
            self.loss_told = true;
        }
        let saved = Saved {
            fence: adoption.fence,
            ..self.saved.clone()
        };
        match state_file::save(&self.state_path, self.node.as_str(), &saved) {
            Err(error) if adoption.binding => return Err(error),
            // A full disk must not keep out the grant that lets the application go on.
            Err(error) => tracing::warn!(%error, "following a directive that could not be saved"),
            Ok(()) => {}
        }
        self.cut(&saved.fence.directive.history)?;
        self.saved = saved;
        self.publish_fence();
        Ok(())
    }

    pub fn give_up(&mut self, grant: Grant) -> Result<()> {
        self.update(|saved| {
            saved.fence.given_up = saved.fence.given_up.max(grant);
            saved.fence.released = None;
        })
    }

    pub fn set_released(&mut self, generation: Option<Generation>) -> Result<()> {
        self.update(|saved| saved.fence.released = generation)
    }

    pub fn remember(&mut self, files: ServerFiles) -> Result<()> {
        self.update(|saved| saved.server_files = Some(files))
    }

    pub fn last_record(&self) -> Option<Record> {
        self.log.last().cloned()
    }

    pub fn server_files(&self) -> Option<ServerFiles> {
        self.saved.server_files.clone()
    }

    pub fn trail(&self) -> Option<Trail> {
        self.saved.trail.clone()
    }

    /// It holds from now on, even if it cannot be saved.
    pub fn set_trail(&mut self, trail: Trail, durably: bool) -> Result<()> {
        self.saved.trail = Some(trail);
        if durably {
            state_file::save(&self.state_path, self.node.as_str(), &self.saved)?;
        }
        Ok(())
    }

    /// Makes the log ready for a new writer, or for the answer to a seal: whole transactions only,
    /// all synced, and really on the disk.
    pub fn settle(&mut self) -> Result<()> {
        if let Err(error) = self.discard_partial() {
            tracing::warn!(%error, "opening the log again");
            self.log.recover()?;
        }
        self.note_loss();
        self.anchor = None;
        self.cut(&self.saved.fence.directive.history.clone())?;
        self.publish_tip();
        Ok(())
    }

    pub fn discard_partial(&mut self) -> Result<()> {
        self.log.discard_partial()?;
        // An append whose writer has gone may have failed unseen.
        self.log.sync()?;
        self.publish_tip();
        Ok(())
    }

    pub(super) fn listing(&self) -> Result<Listing> {
        Ok(self.log.listing()?)
    }

    pub(super) fn purge(&mut self, purge: &Purge, reason: &str) -> Result<()> {
        let purged = self.log.purge(purge, reason);
        self.loss_told |= purge.takes_the_end;
        self.unreadable.send_replace(None);
        // Even a purge that failed may have cost the log its standing.
        self.publish_fence();
        purged?;
        self.settle()
    }

    pub(super) fn anchor(&mut self, link: Option<Link>) {
        self.anchor = link;
        self.publish_tip();
    }

    /// Stores and syncs records that continue the chain, for a writer of the sealed generation.
    pub fn append(&mut self, generation: Generation, records: &[Record]) -> Result<()> {
        self.append_after(generation, self.tail(), records)
    }

    /// With any `tail` but the log's own this breaks the chain, which only a misnumbered log may.
    pub fn append_after(
        &mut self,
        generation: Generation,
        mut tail: Option<Link>,
        records: &[Record],
    ) -> Result<()> {
        self.saved
            .fence
            .admit(generation)
            .map_err(Trouble::passing)?;
        for record in records {
            let header = record.header();
            chain::check(tail.as_ref(), header, &self.saved.fence.directive.history)?;
            if header.fragno == 0 {
                // Its sender has found that the unfinished one never committed.
                self.log.discard_partial()?;
            }
            self.log.append(record)?;
            match header.source == self.node {
                true => self.fresh.push(record),
                false => self.fresh.clear(),
            }
            if header.last_fragment {
                tail = Some(header.link());
            }
        }
        self.log.flush()?;
        self.tip
            .send_modify(|tip| (tip.first, tip.written) = (self.log.first(), tail));
        self.log.sync()?;
        self.publish_ends();
        Ok(())
    }

    /// For an operator. The log may have answered a later seal, and that answer is final.
    pub fn empty(&mut self, generation: Generation) -> Result<()> {
        self.saved.fence.admit(generation)?;
        let all = Purge::plan(&self.listing()?, None, None).map_err(Trouble::lasting)?;
        self.purge(&all, "an operator emptied it")
    }

    /// The log again has all that it can have acknowledged.
    pub fn refilled(&mut self, generation: Generation) -> Result<()> {
        self.saved
            .fence
            .admit(generation)
            .map_err(Trouble::passing)?;
        self.log.sync()?;
        self.note_loss();
        self.log.clear_loss()?;
        self.loss_told = false;
        tracing::info!("the log is whole again");
        self.publish_tip();
        Ok(())
    }

    pub(super) fn discard(&mut self, generation: Generation) -> Result<()> {
        self.saved.fence.admit(generation)?;
        self.log.mark_lost("it was discarded, to be refilled")?;
        self.loss_told = true;
        self.log.recover()?;
        self.log.truncate_after(None)?;
        self.settle()
    }

    /// Why the log lost records, the first time that this is asked afterwards.
    pub fn untold_loss(&mut self) -> Option<String> {
        self.note_loss();
        self.untold_loss.take()
    }

    fn note_loss(&mut self) {
        if let Some(loss) = self.log.loss().filter(|_| !self.loss_told) {
            (self.untold_loss, self.loss_told) = (Some(loss.to_owned()), true);
        }
    }

    pub fn files(&self) -> Vec<FileSpan> {
        self.log.files()
    }

    pub fn oldest_write(&self) -> Result<Option<SystemTime>> {
        Ok(self.log.oldest_write()?)
    }

    /// False if the newest file has gone.
    pub fn forget_deleted(&mut self) -> Result<bool> {
        let outcome = self.log.forget_deleted();
        self.publish_first();
        Ok(outcome?)
    }

    pub fn expire(&mut self, keep_from: Seqno, older_than: SystemTime) -> Result<()> {
        let outcome = self.log.expire(keep_from, older_than);
        self.publish_first();
        Ok(outcome?)
    }

    fn publish_first(&self) {
        let first = self.log.first();
        (self.tip).send_if_modified(|tip| std::mem::replace(&mut tip.first, first) != first);
    }

    fn cut(&mut self, history: &History) -> Result<()> {
        let last = self.log.last().map(|record| record.header().link());
        if let Some(from) = last.and_then(|last| chain::cut(&last, history)) {
            tracing::warn!(%from, "removing records that the history excludes");
            self.log.truncate_after(from.previous())?;
            self.anchor = None;
            self.publish_tip();
        }
        Ok(())
    }

    fn tail(&self) -> Option<Link> {
        let last = self.log.last().map(|record| record.header().link());
        last.or_else(|| self.anchor.clone())
    }

    fn update(&mut self, edit: impl FnOnce(&mut Saved)) -> Result<()> {
        let mut saved = self.saved.clone();
        edit(&mut saved);
        if saved != self.saved {
            state_file::save(&self.state_path, self.node.as_str(), &saved)?;
            self.saved = saved;
            self.publish_fence();
        }
        Ok(())
    }

    fn publish_fence(&self) {
        let standing = self
            .saved
            .fence
            .standing(&self.node, self.log.loss().is_some());
        self.tip.send_modify(|tip| tip.standing = standing);
        self.fence.send_replace(Arc::new(self.saved.fence.clone()));
    }

    /// After any change to the log but an append.
    fn publish_tip(&self) {
        self.fresh.clear();
        self.publish_ends();
    }

    /// Only while everything in the log is synced.
    fn publish_ends(&self) {
        self.tip.send_replace(Tip {
            first: self.log.first(),
            written: self.tail(),
            synced: self.tail(),
            last: self
                .log
                .last()
                .map(|record| (record.header().clone(), record.checksum())),
            standing: self
                .saved
                .fence
                .standing(&self.node, self.log.loss().is_some()),
        });
    }
}

#[cfg(test)]
#[path = "vault_tests.rs"]
mod tests;
