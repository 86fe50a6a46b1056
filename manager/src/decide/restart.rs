//! What an operator can do when a majority is gone.

use super::command::{self, Objection, Plan, Planned, refuse, refuse_for_now};
use super::{Situation, candidate};
use crate::state::{Action, Member, Restart};
use scheelite_proto::{Directive, NodeName, Seqno, ServerState, list_names};

/// `recover master using`, where the others can take part.
pub fn with_majority(situation: &Situation, node: &NodeName, force: bool) -> Planned {
    let primary = command::current_primary(situation)?;
    candidate::enough_logs(situation).map_err(|why| {
        refuse_for_now(format!(
            "{why}; bring more agents back, or accept the loss of what only they hold with `set force true`"
        ))
    })?;
    match primary.name == *node {
        true => command::recover(situation, Some(primary)),
        false => command::failover(situation, Some(node), force),
    }
}

/// `known` is the newest directive that the survivor's agent has had.
pub fn restart(situation: &Situation, node: &NodeName, known: &Directive) -> Planned {
    let (member, state) = (command::member(situation, node)?, &situation.state);
    let refusal = |why: &str| refuse(format!("the service cannot go on from {node}: {why}"));
    if member.witness {
        return Err(refusal("it is a witness"));
    }
    if let Some(why) = super::orders::hindrance(member).filter(|_| member.led.is_none()) {
        return Err(refusal(&why));
    }
    let report = situation.report(member);
    let report = report.ok_or_else(|| refusal("its agent does not answer"))?;
    if report.server.state != ServerState::Online {
        return Err(refusal(&format!("its server is {}", report.server.state)));
    }
    if !situation.seen.managers.contains(node) {
        return Err(refusal("its manager does not answer"));
    }
    let own = state.directive();
    let newest = if known.revision > own.revision {
        known
    } else {
        &own
    };
    if newest.duty(node).is_some_and(|duty| duty.copying.is_some()) {
        return Err(refusal(
            "its database is an incomplete copy; name another host",
        ));
    }
    let led = newest.duty(node).and_then(|duty| duty.led);
    if led.is_some()
        && newest
            .history
            .current()
            .is_some_and(|it| it.primary != *node)
    {
        return Err(refusal(
            "it is a former primary that has not rejoined, so its database and its log disagree; name another host",
        ));
    }
    if led.is_none()
        && report.first_stored.is_some()
        && report.stored_seqno() < report.applied_seqno()
    {
        return Err(refusal(
            "its log is damaged, and ends before its database does; stop its agent, delete the log's directory, and start the agent",
        ));
    }
    let since = state.history.current().map(|reign| reign.generation);
    let news = (newest.history.reigns.iter()).filter(|reign| Some(reign.generation) >= since);
    let restart = Restart {
        node: node.clone(),
        agent: report.agent,
        revision: newest.revision,
        reigns: news.cloned().collect(),
        led,
    };
    let loss = loss(situation, member, led.is_some());
    let text = format!("restarting the service by force, with {node} alone. {loss}");
    Ok(Plan {
        question: Some(format!(
            "This restarts the service with {node} alone. {loss} Go on only if the other hosts are stopped or \
             cut off from the clients: otherwise there may be two writers."
        )),
        ..Plan::operation(Action::Restart(restart).alarming(text))
    })
}

fn loss(situation: &Situation, survivor: &Member, was_primary: bool) -> String {
    let end = |member: &Member| {
        let report = situation.report(member)?;
        report.stored_seqno().max(report.applied_seqno())
    };
    let (node, seqno) = (&survivor.name, Seqno::signed(end(survivor)));
    let mut text = match was_primary {
        true => format!(
            "It keeps all that {node} wrote. If the others have promoted another node, what that one committed is lost."
        ),
        false => {
            format!("Every commit after seqno {seqno} is lost, even if a client saw it succeed.")
        }
    };
    let members = situation.state.members.iter();
    let ahead: Vec<_> = members.filter(|it| end(it) > end(survivor)).collect();
    if !ahead.is_empty() {
        text += &format!(
            " More is held by {}.",
            list_names(ahead.iter().map(|it| &it.name))
        );
    }
    text
}

/// The primary whose commits `release commits` would let go, and the warning.
pub fn release(situation: &Situation) -> Result<(NodeName, String), Objection> {
    let primary = command::current_primary(situation)?;
    let name = &primary.name;
    if situation.report(primary).is_none() {
        return Err(refuse(format!(
            "the agent of the primary {name} does not answer this manager; run the command on {name}"
        )));
    }
    let warning = format!(
        "Commits on {name} will be stored nowhere else until a majority is back. If the other hosts are \
         running, they promote another node: there are then two writers, and these commits are left behind."
    );
    Ok((name.clone(), warning))
}
