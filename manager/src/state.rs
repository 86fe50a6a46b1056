//! What Raft replicates. Its serde form is the stored format of snapshots.

mod change;
mod custody;
mod member;
mod membership;
mod operation;
mod provision;
mod restart;
#[cfg(test)]
pub(crate) mod tests;
mod transition;

pub use change::{Action, Change, Conflict, Founder, Proposal};
pub use custody::Custody;
pub use member::{Availability, Member, Shun, Stranded};
pub use membership::ALONE;
pub use operation::{Finished, Operation, Promotion, Purpose, Step, Task};
pub use provision::{CopyEntry, Provisioning, Stage};
pub use restart::Restart;

use scheelite_proto::{
    Directive, Duty, Event, Generation, Grant, History, NodeName, OperationId, Policy, Reign,
    Revision, Role, Vote, Window, majority,
};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

/// With fewer, the loss of any host would end the lease.
const FEWEST_FOR_A_LEASE: usize = 3;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    pub revision: Revision,
    pub policy: Policy,
    pub generation: Generation,
    pub history: History,
    /// Empty until generation 1.
    pub members: Vec<Member>,
    /// Former primaries that were removed before they had rejoined, and must if they are added again.
    pub departed: Vec<Member>,
    pub unprotected: Option<Unprotected>,
    pub last_grant: Grant,
    pub operation: Option<Operation>,
    pub last_operation: OperationId,
    /// The newest results, for those who are watching.
    pub finished: VecDeque<Finished>,
    /// The newest part of the audit log.
    pub events: VecDeque<Event>,
    /// Present under that policy.
    pub maintenance: Option<Maintenance>,
    /// Commits wait for logs that are known not to be coming, under `durability=strict`.
    pub stalled: bool,
    /// The number of the last alarm that the operator's hook was run for.
    pub alarms_passed_on: u64,
    /// Failovers since the service was last calm for long.
    pub failovers_in_a_row: u32,
    /// `durability=async`: a grant is always in force.
    pub asynchronous: bool,
    /// Who was the primary when the service was released, until it is adopted again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub released_with: Option<NodeName>,
    /// Its replicas then. The configuration may also name hosts that had been removed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub released_replicas: Vec<NodeName>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Maintenance {
    /// Of the change that set it.
    pub revision: Revision,
    pub window: Window,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unprotected {
    pub grant: Grant,
    pub reason: String,
    /// False where commits still wait for the logs, but a server setting voids the promise.
    pub releases_commits: bool,
}

impl State {
    pub fn founded(&self) -> bool {
        self.generation > Generation(0) && self.released_with.is_none()
    }

    pub fn member(&self, name: &NodeName) -> Option<&Member> {
        self.members.iter().find(|member| member.name == *name)
    }

    pub fn policy_after_maintenance(&self) -> Policy {
        (self.maintenance.as_ref()).map_or(self.policy, |it| it.window.then)
    }

    /// Those whose majority a seal needs. No seal is made while the membership changes.
    pub fn voters(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.vote.counts())
    }

    pub fn votes(&self, node: &NodeName) -> bool {
        self.voters().any(|voter| voter.name == *node)
    }

    pub fn majority(&self) -> usize {
        majority(self.voters().count())
    }

    /// The primary stops taking writes when no majority confirms it, so that it can be replaced unheard.
    pub fn leased(&self) -> bool {
        self.asynchronous && self.voters().count() >= FEWEST_FOR_A_LEASE
    }

    /// The node that the history last appointed, whether or not its reign is in force.
    pub fn primary(&self) -> Option<&Member> {
        self.member(&self.history.current()?.primary)
    }

    pub fn is_primary(&self, member: &Member) -> bool {
        self.primary()
            .is_some_and(|primary| primary.name == member.name)
    }

    /// The members with a database, but for the primary.
    pub fn replicas(&self) -> impl DoubleEndedIterator<Item = &Member> {
        (self.members.iter()).filter(|member| !member.witness && !self.is_primary(member))
    }

    /// None from a seal until the new primary's start is recorded.
    pub fn reign(&self) -> Option<&Reign> {
        self.history.in_force(self.generation)
    }

    pub fn role(&self, member: &Member) -> Role {
        if member.witness {
            Role::Witness
        } else if self.is_primary(member) || member.led.is_some() {
            Role::Primary
        } else {
            Role::Replica
        }
    }

    /// A former primary whose binlog has not been searched for orphans yet, or holds some.
    pub fn must_rejoin(&self, member: &Member) -> bool {
        member.led.is_some() && !self.is_primary(member)
    }

    pub fn promotion(&self) -> Option<&Promotion> {
        match &self.operation.as_ref()?.task {
            Task::Promotion(promotion) => Some(promotion),
            _ => None,
        }
    }

    /// A promotion is between its seal and its first writes. Any other work gives way to a failover.
    pub fn appointing(&self) -> bool {
        self.promotion().is_some_and(|promotion| {
            matches!(promotion.step, Step::Seal | Step::Apply | Step::Open)
        })
    }

    pub fn writes_allowed(&self) -> bool {
        let frozen = self
            .promotion()
            .is_some_and(|promotion| promotion.step == Step::Freeze);
        !frozen
            && self
                .primary()
                .is_some_and(|primary| primary.availability == Availability::Online)
    }

    pub fn directive(&self) -> Directive {
        let duty = |member: &Member| Duty {
            node: member.name.clone(),
            admission: Some(member.admission),
            vote: member.vote,
            replicator_online: member.replicator_online,
            restarts: member.restarts,
            led: member.led,
            accepted: member.accepted,
            copying: self.copying(member),
            orders: member.orders.clone(),
        };
        // The primary holds a lease before the managers come to rely on one.
        let voting = self.members.iter().filter(|it| it.vote != Vote::Without);
        Directive {
            leased: self.asynchronous && voting.count() >= FEWEST_FOR_A_LEASE,
            revision: self.revision,
            generation: self.generation,
            history: self.history.clone(),
            policy: self.policy,
            members: self.members.iter().map(duty).collect(),
            grant: self
                .unprotected
                .as_ref()
                .filter(|it| it.releases_commits)
                .map(|it| it.grant),
            writes_allowed: self.writes_allowed(),
        }
    }
}
