//! A forced restart, and what keeps the managers that it left out from undoing it.
//!
//! The high bits of a term are its *era*. A manager that breaks away begins a later one, and refuses
//! messages of earlier ones unread, so that its terms never reach those who could still form a majority
//! of the old membership. A manager that hears a leader of a later era gives up its store.

use super::RaftError;
use super::join::was_led;
use super::node::Node;
use super::types::{Entry, LogId, Member, Membership, Proposal, Vote};
use openraft::raft::{AppendEntriesRequest, AppendEntriesResponse};
use openraft::{EntryPayload, LogIdOptionExt};
use scheelite_proto::Timestamp;
use tonic::Status;

const TERM_BITS: u32 = 32;
/// The leader that the entries of a forced restart seem to come from.
const OPERATOR: &str = "forced-restart";

fn era(term: u64) -> u64 {
    term >> TERM_BITS
}

/// At least the time in seconds, so that of two managers that both break away the later prevails.
fn first_term_after(term: u64) -> u64 {
    (era(term) + 1).max(Timestamp::now().0 / 1000) << TERM_BITS
}

impl Node {
    /// Lets in a message of this vote only if it is of our era, or we have nothing to lose.
    pub fn admit_era(&self, vote: &Vote) -> Result<(), Status> {
        let reach = self.store.contents().reach();
        let (ours, theirs) = (era(reach.term), era(vote.leader_id.term));
        if theirs < ours {
            return Err(Status::unavailable(
                "the service was restarted without the caller",
            ));
        }
        if theirs == ours || !was_led(reach.last) {
            return Ok(());
        }
        if vote.committed {
            self.superseded.set(()).ok();
            self.stop("the service was restarted without it".into());
        }
        Err(Status::unavailable(
            "it has not joined the restarted service yet",
        ))
    }

    pub async fn break_away(&self, change: String) -> Result<(), RaftError> {
        let unknown = |cause: String| RaftError::OutcomeUnknown { cause };
        let (term, last) = {
            let contents = self.store.contents();
            (first_term_after(contents.reach().term), contents.last())
        };
        let operator = OPERATOR.parse().map_err(|_| unknown("bad name".into()))?;
        let me = Member(self.name.clone());
        let payloads = [
            EntryPayload::Membership(Membership::new_with_defaults(vec![[me].into()], [])),
            EntryPayload::Normal(Proposal {
                ticket: rand::random(),
                change,
            }),
        ];
        let entry = |(index, payload)| Entry {
            log_id: LogId::new_term_index(term, index),
            payload,
        };
        let request = AppendEntriesRequest {
            vote: Vote::new_committed(term, Member(operator)),
            prev_log_id: last,
            entries: (last.next_index()..).zip(payloads).map(entry).collect(),
            leader_commit: None,
        };
        match self.core.append_entries(request).await {
            Ok(AppendEntriesResponse::Success) => {}
            Ok(other) => return Err(unknown(other.to_string())),
            Err(error) => return Err(unknown(error.to_string())),
        }
        let elected = self.core.trigger().elect(false).await;
        elected.map_err(|error| unknown(error.to_string()))
    }
}
