//! The simulated world, as the production leader sees it.

use crate::env::{Env, Host, Lane};
use crate::node::Node;
use crate::node::commands::{Mark, Step};
use crate::world::World;
use futures::future::BoxFuture;
use scheelite_config::Config;
use scheelite_manager::internals::{
    Author, Commands, Conflict, Proposal, RaftError, Reply, Seat, Situation, State,
};
use scheelite_proto::grpc::{FromWire, IntoWire, pb};
use scheelite_proto::{Directive, Grant, Incarnation, NodeName, Seqno};
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use tokio::sync::{Notify, oneshot};
use tonic::{Response, Status};

/// One manager, for one of its terms as leader.
#[derive(Clone)]
pub struct Leader {
    pub world: Arc<Mutex<World>>,
    pub config: Arc<Config>,
    pub host: Host,
    pub term: u64,
    /// tokio's `watch` wakes its receivers in random order, which no seed would replay.
    pub news: Arc<Notify>,
}

impl Leader {
    /// A task that has been aborted may still run once, but a dead manager sends nothing.
    async fn ask<T>(&self, send: impl FnOnce(&mut World, oneshot::Sender<T>)) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        {
            let mut world = self.world.lock().unwrap();
            if world.term(self.host) == Some(self.term) {
                send(&mut world, reply);
            }
        }
        answer.await.ok()
    }

    async fn ask_raft<T>(
        &self,
        send: impl FnOnce(&mut World, oneshot::Sender<T>),
    ) -> Result<T, RaftError> {
        let cause = "no answer".into();
        (self.ask(send).await).ok_or(RaftError::OutcomeUnknown { cause })
    }
}

impl Seat for Leader {
    type Agent = Client;

    fn name(&self) -> &NodeName {
        &self.config.members[self.host].name
    }

    fn config(&self) -> &Config {
        &self.config
    }

    fn agent(&self, node: &NodeName) -> Result<Client, Status> {
        Ok(Client {
            leader: self.clone(),
            host: self.world.lock().unwrap().env.host(node),
        })
    }

    fn channel(&self, _: &NodeName) -> Result<scheelite_proto::grpc::Channel, Status> {
        Err(Status::unimplemented("this service is not simulated"))
    }

    fn situation(&self) -> Situation {
        self.world.lock().unwrap().managers[self.host]
            .situation
            .clone()
    }

    fn until<'a, T: Send + 'a>(
        &'a self,
        mut find: impl FnMut(&Situation) -> Option<T> + Send + 'a,
    ) -> BoxFuture<'a, T> {
        Box::pin(async move {
            loop {
                if let Some(found) = find(&self.situation()) {
                    return found;
                }
                self.news.notified().await;
            }
        })
    }

    fn propose<'a>(
        &'a self,
        basis: &'a State,
        author: Author<'a>,
        proposal: Proposal,
    ) -> BoxFuture<'a, Result<Result<(), Conflict>, RaftError>> {
        Box::pin(self.ask_raft(move |world, reply| {
            world.propose(self.host, basis.revision, author, proposal, reply);
        }))
    }

    fn read(&self) -> BoxFuture<'_, Result<Arc<State>, RaftError>> {
        Box::pin(async {
            let read = self.ask_raft(|world, reply| world.ask_raft(self.host, reply, |_| ()));
            read.await.map(|()| self.situation().state)
        })
    }

    fn transfer_leadership<'a>(&'a self, to: &'a NodeName) -> BoxFuture<'a, Result<(), RaftError>> {
        Box::pin(self.ask_raft(|world, reply| {
            let to = world.env.host(to);
            world.ask_raft(self.host, reply, move |world| world.elect(to));
        }))
    }

    /// The simulated Raft's voters are the state's at all times.
    fn until_voters(&self, _: BTreeSet<NodeName>) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

pub struct Client {
    leader: Leader,
    host: Host,
}

