//! Who leads, as far as this manager has recent evidence.

use super::node::Node;
use super::timing::{HEARTBEAT, LEASE, STAGGER};
use super::types::{Metrics, Vote, term_of};
use openraft::Instant as _;
use openraft::async_runtime::watch::WatchReceiver;
use scheelite_proto::NodeName;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, timeout};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Leadership {
    /// A majority has acknowledged this manager recently, and its state holds every change that
    /// earlier leaders committed.
    Leading {
        term: u64,
    },
    /// That leader is being heard.
    Following(NodeName),
    Unknown,
}

impl Leadership {
    /// `me` is the manager whose evidence this is.
    pub fn leader(&self, me: &NodeName) -> Option<NodeName> {
        match self {
            Self::Leading { .. } => Some(me.clone()),
            Self::Following(leader) => Some(leader.clone()),
            Self::Unknown => None,
        }
    }
}

/// The latest message accepted from a leader.
#[derive(Clone)]
pub struct Heard {
    pub leader: Vote,
    pub at: Instant,
}

pub async fn track(node: Arc<Node>) {
    node.clone().until_stopped(follow_events(&node)).await;
    publish(&node, Leadership::Unknown);
}

async fn follow_events(node: &Node) {
    let mut metrics = node.core.metrics();
    let mut heard = node.heard.subscribe();
    let mut campaigned_after = None;
    loop {
        // The store knows of a new vote first: the metrics wait for its fsync.
        let vote = node.store.contents().vote.clone();
        let latest = heard.borrow_and_update().clone();
        let latest = latest.filter(|heard| vote.as_ref() == Some(&heard.leader));
        // Raft's core waits while the metrics are borrowed, so the borrow ends here.
        let verdict = judge(&metrics.borrow_watched(), latest.as_ref());
        publish(node, verdict);

        if let Some(latest) = latest
            && campaigned_after != Some(latest.at)
            && latest.at.elapsed() > campaign_delay(node, &latest.leader)
        {
            campaigned_after = Some(latest.at);
            node.core.trigger().elect(true).await.ok();
        }

        // The metrics change at every tick of the core, unless it is stuck on the disk.
        tokio::select! {
            _ = heard.changed() => {}
            changed = timeout(HEARTBEAT, metrics.changed()) => if let Ok(Err(_)) = changed {
                return;
            }
        }
    }
}

fn judge(metrics: &Metrics, heard: Option<&Heard>) -> Leadership {
    let term = metrics.current_term;
    let alone = || metrics.membership_config.voter_ids().count() == 1;
    let acknowledged = (metrics.last_quorum_acked).is_some_and(|at| at.elapsed() < LEASE);
    let current = metrics.last_applied.is_some_and(|id| term_of(&id) == term);
    if metrics.state.is_leader() && current && (acknowledged || alone()) {
        return Leadership::Leading { term };
    }
    match heard.filter(|heard| heard.at.elapsed() < LEASE) {
        Some(heard) => Leadership::Following(heard.leader.leader_id.voted_for.0.clone()),
        None => Leadership::Unknown,
    }
}

/// Left to itself openraft sits out a whole election timeout after the lease. Shortening that
/// timeout would also starve voters with slow disks, so the first campaign is started from here,
/// one follower after another.
fn campaign_delay(node: &Node, leader: &Vote) -> Duration {
    let leader = &leader.leader_id.voted_for.0;
    let voters = node.membership();
    let earlier = voters
        .voter_ids()
        .filter(|voter| voter.0 < node.name && voter.0 != *leader);
    LEASE + STAGGER / 2 + earlier.map(|_| STAGGER).sum::<Duration>()
}

fn publish(node: &Node, verdict: Leadership) {
    if *node.leadership.borrow() == verdict {
        return;
    }
    match &verdict {
        Leadership::Leading { term } => tracing::info!("leading the managers in term {term}"),
        Leadership::Following(leader) => tracing::info!("following manager {leader}"),
        Leadership::Unknown => tracing::info!("no manager is known to lead"),
    }
    node.leadership.send_replace(verdict);
}
