//! What an agent tells the managers about itself and its server.

use crate::{
    AgentId, DiskState, Generation, Grant, Incarnation, Link, NodeName, ReplicatorState, Revision,
    Seqno, ServerState, Standing, Timestamp,
};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct AgentReport {
    pub agent: AgentId,
    /// The directive that the rest of this report reflects.
    pub revision: Revision,
    pub sealed: Generation,
    /// The highest grant that the agent will never use again.
    pub given_up: Grant,
    pub standing: Standing,
    pub replicator: ReplicatorState,
    /// Why extracting or storing stopped.
    pub log_fault: Option<Fault>,
    /// Why applying stopped. The log is still stored.
    pub apply_fault: Option<Fault>,
    /// It has come to a stop that an operator set, and waits to be taken offline.
    pub halted: bool,
    pub first_stored: Option<Seqno>,
    pub last_stored: Option<Link>,
    pub committed: Option<Seqno>,
    /// On a primary, the last transaction extracted.
    pub applied: Option<Link>,
    /// From the source's commit to `applied`; unknown while the stream is down.
    pub latency_millis: Option<u64>,
    /// The primary that it is receiving from.
    pub upstream: Option<NodeName>,
    /// On a primary, the logs that are receiving from it.
    pub followers: Vec<NodeName>,
    pub server: ServerReport,
    /// The agent was asked to end.
    pub stopping: bool,
    /// At the first start its data could not be known to be the primary's, and no copy has replaced it.
    pub unmatched: bool,
    pub uptime_millis: u64,
    pub errant: Option<Errant>,
    /// While its database is being replaced.
    pub copy: Option<crate::CopyProgress>,
    /// Sentences on tables that replicate badly. Nothing is decided by them.
    pub warnings: Vec<String>,
    /// How long ago the transaction that is being applied was committed; 0 if there is none.
    pub backlog_millis: u64,
    /// The latest, oldest first. An agent does not hear which of them are recorded.
    pub notices: Vec<Notice>,
    /// None while its disks are well.
    pub disk: Option<DiskTrouble>,
    /// On a primary: an operator has let its commits go, and no majority has confirmed them since.
    pub released: bool,
    /// Its host's wall clock. Nothing is decided by it.
    pub clock: Timestamp,
    /// Present while a fault is one that other logs or binlogs can mend.
    pub shortage: Option<crate::Shortage>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DiskTrouble {
    pub state: DiskState,
    /// Such as "the disk of /var/lib/mysql is full".
    pub text: String,
}

impl DiskTrouble {
    pub fn stops_writes(&self) -> bool {
        matches!(self.state, DiskState::Full | DiskState::Stuck)
    }
}

/// Something that an agent has for the audit log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Notice {
    pub id: u64,
    pub text: String,
}

impl AgentReport {
    pub fn stored_seqno(&self) -> Option<Seqno> {
        self.last_stored.as_ref().map(|link| link.seqno)
    }

    pub fn applied_seqno(&self) -> Option<Seqno> {
        self.applied.as_ref().map(|link| link.seqno)
    }

    pub fn disk_state(&self) -> DiskState {
        self.disk.as_ref().map_or(DiskState::Ok, |disk| disk.state)
    }

    pub fn fault(&self) -> Option<&Fault> {
        self.log_fault.as_ref().or(self.apply_fault.as_ref())
    }
}

/// Writes made directly on a replica.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Errant {
    /// It changes with each further write.
    pub id: u64,
    /// How many there are, and how to see them.
    pub text: String,
}

/// An error that stops part of the replicator until it is put online again.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    pub seqno: Option<Seqno>,
    pub message: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ServerReport {
    pub state: ServerState,
    /// The last error, unless the state is online.
    pub error: Option<String>,
    pub incarnation: Incarnation,
    pub writable: bool,
    /// Commits wait for the agent.
    pub semi_sync: bool,
    /// Settings that make it unfit to be a primary, each naming the variable and the value needed.
    pub findings: Vec<String>,
    /// The agent opened this run of the server for writes, so if it is read-only an operator did that.
    pub opened: bool,
}
