//! What the manager's tasks share.

use crate::decide::Situation;
use crate::observe::Observer;
use crate::raft::{Raft, RaftError};
use crate::state::{Change, Conflict, Proposal, State};
use scheelite_config::Config;
use scheelite_proto::grpc::pb::agent_client::AgentClient;
use scheelite_proto::grpc::{Channel, Channels};
use scheelite_proto::{NodeName, Offer, Timestamp};
use std::sync::Arc;
use tokio::sync::watch;
use tonic::Status;

pub struct Manager {
    /// As it was at the start.
    pub config: Arc<Config>,
    /// With the members as the file has them now.
    listed: watch::Receiver<Arc<Config>>,
    pub name: NodeName,
    pub raft: Raft<State>,
    pub observer: Observer,
    /// What connectors are told. None until it has been worked out.
    pub offer: watch::Sender<Option<Offer>>,
    /// Kept open, so that a failover waits for no connection.
    agents: Channels,
    managers: Channels,
}

/// Whose change it is, for the audit log.
#[derive(Debug, Clone, Copy)]
pub enum Author<'a> {
    /// The managers, unasked.
    Rules,
    Operator(&'a str),
    /// The running operation, for whoever began it.
    Operation,
}

impl Manager {
    pub fn new(listed: watch::Receiver<Arc<Config>>, name: NodeName, raft: Raft<State>) -> Self {
        let config = listed.borrow().clone();
        Self {
            observer: Observer::new(&config, &name, raft.state()),
            offer: watch::Sender::default(),
            agents: Channels::new(&config.service, config.tls()),
            managers: Channels::new(&config.service, config.tls()),
            config,
            listed,
            name,
            raft,
        }
    }

    pub fn agent(&self, node: &NodeName) -> Result<AgentClient<Channel>, Status> {
        self.channel(node).map(AgentClient::new)
    }

    /// To that node's agent.
    pub fn channel(&self, node: &NodeName) -> Result<Channel, Status> {
        let listed = self.listed.borrow();
        let address = listed.member(node).map(|it| &*it.agent_address);
        self.agents.to(node, address)
    }

    pub fn peer(&self, node: &NodeName) -> Result<Channel, Status> {
        let listed = self.listed.borrow();
        let address = listed.member(node).map(|it| &*it.manager_address);
        self.managers.to(node, address)
    }

    /// The locally applied state, which may be behind.
    pub fn situation(&self) -> Situation {
        // The observer borrows the state too, and a second borrow deadlocks if a writer comes between.
        let state = self.raft.state().borrow().clone();
        let config = self.listed.borrow().clone();
        Situation {
            state,
            seen: self.observer.current(),
            config,
        }
    }

    /// Looks at each new situation until `find` gives something.
    pub async fn until<T>(&self, mut find: impl FnMut(&Situation) -> Option<T>) -> T {
        let (mut state, mut seen) = (self.raft.state(), self.observer.observations.subscribe());
        let mut listed = self.listed.clone();
        loop {
            if let Some(found) = find(&self.situation()) {
                return found;
            }
            tokio::select! {
                Ok(()) = state.changed() => {}
                Ok(()) = seen.changed() => {}
                Ok(()) = listed.changed() => {}
                else => std::future::pending().await,
            }
        }
    }

    /// Commits `proposal` if `basis` is still the state.
    pub async fn propose(
        &self,
        basis: &State,
        author: Author<'_>,
        proposal: Proposal,
    ) -> Result<Result<(), Conflict>, RaftError> {
        self.raft
            .propose(self.change(basis, author, proposal))
            .await
    }

    pub fn change(&self, basis: &State, author: Author<'_>, proposal: Proposal) -> Change {
        let actor = match (author, &basis.operation) {
            (Author::Operator(actor), _) => actor.to_owned(),
            (Author::Operation, Some(operation)) => operation.actor.clone(),
            _ => format!("manager@{}", self.name),
        };
        let step = matches!(author, Author::Operation);
        Change {
            based_on: basis.revision,
            actor,
            time: Timestamp::now(),
            step,
            proposal,
        }
    }
}
