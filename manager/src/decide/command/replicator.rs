//! `replicator HOST online`, `offline` and `restart`.

use super::{Plan, Planned, Then, member, not_in_promotion, undone_by_policy};
use crate::decide::{Situation, protection};
use crate::state::Action;
use scheelite_proto::{NodeName, ReplicatorAction};

pub fn replicator(situation: &Situation, node: &NodeName, action: ReplicatorAction) -> Planned {
    let member = member(situation, node)?;
    let faulted = situation
        .report(member)
        .is_some_and(|report| report.fault().is_some());
    let (online, restart, verb) = match action {
        ReplicatorAction::Online => (true, faulted, "put online"),
        ReplicatorAction::Offline => (false, false, "taken offline"),
        ReplicatorAction::Restart => (true, true, "restarted"),
    };
    if !online {
        not_in_promotion(situation, member)?;
    }
    let change = Action::SetReplicator {
        node: node.clone(),
        online,
        restart,
    };
    let (then, done) = if online {
        (
            Then::ReplicatorOnline(node.clone()),
            format!("Replicator '{node}' is now ONLINE"),
        )
    } else {
        let undone = undone_by_policy(situation, member);
        (
            Then::ReplicatorOffline(node.clone()),
            format!("Replicator '{node}' is now OFFLINE{undone}"),
        )
    };
    Ok(Plan {
        question: (!online && protection::would_stall(situation, member)).then(|| format!(
            "With durability=strict, no commit will complete until the replicator of {node} is online again."
        )),
        change: (restart || member.replicator_online != online)
            .then(|| change.saying(format!("the replicator of {node} is {verb}"))),
then, done,
        notes: Vec::new(),
    })
}
