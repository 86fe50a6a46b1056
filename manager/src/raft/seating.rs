//! Changes who votes in Raft, and who is only sent the log.

use super::node::Node;
use super::timing::SURVEY;
use super::types::{Member, Membership, Metrics};
use openraft::async_runtime::watch::WatchReceiver;
use openraft::{ChangeMembers, EmptyNode};
use scheelite_proto::NodeName;
use std::collections::BTreeSet;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Seating {
    pub voters: BTreeSet<NodeName>,
    pub learners: BTreeSet<NodeName>,
}

fn members(names: &BTreeSet<NodeName>) -> BTreeSet<Member> {
    names.iter().cloned().map(Member).collect()
}

impl Node {
    pub fn membership(&self) -> Membership {
        let metrics = self.core.metrics();
        let membership = metrics.borrow_watched().membership_config.clone();
        membership.membership().clone()
    }

    /// Learners come first and go last, so that nobody votes before it has the log.
    pub async fn reseat(&self, wanted: &Seating) -> Result<(), String> {
        let (now, me) = (self.membership(), Member(self.name.clone()));
        let present: BTreeSet<_> = now.nodes().map(|(id, _)| id.clone()).collect();
        let mut voters = members(&wanted.voters);
        let everyone = &voters | &members(&wanted.learners);
        // A leader that is to lose its vote keeps it until another can take over.
        let successors = voters.insert(me).then_some(&wanted.voters);
        let change = if !everyone.is_subset(&present) {
            let missing = everyone.difference(&present);
            ChangeMembers::AddNodes(missing.map(|id| (id.clone(), EmptyNode {})).collect())
        } else if now.get_joint_config()[..] != [voters.clone()] {
            for newcomer in voters
                .iter()
                .filter(|id| !now.voter_ids().any(|it| it == **id))
            {
                (self.prove_fit(&newcomer.0).await).map_err(|why| format!("{newcomer}: {why}"))?;
            }
            ChangeMembers::ReplaceAllVoters(voters)
        } else if let Some(successors) = successors {
            return self.step_aside_for_any(successors).await;
        } else if present != everyone {
            ChangeMembers::RemoveNodes(&present - &everyone)
        } else {
            return Ok(());
        };
        let changed = self.core.change_membership(change, true).await;
        changed.map(drop).map_err(|error| error.to_string())
    }

    async fn step_aside_for_any(&self, successors: &BTreeSet<NodeName>) -> Result<(), String> {
        for successor in successors {
            if self.step_aside(successor).await.is_ok() {
                tokio::time::sleep(SURVEY).await;
                return Ok(());
            }
        }
        Err("no other manager can take the lead".into())
    }

    pub async fn until_voters(&self, voters: BTreeSet<NodeName>) {
        let wanted = [members(&voters)];
        let seated = |metrics: &Metrics| metrics.membership_config.get_joint_config()[..] == wanted;
        if self
            .core
            .wait(None)
            .metrics(seated, "voters")
            .await
            .is_err()
        {
            std::future::pending::<()>().await;
        }
    }
}
