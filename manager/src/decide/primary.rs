//! Keeps the service supplied with a primary that takes writes.

use super::health::{self, Death, death};
use super::{Errand, Situation, Verdict, backoff, candidate, disks, protection};
use crate::state::{Action, Availability, Member, Promotion, Purpose, Task};
use scheelite_proto::{Policy, ServerState};

pub fn keep_a_primary(situation: &Situation, primary: &Member, verdict: &mut Verdict) {
    let state = &situation.state;
    if state.appointing() {
        return;
    }
    if let Some(fault) = fault(situation, primary) {
        match replace(situation, primary) {
            Ok(promotion) => {
                let text = format!(
                    "failing over from {} to {}: {fault}",
                    primary.name, promotion.to
                );
                return verdict
                    .changes
                    .push(Action::Begin(Task::Promotion(promotion)).alarming(text));
            }
            Err(why_not) => verdict
                .alarms
                .push(format!("{fault}, and there is no failover: {why_not}")),
        }
    }
    match (death(situation, primary), &primary.availability) {
        (Some(death), Availability::Online | Availability::Offline)
            if state.policy != Policy::Maintenance =>
        {
            verdict
                .changes
                .push(super::upkeep::mark_failed(situation, primary, death));
        }
        (
            None,
            Availability::Failed {
                by_operator: false, ..
            },
        ) if health::reachable(situation, primary).is_ok() => {
            if state.policy == Policy::Automatic {
                let online = Action::SetAvailability {
                    node: primary.name.clone(),
                    availability: Availability::Online,
                };
                verdict
                    .changes
                    .push(online.saying(format!("the primary {} is back", primary.name)));
            } else {
                verdict.alarms.push(format!(
                    "the primary {0} is back, but FAILED; run `datasource {0} recover` or `failover`",
                    primary.name
                ));
            }
        }
        (None, _) if state.reign().is_none() => reinstate(situation, primary, verdict),
        _ => {}
    }
}

/// Why this primary should be replaced, if it should.
pub fn fault(situation: &Situation, primary: &Member) -> Option<String> {
    let (state, name) = (&situation.state, &primary.name);
    if let Some(death) = death(situation, primary) {
        return Some(death.sentence(primary));
    }
    if failed_by_operator(primary) {
        return Some(format!("an operator has failed the primary {name}"));
    }
    // Once commits have been let go, the application is running and the fault costs only protection.
    if state.unprotected.is_some() {
        return None;
    }
    // Its report may be behind, because such an agent cannot store directives.
    if let Some(trouble) = disks::failure(situation, primary) {
        return Some(format!("on the primary {name}, {}", trouble.text));
    }
    let report = situation.fresh_report(primary)?;
    if let Some(fault) = report.fault() {
        return Some(format!(
            "the replicator of the primary {name} has stopped ({})",
            fault.message
        ));
    }
    let cut_off =
        situation.seen.starved && protection::able_followers(situation) + 1 > state.majority();
    cut_off.then(|| {
        format!("the other logs are well, but nothing reaches them from the primary {name}")
    })
}

fn failed_by_operator(member: &Member) -> bool {
    matches!(
        member.availability,
        Availability::Failed {
            by_operator: true,
            ..
        }
    )
}

pub fn replace(situation: &Situation, primary: &Member) -> Result<Promotion, String> {
    match situation.state.policy {
        Policy::Automatic if primary.shunned() => {
            Err("it is shunned; run `failover` or `recover`".into())
        }
        Policy::Automatic => {
            let promotion = candidate::plan_failover(situation, primary, None, false)
                .map_err(|why| why.to_string())?;
            if situation.seen.promotion_cooling {
                return Err("the last attempts failed, and `events` says why".into());
            }
            // Waiting cannot bring back a server that has stopped, and an operator has chosen.
            let certain = death(situation, primary) == Some(Death::ServerStopped)
                || failed_by_operator(primary);
            // Once commits are let go, the fault is no longer a reason for a failover.
            if !certain && !protection::would_release(situation, primary) {
                backoff::check(situation)?;
            }
            Ok(promotion)
        }
        policy => Err(
            match candidate::plan_failover(situation, primary, None, false) {
                Ok(_) => format!("the policy is {policy}; run `failover`, or repair it"),
                Err(why) => format!("the policy is {policy}, and {why}"),
            },
        ),
    }
}

/// A promotion that did not finish has left the logs sealed. This changes no role, so any policy allows it.
fn reinstate(situation: &Situation, primary: &Member, verdict: &mut Verdict) {
    let name = &primary.name;
    let ready = || {
        health::reachable(situation, primary)?;
        if primary.failed() {
            return Err("it is FAILED; run `recover` or `failover`".into());
        }
        if primary.led.is_none() {
            health::replicator_willing(situation, primary)?;
        }
        candidate::enough_logs(situation).map_err(|why| why.to_string())
    };
    match ready() {
        Err(why) => verdict.alarms.push(format!(
            "no node takes writes, and {name} cannot resume: {why}"
        )),
        Ok(()) if situation.state.operation.is_some() || situation.seen.promotion_cooling => {}
        Ok(()) => {
            let begin = Action::Begin(Task::Promotion(Promotion::new(
                Purpose::Reinstate,
                name,
                name,
            )));
            verdict.changes.push(begin.saying(format!(
                "appointing {name} again after a promotion that did not finish"
            )));
        }
    }
}

/// A server boots read-only, and opens only on this fresh command.
pub fn open(situation: &Situation, primary: &Member, verdict: &mut Verdict) {
    let state = &situation.state;
    let (Some(reign), Some(report)) = (state.reign(), situation.report(primary)) else {
        return;
    };
    let closed = report.server.state == ServerState::Online && !report.server.writable;
    if !closed || state.appointing() || !state.writes_allowed() {
        return;
    }
    if health::closed_by_hand(situation, primary) {
        verdict.alarms.push(format!(
            "read_only was set on the primary {0}, and stays under MAINTENANCE; `datasource {0} recover` opens it", primary.name
        ));
    } else {
        verdict.errands.push(Errand::Open(
            primary.name.clone(),
            reign.generation,
            report.server.incarnation,
        ));
    }
}
