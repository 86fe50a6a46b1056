//! Writes made directly on a replica, which bar it from promotion until an operator accepts them.

use super::command::{self, Plan, Planned};
use super::{Situation, Verdict};
use crate::state::{Action, Member, Proposal};
use scheelite_proto::{DatasourceAction, Errant, NodeName};

/// Raft's record stands in for an agent that is away or has lost its state.
fn of<'a>(situation: &'a Situation, member: &'a Member) -> Option<&'a Errant> {
    let reported = situation.report(member).and_then(|it| it.errant.as_ref());
    let reported = reported.filter(|errant| member.has_not_accepted(errant));
    reported.or(member.errant.as_ref())
}

/// What is wrong and what to do, if the node has errant writes.
pub fn reason(situation: &Situation, member: &Member) -> Option<String> {
    of(situation, member).map(|errant| {
        format!(
            "{}. It is not promoted until `set force true; datasource {} welcome` accepts that",
            errant.text, member.name
        )
    })
}

pub fn record(node: &NodeName, errant: Errant) -> Proposal {
    let text = format!("{node} is barred from promotion: {}", errant.text);
    let node = node.clone();
    Action::NoteErrant { node, errant }.alarming(text)
}

/// One alarm for a node, however many writes follow the first.
pub fn notice(situation: &Situation, verdict: &mut Verdict) {
    for member in &situation.state.members {
        if member.errant.is_none()
            && situation.fresh_report(member).is_some()
            && let Some(errant) = of(situation, member)
        {
            verdict.changes.push(record(&member.name, errant.clone()));
        }
    }
}

/// With force, this also accepts the errant writes that are known now.
pub fn welcome(situation: &Situation, node: &NodeName, force: bool) -> Planned {
    let plan = command::datasource(situation, node, DatasourceAction::Welcome)?;
    let member = command::member(situation, node)?;
    let accepts = force && !situation.state.must_rejoin(member);
    let Some(Errant { id, text }) = of(situation, member).filter(|_| accepts) else {
        return Ok(Plan {
            notes: notes(situation, Some(node)),
            ..plan
        });
    };
    let accept = Action::AcceptErrant {
        node: node.clone(),
        id: *id,
    };
    Ok(Plan {
        question: Some(format!(
            "{node} may differ from the primary: {text}. Accepting that undoes nothing, and lets {node} \
             be promoted with its data as it is. `cluster check` tells whether it differs."
        )),
        change: Some(accept.saying(format!("{node} is welcomed by force, although {text}"))),
        done: format!("{}, and its errant writes are accepted", plan.done),
        ..plan
    })
}

/// For a command that brings one node, or all, into service without lifting the bar.
pub fn notes(situation: &Situation, only: Option<&NodeName>) -> Vec<String> {
    let members = situation.state.members.iter();
    members
        .filter(|member| only.is_none_or(|node| *node == member.name))
        .filter_map(|member| Some(format!("{}: {}", member.name, reason(situation, member)?)))
        .collect()
}
