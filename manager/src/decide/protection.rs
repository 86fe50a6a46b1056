//! Records UNPROTECTED before any commit goes unreplicated, and ends it when that can be proved.

use super::{Errand, Situation, Verdict, health};
use crate::state::{ALONE, Action, Member, Proposal};
use scheelite_config::Durability;
use scheelite_proto::{AgentReport, NodeName, Policy, ReplicatorState, Standing, list_names};

/// What has exposed commits without a decision of the rules. A failover must know of it first.
pub fn record_exposure(situation: &Situation, primary: &Member, verdict: &mut Verdict) {
    let (state, durability) = (&situation.state, situation.config.durability);
    let asynchronous = durability == Durability::Async;
    if asynchronous != state.asynchronous {
        let text = match asynchronous {
            true => "durability is async: commits do not wait for the logs",
            false => "durability is no longer async",
        };
        verdict
            .changes
            .push(Action::SetAsynchronous(asynchronous).saying(text));
    }
    let released = situation
        .fresh_report(primary)
        .is_some_and(|it| it.released);
    if released && state.unprotected.is_none() {
        let reason = released_by_hand(&primary.name);
        let releases_commits = durability != Durability::Strict;
        verdict.changes.push(unprotect(reason, releases_commits));
    }
}

fn unprotect(reason: String, releases_commits: bool) -> Proposal {
    let text = format!("the service is UNPROTECTED: {reason}");
    let grant = Action::Unprotect {
        reason,
        releases_commits,
    };
    grant.alarming(text)
}

/// A return to protection ends a release too. This is for a service that is not returning.
pub fn end_release(situation: &Situation, primary: &Member, verdict: &mut Verdict) {
    let state = &situation.state;
    let protecting = verdict
        .errands
        .iter()
        .any(|it| matches!(it, Errand::Protect(..)));
    let due = |report: &AgentReport| report.released && health::commits_can_flow(state, report);
    let recorded = state.unprotected.is_some() && state.reign().is_some();
    if recorded && !protecting && situation.report(primary).is_some_and(due) {
        (verdict.errands).push(Errand::EndRelease(primary.name.clone(), state.generation));
    }
}

pub fn released_by_hand(primary: &NodeName) -> String {
    format!("an operator has released the commits of {primary}")
}

/// Nothing happens while the primary's agent is not heard: its crash never lowers protection.
pub fn tell_the_truth(situation: &Situation, primary: &Member, verdict: &mut Verdict) {
    let state = &situation.state;
    let (Some(reign), Some(report)) = (state.reign(), situation.report(primary)) else {
        return;
    };
    if state.asynchronous
        || report.standing == Standing::Unadmitted
        || health::death(situation, primary).is_some()
    {
        return;
    }
    let current = state.unprotected.as_ref();
    let released = current.is_some_and(|it| it.releases_commits);
    let flowing = health::commits_can_flow(state, report);
    let strict = situation.config.durability == Durability::Strict;
    let mut hindrance = why_commits_cannot_wait(situation, primary, report);
    if let Some(reason) = hindrance.take_if(|_| strict).filter(|_| !report.released) {
        let text = format!("commits wait, as durability=strict asks: {reason}");
        let stall = (!state.stalled).then(|| Action::SetStalled(true).alarming(&text));
        verdict.changes.extend(stall);
        verdict.alarms.push(text);
    } else if state.stalled && (flowing || !strict || report.released) {
        (verdict.changes).push(Action::SetStalled(false).saying("commits complete again"));
    }
    let (reason, releases_commits) = match (hindrance, report.server.findings.first()) {
        (Some(reason), _) => (reason, true),
        (None, _) if released && strict => (
            "commits went unreplicated before durability became strict".into(),
            false,
        ),
        (None, _) if released && !flowing => return,
        (None, Some(finding)) => (format!("on the primary {}, {finding}", primary.name), false),
        (None, None) if state.voters().count() == 1 => (ALONE.into(), false),
        (None, None) => {
            if let Some(current) = current.filter(|_| flowing) {
                verdict.errands.push(Errand::Protect(
                    primary.name.clone(),
                    reign.generation,
                    current.grant,
                ));
            }
            return;
        }
    };
    let recorded = current.is_some_and(|it| {
        (&it.reason, it.releases_commits) == (&reason, releases_commits)
            && it.grant > report.given_up
    });
    if !recorded && situation.fresh_report(primary).is_some() {
        verdict.changes.push(unprotect(reason, releases_commits));
    }
}

/// Whether commits are about to go unreplicated, unless this primary is replaced.
pub fn would_release(situation: &Situation, primary: &Member) -> bool {
    let hindered = |report| why_commits_cannot_wait(situation, primary, report).is_some();
    situation.config.durability != Durability::Strict
        && health::death(situation, primary).is_none()
        && situation.report(primary).is_some_and(hindered)
}

fn why_commits_cannot_wait(
    situation: &Situation,
    primary: &Member,
    report: &AgentReport,
) -> Option<String> {
    let (state, name) = (&situation.state, &primary.name);
    if !primary.replicator_online {
        return Some(format!("the replicator of the primary {name} is offline"));
    }
    if report.stopping && state.policy == Policy::Maintenance {
        return Some(format!("the agent of the primary {name} was stopped"));
    }
    if report.log_fault.is_some() {
        return Some(format!(
            "the replicator of the primary {name} has stopped with an error"
        ));
    }
    if situation.seen.starved && report.replicator != ReplicatorState::Online {
        return Some(format!(
            "the replicator of the primary {name} cannot read its server's binlog"
        ));
    }
    let follows =
        |member: &Member| member.replicator_online && report.followers.contains(&member.name);
    let others = || state.voters().filter(|member| member.name != *name);
    let hopeful = others()
        .filter(|member| follows(member) || !given_up_on(situation, member))
        .count();
    (hopeful + 1 < state.majority() || situation.seen.starved).then(|| {
        let absent = list_names(
            others()
                .filter(|member| !follows(member))
                .map(|member| &member.name),
        );
        format!("too few logs follow the primary (missing: {absent})")
    })
}

/// Under `strict`: commits complete now, and would not with this replicator offline.
pub fn would_stall(situation: &Situation, member: &Member) -> bool {
    let state = &situation.state;
    let counts = |it: &&Member| !given_up_on(situation, it) && situation.report(it).is_some();
    let logs = state.voters().filter(counts).count();
    let needed = state.is_primary(member)
        || (member.vote.counts() && counts(&member) && logs == state.majority());
    situation.config.durability == Durability::Strict && member.replicator_online && needed
}

/// It is known that this node will not be storing the log soon.
fn given_up_on(situation: &Situation, member: &Member) -> bool {
    !member.replicator_online
        || situation.seen.silent.contains(&member.name)
        || situation
            .fresh_report(member)
            .is_some_and(|report| report.log_fault.is_some())
}

/// The other nodes that are heard and ought to be following.
pub fn able_followers(situation: &Situation) -> usize {
    let state = &situation.state;
    let able = |member: &&Member| {
        let well = health::has_whole_log(situation, member);
        !state.is_primary(member) && well && !given_up_on(situation, member)
    };
    state.voters().filter(able).count()
}
