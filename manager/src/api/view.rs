//! The service as `ls` shows it.

use crate::decide::{Situation, backoff, candidate, decide, errant, health, progress};
use crate::raft::Leadership;
use crate::state::{Availability, Member};
use scheelite_proto::{
    AgentReport, DatasourceState, NodeName, NodeStatus, NodeView, OperationView, Policy,
    ProtectionState, Role, ServerState, ServiceView, Standing, Timestamp,
};

pub fn service(
    now: &Situation,
    me: &NodeName,
    leadership: &Leadership,
    stale: Option<String>,
) -> ServiceView {
    let state = &now.state;
    let coordinator = match leadership {
        Leadership::Leading { .. } => Some(me.clone()),
        Leadership::Following(leader) => Some(leader.clone()),
        Leadership::Unknown => None,
    };
    let started = state
        .history
        .reigns
        .iter()
        .any(|reign| reign.start.is_some());
    ServiceView {
        service: now.config.service.clone(),
        manager: me.clone(),
        coordinator: coordinator.filter(|_| stale.is_none()),
        policy: state.policy,
        maintenance: state.maintenance.as_ref().map(|it| it.window.clone()),
        protection: match state.unprotected {
            Some(_) => ProtectionState::Unprotected,
            None if started => ProtectionState::Protected,
            None => ProtectionState::Starting,
        },
        protection_reason: state.unprotected.as_ref().map(|it| it.reason.clone()),
        generation: state.generation,
        epoch: state.history.current().map(|reign| reign.epoch),
        primary: state.primary().map(|primary| primary.name.clone()),
        operation: state.operation.as_ref().map(|running| OperationView {
            id: running.id,
            description: running.task.to_string(),
            step: progress::activity(now).unwrap_or_default(),
        }),
        alarms: alarms(now, me, stale.is_some()),
        nodes: now
            .config
            .members
            .iter()
            .map(|member| node(now, member))
            .collect(),
        stale,
    }
}

fn alarms(now: &Situation, me: &NodeName, stale: bool) -> Vec<String> {
    let mut alarms = decide(now, me).alarms;
    if stale && now.seen.starved {
        alarms.push("commits wait: too few logs follow the primary, and only a majority of managers can release them".into());
    }
    alarms.extend(
        now.state
            .primary()
            .and_then(|primary| primary_alarm(now, primary)),
    );
    alarms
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

fn node(now: &Situation, configured: &scheelite_config::Member) -> NodeView {
    let name = &configured.name;
    let role = match &configured.database {
        None => Role::Witness,
        Some(_) if *name == now.config.first_primary => Role::Primary,
        Some(_) => Role::Replica,
    };
    let unfounded = NodeView {
        name: name.clone(),
        role,
        state: DatasourceState::Offline,
        cause: None,
        archive: false,
        standby: false,
        since: Timestamp::now(),
        status: NodeStatus::Unknown,
        reasons: Vec::new(),
        manager_address: configured.manager_address.clone(),
        manager_online: now.seen.managers.contains(name),
        agent: now.seen.reports.get(name).cloned(),
    };
    let Some(member) = now.state.member(name) else {
        return unfounded;
    };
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
    reasons.extend(errant::reason(now, member));
    if let Some(report) = now.report(member) {
        reasons.extend(reported(now, member, report));
    }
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
