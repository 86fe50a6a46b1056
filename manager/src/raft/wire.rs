//! Conversion between openraft's types and our own messages, which are what is sent and stored.

use super::types::{
    Entry, LogId, Member, Membership, Proposal, Reach, Snapshot, SnapshotMeta, StoredMembership,
    Types, Vote, term_of,
};
use openraft::EntryPayload;
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, TransferLeaderRequest, VoteRequest, VoteResponse,
};
use scheelite_proto::grpc::pb::raft_append_answer::Answer;
use scheelite_proto::grpc::pb::raft_entry::Payload;
use scheelite_proto::grpc::{WireError, pb};

/// The version of the messages and of the store.
pub const FORMAT: u32 = 1;

pub trait Wire: Sized {
    type Message;

    fn pack(self) -> Self::Message;
    fn unpack(message: Self::Message) -> Result<Self, WireError>;
}

pub fn required<T: Wire>(message: Option<T::Message>, name: &'static str) -> Result<T, WireError> {
    T::unpack(message.ok_or(WireError::Missing(name))?)
}

impl<T: Wire> Wire for Option<T> {
    type Message = Option<T::Message>;

    fn pack(self) -> Self::Message {
        self.map(T::pack)
    }

    fn unpack(message: Self::Message) -> Result<Self, WireError> {
        message.map(T::unpack).transpose()
    }
}

impl<T: Wire> Wire for Vec<T> {
    type Message = Vec<T::Message>;

    fn pack(self) -> Self::Message {
        self.into_iter().map(T::pack).collect()
    }

    fn unpack(message: Self::Message) -> Result<Self, WireError> {
        message.into_iter().map(T::unpack).collect()
    }
}

/// Implements [`Wire`] from an expression for each direction.
macro_rules! wire {
    ($ours:ty as $message:ty, |$value:ident| $pack:expr, |$arrived:ident| $unpack:expr) => {
        impl Wire for $ours {
            type Message = $message;

            fn pack(self) -> $message {
                let $value = self;
                $pack
            }

            fn unpack($arrived: $message) -> Result<Self, WireError> {
                Ok($unpack)
            }
        }
    };
}

wire! {
    Member as String,
    |member| member.0.into(),
    |name| Member(name.parse()?)
}

wire! {
    Vote as pb::RaftVote,
    |vote| pb::RaftVote {
        term: vote.leader_id.term,
        candidate: vote.leader_id.voted_for.pack(),
        elected: vote.committed,
    },
    |vote| Vote {
        committed: vote.elected,
        ..Vote::new(vote.term, Wire::unpack(vote.candidate)?)
    }
}

wire! {
    LogId as pb::RaftLogId,
    |id| pb::RaftLogId { term: term_of(&id), index: id.index },
    |id| LogId::new_term_index(id.term, id.index)
}

wire! {
    Reach as pb::RaftReach,
    |reach| pb::RaftReach { term: reach.term, last: reach.last.pack() },
    |reach| Reach { term: reach.term, last: Wire::unpack(reach.last)? }
}

wire! {
    Proposal as pb::RaftProposal,
    |proposal| pb::RaftProposal { ticket: proposal.ticket, change: proposal.change },
    |proposal| Proposal { ticket: proposal.ticket, change: proposal.change }
}

wire! {
    Membership as pb::RaftMembership,
    |membership| pb::RaftMembership {
        voters: membership
            .get_joint_config()
            .iter()
            .map(|set| pb::RaftVoters { names: set.iter().cloned().map(Wire::pack).collect() })
            .collect(),
        learners: membership.learner_ids().map(Wire::pack).collect(),
    },
    |membership| {
        let voters = membership
            .voters
            .into_iter()
            .map(|set| set.names.into_iter().map(Member::unpack).collect())
            .collect::<Result<_, _>>()?;
        Membership::new_with_defaults(voters, Vec::<Member>::unpack(membership.learners)?)
    }
}

