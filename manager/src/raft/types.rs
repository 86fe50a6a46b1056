//! openraft's type configuration. It carries changes as JSON, so that it compiles once.

use super::machine::StateMachine;
use bytes::Bytes;
use openraft::vote::leader_id_std::{CommittedLeaderId, LeaderId};
use openraft::{EmptyNode, EntryPayload};
use scheelite_proto::NodeName;
use serde::{Deserialize, Serialize};
use std::fmt;

openraft::declare_raft_types!(
    pub Types:
        D = Proposal,
        R = (),
        NodeId = Member,
        // Addresses come from the configuration, so that they can change.
        Node = EmptyNode,
        // One leader a term, as in the Raft paper.
        LeaderId = LeaderId<u64, Member>,
);

type Term = CommittedLeaderId<u64>;

pub type Core = openraft::Raft<Types, StateMachine>;
pub type Entry = openraft::Entry<Term, EntryPayload<Proposal, Member, EmptyNode>>;
pub type LogId = openraft::LogId<Term>;
pub type Membership = openraft::Membership<Member, EmptyNode>;
pub type Metrics = openraft::RaftMetrics<Types>;
pub type Snapshot = openraft::Snapshot<Term, Member, EmptyNode, Bytes>;
pub type SnapshotMeta = openraft::SnapshotMeta<Term, Member, EmptyNode>;
pub type StoredMembership = openraft::StoredMembership<Term, Member, EmptyNode>;
pub type Vote = openraft::Vote<LeaderId<u64, Member>>;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Member(pub NodeName);

impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Proposal {
    /// Lets the proposer recognise the entry when it is applied.
    pub ticket: u64,
    pub change: String,
}

impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "change {:x}", self.ticket)
    }
}

/// How far a manager, or a group of them, has got.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Reach {
    pub term: u64,
    pub last: Option<LogId>,
}

impl Reach {
    pub fn merge(self, other: Self) -> Self {
        Self {
            term: self.term.max(other.term),
            last: self.last.max(other.last),
        }
    }
}

pub fn term_of(id: &LogId) -> u64 {
    id.leader_id.term
}
