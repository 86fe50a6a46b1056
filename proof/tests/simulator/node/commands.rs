//! The managers' commands. Each is tried again whenever something happens on its node, until it has
//! an answer.

use super::Node;
use crate::env::{Env, Host, Millis, Sabotage};
use crate::server::{Server, position};
use scheelite_proto::{
    BinlogPosition, Generation, Grant, Incarnation, RejoinAnswer, SealAnswer, Seqno,
};
use scheelite_replicator_agent::internals::stance::ServerDuty;
use tonic::Status;

/// `Ok(None)` is "not yet".
pub type Step<T> = Result<Option<T>, Status>;
/// Gives true when it has ended.
pub type Running = Box<dyn FnMut(&mut Node, &mut Env) -> bool + Send>;

fn lasting<T>(why: impl ToString) -> Result<T, Status> {
    Err(Status::failed_precondition(why.to_string()))
}

fn passing<T>(why: &str) -> Result<T, Status> {
    Err(Status::unavailable(why))
}

/// How far the wait for a place in the binlog to be committed has come.
#[derive(Default)]
pub struct Mark {
    /// The lead under which it was made, and its offset.
    made: Option<(u64, u64)>,
    seqno: Option<Option<Seqno>>,
}

impl Node {
    pub fn accept(&mut self, command: Running) {
        self.agent.commands.push(command);
    }

    pub(super) fn run_commands(&mut self, env: &mut Env) {
        if !self.agent.commands.is_empty() {
            let mut commands = std::mem::take(&mut self.agent.commands);
            commands.retain_mut(|command| !command(self, env));
            self.agent.commands = commands;
        }
    }

    pub fn in_generation(&self, generation: Generation) -> Result<(), Status> {
        self.store.fence.admit(generation).or_else(lasting)
    }

    fn between_reigns(&self) -> Result<(), Status> {
        match self.store.fence.directive.reign() {
            Some(_) => lasting("the generation already has its primary"),
            None => Ok(()),
        }
    }

    fn connection(&mut self) -> Result<&mut Server, Status> {
        (self.live_server()).map_or_else(|| passing("the server is down"), Ok)
    }

    pub fn seal(&mut self, drain_limit: Millis, env: &mut Env) -> Step<SealAnswer> {
        self.between_reigns()?;
        let generation = self.store.fence.sealed();
        if let Some((_, answer)) = (self.agent.seal_answer.as_ref()).filter(|it| it.0 == generation)
        {
            return Ok(Some(answer.clone()));
        }
        self.store.settle();
        let drained = self.close_reign(drain_limit, env);
        self.store.settle();
        let answer = SealAnswer {
            standing: self.standing(),
            last: self.store.stored(),
            drained,
        };
        self.agent.seal_answer = Some((generation, answer.clone()));
        Ok(Some(answer))
    }

    fn close_reign(&mut self, limit: Millis, env: &mut Env) -> bool {
        let history = self.store.history();
        let own = history.current().filter(|it| it.primary == self.name);
        let Some(reign) = own.filter(|reign| reign.start.is_some()) else {
            return false;
        };
        let too_slow = env.rng.u64(..1500) > limit;
        if too_slow || env.sabotage == Some(Sabotage::NoSeal) {
            return false;
        }
        let (generation, before) = (reign.generation, history.link_before(reign.epoch));
        self.store.anchor = before.filter(|_| self.store.log.is_empty());
        self.server.as_mut().unwrap().depose();
        self.extract(generation)
    }

    pub fn fetch(
        &mut self,
        (source, through): (Host, Seqno),
        session: &mut Option<u64>,
        env: &mut Env,
    ) -> Step<()> {
        self.between_reigns()?;
        if session.is_none() {
            *session = self.connect(self.store.fence.sealed(), source, true, env);
        }
        let Some(session) = self
            .agent
            .session
            .as_ref()
            .filter(|it| Some(it.id) == *session)
        else {
            return passing("the stream ended");
        };
        if self.store.stored_seqno() >= Some(through) {
            self.end_session(env);
            env.count("tails copied");
            return Ok(Some(()));
        }
        session.refusal.as_ref().map_or(Ok(None), lasting)
    }

    pub fn await_applied(&self, seqno: Option<Seqno>) -> Step<()> {
        Ok((self.applied() >= seqno).then_some(()))
    }

    pub fn take_over(&mut self) -> Step<BinlogPosition> {
        let history = self.store.history();
        let reign = history.reign(self.store.fence.sealed());
        if reign.is_none_or(|reign| reign.primary != self.name) || !self.agent.stance.applies {
            return lasting("this node is not to take over, or its replicator is offline");
        }
        match self.applied().cmp(&history.committed()) {
            std::cmp::Ordering::Less => Ok(None),
            std::cmp::Ordering::Equal => Ok(Some(position(self.connection()?.binlog.len()))),
            std::cmp::Ordering::Greater => passing("the database is past the history"),
        }
    }

