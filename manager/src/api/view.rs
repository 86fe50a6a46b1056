//! The service as `ls` shows it.

use crate::decide::{Situation, backoff, candidate, decide, errant, health, progress, protection};
use crate::raft::Leadership;
use crate::state::{Availability, Member};
use scheelite_proto::{
    AgentReport, ConnectorView, DatasourceState, NodeName, NodeStatus, NodeView, OperationView,
    Policy, ProtectionState, Role, ServerState, ServiceView, Standing, Timestamp,
};
use std::time::Duration;

const MOST_SKEW: Duration = Duration::from_secs(5);

pub fn service(
    now: &Situation,
    me: &NodeName,
    leadership: &Leadership,
    stale: Option<String>,
) -> ServiceView {
    ServiceView {
        coordinator: leadership.leader(me).filter(|_| stale.is_none()),
        alarms: alarms(now, me, stale.is_some()),
        stale,
        connectors: connectors(now),
        ..outline(now, me)
    }
}

/// The service and its nodes: all that routes are made of.
pub fn outline(now: &Situation, me: &NodeName) -> ServiceView {
    let state = &now.state;
    let started = state
        .history
        .reigns
        .iter()
        .any(|reign| reign.start.is_some());
    let released = |primary: &&Member| now.report(primary).is_some_and(|it| it.released);
    let released = state
        .primary()
        .filter(released)
        .map(|it| protection::released_by_hand(&it.name));
    let exposure = released.or_else(|| state.unprotected.as_ref().map(|it| it.reason.clone()));
    let nodes = match state.founded() {
        true => state.members.iter().map(|it| node(now, it)).collect(),
        false => now
            .config
            .members
            .iter()
            .map(|it| unfounded(now, &it.name))
            .collect(),
    };
    ServiceView {
        service: now.config.service.clone(),
        manager: me.clone(),
        coordinator: None,
        policy: state.policy,
        maintenance: state.maintenance.as_ref().map(|it| it.window.clone()),
        protection: match exposure {
            Some(_) => ProtectionState::Unprotected,
            None if started => ProtectionState::Protected,
            None => ProtectionState::Starting,
        },
        protection_reason: exposure,
        generation: state.generation,
        epoch: state.history.current().map(|reign| reign.epoch),
        primary: state.primary().map(|primary| primary.name.clone()),
        operation: state.operation.as_ref().map(|running| OperationView {
            id: running.id,
            description: running.task.to_string(),
            step: progress::activity(now).unwrap_or_default(),
        }),
        alarms: Vec::new(),
        nodes,
        stale: None,
        connectors: Vec::new(),
    }
}

fn connectors(now: &Situation) -> Vec<ConnectorView> {
    let heard = &now.seen.connectors;
    let absent = (now.config.connectors.iter())
        .filter(|name| heard.iter().all(|report| report.name != **name))
        .map(|name| (name.clone(), None));
    let present = heard.iter().map(|it| (it.name.clone(), Some(it.clone())));
    let all = present
        .chain(absent)
        .map(|(name, report)| ConnectorView { name, report });
    let mut all: Vec<_> = all.collect();
    all.sort_by(|a, b| a.name.cmp(&b.name));
    all
}

fn alarms(now: &Situation, me: &NodeName, stale: bool) -> Vec<String> {
    let mut alarms = decide(now, me).alarms;
    let primary = now.state.primary().and_then(|it| now.report(it));
    if stale && now.seen.starved && primary.is_some_and(|it| it.server.semi_sync) {
        alarms.push("commits wait: too few logs follow the primary, and the managers have no majority; bring the others back, or see `help release commits`".into());
    }
    alarms.extend(skewed_clocks(now, me));
    alarms.extend(
        now.state
            .primary()
            .and_then(|primary| primary_alarm(now, primary)),
    );
    alarms
}

/// A report can be as old as the silence timeout.
fn skewed_clocks(now: &Situation, me: &NodeName) -> impl Iterator<Item = String> {
    let (ours, allowed) = (Timestamp::now(), MOST_SKEW + now.config.silence_timeout);
    now.seen.reports.iter().filter_map(move |(node, report)| {
        let skew = Duration::from_secs((report.clock.0.abs_diff(ours.0) + 500) / 1000);
        (skew > allowed).then(|| {
            let skew = humantime::format_duration(skew);
            format!("the clocks of {node} and {me} differ by {skew}, which falsifies latencies and times; set them right")
        })
    })
}

