//! Calls to the other managers.

use super::Settings;
use super::join::Gate;
use super::timing::{APPEND, CAMPAIGN, INSTALL, PATIENCE};
use super::types::{Member, Snapshot, Types, Vote};
use super::wire::{FORMAT, Wire};
use anyhow::Context;
use bytes::Bytes;
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::{EmptyNode, RaftNetworkFactory, RaftNetworkV2};
use scheelite_proto::NodeName;
use scheelite_proto::grpc::{Addressee, Channel, explain, pb};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::time::{Instant, timeout};
use tonic::{Code, Response, Status};

pub type Client = pb::raft_client::RaftClient<Channel>;

/// Another manager.
pub struct Peer {
    name: NodeName,
    client: Client,
    contact: Mutex<Contact>,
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
        let mut contact = self.contact();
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
        let contact = self.contact();
        let silent = contact
            .answered
            .is_none_or(|at| at.elapsed() > PATIENCE / 2);
        let error = contact.error.as_deref().or(silent.then_some("no answer"))?;
        Some(format!("{}: {error}", self.name))
    }

    fn contact(&self) -> MutexGuard<'_, Contact> {
        self.contact.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Every member but this one.
#[derive(Clone)]
pub struct Peers(Arc<BTreeMap<NodeName, Peer>>);

impl Peers {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let mut peers = BTreeMap::new();
        for (name, address) in settings.peers.iter().filter(|p| p.0 != settings.node) {
            let channel = Addressee::node(&settings.service, name)
                .channel(address)
                .with_context(|| format!("the address of {name}, {address:?}, is not host:port"))?;
            let peer = Peer {
                name: name.clone(),
                client: Client::new(channel),
                contact: Mutex::default(),
            };
            peers.insert(name.clone(), peer);
        }
        Ok(Self(Arc::new(peers)))
    }

    pub fn get(&self, name: &NodeName) -> Result<&Peer, Status> {
        let unknown = || Status::invalid_argument(format!("{name} is not in `members`"));
        self.0.get(name).ok_or_else(unknown)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Peer> {
        self.0.values()
    }

    pub fn troubles(&self) -> Vec<String> {
        self.iter().filter_map(Peer::trouble).collect()
    }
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
