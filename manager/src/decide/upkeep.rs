//! Everything but the primary: the first start, admission, replicas and the leader's place.

use super::health::{self, Death, death};
use super::{Errand, Situation, Verdict, custody, disks};
use crate::state::{Action, Availability, Founder, Member, Proposal, Task};
use scheelite_proto::{AgentReport, NodeName, Policy, ServerState};

/// Generation 1 waits for every member, so that each is checked and none begins with a hole in its log.
pub fn found(situation: &Situation, verdict: &mut Verdict) {
    if situation.state.released_with.is_some() {
        return verdict.alarms.push(custody::RELEASED.into());
    }
    let mut founders = Vec::new();
    for member in &situation.config.members {
        let fit = |(founder, report): (Founder, &AgentReport)| match &report.server {
            server if !server.findings.is_empty() => Err(server.findings.join("; ")),
            server if !founder.witness && server.state != ServerState::Online => {
                Err(format!("its server is {}", server.state))
            }
            _ => Ok(founder),
        };
        match founder(situation, member).and_then(fit) {
            Ok(founder) => founders.push(founder),
            Err(problem) => verdict.alarms.push(format!(
                "the service cannot start without {}: {problem}",
                member.name
            )),
        }
    }
    if verdict.alarms.is_empty() {
        verdict.errands.push(Errand::Found(founders));
    }
}

/// A listed host whose agent is free to begin a service, whatever the state of its server.
pub fn founder<'a>(
    situation: &'a Situation,
    member: &scheelite_config::Member,
) -> Result<(Founder, &'a AgentReport), String> {
    let report = situation.seen.reports.get(&member.name);
    let report = report.ok_or("its agent does not answer")?;
    if report.sealed > situation.state.generation {
        return Err("its agent belongs to a service that these managers have no record of; check that their `data-directory` is right and mounted".into());
    }
    let founder = Founder {
        name: member.name.clone(),
        witness: member.database.is_none(),
        agent: report.agent,
    };
    Ok((founder, report))
}

pub fn admit(situation: &Situation, verdict: &mut Verdict) {
    for member in &situation.state.members {
        if let Some(report) = situation
            .report(member)
            .filter(|report| report.agent != member.admission.agent)
        {
            let text = format!(
                "{} has lost its agent's state; it counts in no seal until its log is refilled",
                member.name
            );
            verdict.changes.push(
                Action::Admit {
                    node: member.name.clone(),
                    agent: report.agent,
                }
                .alarming(text),
            );
        }
    }
}

/// AUTOMATIC undoes `offline`, and leaves shunned nodes alone.
pub fn resume(situation: &Situation, verdict: &mut Verdict) {
    let state = &situation.state;
    for member in state
        .members
        .iter()
        .filter(|member| state.policy == Policy::Automatic && !member.shunned())
    {
        let node = member.name.clone();
        if !member.replicator_online && !member.orders.held {
            let text = format!("AUTOMATIC puts the replicator of {node} online");
            verdict.changes.push(
                Action::SetReplicator {
                    node,
                    online: true,
                    restart: false,
                }
                .saying(text),
            );
        } else if member.availability == Availability::Offline {
            let text = format!("AUTOMATIC puts the datasource {node} online");
            verdict.changes.push(
                Action::SetAvailability {
                    node,
                    availability: Availability::Online,
                }
                .saying(text),
            );
        }
    }
}

pub fn mind_replicas(situation: &Situation, verdict: &mut Verdict) {
    let state = &situation.state;
    if state.policy == Policy::Maintenance || state.appointing() {
        return;
    }
    for member in state
        .members
        .iter()
        .filter(|member| !state.is_primary(member))
    {
        let change = match death(situation, member) {
            Some(death) => (!member.failed() && !member.shunned())
                .then(|| mark_failed(situation, member, death)),
            None if state.policy == Policy::Automatic => repair(situation, member),
            None => None,
        };
        verdict.changes.extend(change);
    }
}

pub fn mark_failed(situation: &Situation, member: &Member, death: Death) -> Proposal {
    let availability = Availability::Failed {
        cause: death.cause(situation, member),
        by_operator: false,
    };
    let text = format!("{} is FAILED: {}", member.name, death.sentence(member));
    Action::SetAvailability {
        node: member.name.clone(),
        availability,
    }
    .alarming(text)
}

fn repair(situation: &Situation, member: &Member) -> Option<Proposal> {
    let node = member.name.clone();
    if member.failed() && health::replicating(situation, member).is_ok() {
        let text = format!("{node} is replicating again");
        return Some(
            Action::SetAvailability {
                node,
                availability: Availability::Online,
            }
            .saying(text),
        );
    }
    let deposed = member.shunned() && !member.shunned_manually() && member.obstacle.is_none();
    let deposed = deposed && situation.config.auto_rejoin && !super::orders::is_set_aside(member);
    let free = situation.free_to_repair();
    // An error in its replicator needs an operator, and trying again would only fill the audit log.
    let faultless = situation
        .report(member)
        .is_some_and(|report| report.fault().is_none())
        && disks::failure(situation, member).is_none();
    (deposed && free && faultless && health::reachable(situation, member).is_ok()).then(|| {
        let text = format!("the former primary {node} is reachable; bringing it back as a replica");
        Action::Begin(Task::Recovery {
            nodes: vec![node],
            whole_service: false,
            automatic: true,
        })
        .saying(text)
    })
}

/// With the leader elsewhere, losing the primary's host needs no election before the failover.
pub fn place_leader(
    situation: &Situation,
    primary: &Member,
    leader: &NodeName,
    verdict: &mut Verdict,
) {
    if *leader != primary.name || situation.state.operation.is_some() || !verdict.changes.is_empty()
    {
        return;
    }
    let others = situation
        .state
        .voters()
        .filter(|member| member.name != *leader);
    let present = others.filter(|member| situation.seen.managers.contains(&member.name));
    // A witness is never promoted, and the last member is the least likely to be.
    verdict.better_leader = present
        .max_by_key(|member| member.witness)
        .map(|member| member.name.clone());
}
