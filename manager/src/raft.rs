//! Replicates a state machine among the managers: openraft over gRPC, stored in sled.
//!
//! No openraft type leaves this module, is stored or is sent. The module logs what an operator
//! needs itself; openraft's own logging repeats at every heartbeat, so the daemon turns it off.

mod era;
mod error;
mod join;
mod leadership;
mod leading;
mod machine;
mod network;
mod node;
mod requests;
mod seating;
mod service;
mod store;
#[cfg(test)]
mod tests;
mod timing;
mod types;
mod wire;

pub use error::RaftError;
pub use leadership::Leadership;
pub use seating::Seating;

use node::Node;
use openraft::async_runtime::watch::WatchReceiver;
use scheelite_proto::grpc::pb;
use scheelite_proto::{NodeName, ServiceName};
use serde::{Serialize, de::DeserializeOwned};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use tokio::sync::watch;
use tokio::task::JoinSet;

/// The largest change, as JSON.
pub const MAX_CHANGE_BYTES: usize = 32 << 10;

/// The largest message between managers, and so the largest state that a snapshot can carry.
const MAX_MESSAGE_BYTES: usize = 256 << 20;

/// What Raft replicates. The machine and its changes are stored as JSON, so their serde forms are
/// file formats.
pub trait Machine: Default + Clone + Serialize + DeserializeOwned + Send + Sync + 'static {
    type Change: Serialize + DeserializeOwned + Send + Sync;
    type Outcome: Serialize + DeserializeOwned + Send;

    /// Must give the same result on every manager, and again after every restart.
    fn apply(&mut self, change: Self::Change) -> Self::Outcome;
}

#[derive(Debug, Clone)]
pub struct Settings {
    pub service: ServiceName,
    pub node: NodeName,
    pub tls: scheelite_proto::grpc::Tls,
    /// Every listed host, this one included, with its `host:port`. A new cluster is formed of them all.
    pub peers: Vec<(NodeName, String)>,
    pub dir: PathBuf,
    /// How many entries lie between two snapshots.
    pub snapshot_entries: u64,
}

/// One manager's part in Raft.
#[derive(Clone)]
pub struct Raft<M: Machine> {
    node: Arc<Node>,
    state: watch::Receiver<Arc<M>>,
    /// Aborted when the last handle goes.
    _tasks: Arc<JoinSet<()>>,
}

impl<M: Machine> Raft<M> {
    /// Opens the store and restores the last known committed state, without waiting for any other
    /// manager. A new cluster forms once all its members have started, in any order.
    pub async fn start(settings: Settings) -> anyhow::Result<Self> {
        let (machine, state) = machine::Typed::<M>::new();
        let node = Node::start(settings, Box::new(machine), machine::check::<M>).await?;
        let node = Arc::new(node);
        let mut tasks = JoinSet::new();
        tasks.spawn(node.clone().until_stopped(join::run(node.clone())));
        tasks.spawn(leadership::track(node.clone()));
        Ok(Self {
            node,
            state,
            _tasks: Arc::new(tasks),
        })
    }

    /// What the other managers call.
    pub fn service(&self) -> pb::raft_server::RaftServer<impl pb::raft_server::Raft + use<M>> {
        pb::raft_server::RaftServer::from_arc(self.node.clone())
            .max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    /// The state as applied here, which may trail the leader's.
    pub fn state(&self) -> watch::Receiver<Arc<M>> {
        let mut state = self.state.clone();
        state.mark_unchanged();
        state
    }

    /// Changes only when the value does.
    pub fn leadership(&self) -> watch::Receiver<Leadership> {
        self.node.leadership.subscribe()
    }

    /// The term, and how many entries are applied here.
    pub fn position(&self) -> (u64, u64) {
        let metrics = self.node.core.metrics();
        let metrics = metrics.borrow_watched();
        let applied = metrics.last_applied.map_or(0, |id| id.index + 1);
        (metrics.current_term, applied)
    }

    /// Has the leader commit `change`, and returns once it is applied here too.
    ///
    /// The change takes effect at most once. After [`RaftError::OutcomeUnknown`], or if this future
    /// is dropped, it may still do so; after any other error it never will.
    pub async fn propose(&self, change: M::Change) -> Result<M::Outcome, RaftError> {
        let change = serde_json::to_string(&change).map_err(RaftError::malformed)?;
        self.node.check(&change)?;
        let outcome = self.node.propose(change).await?;
        outcome
            .and_then(|outcome| serde_json::from_str(&outcome))
            .map_err(|error| RaftError::OutcomeUnknown {
                cause: format!("its result could not be read: {error}"),
            })
    }

    /// A state that holds every change committed before this call.
    pub async fn read(&self) -> Result<Arc<M>, RaftError> {
        self.node.catch_up().await?;
        Ok(self.state.borrow().clone())
    }

    /// Returns once `to` leads. The leader stays if `to` is down or behind.
    pub async fn transfer_leadership(&self, to: &NodeName) -> Result<(), RaftError> {
        self.node.transfer(to).await
    }

    /// Replaces [`Settings::peers`]. It changes no vote.
    pub fn set_peers(&self, peers: Vec<(NodeName, String)>) {
        self.node.peers.list(peers);
    }

    /// On the leader: takes the next step towards `wanted`, if there is one.
    pub async fn reseat(&self, wanted: &Seating) -> Result<(), String> {
        self.node.reseat(wanted).await
    }

    pub async fn until_voters(&self, voters: BTreeSet<NodeName>) {
        self.node.until_voters(voters).await;
    }

    /// Makes this manager the only voter, with no majority's leave, and has it commit its whole log
    /// and then `change`. What the others committed without it is lost.
    pub async fn break_away(&self, change: M::Change) -> Result<(), RaftError> {
        let change = serde_json::to_string(&change).map_err(RaftError::malformed)?;
        self.node.check(&change)?;
        self.node.break_away(change).await
    }

    /// It has stopped because another manager broke away, and can only go on with an empty store.
    pub fn is_superseded(&self) -> bool {
        self.node.superseded.initialized()
    }

    /// Resolves with the reason once Raft has stopped for good, as after a storage error.
    pub async fn failed(&self) -> String {
        self.node.stopped().await
    }

    /// Stops, writes out what is pending and releases the directory.
    pub async fn shutdown(&self) {
        self.node.shutdown().await;
    }
}