impl Client {
    /// The agent adopts `directive`, and takes steps for as long as its generation is in force. A
    /// caller that has given up stops them only once the agent can hear of that.
    fn call<T: Send + 'static>(
        &self,
        directive: Option<pb::Directive>,
        mut step: impl FnMut(&mut Node, &mut Env) -> Step<T> + Send + 'static,
    ) -> Reply<'_, T> {
        let (from, to) = (self.leader.host, self.host);
        let directive = directive.map(|wire| Directive::from_wire(wire).unwrap());
        let generation = directive.as_ref().map(|directive| directive.generation);
        let answer = self.leader.ask(move |world, reply| {
            let mut reply = Some(reply);
            let command = move |node: &mut Node, env: &mut Env| {
                let in_force = generation.map_or(Ok(()), |it| node.in_generation(it));
                let Some(answer) = in_force.and_then(|()| step(node, env)).transpose() else {
                    return reply.as_ref().unwrap().is_closed() && env.reaches(from, to);
                };
                let reply = reply.take().unwrap();
                env.send((to, from), Lane::Calls, |_| drop(reply.send(answer)));
                true
            };
            (world.env).send_to_agent((from, to), Lane::Calls, |node, env| {
                if let Some(directive) = directive {
                    node.adopt(directive, env);
                }
                node.accept(Box::new(command));
            });
        });
        Box::pin(async {
            let closed = || Err(Status::unavailable("the connection was closed"));
            answer.await.unwrap_or_else(closed).map(Response::new)
        })
    }
}

fn empty(step: Step<()>) -> Step<pb::Empty> {
    Ok(step?.map(|()| pb::Empty {}))
}

impl Commands for Client {
    fn enrol(&mut self, _: pb::Enrolment) -> Reply<'_, pb::Contents> {
        self.call(None, |_, _| Ok(Some(pb::Contents::default())))
    }

    fn find_long_writes(&mut self, _: pb::Empty) -> Reply<'_, pb::LongWrites> {
        self.call(None, |_, _| Ok(Some(pb::LongWrites::default())))
    }

    fn find_errant(&mut self, _: pb::Empty) -> Reply<'_, pb::ErrantAnswer> {
        self.call(None, |_, _| Ok(Some(pb::ErrantAnswer::default())))
    }

    fn freeze(&mut self, directive: pb::Directive) -> Reply<'_, pb::Reached> {
        let mut mark = Mark::default();
        self.call(Some(directive), move |node, _| {
            let last = node.freeze(&mut mark)?.map(IntoWire::into_wire);
            Ok(last.map(|seqno| pb::Reached { seqno }))
        })
    }

    fn seal(&mut self, request: pb::SealRequest) -> Reply<'_, pb::SealAnswer> {
        self.call(request.directive, move |node, env| {
            Ok(node
                .seal(request.drain_millis, env)?
                .map(IntoWire::into_wire))
        })
    }

    fn fetch(&mut self, request: pb::FetchRequest) -> Reply<'_, pb::Empty> {
        let (source, mut session) = (request.source.parse().unwrap(), None);
        self.call(request.directive, move |node, env| {
            let tail = (env.host(&source), Seqno(request.through));
            empty(node.fetch(tail, &mut session, env))
        })
    }

    fn await_applied(&mut self, request: pb::Reached) -> Reply<'_, pb::Empty> {
        self.call(None, move |node, _| {
            empty(node.await_applied(request.seqno.map(Seqno)))
        })
    }

    fn take_over(&mut self, directive: pb::Directive) -> Reply<'_, pb::Started> {
        self.call(Some(directive), |node, _| {
            let start = node.take_over()?.map(IntoWire::into_wire);
            Ok(start.map(|position| pb::Started { position }))
        })
    }

    fn open(&mut self, request: pb::OpenRequest) -> Reply<'_, pb::Empty> {
        let mut mark = Mark::default();
        self.call(request.directive, move |node, env| {
            empty(node.open(Incarnation(request.incarnation), &mut mark, env))
        })
    }

    fn protect(&mut self, request: pb::ProtectRequest) -> Reply<'_, pb::Empty> {
        let mut marks = Default::default();
        self.call(request.directive, move |node, env| {
            empty(node.protect(Grant(request.grant), &mut marks, env))
        })
    }

    fn confirm_members(&mut self, directive: pb::Directive) -> Reply<'_, pb::Empty> {
        let mut mark = Mark::default();
        self.call(Some(directive), move |node, env| {
            empty(node.confirm_members(&mut mark, env))
        })
    }

    fn end_release(&mut self, _: pb::Directive) -> Reply<'_, pb::Empty> {
        panic!("the simulated operator releases no commits")
    }

    fn rejoin(&mut self, request: pb::RejoinRequest) -> Reply<'_, pb::RejoinAnswer> {
        self.call(request.directive, move |node, env| {
            Ok(node
                .rejoin(request.unprotected, env)?
                .map(IntoWire::into_wire))
        })
    }
}
