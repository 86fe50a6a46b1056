//! When servers may be adopted or released, and how long their commits go unreplicated for that.

use super::{Errand, Situation, Verdict, errant, health, upkeep};
use crate::state::{Action, Availability, Custody, Founder, Member, Proposal};
use scheelite_config::Durability;
use scheelite_proto::{BinlogPosition, Generation, NodeName, Revision, Seqno, ServerState};

#[cfg(test)]
mod tests;

pub const RELEASED: &str = "the service was released, and nothing is managed; `scheelite adopt` takes the servers over again";

/// Stands in for the rules of protection while the grant is that of an adoption or a release.
/// They would make commits wait for a backlog under `strict`, and protect a service that is leaving.
pub fn keeps_grant(situation: &Situation, primary: &Member, verdict: &mut Verdict) -> bool {
    let state = &situation.state;
    if state.is_being_released() {
        return true;
    }
    let ordinary = situation.config.durability == Durability::Async || state.voters().count() == 1;
    let adopted = (state.unprotected.as_ref()).filter(|_| state.is_just_adopted() && !ordinary);
    let (Some(unprotected), Some(reign), Some(report)) =
        (adopted, state.reign(), situation.report(primary))
    else {
        return false;
    };
    if unprotected.grant <= report.given_up || report.log_fault.is_some() {
        return false;
    }
    if report.server.findings.is_empty()
        && health::commits_can_flow(state, report)
        && logs_overlap(situation)
    {
        let errand = Errand::Protect(primary.name.clone(), reign.generation, unprotected.grant);
        verdict.errands.push(errand);
    }
    true
}

/// Each log begins where its database stood. Until all reach the latest beginning, only the
/// primary's could serve the others, and a failover could not copy its tail.
fn logs_overlap(situation: &Situation) -> bool {
    let working = (situation.state.voters())
        .filter(|member| health::replicator_willing(situation, member).is_ok())
        .filter_map(|member| situation.report(member));
    let reports: Vec<_> = working.collect();
    let next = |report: &&scheelite_proto::AgentReport| Seqno::after(report.stored_seqno());
    let beginnings = reports.iter().map(|it| it.first_stored.unwrap_or(next(it)));
    reports.iter().map(next).min() >= beginnings.max()
}

pub fn begin_adoption() -> Proposal {
    Action::Custody(Custody::BeginAdoption).saying("`scheelite adopt` is at work")
}

pub fn adopt(
    situation: &Situation,
    attempt: Revision,
    primary: &NodeName,
    start: &BinlogPosition,
) -> Result<Proposal, String> {
    if situation.state.founded() || situation.state.revision != attempt {
        return Err("another command has reached the managers since this one began".into());
    }
    let founder = |member: &scheelite_config::Member| {
        let ready = upkeep::founder(situation, member).and_then(|(founder, report)| {
            match (report.server.state, founder.name == *primary) {
                _ if founder.witness => Ok(founder),
                (ServerState::Online, true) if !report.server.writable => {
                    Err("its server no longer takes writes".into())
                }
                (ServerState::Online, _) => Ok(founder),
                (state, _) => Err(format!("its server is {state}")),
            }
        });
        ready.map_err(|why| format!("{}: {why}", member.name))
    };
    let members = situation.config.members.iter().map(founder);
    let members: Vec<Founder> = members.collect::<Result<_, _>>()?;
    if !members.iter().any(|it| it.name == *primary && !it.witness) {
        return Err(format!("the managers know no database host {primary}"));
    }
    let text = format!(
        "the service is adopted with {primary} as its primary, from {start}; \
         it is UNPROTECTED until the logs have caught up"
    );
    let (primary, start) = (primary.clone(), start.clone());
    let adopt = Custody::Adopt {
        members,
        primary,
        start,
    };
    Ok(Action::Custody(adopt).saying(text))
}

/// Gives the primary, if every database can be handed to native replication as it is.
pub fn releasable(situation: &Situation) -> Result<&Member, String> {
    let state = &situation.state;
    let primary = state.primary().ok_or("the service has not started")?;
    if let Some(running) = &state.operation {
        return Err(format!("the {} is running; wait for it", running.task));
    }
    let fit = |member: &Member| {
        if member.availability != Availability::Online {
            return Err(format!("it is {}", member.availability.state()));
        }
        health::rejoined(situation, member)?;
        match state.is_being_released() {
            true => health::reachable(situation, member),
            false => health::replicating(situation, member),
        }
    };
    fit(primary).map_err(|why| format!("the primary {} is not ready: {why}", primary.name))?;
    for member in state.replicas() {
        let name = &member.name;
        fit(member).map_err(|why| {
            format!("{name} is not ready: {why}. Bring it back, or leave it out with `rm {name}`")
        })?;
    }
    Ok(primary)
}

pub fn release_cautions(situation: &Situation) -> Vec<String> {
    let errant = |member: &&Member| errant::reason(situation, member).is_some();
    let replicas = situation.state.replicas().filter(errant);
    replicas
        .map(|member| format!("{} has errant writes, and keeps them", member.name))
        .collect()
}

pub fn begin_release(situation: &Situation, planned: Generation) -> Result<Proposal, String> {
    releasable_as_planned(situation, planned)?;
    let text = "the service is UNPROTECTED, and its replicas stop: it is being released";
    Ok(Action::Custody(Custody::BeginRelease).alarming(text))
}

pub fn abandon_release(situation: &Situation) -> Option<Proposal> {
    let abandon = Action::Custody(Custody::AbandonRelease).saying("the release is called off");
    situation.state.is_being_released().then_some(abandon)
}

/// Afterwards nobody acknowledges a commit, so none may be waiting.
pub fn release(situation: &Situation, planned: Generation) -> Result<Proposal, String> {
    let primary = releasable_as_planned(situation, planned)?;
    if !situation.state.is_being_released() {
        return Err("the release has been called off; `events` says by whom".into());
    }
    if (situation.fresh_report(primary)).is_none_or(|report| report.server.semi_sync) {
        return Err(format!("commits on {} still wait", primary.name));
    }
    let text = format!(
        "the service is released to native replication, with {} as its primary",
        primary.name
    );
    Ok(Action::Custody(Custody::Release).saying(text))
}

fn releasable_as_planned(situation: &Situation, planned: Generation) -> Result<&Member, String> {
    match situation.state.generation == planned {
        true => releasable(situation),
        false => Err("the primary has changed since the plan was made".into()),
    }
}
