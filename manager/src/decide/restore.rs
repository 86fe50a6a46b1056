//! What it means to say that a node has been restored from a backup.

use super::command::{self, Objection, Plan, Planned, refuse, refuse_for_now};
use super::{Situation, health};
use scheelite_proto::Restored;

pub fn may_place(situation: &Situation, restored: &Restored) -> Result<(), Objection> {
    let (member, node) = (command::member(situation, &restored.node)?, &restored.node);
    if member.witness {
        return Err(refuse(format!("{node} is a witness and has no database")));
    }
    if situation.state.is_primary(member) {
        return Err(refuse(format!(
            "{node} is the primary, whose database is never restored; `switch` or `failover` first"
        )));
    }
    // Otherwise it would run on from its position at once.
    if !restored.recover && (!member.shunned_manually() || member.replicator_online) {
        return Err(refuse(format!(
            "{node} would not stay where it is; first run `datasource {node} shun` and \
             `replicator {node} offline`, or use `datasource {node} recover`"
        )));
    }
    command::idle(situation)?;
    health::reachable(situation, member).map_err(|why| {
        let message = format!("{node} cannot find its position: {why}");
        refuse_for_now(message)
    })
}

/// Once its agent has found the position.
pub fn go_on(situation: &Situation, restored: &Restored) -> Planned {
    let node = &restored.node;
    match restored.recover {
        true => command::recover(situation, Some(command::member(situation, node)?)),
        false => Ok(Plan::nothing_to_do(format!(
            "{node} has recorded its exact position, and applies from there once its replicator is online"
        ))),
    }
}
