//! The rules: pure functions of the replicated state and the observations. Each decision carries a
//! reason that an operator can read.

pub mod backoff;
pub mod candidate;
pub mod chase;
pub mod command;
pub mod custody;
pub mod designation;
pub mod disks;
pub mod drain;
pub mod errant;
pub mod explain;
pub mod health;
pub mod maintenance;
pub mod membership;
mod notices;
pub mod orders;
mod primary;
pub mod progress;
pub mod protection;
pub mod provision;
pub mod purge;
pub mod rebuild;
pub mod restart;
pub mod restore;
pub mod routes;
pub mod seal;
pub mod serving;
pub mod sources;
mod upkeep;
pub mod validate;

#[cfg(test)]
mod scenarios;

use crate::observe::Observations;
use crate::state::{Founder, Member, Proposal, State};
use scheelite_config::Config;
use scheelite_proto::{AgentReport, Event, Generation, Grant, Incarnation, NodeName, Seqno};
use std::sync::Arc;

#[derive(Debug, Clone)]
pub struct Situation {
    pub state: Arc<State>,
    pub seen: Arc<Observations>,
    pub config: Arc<Config>,
}

impl Situation {
    pub fn report(&self, member: &Member) -> Option<&AgentReport> {
        self.seen.reports.get(&member.name)
    }

    /// A report that takes account of every change so far. An older one may show a fault that has
    /// since been cleared.
    pub fn fresh_report(&self, member: &Member) -> Option<&AgentReport> {
        self.report(member)
            .filter(|report| report.revision >= self.state.revision)
    }

    pub fn stored(&self, node: &NodeName) -> Option<Seqno> {
        self.seen.reports.get(node)?.stored_seqno()
    }

    pub fn applied(&self, node: &NodeName) -> Option<Seqno> {
        self.seen.reports.get(node)?.applied_seqno()
    }

    /// No operation is running, and no repair has just failed.
    pub fn free_to_repair(&self) -> bool {
        self.state.operation.is_none() && !self.seen.recovery_cooling
    }

    /// `db2@alpha`, as Tungsten's messages name a datasource.
    pub fn qualified(&self, node: &NodeName) -> String {
        format!("{node}@{}", self.config.service)
    }
}

/// What the leader should do now.
#[derive(Debug, Default)]
pub struct Verdict {
    /// Most urgent first. Only the first is committed, and then the rules run again.
    pub changes: Vec<Proposal>,
    /// Each should be under way for as long as it is listed.
    pub errands: Vec<Errand>,
    /// Another manager that should lead instead.
    pub better_leader: Option<NodeName>,
    /// What is wrong and is not being mended, and why.
    pub alarms: Vec<String>,
}

/// Work that needs an agent's answer, or a hook's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Errand {
    Found(Vec<Founder>),
    Open(NodeName, Generation, Incarnation),
    Protect(NodeName, Generation, Grant),
    EndRelease(NodeName, Generation),
    Alarm(Event),
}

pub fn decide(situation: &Situation, leader: &NodeName) -> Verdict {
    let mut verdict = Verdict::default();
    let Some(primary) = situation.state.primary() else {
        upkeep::found(situation, &mut verdict);
        return verdict;
    };
    maintenance::expire(situation, &mut verdict);
    upkeep::admit(situation, &mut verdict);
    protection::record_exposure(situation, primary, &mut verdict);
    primary::keep_a_primary(situation, primary, &mut verdict);
    orders::mind(situation, &mut verdict);
    upkeep::resume(situation, &mut verdict);
    if !custody::keeps_grant(situation, primary, &mut verdict) {
        protection::tell_the_truth(situation, primary, &mut verdict);
    }
    protection::end_release(situation, primary, &mut verdict);
    primary::open(situation, primary, &mut verdict);
    errant::notice(situation, &mut verdict);
    upkeep::mind_replicas(situation, &mut verdict);
    rebuild::mind(situation, &mut verdict);
    provision::mind(situation, &mut verdict);
    membership::mind(situation, &mut verdict);
    disks::record(situation, &mut verdict);
    backoff::expire(situation, &mut verdict);
    notices::record(situation, &mut verdict);
    notices::pass_on_alarms(situation, &mut verdict);
    upkeep::place_leader(situation, primary, leader, &mut verdict);
    verdict
}
