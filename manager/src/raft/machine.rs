//! Applies committed entries to the caller's machine, and tells proposers what came of theirs.

use super::Machine;
use super::store::Store;
use super::types::{Entry, LogId, Snapshot, SnapshotMeta, StoredMembership, Types};
use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::{EntryPayload, RaftSnapshotBuilder};
use std::collections::HashMap;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tokio::sync::{oneshot, watch};

/// As JSON.
pub type Outcome = serde_json::Result<String>;

/// Serializes the state as it was when this was made.
type Image = Arc<dyn Fn() -> serde_json::Result<Vec<u8>> + Send + Sync>;

/// A [`Machine`] seen through JSON.
pub trait Untyped: Send + Sync {
    fn apply(&mut self, change: &str) -> serde_json::Result<Outcome>;
    fn restore(&mut self, state: &[u8]) -> serde_json::Result<()>;
    fn image(&self) -> Image;
    fn publish(&self);
}

pub struct Typed<M> {
    state: Arc<M>,
    published: watch::Sender<Arc<M>>,
}

impl<M: Machine> Typed<M> {
    pub fn new() -> (Self, watch::Receiver<Arc<M>>) {
        let state = Arc::<M>::default();
        let (published, receiver) = watch::channel(state.clone());
        (Self { state, published }, receiver)
    }
}

impl<M: Machine> Untyped for Typed<M> {
    fn apply(&mut self, change: &str) -> serde_json::Result<Outcome> {
        let outcome = Arc::make_mut(&mut self.state).apply(serde_json::from_str(change)?);
        Ok(serde_json::to_string(&outcome))
    }

    fn restore(&mut self, state: &[u8]) -> serde_json::Result<()> {
        self.state = Arc::new(serde_json::from_slice(state)?);
        Ok(())
    }

    fn image(&self) -> Image {
        let state = self.state.clone();
        Arc::new(move || serde_json::to_vec(&*state))
    }

    fn publish(&self) {
        if !Arc::ptr_eq(&self.published.borrow(), &self.state) {
            self.published.send_replace(self.state.clone());
        }
    }
}

/// Whether a change can be read back. One that cannot would stop every manager that applies it.
pub type Check = fn(&str) -> serde_json::Result<()>;

pub fn check<M: Machine>(change: &str) -> serde_json::Result<()> {
    serde_json::from_str::<M::Change>(change).map(drop)
}

/// What the rest of the module sees of applying. The state is published first, then the outcomes,
/// then `applied`.
#[derive(Default)]
pub struct Progress {
    pub applied: watch::Sender<Option<LogId>>,
    proposers: Mutex<HashMap<u64, oneshot::Sender<Outcome>>>,
}

impl Progress {
    /// Closes without an outcome if a snapshot may have covered the entry.
    pub fn outcome_of(&self, ticket: u64) -> oneshot::Receiver<Outcome> {
        let (sender, outcome) = oneshot::channel();
        let mut proposers = self.proposers();
        proposers.retain(|_, proposer| !proposer.is_closed());
        proposers.insert(ticket, sender);
        outcome
    }

    fn proposers(&self) -> MutexGuard<'_, HashMap<u64, oneshot::Sender<Outcome>>> {
        (self.proposers.lock()).unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct StateMachine {
    machine: Box<dyn Untyped>,
    meta: SnapshotMeta,
    store: Store,
    progress: Arc<Progress>,
}

impl StateMachine {
    /// Starts from the stored snapshot; openraft then applies the committed entries after it.
    pub fn new(
        machine: Box<dyn Untyped>,
        store: Store,
        progress: Arc<Progress>,
    ) -> io::Result<Self> {
        let snapshot = store.contents().snapshot.clone();
        let mut this = Self {
            machine,
            meta: SnapshotMeta::default(),
            store,
            progress,
        };
        if let Some(snapshot) = snapshot {
            this.restore(&snapshot)?;
            this.publish(Vec::new());
        }
        Ok(this)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> io::Result<()> {
        let restored = self.machine.restore(&snapshot.snapshot);
        restored.map_err(|error| unreadable("the snapshot", &error))?;
        self.meta = snapshot.meta.clone();
        Ok(())
    }

    fn apply_entry(&mut self, entry: Entry) -> io::Result<Option<(u64, Outcome)>> {
        self.meta.last_log_id = Some(entry.log_id);
        match entry.payload {
            EntryPayload::Blank => Ok(None),
            EntryPayload::Membership(membership) => {
                self.meta.last_membership = StoredMembership::new(Some(entry.log_id), membership);
                Ok(None)
            }
            EntryPayload::Normal(proposal) => {
                let what = || format!("entry {}", entry.log_id.index);
                // Uncaught, a panic would end only this task and leave a manager that seems alive.
                let outcome =
                    catch_unwind(AssertUnwindSafe(|| self.machine.apply(&proposal.change)))
                        .map_err(|_| io::Error::other(format!("applying {} panicked", what())))?
                        .map_err(|error| unreadable(&what(), &error))?;
                Ok(Some((proposal.ticket, outcome)))
            }
        }
    }

    fn publish(&self, outcomes: Vec<(u64, Outcome)>) {
        self.machine.publish();
        for (ticket, outcome) in outcomes {
            if let Some(proposer) = self.progress.proposers().remove(&ticket) {
                proposer.send(outcome).ok();
            }
        }
        self.progress.applied.send_replace(self.meta.last_log_id);
    }
}

fn unreadable(what: &str, error: &serde_json::Error) -> io::Error {
    io::Error::other(format!(
        "{what} cannot be read ({error}); if a newer Scheelite wrote it, upgrade this manager"
    ))
}

impl RaftStateMachine<Types> for StateMachine {
    type SnapshotData = Bytes;
    type SnapshotBuilder = SnapshotBuilder;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembership)> {
        Ok((self.meta.last_log_id, self.meta.last_membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        let mut outcomes = Vec::new();
        while let Some((entry, responder)) = entries.try_next().await? {
            outcomes.extend(self.apply_entry(entry)?);
            if let Some(responder) = responder {
                responder.send(());
            }
        }
        self.publish(outcomes);
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> SnapshotBuilder {
        SnapshotBuilder {
            image: self.machine.image(),
            meta: self.meta.clone(),
            store: self.store.clone(),
        }
    }

    async fn install_snapshot(&mut self, meta: &SnapshotMeta, state: Bytes) -> io::Result<()> {
        let snapshot = Snapshot {
            meta: meta.clone(),
            snapshot: state,
        };
        self.restore(&snapshot)?;
        self.store.save_snapshot(snapshot).await?;
        self.progress.proposers().clear();
        self.publish(Vec::new());
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        Ok(self.store.contents().snapshot.clone())
    }
}

pub struct SnapshotBuilder {
    image: Image,
    meta: SnapshotMeta,
    store: Store,
}

impl RaftSnapshotBuilder<Types> for SnapshotBuilder {
    type SnapshotData = Bytes;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        let image = self.image.clone();
        let snapshot = Snapshot {
            meta: self.meta.clone(),
            snapshot: tokio::task::spawn_blocking(move || image()).await??.into(),
        };
        self.store.save_snapshot(snapshot.clone()).await?;
        Ok(snapshot)
    }
}
