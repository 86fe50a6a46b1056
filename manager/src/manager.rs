//! What the manager's tasks share.

use crate::decide::Situation;
use crate::observe::Observer;
use crate::raft::{Raft, RaftError};
use crate::state::{Change, Conflict, Proposal, State};
use scheelite_config::Config;
use scheelite_proto::grpc::pb::{agent_client::AgentClient, peer_client::PeerClient};
use scheelite_proto::grpc::{Addressee, Channel};
use scheelite_proto::{NodeName, Timestamp};
use std::collections::BTreeMap;
use std::sync::Arc;
use tonic::Status;

pub struct Manager {
    pub config: Arc<Config>,
    pub name: NodeName,
    pub raft: Raft<State>,
    pub observer: Observer,
    /// Kept open, so that a failover waits for no connection.
    links: BTreeMap<NodeName, Links>,
}

struct Links {
    agent: Channel,
    manager: Channel,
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
    pub fn new(config: Config, name: NodeName, raft: Raft<State>) -> anyhow::Result<Self> {
        let mut links = BTreeMap::new();
        for member in &config.members {
            let addressee = Addressee::node(&config.service, &member.name);
            let agent = addressee.clone().channel(&member.agent_address)?;
            let manager = addressee.channel(&member.manager_address)?;
            links.insert(member.name.clone(), Links { agent, manager });
        }
        let observer = Observer::new(&config, &name, raft.state());
        Ok(Self {
            config: Arc::new(config),
            name,
            raft,
            observer,
            links,
        })
    }

    pub fn agent(&self, node: &NodeName) -> Result<AgentClient<Channel>, Status> {
        Ok(AgentClient::new(self.links(node)?.agent.clone()))
    }

    pub fn peer(&self, node: &NodeName) -> Result<PeerClient<Channel>, Status> {
        Ok(PeerClient::new(self.links(node)?.manager.clone()))
    }

    fn links(&self, node: &NodeName) -> Result<&Links, Status> {
        let path = self.config.path.display();
        self.links.get(node).ok_or_else(|| {
            Status::failed_precondition(format!("{node} is not in `members` in {path}"))
        })
    }

    /// The locally applied state, which may be behind.
    pub fn situation(&self) -> Situation {
        // The observer borrows the state too, and a second borrow deadlocks if a writer comes between.
        let state = self.raft.state().borrow().clone();
        Situation {
            state,
            seen: self.observer.current(),
            config: self.config.clone(),
        }
    }

    /// Looks at each new situation until `find` gives something.
    pub async fn until<T>(&self, mut find: impl FnMut(&Situation) -> Option<T>) -> T {
        let (mut state, mut seen) = (self.raft.state(), self.observer.observations.subscribe());
        loop {
            if let Some(found) = find(&self.situation()) {
                return found;
            }
            tokio::select! {
                Ok(()) = state.changed() => {}
                Ok(()) = seen.changed() => {}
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
        let actor = match (author, &basis.operation) {
            (Author::Operator(actor), _) => actor.to_owned(),
            (Author::Operation, Some(operation)) => operation.actor.clone(),
            _ => format!("manager@{}", self.name),
        };
        let step = matches!(author, Author::Operation);
        let change = Change {
            based_on: basis.revision,
            actor,
            time: Timestamp::now(),
            step,
            proposal,
        };
        self.raft.propose(change).await
    }

    /// Commits what `decide` makes of the newest situation, deciding again if the state moves on
    /// meanwhile. Gives the state that the decision was made on.
    pub async fn commit<E: From<RaftError>>(
        &self,
        author: Author<'_>,
        decide: impl Fn(&Situation) -> Result<Option<Proposal>, E>,
    ) -> Result<Arc<State>, E> {
        loop {
            let situation = self.situation();
            let Some(proposal) = decide(&situation)? else {
                return Ok(situation.state);
            };
            if self
                .propose(&situation.state, author, proposal)
                .await?
                .is_ok()
            {
                return Ok(situation.state);
            }
        }
    }
}
