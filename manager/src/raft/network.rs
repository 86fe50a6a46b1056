//! Calls to the other managers.

use super::Settings;
use super::join::Gate;
use super::timing::{APPEND, CAMPAIGN, INSTALL, PATIENCE};
use super::types::{Member, Snapshot, Types, Vote};
use super::wire::{FORMAT, Wire};
use anyhow::anyhow;
use bytes::Bytes;
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::{EmptyNode, RaftNetworkFactory, RaftNetworkV2};
use scheelite_proto::NodeName;
use scheelite_proto::grpc::{Channel, Channels, explain, pb};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::time::{Instant, timeout};
use tonic::{Code, Response, Status};

pub type Client = pb::raft_client::RaftClient<Channel>;

/// Another manager.
pub struct Peer {
    pub name: NodeName,
    client: Client,
    contact: Arc<Mutex<Contact>>,
}

#[derive(Default)]
struct Contact {
    answered: Option<Instant>,
    /// Why the latest call failed.
    error: Option<String>,
}

impl Peer {
    pub async fn call<T, F: Future<Output = Result<Response<T>, Status>>>(
        &self,
        limit: Duration,
        call: impl FnOnce(Client) -> F,
    ) -> Result<T, Status> {
        let result = timeout(limit, call(self.client.clone())).await;
        let result = result.unwrap_or_else(|_| Err(Status::deadline_exceeded("no answer")));
        // FailedPrecondition is a working manager's "no".
        let trouble = result.as_ref().err();
        self.note(trouble.filter(|status| status.code() != Code::FailedPrecondition));
        result.map(Response::into_inner)
    }

    /// Logs once when calls start failing, and once when they stop.
    fn note(&self, trouble: Option<&Status>) {
        let error = trouble.map(explain);
        let mut contact = lock(&self.contact);
        match (&contact.error, &error) {
            (None, Some(error)) => tracing::warn!("cannot reach manager {}: {error}", self.name),
            (Some(_), None) => tracing::info!("reached manager {}", self.name),
            _ => {}
        }
        if error.is_none() {
            contact.answered = Some(Instant::now());
        }
        contact.error = error;
    }

    /// "db2: connection refused", unless it has been answering.
    fn trouble(&self) -> Option<String> {
        let contact = lock(&self.contact);
        let silent = contact
            .answered
            .is_none_or(|at| at.elapsed() > PATIENCE / 2);
        let error = contact.error.as_deref().or(silent.then_some("no answer"))?;
        Some(format!("{}: {error}", self.name))
    }
}

/// The other managers, at the addresses that they were last listed with.
#[derive(Clone)]
pub struct Peers(Arc<Directory>);

struct Directory {
    me: NodeName,
    channels: Channels,
    listed: Mutex<BTreeMap<NodeName, String>>,
    contacts: Mutex<BTreeMap<NodeName, Arc<Mutex<Contact>>>>,
}

impl Peers {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let peers = Self(Arc::new(Directory {
            me: settings.node.clone(),
            channels: Channels::new(&settings.service, settings.tls.clone()),
            listed: Mutex::new(settings.peers.iter().cloned().collect()),
            contacts: Mutex::default(),
        }));
        for name in peers.others() {
            peers
                .get(&name)
                .map_err(|status| anyhow!(explain(&status)))?;
        }
        Ok(peers)
    }

    pub fn list(&self, peers: Vec<(NodeName, String)>) {
        *lock(&self.0.listed) = peers.into_iter().collect();
    }

    /// This manager included.
    pub fn listed(&self) -> BTreeSet<NodeName> {
        lock(&self.0.listed).keys().cloned().collect()
    }

    pub fn others(&self) -> impl Iterator<Item = NodeName> {
        self.listed().into_iter().filter(|name| *name != self.0.me)
    }

    pub fn get(&self, name: &NodeName) -> Result<Peer, Status> {
        let address = lock(&self.0.listed).get(name).cloned();
        Ok(Peer {
            name: name.clone(),
            client: Client::new(self.0.channels.to(name, address.as_deref())?),
            contact: lock(&self.0.contacts)
                .entry(name.clone())
                .or_default()
                .clone(),
        })
    }

    pub fn troubles(&self) -> Vec<String> {
        let trouble = |name| self.get(&name).ok()?.trouble();
        self.others().filter_map(trouble).collect()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// openraft's way to the peers.
#[derive(Clone)]
pub struct Network {
    pub peers: Peers,
    pub gate: Gate,
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Link;

    async fn new_client(&mut self, target: Member, _: &EmptyNode) -> Link {
        Link {
            network: self.clone(),
            target: target.0,
        }
    }
}

pub struct Link {
    network: Network,
    target: NodeName,
}

/// Makes openraft pause before it tries again.
fn failed(error: impl Into<Status>) -> Unreachable<Types> {
    Unreachable::from_string(explain(&error.into()))
}

impl Link {
    async fn call<T, F: Future<Output = Result<Response<T>, Status>>>(
        &self,
        limit: Duration,
        call: impl FnOnce(Client) -> F,
    ) -> Result<T, Unreachable<Types>> {
        let peer = self.network.peers.get(&self.target).map_err(failed)?;
        peer.call(limit, call).await.map_err(failed)
    }

    /// A campaign includes this manager's vote for itself, so the gate applies to it too.
    async fn campaign(
        &self,
        request: VoteRequest<Types>,
    ) -> Result<pb::RaftVoteRequest, Unreachable<Types>> {
        let gate = &self.network.gate;
        gate.admit_candidate(&request).await.map_err(failed)?;
        Ok(request.pack())
    }
}

impl RaftNetworkV2<Types> for Link {
    type SnapshotData = Bytes;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendEntriesResponse<Types>, RPCError<Types>> {
        let call = async |mut client: Client| client.append(request.pack()).await;
        Ok(Wire::unpack(self.call(APPEND, call).await?).map_err(failed)?)
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        let request = self.campaign(request).await?;
        let call = async |mut client: Client| client.vote(request).await;
        Ok(Wire::unpack(self.call(CAMPAIGN, call).await?).map_err(failed)?)
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        let request = self.campaign(request).await?;
        let call = async |mut client: Client| client.pre_vote(request).await;
        Ok(Wire::unpack(self.call(CAMPAIGN, call).await?).map_err(failed)?)
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let request = pb::RaftInstallRequest {
            format: FORMAT,
            vote: Some(vote.pack()),
            snapshot: Some(snapshot.pack()),
        };
        let call = async |mut client: Client| client.install(request).await;
        let vote = tokio::select! {
            closed = cancel => return Err(closed.into()),
            vote = self.call(INSTALL, call) => vote?,
        };
        Ok(SnapshotResponse::new(Wire::unpack(vote).map_err(failed)?))
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        let call = async |mut client: Client| client.hand_over(request.pack()).await;
        self.call(CAMPAIGN, call).await?;
        Ok(Ok(()))
    }
}