    /// Waits until the binlog is committed up to the offset that `place` gives.
    fn commit(&mut self, mark: &mut Mark, place: fn(&mut Server) -> u64) -> Step<Option<Seqno>> {
        if let Some(fault) = &self.agent.fault {
            return lasting(fault);
        }
        let lead = self.agent.lead.as_ref();
        let (id, committed) = (lead.map(|it| it.id), lead.and_then(|it| it.committed()));
        let offset = match (mark.made, id) {
            (None, None) => return Ok(None),
            (None, Some(id)) => mark.made.insert((id, place(self.connection()?))).1,
            (Some((made_under, offset)), _) if Some(made_under) == id => offset,
            _ => return passing("the primary's replicator has stopped"),
        };
        mark.seqno = mark.seqno.or_else(|| self.extracted(offset));
        Ok(mark.seqno.filter(|seqno| committed >= *seqno))
    }

    pub fn freeze(&mut self, mark: &mut Mark) -> Step<Option<Seqno>> {
        if self.live_server().is_none_or(|it| it.writable.is_some()) {
            return Ok(None);
        }
        self.commit(mark, |server| server.binlog.len() as u64)
    }

    pub fn open(&mut self, seen: Incarnation, mark: &mut Mark, env: &mut Env) -> Step<()> {
        let ServerDuty::Primary {
            commits_wait,
            writes_allowed: true,
        } = self.agent.stance.server
        else {
            return lasting("this node is not to take writes");
        };
        let semi_sync = self.connection()?.semi_sync;
        if commits_wait && (!semi_sync || self.commit(mark, Server::heartbeat)?.is_none()) {
            return Ok(None);
        }
        if seen != self.agent.incarnation {
            return passing("the server has restarted since the leader saw it");
        }
        let (host, generation) = (self.host, self.store.fence.sealed());
        let server = self.connection()?;
        server.set_semi_sync(commits_wait, env);
        server.writable = Some(generation);
        env.oracle.opened(host, generation, &server.data);
        Ok(Some(()))
    }

    pub fn protect(&mut self, grant: Grant, marks: &mut [Mark; 2], env: &mut Env) -> Step<()> {
        let [catching_up, proof] = marks;
        if proof.made.is_none() {
            if self.store.fence.grant().is_some()
                && self.commit(catching_up, Server::heartbeat)?.is_none()
            {
                return Ok(None);
            }
            self.store.fence.given_up = self.store.fence.given_up.max(grant);
            self.take_stance(env);
            let ServerDuty::Primary {
                commits_wait: true, ..
            } = self.agent.stance.server
            else {
                return lasting("a later grant is in force");
            };
            self.connection()?.set_semi_sync(true, env);
        }
        Ok(self.commit(proof, Server::heartbeat)?.map(drop))
    }

    pub fn confirm_members(&mut self, mark: &mut Mark, env: &mut Env) -> Step<()> {
        if env.sabotage == Some(Sabotage::NoJointMajority) {
            return Ok(Some(()));
        }
        Ok(self.commit(mark, Server::heartbeat)?.map(drop))
    }

    pub fn rejoin(&mut self, unprotected: bool, env: &mut Env) -> Step<RejoinAnswer> {
        let quiet = |it: &&mut Server| it.running && it.writable.is_none() && it.waiting.is_empty();
        let Some(server) = self.server.as_mut().filter(quiet) else {
            return Ok(None);
        };
        let (directive, mut answer) = (&self.store.fence.directive, RejoinAnswer::default());
        let Some(led) = directive.duty(&self.name).and_then(|duty| duty.led) else {
            return Ok(Some(answer));
        };
        let history = &directive.history;
        let end = history.reign(led).and_then(|reign| reign.end.as_ref());
        let (Some(end), Some(limit)) = (end, history.limit(led)) else {
            return lasting("this node is still the primary");
        };
        // Only a restore from a backup can have put another primary's position here.
        if (server.tracked.as_ref()).is_some_and(|link| link.generation > led) {
            return Ok(Some(answer));
        }
        let orphans = &server.binlog[end.offset as usize..];
        let count = orphans.iter().flatten().count() as u64;
        if count > 0 && unprotected {
            answer.obstacle = Some("clients saw its orphans succeed".into());
            return Ok(Some(answer));
        }
        if count > 0 {
            env.count("rejoins that undid orphans");
            server.data.retain(|it| !orphans.contains(&Some(*it)));
            answer.undone = Some(count);
        }
        server.tracked = history.link_before(limit);
        Ok(Some(answer))
    }
}
