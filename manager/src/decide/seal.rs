//! What the answers to a seal prove.

use crate::state::{Promotion, Purpose, State};
use scheelite_config::Config;
use scheelite_proto::{Link, NodeName, SealAnswer, Seqno, Standing, list_names};
use std::collections::BTreeMap;
use std::time::Duration;

pub type Answers = BTreeMap<NodeName, SealAnswer>;

/// The end that the history is to record, and how to get it onto a majority.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tail {
    pub last: Option<Link>,
    pub source: NodeName,
    /// The sealed logs that reach it already.
    pub holders: Vec<NodeName>,
    pub lacking: Vec<NodeName>,
    /// Acknowledged commits may be missing from it.
    pub lossy: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Shortfall {
    #[error("only {found} of the {needed} whole logs needed were sealed (answers: {answered})")]
    NoMajority {
        needed: usize,
        found: usize,
        answered: String,
    },
    #[error("the candidate {0} did not answer the seal")]
    Candidate(NodeName),
    #[error(
        "the service is UNPROTECTED and the binlog of {0} could not be drained whole (its agent's log \
         says why); `set force true` and `failover` accept the loss of its last commits"
    )]
    NotDrained(NodeName),
    #[error("no sealed log reaches seqno {0}, which is committed; bring more agents back")]
    BehindHistory(Seqno),
}

/// While UNPROTECTED, the old primary's binlog is the only sure copy of what clients saw succeed.
pub fn must_drain(state: &State, promotion: &Promotion) -> bool {
    state.unprotected.is_some() && promotion.from != promotion.to
}

/// How long after a new generation is committed a primary that has not heard of it may take writes:
/// its lease, and the time to close its server.
pub fn lease_wait(config: &Config) -> Duration {
    config.lease() + Duration::from_secs(1)
}

pub fn judge(state: &State, promotion: &Promotion, answers: &Answers) -> Result<Tail, Shortfall> {
    let restarts = promotion.purpose == Purpose::Restart;
    let admitted = || {
        answers
            .iter()
            .filter(|(_, answer)| answer.standing != Standing::Unadmitted)
    };
    let found = admitted()
        .filter(|(_, answer)| answer.standing == Standing::Whole || restarts)
        .count();
    if found < state.majority() {
        return Err(Shortfall::NoMajority {
            needed: state.majority(),
            found,
            answered: list_names(answers.keys()),
        });
    }
    let length = |answer: &SealAnswer| {
        answer
            .last
            .as_ref()
            .map(|last| (last.generation, last.seqno))
    };
    let longest =
        admitted().max_by_key(|(node, answer)| (length(answer), **node != promotion.from));
    let Some((source, longest)) =
        longest.filter(|_| admitted().any(|(node, _)| *node == promotion.to))
    else {
        return Err(Shortfall::Candidate(promotion.to.clone()));
    };
    let reached = longest.last.as_ref().map(|last| last.seqno);
    if let Some(committed) = state
        .history
        .committed()
        .filter(|committed| Some(*committed) > reached && !restarts)
    {
        return Err(Shortfall::BehindHistory(committed));
    }
    // What an agent drained is in the tail only if its log counts.
    let lossy = must_drain(state, promotion)
        && !admitted().any(|(node, answer)| *node == promotion.from && answer.drained);
    if lossy && !promotion.force && !state.leased() {
        return Err(Shortfall::NotDrained(promotion.from.clone()));
    }
    let (holders, lacking): (Vec<_>, Vec<_>) =
        admitted().partition(|(_, answer)| length(answer) == length(longest));
    let names =
        |answers: Vec<(&NodeName, _)>| answers.into_iter().map(|(node, _)| node.clone()).collect();
    Ok(Tail {
        last: longest.last.clone(),
        source: source.clone(),
        holders: names(holders),
        lacking: names(lacking),
        lossy,
    })
}

/// The end may be recorded once a majority, the candidate among it, has the tail.
pub fn copied(state: &State, promotion: &Promotion, holders: &[NodeName]) -> bool {
    holders.len() >= state.majority() && holders.contains(&promotion.to)
}
