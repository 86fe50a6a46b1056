//! All that a leader asks of the world, so that the simulator can stand in for Raft and the agents.

use crate::decide::Situation;
use crate::manager::{Author, Manager};
use crate::raft::RaftError;
use crate::state::{Conflict, Proposal, State};
use futures::future::BoxFuture;
use scheelite_config::Config;
use scheelite_proto::NodeName;
use scheelite_proto::grpc::Channel;
use scheelite_proto::grpc::pb::{self, agent_client::AgentClient};
use std::collections::BTreeSet;
use std::sync::Arc;
use tonic::{Response, Status};

/// The methods mean what those of `Manager` and `Raft` do.
///
/// For a seed to replay a run, code that is generic over this tells time by tokio's clock, and each
/// of its `select!`s is biased.
pub trait Seat: Send + Sync + 'static {
    type Agent: Commands;

    fn name(&self) -> &NodeName;
    fn config(&self) -> &Config;
    fn agent(&self, node: &NodeName) -> Result<Self::Agent, Status>;
    /// To the agent's other services, which are not simulated.
    fn channel(&self, node: &NodeName) -> Result<Channel, Status>;
    fn situation(&self) -> Situation;
    fn until<'a, T: Send + 'a>(
        &'a self,
        find: impl FnMut(&Situation) -> Option<T> + Send + 'a,
    ) -> BoxFuture<'a, T>;
    fn propose<'a>(
        &'a self,
        basis: &'a State,
        author: Author<'a>,
        proposal: Proposal,
    ) -> BoxFuture<'a, Result<Result<(), Conflict>, RaftError>>;
    fn read(&self) -> BoxFuture<'_, Result<Arc<State>, RaftError>>;
    fn transfer_leadership<'a>(&'a self, to: &'a NodeName) -> BoxFuture<'a, Result<(), RaftError>>;
    fn until_voters(&self, voters: BTreeSet<NodeName>) -> BoxFuture<'_, ()>;

    /// Commits what `decide` makes of the newest situation, deciding again if the state moves on
    /// meanwhile. Gives the state that the decision was made on.
    fn commit<'a, E: From<RaftError> + Send + 'a>(
        &'a self,
        author: Author<'a>,
        decide: impl Fn(&Situation) -> Result<Option<Proposal>, E> + Send + 'a,
    ) -> BoxFuture<'a, Result<Arc<State>, E>> {
        Box::pin(async move {
            loop {
                let now = self.situation();
                let Some(proposal) = decide(&now)? else {
                    return Ok(now.state);
                };
                if self.propose(&now.state, author, proposal).await?.is_ok() {
                    return Ok(now.state);
                }
            }
        })
    }
}

impl Seat for Manager {
    type Agent = AgentClient<Channel>;

    fn name(&self) -> &NodeName {
        &self.name
    }

    fn config(&self) -> &Config {
        &self.config
    }

    fn agent(&self, node: &NodeName) -> Result<Self::Agent, Status> {
        Manager::agent(self, node)
    }

    fn channel(&self, node: &NodeName) -> Result<Channel, Status> {
        Manager::channel(self, node)
    }

    fn situation(&self) -> Situation {
        Manager::situation(self)
    }

    fn until<'a, T: Send + 'a>(
        &'a self,
        find: impl FnMut(&Situation) -> Option<T> + Send + 'a,
    ) -> BoxFuture<'a, T> {
        Box::pin(Manager::until(self, find))
    }

    fn propose<'a>(
        &'a self,
        basis: &'a State,
        author: Author<'a>,
        proposal: Proposal,
    ) -> BoxFuture<'a, Result<Result<(), Conflict>, RaftError>> {
        Box::pin(Manager::propose(self, basis, author, proposal))
    }

    fn read(&self) -> BoxFuture<'_, Result<Arc<State>, RaftError>> {
        Box::pin(self.raft.read())
    }

    fn transfer_leadership<'a>(&'a self, to: &'a NodeName) -> BoxFuture<'a, Result<(), RaftError>> {
        Box::pin(self.raft.transfer_leadership(to))
    }

    fn until_voters(&self, voters: BTreeSet<NodeName>) -> BoxFuture<'_, ()> {
        Box::pin(self.raft.until_voters(voters))
    }
}

pub type Reply<'a, T> = BoxFuture<'a, Result<Response<T>, Status>>;

macro_rules! commands {
    ($($method:ident($request:ident) -> $answer:ident;)*) => {
        /// The calls of the agent's contract that a leader makes.
        pub trait Commands: Send + 'static {
            $(fn $method(&mut self, request: pb::$request) -> Reply<'_, pb::$answer>;)*
        }

        impl Commands for AgentClient<Channel> {
            $(fn $method(&mut self, request: pb::$request) -> Reply<'_, pb::$answer> {
                Box::pin(AgentClient::$method(self, request))
            })*
        }
    };
}

commands! {
    enrol(Enrolment) -> Contents;
    find_long_writes(Empty) -> LongWrites;
    find_errant(Empty) -> ErrantAnswer;
    freeze(Directive) -> Reached;
    seal(SealRequest) -> SealAnswer;
    fetch(FetchRequest) -> Empty;
    await_applied(Reached) -> Empty;
    take_over(Directive) -> Started;
    open(OpenRequest) -> Empty;
    protect(ProtectRequest) -> Empty;
    confirm_members(Directive) -> Empty;
    end_release(Directive) -> Empty;
    rejoin(RejoinRequest) -> RejoinAnswer;
}
