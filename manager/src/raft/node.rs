//! The running member: its parts, its start and its end.

use super::join::Gate;
use super::leadership::{Heard, Leadership};
use super::machine::{Check, Progress, StateMachine, Untyped};
use super::network::{Network, Peers};
use super::store::{Identity, Store};
use super::timing::{CAMPAIGN, HEARTBEAT, INSTALL, LEASE};
use super::types::{Core, Member};
use super::{MAX_CHANGE_BYTES, RaftError, Settings};
use anyhow::{Context, ensure};
use openraft::async_runtime::watch::WatchReceiver;
use openraft::{Config, SnapshotPolicy};
use scheelite_proto::NodeName;
use std::collections::BTreeSet;
use std::sync::Arc;
use tokio::sync::{SetOnce, watch};

pub struct Node {
    pub name: NodeName,
    pub core: Core,
    pub store: Store,
    pub peers: Peers,
    pub gate: Gate,
    pub progress: Arc<Progress>,
    pub heard: watch::Sender<Option<Heard>>,
    pub leadership: watch::Sender<Leadership>,
    pub superseded: SetOnce<()>,
    check: Check,
    stop_reason: SetOnce<String>,
}

impl Node {
    pub async fn start(
        settings: Settings,
        machine: Box<dyn Untyped>,
        check: Check,
    ) -> anyhow::Result<Self> {
        check_members(&settings)?;
        let peers = Peers::new(&settings)?;
        let config = Arc::new(config(settings.snapshot_entries)?);
        let identity = Identity {
            service: settings.service,
            node: settings.node.clone(),
        };
        let dir = settings.dir.clone();
        let store = tokio::task::spawn_blocking(move || Store::open(&dir, &identity)).await??;
        let gate = Gate::new(store.contents().floor);
        let progress = Arc::<Progress>::default();

        let restore = async {
            let id = Member(settings.node.clone());
            let network = Network {
                peers: peers.clone(),
                gate: gate.clone(),
            };
            let machine = StateMachine::new(machine, store.clone(), progress.clone())?;
            anyhow::Ok(Core::new(id, config, network, store.clone(), machine).await?)
        };
        let core = restore.await;
        if core.is_err() {
            store.close().await;
        }
        let dir = settings.dir.display();
        Ok(Self {
            core: core.with_context(|| format!("could not restore the state stored in {dir}"))?,
            name: settings.node,
            superseded: SetOnce::new(),
            store,
            peers,
            gate,
            progress,
            heard: watch::Sender::new(None),
            leadership: watch::Sender::new(Leadership::Unknown),
            check,
            stop_reason: SetOnce::new(),
        })
    }

    /// Keeps out of the log what the store or the machine could not take.
    pub fn check(&self, change: &str) -> Result<(), RaftError> {
        let bytes = change.len();
        if bytes > MAX_CHANGE_BYTES {
            return Err(RaftError::TooLarge { bytes });
        }
        (self.check)(change).map_err(RaftError::malformed)
    }

    /// The first reason stands.
    pub fn stop(&self, reason: String) {
        self.stop_reason.set(reason).ok();
    }

    /// Resolves with the reason once this member has stopped.
    pub async fn stopped(&self) -> String {
        // These metrics change seldom, and close when the core ends.
        let mut metrics = self.core.server_metrics();
        let core_ended = async { while metrics.changed().await.is_ok() {} };
        tokio::select! {
            biased;
            reason = self.stop_reason.wait() => reason.clone(),
            () = core_ended => match &self.core.metrics().borrow_watched().running_state {
                Err(fatal) => fatal.to_string(),
                Ok(()) => "Raft panicked".to_owned(),
            },
        }
    }

    pub async fn until_stopped(self: Arc<Self>, work: impl Future<Output = ()>) {
        tokio::select! {
            biased;
            _ = self.stopped() => {}
            () = work => {}
        }
    }

    pub async fn shutdown(&self) {
        self.stop("it was shut down".to_owned());
        if let Err(error) = self.core.shutdown().await {
            tracing::warn!("Raft did not stop cleanly: {error}");
        }
        self.store.close().await;
    }
}

fn check_members(settings: &Settings) -> anyhow::Result<()> {
    let mut members = BTreeSet::new();
    for (name, _) in &settings.peers {
        ensure!(members.insert(name.clone()), "`members` lists {name} twice");
    }
    let node = &settings.node;
    ensure!(members.contains(node), "`members` must include {node}");
    Ok(())
}

fn config(snapshot_entries: u64) -> anyhow::Result<Config> {
    ensure!(
        snapshot_entries > 0,
        "`raft-snapshot-entries` must be at least 1"
    );
    let config = Config {
        heartbeat_interval: HEARTBEAT.as_millis().try_into()?,
        election_timeout_min: CAMPAIGN.as_millis().try_into()?,
        election_timeout_max: LEASE.as_millis().try_into()?,
        install_snapshot_timeout: INSTALL.as_millis().try_into()?,
        // Flat, so that a returning follower is served at once however long it was away.
        backoff: format!("{HEARTBEAT:?} {HEARTBEAT:?} {HEARTBEAT:?}"),
        max_payload_entries: 64,
        snapshot_policy: SnapshotPolicy::LogsSinceLast(snapshot_entries),
        // A follower that is only a little behind should not need the snapshot.
        max_in_snapshot_log_to_keep: snapshot_entries / 2,
        // Followers write an entry while the leader does.
        broadcast_submitted_on_append: Some(true),
        enable_pre_vote: Some(true),
        // A restarted leader may have lost entries that it had sent but not yet synced.
        enable_leader_restore: Some(false),
        // A follower may come back empty; `join` makes that safe.
        allow_log_reversion: Some(true),
        ..Config::default()
    };
    Ok(config.validate()?)
}
