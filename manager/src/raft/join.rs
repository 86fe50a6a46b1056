//! How a manager with an empty store joins the others.
//!
//! It cannot tell a first start from the loss of a store that held votes and committed entries. So
//! it takes no part until enough of the others have said how far they are. That is its *floor*: it
//! covers whatever this member may have promised. From then on it counts the floor's term as voted
//! in, and supports no candidate, itself included, whose log ends below the floor.

use super::network::{Client, Peer};
use super::node::Node;
use super::timing::{RETRY, SURVEY};
use super::types::{LogId, Member, Reach, Types, Vote};
use super::wire::{FORMAT, Wire, required};
use futures::stream::{FuturesUnordered, StreamExt};
use openraft::raft::VoteRequest;
use scheelite_proto::grpc::pb;
use std::collections::BTreeSet;
use std::sync::Arc;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tonic::Status;

/// Holds back Raft's messages until the floor is stored.
#[derive(Clone)]
pub struct Gate(watch::Sender<Option<Reach>>);

impl Gate {
    pub fn new(floor: Option<Reach>) -> Self {
        Self(watch::Sender::new(floor))
    }

    pub fn is_open(&self) -> bool {
        self.0.borrow().is_some()
    }

    /// Waits a little, since on a first start the members join within moments of each other.
    pub async fn admit(&self) -> Result<Reach, Status> {
        let mut floor = self.0.subscribe();
        let opened = timeout(SURVEY, floor.wait_for(Option::is_some)).await;
        let floor = opened.ok().and_then(|floor| *floor.ok()?);
        floor.ok_or_else(|| {
            Status::unavailable("its Raft store is new, and it must first hear the other managers")
        })
    }

    pub async fn admit_candidate(&self, request: &VoteRequest<Types>) -> Result<(), Status> {
        if request.last_log_id < self.admit().await?.last {
            return Err(Status::failed_precondition(
                "the candidate may lack committed entries",
            ));
        }
        Ok(())
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Answer {
    pub reach: Reach,
    pub joined: bool,
}

/// The floor, if the answers suffice: they come from everyone else, or from so many members with a
/// memory of their own that every majority includes one of them.
fn floor(members: usize, answers: &[Answer]) -> Option<Reach> {
    let majority = members / 2 + 1;
    let joined = answers.iter().filter(|answer| answer.joined).count();
    let enough = answers.len() + 1 == members || joined + majority > members;
    let reaches = answers.iter().map(|answer| answer.reach);
    enough.then(|| reaches.fold(Reach::default(), Reach::merge))
}

/// Entry 0 lists the members; any later one comes from a leader.
fn was_led(last: Option<LogId>) -> bool {
    last.is_some_and(|last| last.index > 0)
}

pub async fn run(node: Arc<Node>) {
    if node.gate.is_open() {
        return;
    }
    tracing::info!("the Raft store is new; waiting to hear the other managers");
    let floor = survey(&node).await;
    match settle(&node, floor).await {
        Ok(()) => drop(node.gate.0.send_replace(Some(floor))),
        Err(error) => node.stop(format!("could not join the other managers: {error:#}")),
    }
}

async fn survey(node: &Node) -> Reach {
    let mut pending: FuturesUnordered<_> = node.peers.iter().map(|p| insist(node, p)).collect();
    let mut answers = Vec::new();
    loop {
        if let Some(floor) = floor(node.members.len(), &answers) {
            return floor;
        }
        answers.extend(pending.next().await);
    }
}

async fn insist(node: &Node, peer: &Peer) -> Answer {
    loop {
        match ask(node, peer).await {
            Ok(answer) => return answer,
            Err(_) => sleep(RETRY).await,
        }
    }
}

pub async fn ask(node: &Node, peer: &Peer) -> Result<Answer, Status> {
    let ours = names(node);
    let call = async |mut client: Client| {
        let answer = client
            .survey(pb::RaftSurveyRequest { format: FORMAT })
            .await?;
        let theirs = &answer.get_ref().members;
        if *theirs != ours {
            return Err(Status::invalid_argument(format!(
                "its `members` lists {}, and this manager's lists {}",
                theirs.join(", "),
                ours.join(", ")
            )));
        }
        Ok(answer)
    };
    let answer = peer.call(SURVEY, call).await?;
    Ok(Answer {
        reach: required(answer.reach, "reach")?,
        joined: answer.joined,
    })
}

pub async fn answer(node: &Node) -> std::io::Result<pb::RaftSurveyAnswer> {
    let joined = node.gate.is_open();
    let reach = node.store.contents().reach();
    // A floor made of entries that a crash then loses could keep out every candidate.
    node.store.sync().await?;
    Ok(pb::RaftSurveyAnswer {
        reach: Some(reach.pack()),
        joined,
        members: names(node),
    })
}

fn names(node: &Node) -> Vec<String> {
    node.members.iter().map(ToString::to_string).collect()
}

/// Can be repeated after a crash: the floor is stored last.
async fn settle(node: &Node, floor: Reach) -> anyhow::Result<()> {
    if was_led(floor.last) {
        // A vote for itself shuts out that term's candidates, and the leaders of earlier terms.
        let vote = Vote::new(floor.term, Member(node.name.clone()));
        node.core.vote(VoteRequest::new(vote, floor.last)).await?;
    } else if node.members.first() == Some(&node.name) && !node.core.is_initialized().await? {
        // One founder, so that the first election is not split.
        let members: BTreeSet<_> = node.members.iter().cloned().map(Member).collect();
        node.core.initialize(members).await?;
    }
    Ok(node.store.save_floor(floor).await?)
}

#[cfg(test)]
mod tests {
    use super::*;

    const BLANK: Answer = Answer {
        reach: Reach {
            term: 0,
            last: None,
        },
        joined: false,
    };

    fn joined(term: u64, last: (u64, u64)) -> Answer {
        let last = Some(LogId::new_term_index(last.0, last.1));
        Answer {
            reach: Reach { term, last },
            joined: true,
        }
    }

    #[test]
    fn a_cluster_is_founded_only_when_everyone_has_answered() {
        assert_eq!(floor(1, &[]), Some(Reach::default()));
        assert_eq!(floor(3, &[BLANK]), None);
        assert_eq!(floor(3, &[BLANK; 2]), Some(Reach::default()));
        assert_eq!(floor(5, &[BLANK; 3]), None);
    }

    #[test]
    fn the_answers_must_overlap_every_majority() {
        let old = joined(2, (2, 9));
        assert_eq!(floor(3, &[old]), None);
        assert_eq!(floor(4, &[old; 2]), Some(old.reach));
        assert_eq!(floor(5, &[old, old, BLANK]), None);
        assert_eq!(floor(5, &[old; 3]), Some(old.reach));
    }

    #[test]
    fn the_floor_is_the_highest_term_and_the_newest_log() {
        let answers = [joined(7, (2, 9)), joined(3, (3, 5))];
        assert_eq!(floor(3, &answers), Some(joined(7, (3, 5)).reach));
    }
}
