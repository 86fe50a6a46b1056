//! Who is a member, and who votes. It changes one node at a time.

use super::command::{self, Objection, Plan, Planned, idle, refuse, refuse_for_now};
use super::{Situation, Verdict, health};
use crate::raft::Seating;
use crate::state::{Action, Founder, Member, Task};
use scheelite_proto::{
    FailureKind, NodeName, Policy, ServerState, Standing, Vote, list_names, majority,
};

pub fn add(situation: &Situation, node: &NodeName) -> Planned {
    command::current_primary(situation)?;
    let (state, name) = (&situation.state, situation.qualified(node));
    if state.votes(node) {
        return Ok(Plan::nothing_to_do(format!("'{name}' is already a member")));
    }
    let Some(listed) = situation.config.member(node) else {
        return Err(Objection::ForNow(FailureKind::UnknownHost.because(format!(
            "{node} is not in `members` in {}; add it there on every host, which needs no restart",
            situation.config.path.display()
        ))));
    };
    idle(situation)?;
    let not_yet = |why: &str| refuse_for_now(format!("{node} cannot be added: {why}"));
    let report = situation.seen.reports.get(node);
    let report = report.filter(|report| report.revision >= state.revision);
    let report = report.ok_or_else(|| not_yet("its agent does not answer"))?;
    let witness = listed.database.is_none();
    if !witness && report.server.state != ServerState::Online {
        return Err(not_yet(&format!("its server is {}", report.server.state)));
    }
    if !situation.seen.managers.contains(node) {
        return Err(not_yet("its manager does not answer"));
    }
    if !health::log_is_served(situation) {
        return Err(not_yet("no primary is serving the log"));
    }
    let (name, agent) = (node.clone(), report.agent);
    let begin = match state.member(node) {
        None => Action::Enlist(Founder {
            name,
            witness,
            agent,
        }),
        Some(_) => begin(node, true),
    };
    Ok(Plan::operation(begin.saying(format!("adding {node}"))))
}

pub fn remove(situation: &Situation, node: &NodeName) -> Planned {
    let (primary, state) = (command::current_primary(situation)?, &situation.state);
    if state.member(node).is_none() && situation.config.member(node).is_some() {
        let name = situation.qualified(node);
        return Ok(Plan::nothing_to_do(format!("'{name}' is not a member")));
    }
    let member = command::member(situation, node)?;
    idle(situation)?;
    if primary.name == *node {
        return Err(refuse(format!(
            "{node} is the primary; `switch` or `failover` first"
        )));
    }
    let left: Vec<_> = state.voters().filter(|it| it.name != *node).collect();
    let unready = |it: &&&Member| !state.is_primary(it) && ready_to_vote(situation, it).is_err();
    let absent: Vec<_> = left.iter().filter(unready).map(|it| &it.name).collect();
    let short = left.len() - absent.len() < majority(left.len());
    if member.vote.counts() && (short || !health::log_is_served(situation)) {
        return Err(refuse_for_now(format!(
            "without {node}, no majority would be at work; first bring back {}",
            if short {
                list_names(absent)
            } else {
                primary.name.to_string()
            }
        )));
    }
    let question = match left.len() {
        _ if !member.vote.counts() => None,
        1 => Some(format!(
            "Without {node}, commits are stored on one host only, and the service is UNPROTECTED."
        )),
        2 => Some(format!(
            "Without {node} there are two members. If either is then lost, there is no failover and no majority."
        )),
        _ if left.iter().filter(|it| !it.witness).count() == 1 => Some(format!(
            "Without {node} no replica is left, so there can be no failover."
        )),
        _ => None,
    };
    let begin = begin(node, false).saying(format!("removing {node}"));
    Ok(Plan {
        question,
        ..Plan::operation(begin)
    })
}

fn begin(node: &NodeName, joins: bool) -> Action {
    let node = node.clone();
    Action::Begin(Task::Membership { node, joins })
}

/// Its manager is heard, and its log is whole and follows the primary's.
pub fn ready_to_vote(situation: &Situation, member: &Member) -> Result<(), String> {
    let report = situation
        .report(member)
        .ok_or("its agent does not answer")?;
    let primary = situation
        .state
        .primary()
        .and_then(|it| situation.report(it));
    if !situation.seen.managers.contains(&member.name) {
        Err("its manager does not answer".into())
    } else if !primary.is_some_and(|primary| primary.followers.contains(&member.name)) {
        Err("it does not follow the primary; its agent's log says why".into())
    } else if report.standing != Standing::Whole {
        Err("its log has not caught up".into())
    } else {
        Ok(())
    }
}

/// AUTOMATIC gives a vote to any member that lacks one and is fit for it.
pub fn mind(situation: &Situation, verdict: &mut Verdict) {
    let (state, config) = (&situation.state, &situation.config);
    let free = situation.free_to_repair();
    for member in &state.members {
        let node = &member.name;
        let fit =
            || ready_to_vote(situation, member).and(health::replicator_willing(situation, member));
        if member.vote == Vote::Without
            && state.policy == Policy::Automatic
            && free
            && fit().is_ok()
        {
            let text = format!("{node} follows the log; giving it a vote");
            verdict.changes.push(begin(node, true).saying(text));
        }
        if config.member(node).is_none() {
            verdict.alarms.push(format!(
                "{node} is a member, but not in `members` in {}; list it again, or run `rm {node}`",
                config.path.display()
            ));
        }
    }
    for node in config.members.iter().map(|listed| &listed.name) {
        if state.member(node).is_none() {
            verdict.alarms.push(format!(
                "{node} is in `members`, but is no member; run `add {node}`, or take it out of the configuration"
            ));
        }
    }
}

/// Raft's voters follow the log's. Every other listed host is sent the state, so that its manager
/// takes commands and is ready to be added.
pub fn seating(situation: &Situation) -> Option<Seating> {
    let state = &situation.state;
    let members = state.members.iter().map(|member| &member.name);
    let all = members.chain(situation.config.members.iter().map(|it| &it.name));
    let (voters, learners) = all.cloned().partition(|node| state.votes(node));
    state.founded().then_some(Seating { voters, learners })
}
