//! An operator, whose commands go through the production plans. None that can lose a
//! commit is ever forced.

use crate::env::{Host, Millis};
use crate::world::World;
use scheelite_manager::internals::command::{self, Objection, Plan};
use scheelite_manager::internals::{Author, Finished, Purpose, Situation, maintenance, membership};
use scheelite_proto::{
    DatasourceAction, DatasourceState, Policy, ReplicatorAction, Standing, Terms, Vote,
};

/// A log that was refilled may begin after the end of another's.
const LEFT_BEHIND: &str = "Master log does not contain requested transaction";

impl World {
    fn command(&mut self, plan: impl FnOnce(&Situation) -> Result<Plan, Objection>) {
        let (host, manager) = (self.leader, &mut self.managers[self.leader]);
        let situation = manager.situation.clone();
        let plan = plan(&situation).ok().filter(|_| manager.running);
        if let Some(change) = plan.and_then(|plan| plan.change) {
            let (reply, _) = tokio::sync::oneshot::channel();
            let author = Author::Operator("operator");
            self.propose(host, situation.state.revision, author, change, reply);
        }
    }

    pub fn meddle(&mut self, host: Host, _: Millis) {
        let other = self.any_host();
        let (node, other) = (self.env.names[host].clone(), self.env.names[other].clone());
        let choice = self.env.rng.u32(..14);
        self.command(|now| match choice {
            0..3 => command::switch(now, None),
            3..5 => command::switch(now, Some(&other)),
            5 => command::failover(now, Some(&other), false),
            6..8 => command::datasource(now, &node, DatasourceAction::Fail),
            8 => command::datasource(now, &node, DatasourceAction::Shun),
            9..11 => command::replicator(now, &node, ReplicatorAction::Offline),
            11 => Ok(maintenance::set_policy(now, Policy::Automatic)),
            12 => Ok(maintenance::set_policy(now, Policy::Manual)),
            _ => command::recover(now, None),
        });
    }

    /// Removes or adds one host after another, for `length`. Two voters always stay.
    pub fn regroup(&mut self, host: Host, length: Millis) {
        let node = self.env.names[host].clone();
        self.command(|now| match now.state.votes(&node) {
            true if now.state.voters().count() > 2 => membership::remove(now, &node),
            _ => membership::add(now, &node),
        });
        let (next, pause) = (self.any_host(), self.env.rng.u64(50..600));
        if let Some(left) = length.checked_sub(pause) {
            self.env
                .after(pause, move |world| world.regroup(next, left));
        }
    }

    /// When the time is up, AUTOMATIC puts the replicator online again.
    pub fn service_primary(&mut self, _: Host, length: Millis) {
        let terms = Terms {
            millis: Some(length),
            reason: None,
        };
        self.command(|now| Ok(maintenance::begin(now, &terms)));
        self.env.after(100, |world| {
            let node = world.env.names[world.primary()].clone();
            world.command(|now| command::replicator(now, &node, ReplicatorAction::Offline));
        });
    }

    /// Does only what the managers never do unasked: takes back the operator's own commands,
    /// restarts a replicator in error, and restores a node that no log reaches back to.
    pub fn tidy_up(&mut self) {
        let state = self.state.clone();
        if state.policy == Policy::Manual {
            return self.command(|now| Ok(maintenance::set_policy(now, Policy::Automatic)));
        }
        // The failure of a reinstatement tells the operator to do this.
        let told = |last: &&_| matches!(last, Finished { purpose: Some(Purpose::Reinstate), summary, .. } if summary.contains(LEFT_BEHIND));
        if state.operation.is_none() && state.finished.back().filter(told).is_some() {
            let primary = self.env.names[self.primary()].clone();
            self.env.count("reinstatements by force");
            return self.command(|now| command::failover(now, Some(&primary), true));
        }
        for (host, name) in self.env.names.clone().iter().enumerate() {
            let Some(member) = state.member(name) else {
                self.command(|now| membership::add(now, name));
                continue;
            };
            let fault = self.nodes[host].agent.fault.as_ref();
            let cause = member.availability.cause();
            if fault.is_some_and(|fault| fault.contains(LEFT_BEHIND)) && self.can_spare_log(host) {
                self.restore(host);
            } else if fault.is_some() {
                self.command(|now| {
                    command::replicator(now, &member.name, ReplicatorAction::Online)
                });
            } else if cause.is_some_and(|cause| cause.starts_with("MANUALLY")) {
                self.command(|now| {
                    command::recover(now, Some(now.state.member(&member.name).unwrap()))
                });
            }
        }
    }

    /// Gives a node the primary's database, as far as that is in the primary's log.
    fn restore(&mut self, host: Host) {
        let primary = &self.nodes[self.primary()];
        let (Some(reign), Some(end)) = (self.state.reign(), primary.store.stored()) else {
            return;
        };
        let server = primary.server.as_ref().unwrap();
        if end.generation != reign.generation || end.position.offset < server.binlog.len() as u64 {
            return;
        }
        let data = server.data.clone();
        if let Some(server) = &mut self.nodes[host].server {
            (server.data, server.tracked) = (data, Some(end));
        }
        let name = self.env.names[host].clone();
        self.env.tell(format_args!("{name} is restored"));
        self.env.count("nodes restored from a backup");
        self.lose_log(host, 0);
    }

    /// Nothing is left for the managers or the operator to do.
    pub fn healthy(&self) -> bool {
        let state = &self.state;
        let node = |name| &self.nodes[self.env.host(name)];
        let mut members = state.members.iter().map(|it| (it, node(&it.name)));
        state.operation.is_none()
            && state.unprotected.is_none()
            && state.policy == Policy::Automatic
            && state.members.len() == self.nodes.len()
            && members.all(|(member, node)| {
                member.availability.state() == DatasourceState::Online
                    && member.vote == Vote::Full
                    && !state.must_rejoin(member)
                    && node.standing() == Standing::Whole
                    && node.agent.fault.is_none()
            })
    }
}
