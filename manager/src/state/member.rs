//! One member, as Raft records it.

use scheelite_proto::{
    Admission, DatasourceState, Designation, DiskState, Errant, Generation, NodeName, Timestamp,
};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub name: NodeName,
    pub witness: bool,
    pub admission: Admission,
    pub availability: Availability,
    pub since: Timestamp,
    pub replicator_online: bool,
    pub restarts: u64,
    /// The reign whose writes its database holds, until it has rejoined as a replica.
    pub led: Option<Generation>,
    /// The service was UNPROTECTED when that reign ended.
    pub left_unprotected: bool,
    /// Why it could not rejoin. The managers do not try again unasked.
    pub obstacle: Option<String>,
    /// Writes made directly on it, as first reported, until they are accepted.
    pub errant: Option<Errant>,
    /// The id of the errant writes that were last accepted.
    pub accepted: Option<u64>,
    pub archive: bool,
    pub standby: bool,
    /// The id of its agent's last notice that is in the audit log.
    pub noticed: Option<u64>,
    /// As the audit log last told it.
    pub disk: DiskState,
}

/// The datasource's state, with its cause.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Availability {
    Online,
    Offline,
    Failed { cause: String, by_operator: bool },
    Shunned(Shun),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shun {
    Manually,
    FailedOver { to: NodeName },
    Switched { to: NodeName },
}

impl Availability {
    pub fn state(&self) -> DatasourceState {
        match self {
            Self::Online => DatasourceState::Online,
            Self::Offline => DatasourceState::Offline,
            Self::Failed { .. } => DatasourceState::Failed,
            Self::Shunned(_) => DatasourceState::Shunned,
        }
    }

    pub fn cause(&self) -> Option<String> {
        match self {
            Self::Online | Self::Offline => None,
            Self::Failed { cause, .. } => Some(cause.clone()),
            Self::Shunned(Shun::Manually) => Some("MANUALLY-SHUNNED".into()),
            Self::Shunned(Shun::FailedOver { to }) => Some(format!("FAILED-OVER-TO-{to}")),
            Self::Shunned(Shun::Switched { to }) => Some(format!("SWITCHED-TO-{to}")),
        }
    }
}

impl Member {
    pub fn shunned(&self) -> bool {
        matches!(self.availability, Availability::Shunned(_))
    }

    pub fn shunned_manually(&self) -> bool {
        self.availability == Availability::Shunned(Shun::Manually)
    }

    pub fn failed(&self) -> bool {
        matches!(self.availability, Availability::Failed { .. })
    }

    pub fn is(&self, designation: Designation) -> bool {
        match designation {
            Designation::Archive => self.archive,
            Designation::Standby => self.standby,
        }
    }

    pub fn has_not_accepted(&self, errant: &Errant) -> bool {
        self.accepted != Some(errant.id)
    }

    pub(super) fn set_availability(&mut self, availability: Availability, now: Timestamp) {
        if self.availability != availability {
            (self.availability, self.since) = (availability, now);
        }
    }
}
