//! What an operator is told of each kind of trouble.

use crate::decide::command::Objection;
use crate::operation::Halt;
use crate::raft::RaftError;
use scheelite_proto::{Failure, FailureKind};

impl From<RaftError> for Failure {
    fn from(error: RaftError) -> Self {
        let kind = match error {
            RaftError::NoMajority { .. } | RaftError::OutcomeUnknown { .. } => {
                FailureKind::NoMajority
            }
            _ => FailureKind::Unsuccessful,
        };
        kind.because(error.to_string())
    }
}

impl From<Objection> for Failure {
    fn from((Objection::Final(failure) | Objection::ForNow(failure)): Objection) -> Self {
        failure
    }
}

impl From<Halt> for Failure {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Raft(error) => error.into(),
            other => FailureKind::Unsuccessful.because(other.to_string()),
        }
    }
}
