//! Why a request to Raft failed.

use super::MAX_CHANGE_BYTES;
use scheelite_proto::NodeName;

/// Only `OutcomeUnknown` leaves it open whether a change takes effect.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum RaftError {
    #[error(
        "the managers have no majority ({cause}); start the missing managers, \
         or check the network between them"
    )]
    NoMajority { cause: String },
    #[error(
        "it is not known whether the change took effect, and it still may ({cause}); \
         check the state before trying again"
    )]
    OutcomeUnknown { cause: String },
    #[error("the change takes {bytes} bytes, and the managers store at most {MAX_CHANGE_BYTES}")]
    TooLarge { bytes: usize },
    #[error("the change cannot be stored: {cause}")]
    Malformed { cause: String },
    #[error("{node} is not among the `members` of this service")]
    NotAMember { node: NodeName },
    #[error("{to} did not become the managers' leader: {cause}")]
    NotTransferred { to: NodeName, cause: String },
    #[error("this manager has stopped ({cause}); use another, or restart it")]
    Stopped { cause: String },
}

impl RaftError {
    pub(super) fn malformed(error: serde_json::Error) -> Self {
        let cause = error.to_string();
        Self::Malformed { cause }
    }
}
