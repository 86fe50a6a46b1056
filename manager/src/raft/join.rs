//! How a manager with an empty store joins the others.
//!
//! It cannot tell a first start from the loss of a store that held votes and committed entries. So
//! it takes no part until enough of the others have said how far they are. That is its *floor*: it
//! covers whatever this member may have promised. From then on it counts the floor's term as voted
//! in, and supports no candidate, itself included, whose log ends below the floor.

use super::network::{Client, Peer};
use super::node::Node;
use super::timing::{RETRY, SURVEY};
use super::types::{LogId, Member, Membership, Reach, Types, Vote};
use super::wire::{FORMAT, Wire, required};
use futures::stream::{FuturesUnordered, StreamExt};
use openraft::raft::VoteRequest;
use scheelite_proto::grpc::pb;
use scheelite_proto::{NodeName, majority};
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

#[derive(Debug, Clone)]
pub struct Answer {
    pub from: NodeName,
    pub reach: Reach,
    pub joined: bool,
    /// By the newest entry in its log: two groups while they change, and none in an empty log.
    pub voters: Vec<BTreeSet<Member>>,
}

/// The floor, if the answers suffice: they come from every other voter, or from so many with a memory
/// of their own that every majority includes one of them. Before any leader, all that are `listed` vote.
fn floor(me: &NodeName, listed: BTreeSet<NodeName>, answers: &[Answer]) -> Option<Reach> {
    let informed = answers
        .iter()
        .filter(|answer| was_led(answer.reach.last) && !answer.voters.is_empty());
    let founders = [listed.into_iter().map(Member).collect()];
    let newest = informed.max_by_key(|answer| answer.reach.last);
    let suffice = |voters: &BTreeSet<Member>| {
        let answer = |voter: &Member| answers.iter().find(|answer| answer.from == voter.0);
        let joined = voters
            .iter()
            .filter_map(answer)
            .filter(|it| it.joined)
            .count();
        voters
            .iter()
            .all(|voter| voter.0 == *me || answer(voter).is_some())
            || joined + majority(voters.len()) > voters.len()
    };
    let enough = newest
        .map_or(&founders[..], |it| &it.voters)
        .iter()
        .all(suffice);
    let reaches = answers.iter().map(|answer| answer.reach);
    enough.then(|| reaches.fold(Reach::default(), Reach::merge))
}

/// Entry 0 lists the members; any later one comes from a leader.
pub fn was_led(last: Option<LogId>) -> bool {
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
    let (mut pending, mut asked) = (FuturesUnordered::new(), BTreeSet::new());
    let mut answers = Vec::new();
    loop {
        if let Some(floor) = floor(&node.name, node.peers.listed(), &answers) {
            return floor;
        }
        let unasked = node
            .peers
            .others()
            .filter(|name| asked.insert(name.clone()));
        pending.extend(unasked.map(|name| insist(node, name)));
        tokio::select! {
            Some(answer) = pending.next() => answers.push(answer),
            // The list may have changed.
            () = sleep(SURVEY) => {}
        }
    }
}

