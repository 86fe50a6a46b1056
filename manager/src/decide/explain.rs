//! Commands that say what would happen, and change nothing.

use super::command::{self, Plan, Planned};
use super::{Situation, candidate, decide, health, primary, progress, seal};
use crate::state::{Action, Member, Task};
use scheelite_proto::{NodeName, Policy, Seqno, ServerState};

/// Keeps a command's refusals, and turns what it would do into its answer.
pub fn rehearse(situation: &Situation, plan: Plan) -> Plan {
    let Some(Action::Begin(Task::Promotion(promotion))) = plan.change.map(|it| it.action) else {
        return say([plan.done]);
    };
    let task = Task::Promotion(promotion.clone());
    let mut lines = vec![format!("DRY RUN: this would begin a {task}")];
    lines.extend(plan.question.map(|it| format!("It would warn: {it}")));
    lines.extend(candidates(situation));
    say(lines)
}

pub fn explain(situation: &Situation, me: &NodeName) -> Planned {
    let (state, primary) = (&situation.state, command::current_primary(situation)?);
    let name = &primary.name;
    let mut lines = Vec::new();
    if let Some((running, activity)) = state.operation.as_ref().zip(progress::activity(situation)) {
        let (id, task) = (running.id, &running.task);
        lines.push(format!("Operation {id} is running: {task}, {activity}"));
    }
    let alarms = decide(situation, me).alarms;
    lines.extend(alarms.iter().map(|alarm| format!("ALARM: {alarm}")));
    if !state.appointing() && primary::fault(situation, primary).is_none() {
        let plan = candidate::plan_failover(situation, primary, None, false);
        let outcome = primary::replace(&server_lost(situation, primary), primary).map_or_else(
            |why| format!("there would be no failover: {why}"),
            |promotion| format!("the managers would promote {} at once", promotion.to),
        );
        lines.push(format!("If the server of {name} died now, {outcome}"));
        if let Some(promotion) = plan.ok().filter(|_| state.policy != Policy::Automatic) {
            lines.push(format!("`failover` would choose {}", promotion.to));
        }
        lines.push(format!(
            "If its whole host were lost, {}",
            host_lost(situation, primary)
        ));
    }
    lines.extend(candidates(situation));
    Ok(say(lines))
}

fn server_lost(situation: &Situation, primary: &Member) -> Situation {
    let mut seen = (*situation.seen).clone();
    if let Some(report) = seen.reports.get_mut(&primary.name) {
        report.server.state = ServerState::Stopped;
    }
    Situation {
        seen: seen.into(),
        ..situation.clone()
    }
}

fn host_lost(situation: &Situation, primary: &Member) -> String {
    let mut seen = (*situation.seen).clone();
    seen.reports.remove(&primary.name);
    seen.managers.remove(&primary.name);
    seen.managers.retain(|node| situation.state.votes(node));
    let (left, needed) = (seen.managers.len(), situation.state.majority());
    if left < needed {
        return format!(
            "there would be no failover: it takes {needed} managers, and {left} would be left"
        );
    }
    let seen = seen.into();
    let without = Situation {
        seen,
        ..situation.clone()
    };
    let lease = situation
        .state
        .leased()
        .then(|| seal::lease_wait(&situation.config));
    let silence =
        humantime::format_duration(situation.config.silence_timeout + lease.unwrap_or_default());
    primary::replace(&without, primary).map_or_else(
        |why| format!("there would be no failover: {why}"),
        |promotion| format!("they would promote {} after {silence}", promotion.to),
    )
}

fn candidates(situation: &Situation) -> impl Iterator<Item = String> {
    situation.state.replicas().map(|member| {
        let name = &member.name;
        let willing = || health::replicator_willing(situation, member);
        match candidate::fit(situation, member).and_then(|()| willing()) {
            Err(why) => format!("  {name} cannot be promoted: {why}"),
            Ok(()) => format!(
                "  {name} can be promoted: {}precedence {}, applied through seqno {}",
                if member.standby { "a standby, " } else { "" },
                candidate::precedence(situation, member),
                Seqno::signed(situation.applied(name)),
            ),
        }
    })
}

fn say(lines: impl Into<Vec<String>>) -> Plan {
    Plan::nothing_to_do(lines.into().join("\n"))
}
