//! Raft, reduced to what it guarantees: one order of changes, open to whoever reaches a majority.
//! Managers learn of changes late, and a deposed leader goes on leading for a while.

use crate::env::{Host, Lane};
use crate::world::World;
use scheelite_config::Durability;
use scheelite_manager::internals::{
    Action, Author, Change, Conflict, Machine, Proposal, Purpose, State,
};
use scheelite_proto::{Revision, Vote, majority};
use std::sync::Arc;
use tokio::sync::oneshot;

impl World {
    /// The term that `host` believes it leads in.
    pub fn term(&self, host: Host) -> Option<u64> {
        self.managers[host].term
    }

    fn has_majority(&self, host: Host) -> bool {
        let hears = |it: &Host| self.managers[*it].running && self.env.connected(host, *it);
        let votes = |it: &Host| !self.state.founded() || self.state.votes(&self.env.names[*it]);
        let voters = (0..self.managers.len()).filter(votes);
        let heard = voters.clone().filter(hears).count();
        self.managers[host].running && votes(&host) && heard >= majority(voters.count())
    }

    pub fn elect(&mut self, host: Host) {
        if !self.has_majority(host) || self.term(host).is_some() && self.leader == host {
            return;
        }
        let name = self.env.names[host].clone();
        self.env.tell(format_args!("the manager of {name} leads"));
        self.env.count("elections");
        self.managers[host].term = Some(self.env.unique());
        let old = std::mem::replace(&mut self.leader, host);
        if let Some(term) = self.term(old).filter(|_| old != host) {
            self.env.send((host, old), Lane::Calls, move |world| {
                world.managers[old].term.take_if(|it| *it == term);
            });
        }
    }

    /// Holds an election if one is due, and brings the other managers up to date.
    pub fn mind_raft(&mut self) {
        if self.term(self.leader).is_some() && self.has_majority(self.leader) {
            return self.replicate();
        }
        let hosts = 0..self.managers.len();
        let able: Vec<_> = hosts.filter(|host| self.has_majority(*host)).collect();
        if let Some(host) = self.env.rng.choice(able).filter(|_| !self.env.one_in(3)) {
            self.elect(host);
        }
    }

    fn replicate(&mut self) {
        for host in 0..self.managers.len() {
            let behind = self.managers[host].situation.state.revision < self.state.revision;
            if behind && self.env.reaches(self.leader, host) {
                let state = self.state.clone();
                let learn = move |world: &mut World| world.learn(host, state);
                self.env.send((self.leader, host), Lane::Calls, learn);
            }
        }
    }

    /// Without a majority there is no answer, and now and then there is none although it worked.
    pub fn ask_raft<T: Send + 'static>(
        &mut self,
        host: Host,
        reply: oneshot::Sender<T>,
        request: impl FnOnce(&mut World) -> T + Send + 'static,
    ) {
        let leader = self.leader;
        self.env.send((host, leader), Lane::Calls, move |world| {
            if world.leader != leader || world.term(leader).is_none() || !world.has_majority(leader)
            {
                return world.env.after(500, |_| drop(reply));
            }
            let (answer, state) = (request(world), world.state.clone());
            if world.env.now < world.calm_from && world.env.one_in(25) {
                return world.env.after(200, |_| drop(reply));
            }
            world.env.send((leader, host), Lane::Calls, move |world| {
                world.learn(host, state);
                drop(reply.send(answer));
            });
        });
    }

    pub fn propose(
        &mut self,
        host: Host,
        based_on: Revision,
        author: Author,
        proposal: Proposal,
        reply: oneshot::Sender<Result<(), Conflict>>,
    ) {
        let change = Change {
            based_on,
            actor: self.env.names[host].to_string(),
            time: self.managers[host].wall_clock(self.env.now),
            step: matches!(author, Author::Operation),
            proposal,
        };
        self.ask_raft(host, reply, |world| world.apply(change));
    }

    fn apply(&mut self, change: Change) -> Result<(), Conflict> {
        let Proposal { action, text, .. } = change.proposal.clone();
        let mut state = State::clone(&self.state);
        state.apply(change)?;
        self.env.tell(format_args!("raft: {text}"));
        if let Some(milestone) = milestone(&action, &state) {
            self.env.count(milestone);
        }
        self.env.oracle.announced =
            state.unprotected.is_some() && self.config.durability == Durability::Quorum;
        self.state = Arc::new(state);
        if self.state.promotion().is_some() || self.state.unprotected.is_some() {
            self.maybe_ambush();
        }
        Ok(())
    }
}

fn milestone(action: &Action, state: &State) -> Option<&'static str> {
    Some(match action {
        Action::Appoint { .. } => match state.promotion()? {
            promotion if promotion.from == promotion.to => "primaries appointed again",
            promotion if promotion.purpose == Purpose::Switch => "switches",
            _ => "failovers",
        },
        Action::Revert { .. } => "switches turned back",
        Action::Unprotect { .. } => "grants",
        Action::Protect => "returns to protection",
        Action::SetStalled(true) => "stalls under strict",
        Action::Admit { .. } => "new disks admitted",
        Action::SetVote {
            vote: Vote::Full, ..
        } => "members added",
        Action::Dismiss(_) => "members removed",
        _ => return None,
    })
}