async fn insist(node: &Node, name: NodeName) -> Answer {
    loop {
        match async { ask(node, &node.peers.get(&name)?).await }.await {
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
        let reach: Reach = required(answer.get_ref().reach, "reach")?;
        // Once there has been a leader, the log says who votes.
        if *theirs != ours && !was_led(reach.last) && !node.gate.is_open() {
            return Err(Status::invalid_argument(format!(
                "its `members` lists {}, and this manager's lists {}",
                theirs.join(", "),
                ours.join(", ")
            )));
        }
        Ok(answer)
    };
    let answer = peer.call(SURVEY, call).await?;
    let membership: Membership = required(answer.membership, "membership")?;
    Ok(Answer {
        from: peer.name.clone(),
        reach: required(answer.reach, "reach")?,
        joined: answer.joined,
        voters: membership.get_joint_config().clone(),
    })
}

pub async fn answer(node: &Node) -> std::io::Result<pb::RaftSurveyAnswer> {
    let joined = node.gate.is_open();
    let reach = node.store.contents().reach();
    // From the core itself, since the metrics trail it.
    let membership = node
        .core
        .with_raft_state(|state| state.membership_state.effective().membership().clone());
    let membership = membership.await.map_err(std::io::Error::other)?;
    // A floor made of entries that a crash then loses could keep out every candidate.
    node.store.sync().await?;
    Ok(pb::RaftSurveyAnswer {
        reach: Some(reach.pack()),
        joined,
        members: names(node),
        membership: Some(membership.pack()),
    })
}

fn names(node: &Node) -> Vec<String> {
    node.peers
        .listed()
        .iter()
        .map(ToString::to_string)
        .collect()
}

/// Can be repeated after a crash: the floor is stored last.
async fn settle(node: &Node, floor: Reach) -> anyhow::Result<()> {
    let listed = node.peers.listed();
    if was_led(floor.last) {
        // A vote for itself shuts out that term's candidates, and the leaders of earlier terms.
        let vote = Vote::new(floor.term, Member(node.name.clone()));
        node.core.vote(VoteRequest::new(vote, floor.last)).await?;
    } else if listed.first() == Some(&node.name) && !node.core.is_initialized().await? {
        // One founder, so that the first election is not split.
        let members: BTreeSet<_> = listed.into_iter().map(Member).collect();
        node.core.initialize(members).await?;
    }
    Ok(node.store.save_floor(floor).await?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(number: usize) -> NodeName {
        format!("db{number}").parse().unwrap()
    }

    /// Of the term, the last log id, and how many vote by that log.
    type Memory = Option<(u64, (u64, u64), usize)>;

    /// What db1 makes of answers from db2 onwards.
    fn floor_of(listed: usize, memories: &[Memory]) -> Option<Reach> {
        let answer = |(number, memory): (usize, &Memory)| Answer {
            from: name(number),
            reach: memory.map_or(Reach::default(), |(term, last, _)| reach(term, last)),
            joined: memory.is_some(),
            voters: (memory.iter())
                .map(|it| (1..=it.2).map(name).map(Member).collect())
                .collect(),
        };
        let answers: Vec<_> = (2..).zip(memories).map(answer).collect();
        floor(&name(1), (1..=listed).map(name).collect(), &answers)
    }

    fn reach(term: u64, last: (u64, u64)) -> Reach {
        let last = Some(LogId::new_term_index(last.0, last.1));
        Reach { term, last }
    }

    #[test]
    fn a_cluster_is_founded_only_when_everyone_has_answered() {
        assert_eq!(floor_of(1, &[]), Some(Reach::default()));
        assert_eq!(floor_of(3, &[None]), None);
        assert_eq!(floor_of(3, &[None; 2]), Some(Reach::default()));
        assert_eq!(floor_of(5, &[None; 3]), None);
    }

    #[test]
    fn the_answers_must_overlap_every_majority() {
        let (old, floor) = (|voters| Some((2, (2, 9), voters)), Some(reach(2, (2, 9))));
        assert_eq!(floor_of(3, &[old(3)]), None);
        assert_eq!(floor_of(4, &[old(4); 2]), floor);
        assert_eq!(floor_of(5, &[old(5), old(5), None]), None);
        assert_eq!(floor_of(5, &[old(5); 3]), floor);
    }

    #[test]
    fn the_newest_log_says_who_votes_whatever_is_listed() {
        let (three, five) = (Some((2, (2, 9), 3)), Some((2, (2, 12), 5)));
        assert_eq!(floor_of(3, &[three, five]), None);
        assert_eq!(floor_of(7, &[three, three]), Some(reach(2, (2, 9))));
    }

    #[test]
    fn the_floor_is_the_highest_term_and_the_newest_log() {
        let memories = [Some((7, (2, 9), 3)), Some((3, (3, 5), 3))];
        assert_eq!(floor_of(3, &memories), Some(reach(7, (3, 5))));
    }
}
