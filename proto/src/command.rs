//! What operators ask of a manager, and what they hear back.

use crate::{Designation, NodeName, OperationId, Policy, Scope};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// Of a wait, or of MAINTENANCE with an end.
pub const LONGEST_TIMEOUT: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// The answer to `wait operation` when there is none. cctrl tells it from an operation's success.
pub const NO_OPERATION: &str = "no operation is running";
/// In characters.
pub const LONGEST_REASON: usize = 200;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CommandRequest {
    pub command: Command,
    /// `user@host`, for the audit log.
    pub actor: String,
    /// Override the safety checks that can be overridden.
    pub force: bool,
    /// Any question has been answered with yes.
    pub confirmed: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Command {
    SetPolicy(Policy),
    Maintain(Terms),
    /// Set it, or clear it.
    Designate(NodeName, Designation, bool),
    Replicator(NodeName, ReplicatorAction),
    /// What trepctl and dsctl ask for.
    Instruct(NodeName, crate::Instruction),
    Datasource(NodeName, DatasourceAction),
    /// Shun it, but let its open connections stay: for this long, or for as long as they like.
    Drain(NodeName, Option<Duration>),
    /// Repair every node that is out of service.
    Recover,
    Restored(crate::Restored),
    Provision(crate::Provision),
    CancelProvision,
    /// Make this node the primary. By force, that can be without the other members.
    RecoverUsing(NodeName),
    Add(NodeName),
    Remove(NodeName),
    /// Let the primary's commits go unreplicated while the managers have no majority.
    ReleaseCommits,
    Switch(Option<NodeName>),
    Failover(Option<NodeName>),
    DrySwitch(Option<NodeName>),
    DryFailover(Option<NodeName>),
    /// Say what the managers would do if the primary died.
    Explain,
    /// Let the next failover begin at once, however many came before.
    ClearBackoff,
    /// List what a node saved when it rejoined.
    Orphans(NodeName),
    Heartbeat,
    /// Compare the replicas' tables with the primary's.
    Check(Scope),
    /// Give the replicas the records that the primary's log no longer has.
    Rebuild(crate::Rebuild),
    Purge(crate::Purge),
    /// Look for whatever would defeat a failover or a repair.
    Validate,
    Wait(Condition, Duration),
}

/// Of MAINTENANCE.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    /// How long it lasts, unless it is for ever.
    pub millis: Option<u64>,
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReplicatorAction {
    Online,
    Offline,
    Restart,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DatasourceAction {
    Online,
    Offline,
    Shun,
    Welcome,
    Recover,
    Fail,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Condition {
    /// The node's datasource, replicator and server are online; a primary also takes writes.
    Online(NodeName),
    /// The node has applied everything that the primary had written when the wait began.
    CaughtUp(NodeName),
    Protected,
    /// No operation runs. The steps of a running one are reported, and its failure is the wait's.
    Operation,
}

/// One message of a command's reply. `Done`, `Failed` and `Question` end it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Progress {
    /// From here on the work is journalled, and goes on whether or not anyone listens.
    Started(OperationId),
    Step(String),
    Done(String),
    Failed(Failure),
    /// Nothing was changed. To go on after this warning, send the request again, confirmed.
    Question(String),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    /// The cause and the next step.
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum FailureKind {
    UnknownHost,
    /// The command makes no sense, or is not safe, in this state. Nothing was changed.
    Refused,
    /// Another operation is running.
    Busy,
    NoMajority,
    TimedOut,
    /// It was tried and did not work.
    Unsuccessful,
}

impl FailureKind {
    pub fn because(self, message: impl Into<String>) -> Failure {
        Failure {
            kind: self,
            message: message.into(),
        }
    }
}
