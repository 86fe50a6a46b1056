//! What an operator's command means in a given situation: a plan, or an objection.

mod datasource;
mod promote;
mod recover;
mod replicator;

pub use datasource::datasource;
pub use promote::{failover, switch};
pub use recover::{recover, recovered_all};
pub use replicator::replicator;

use super::Situation;
use crate::state::{Member, Proposal};
use scheelite_proto::{Failure, FailureKind, NodeName, Policy, list_names};

#[derive(Debug, Default)]
pub struct Plan {
    /// A warning that the operator must accept first.
    pub question: Option<String>,
    /// None if what was asked for already holds.
    pub change: Option<Proposal>,
    pub then: Then,
    /// The answer, unless an operation gives it.
    pub done: String,
    /// Lines to follow the answer.
    pub notes: Vec<String>,
}

/// What to wait for before answering.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Then {
    #[default]
    Nothing,
    Operation,
    ReplicatorOnline(NodeName),
    ReplicatorOffline(NodeName),
    PrimaryWritable(bool),
    /// The connectors have heard of a drain and, if it has a limit, have no connection left.
    Drained(NodeName, Option<std::time::Duration>),
    /// The failover that AUTOMATIC begins, if it can.
    Failover,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Objection {
    Final(Failure),
    /// It may be gone in a moment: a replicator is connecting, or an operation is ending.
    ForNow(Failure),
}

pub type Planned = Result<Plan, Objection>;

pub(super) fn refuse(message: impl Into<String>) -> Objection {
    Objection::Final(FailureKind::Refused.because(message))
}

pub(super) fn refuse_for_now(message: impl Into<String>) -> Objection {
    Objection::ForNow(FailureKind::Refused.because(message))
}

impl Plan {
    pub(super) fn nothing_to_do(done: String) -> Self {
        Self {
            done,
            ..Self::default()
        }
    }

    pub(super) fn operation(begin: Proposal) -> Self {
        Self {
            change: Some(begin),
            then: Then::Operation,
            ..Self::default()
        }
    }
}

pub fn member<'a>(situation: &'a Situation, name: &NodeName) -> Result<&'a Member, Objection> {
    let (state, config) = (&situation.state, &situation.config);
    let members = match state.member(name) {
        Some(member) => return Ok(member),
        None if state.founded() => list_names(state.members.iter().map(|it| &it.name)),
        None if config.member(name).is_some() => return Err(not_started()),
        None => list_names(config.members.iter().map(|it| &it.name)),
    };
    let message = format!(
        "{name} is not a member of '{}'; the members are {members}",
        config.service
    );
    Err(Objection::Final(FailureKind::UnknownHost.because(message)))
}

pub fn current_primary(situation: &Situation) -> Result<&Member, Objection> {
    situation.state.primary().ok_or_else(not_started)
}

fn not_started() -> Objection {
    refuse_for_now("the service has not started yet; `ls` says what it waits for")
}

pub fn idle(situation: &Situation) -> Result<(), Objection> {
    let Some(running) = &situation.state.operation else {
        return Ok(());
    };
    let message = format!(
        "operation {} ({}) is running; watch it with `wait operation`",
        running.id, running.task
    );
    Err(Objection::ForNow(FailureKind::Busy.because(message)))
}

/// The nodes of a promotion are not to be changed under it.
pub fn not_in_promotion(situation: &Situation, member: &Member) -> Result<(), Objection> {
    match situation.state.promotion() {
        Some(promotion) if [&promotion.from, &promotion.to].contains(&&member.name) => {
            idle(situation)
        }
        _ => Ok(()),
    }
}

fn undone_by_policy(situation: &Situation, member: &Member) -> &'static str {
    if situation.state.policy == Policy::Automatic && !member.shunned() {
        "\nThe policy is AUTOMATIC, which puts it online again; `set policy maintenance` first to keep it so"
    } else {
        ""
    }
}