wire! {
    Entry as pb::RaftEntry,
    |entry| pb::RaftEntry {
        id: Some(entry.log_id.pack()),
        payload: Some(match entry.payload {
            EntryPayload::Blank => Payload::Blank(pb::Empty {}),
            EntryPayload::Normal(proposal) => Payload::Proposal(proposal.pack()),
            EntryPayload::Membership(membership) => Payload::Membership(membership.pack()),
        }),
    },
    |entry| Entry {
        log_id: required(entry.id, "log id")?,
        payload: match entry.payload.ok_or(WireError::Missing("payload"))? {
            Payload::Blank(_) => EntryPayload::Blank,
            Payload::Proposal(proposal) => EntryPayload::Normal(Wire::unpack(proposal)?),
            Payload::Membership(membership) => EntryPayload::Membership(Wire::unpack(membership)?),
        },
    }
}

wire! {
    Snapshot as pb::RaftSnapshot,
    |snapshot| pb::RaftSnapshot {
        last: snapshot.meta.last_log_id.pack(),
        membership_id: snapshot.meta.last_membership.log_id().pack(),
        membership: Some(snapshot.meta.last_membership.membership().clone().pack()),
        state: snapshot.snapshot,
    },
    |snapshot| Snapshot {
        meta: SnapshotMeta {
            last_log_id: Wire::unpack(snapshot.last)?,
            last_membership: StoredMembership::new(
                Wire::unpack(snapshot.membership_id)?,
                required(snapshot.membership, "membership")?,
            ),
        },
        snapshot: snapshot.state,
    }
}

wire! {
    AppendEntriesRequest<Types> as pb::RaftAppendRequest,
    |request| pb::RaftAppendRequest {
        format: FORMAT,
        vote: Some(request.vote.pack()),
        previous: request.prev_log_id.pack(),
        entries: request.entries.pack(),
        committed: request.leader_commit.pack(),
    },
    |request| AppendEntriesRequest {
        vote: required(request.vote, "vote")?,
        prev_log_id: Wire::unpack(request.previous)?,
        entries: Wire::unpack(request.entries)?,
        leader_commit: Wire::unpack(request.committed)?,
    }
}

wire! {
    AppendEntriesResponse<Types> as pb::RaftAppendAnswer,
    |response| pb::RaftAppendAnswer {
        answer: match response {
            AppendEntriesResponse::Success => Some(Answer::Stored(pb::Empty {})),
            AppendEntriesResponse::Conflict => Some(Answer::Conflict(pb::Empty {})),
            AppendEntriesResponse::HigherVote(vote) => Some(Answer::HigherVote(vote.pack())),
            // Only a transport that splits requests gives this, and ours does not.
            AppendEntriesResponse::PartialSuccess(_) => None,
        },
    },
    |response| match response.answer.ok_or(WireError::Missing("answer"))? {
        Answer::Stored(_) => AppendEntriesResponse::Success,
        Answer::Conflict(_) => AppendEntriesResponse::Conflict,
        Answer::HigherVote(vote) => AppendEntriesResponse::HigherVote(Wire::unpack(vote)?),
    }
}

wire! {
    VoteRequest<Types> as pb::RaftVoteRequest,
    |request| pb::RaftVoteRequest {
        format: FORMAT,
        vote: Some(request.vote.pack()),
        last: request.last_log_id.pack(),
        handed_over: request.leadership_transfer,
    },
    |request| VoteRequest {
        vote: required(request.vote, "vote")?,
        last_log_id: Wire::unpack(request.last)?,
        leadership_transfer: request.handed_over,
    }
}

wire! {
    VoteResponse<Types> as pb::RaftVoteAnswer,
    |response| pb::RaftVoteAnswer {
        vote: Some(response.vote.pack()),
        last: response.last_log_id.pack(),
        granted: response.vote_granted,
    },
    |response| VoteResponse {
        vote: required(response.vote, "vote")?,
        last_log_id: Wire::unpack(response.last)?,
        vote_granted: response.granted,
    }
}

wire! {
    TransferLeaderRequest<Types> as pb::RaftHandOverRequest,
    |request| pb::RaftHandOverRequest {
        format: FORMAT,
        vote: Some(request.from_leader().clone().pack()),
        to: request.to_node_id().clone().pack(),
        last: request.last_log_id().copied().pack(),
    },
    |request| TransferLeaderRequest::new(
        required(request.vote, "vote")?,
        Wire::unpack(request.to)?,
        Wire::unpack(request.last)?,
    )
}