fn primary_alarm(now: &Situation, primary: &Member) -> Option<String> {
    let (name, state) = (&primary.name, primary.availability.state());
    let released = now.state.directive().grant.is_some();
    match (now.report(primary), state) {
        (None, _) if released => Some(format!(
            "the agent of the primary {name} does not answer, so nothing controls its server"
        )),
        (None, _) => Some(format!(
            "no commit completes while the agent of the primary {name} does not answer"
        )),
        (_, DatasourceState::Offline) => Some(format!(
            "the primary {name} is kept read-only; run `datasource {name} online` or `switch`"
        )),
        (_, DatasourceState::Shunned) => Some(format!(
            "the primary {name} is kept read-only; run `datasource {name} welcome` or `switch`"
        )),
        _ if now.state.operation.is_some() || health::death(now, primary).is_some() => None,
        _ => candidate::plan_failover(now, primary, None, false)
            .err()
            .map(|why| format!("if {name} failed, there would be no failover: {why}"))
            .or_else(|| backoff::check(now).err()),
    }
}

fn unfounded(now: &Situation, name: &NodeName) -> NodeView {
    let listed = now.config.member(name);
    let role = match listed.and_then(|it| it.database.as_ref()) {
        None => Role::Witness,
        Some(_) if *name == now.config.first_primary => Role::Primary,
        Some(_) => Role::Replica,
    };
    NodeView {
        name: name.clone(),
        role,
        state: DatasourceState::Offline,
        cause: None,
        archive: false,
        standby: false,
        since: Timestamp::now(),
        status: NodeStatus::Unknown,
        reasons: Vec::new(),
        manager_address: listed
            .map(|it| it.manager_address.clone())
            .unwrap_or_default(),
        manager_online: now.seen.managers.contains(name),
        agent: now.seen.reports.get(name).cloned(),
    }
}

fn node(now: &Situation, member: &Member) -> NodeView {
    let unfounded = unfounded(now, &member.name);
    let reasons = reasons(now, member);
    let whole = unfounded.manager_online && reasons.is_empty();
    NodeView {
        role: now.state.role(member),
        state: member.availability.state(),
        cause: member.availability.cause(),
        archive: member.archive,
        standby: member.standby,
        since: member.since,
        status: match member.availability {
            Availability::Shunned(_) => NodeStatus::Shunned,
            Availability::Failed { .. } => NodeStatus::Critical,
            Availability::Offline => NodeStatus::Warn,
            Availability::Online if whole && member.replicator_online => NodeStatus::Ok,
            Availability::Online => NodeStatus::Diminished,
        },
        reasons,
        ..unfounded
    }
}

fn reasons(now: &Situation, member: &Member) -> Vec<String> {
    let mut reasons: Vec<_> = member.obstacle.iter().cloned().collect();
    reasons.extend(health::reachable(now, member).err());
    let waits_for_operator = member.failed()
        || now.state.must_rejoin(member)
        || (member.shunned() && !member.shunned_manually());
    let left_alone = member.shunned_manually() || (member.shunned() && !now.config.auto_rejoin);
    if reasons.is_empty()
        && waits_for_operator
        && (now.state.policy != Policy::Automatic || left_alone)
        && now.state.operation.is_none()
    {
        reasons.push(format!(
            "it is reachable; run `datasource {} recover`",
            member.name
        ));
    }
    if !member.vote.counts() {
        let name = &member.name;
        reasons.push(format!("it has no vote, until `add {name}` or `rm {name}`"));
    }
    reasons.extend(errant::reason(now, member));
    reasons.extend(crate::decide::orders::hindrance(member));
    if let Some(report) = now.report(member) {
        reasons.extend(reported(now, member, report));
    }
    reasons.extend(crate::decide::rebuild::reason(now, member));
    reasons
}

fn reported(now: &Situation, member: &Member, report: &AgentReport) -> Vec<String> {
    let faults = [&report.log_fault, &report.apply_fault]
        .into_iter()
        .flatten();
    let disk = report.disk.iter().map(|disk| disk.text.clone());
    let mut reasons: Vec<_> = disk.chain(faults.map(|it| it.message.clone())).collect();
    if report.standing == Standing::Refilling {
        reasons.push(
            "its log lost records, and counts in no failover until it has been refilled".into(),
        );
    }
    reasons.extend(
        report
            .server
            .findings
            .iter()
            .map(|finding| format!("unfit to be the primary: {finding}")),
    );
    if report.server.state == ServerState::Online
        && report.server.writable
        && !now.state.is_primary(member)
    {
        reasons.push("read_only is OFF, although it is not the primary".into());
    }
    reasons
}
