//! What an operator's command means in a given situation.

use super::candidate::{self, Hindrance};
use super::{Situation, errant, health, primary, protection};
use crate::state::{Action, Availability, Member, Promotion, Proposal, Purpose, Shun, Step, Task};
use scheelite_proto::{
    DatasourceAction, Failure, FailureKind, NodeName, Policy, ReplicatorAction, list_names,
};

#[derive(Debug, Default)]
pub struct Plan {
    /// A warning that the operator must accept first.
    pub question: Option<String>,
    /// None if what was asked for already holds.
    pub change: Option<Proposal>,
    pub then: Then,
    /// The answer, unless an operation gives it.
    pub done: String,
    /// Lines to follow the answer.
    pub notes: Vec<String>,
}

/// What to wait for before answering.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Then {
    #[default]
    Nothing,
    Operation,
    ReplicatorOnline(NodeName),
    ReplicatorOffline(NodeName),
    PrimaryWritable(bool),
    /// The connectors have heard of a drain and, if it has a limit, have no connection left.
    Drained(NodeName, Option<std::time::Duration>),
    /// The failover that AUTOMATIC begins, if it can.
    Failover,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Objection {
    Final(Failure),
    /// It may be gone in a moment: a replicator is connecting, or an operation is ending.
    ForNow(Failure),
}

pub type Planned = Result<Plan, Objection>;

pub(super) fn refuse(message: impl Into<String>) -> Objection {
    Objection::Final(FailureKind::Refused.because(message))
}

impl Plan {
    pub(super) fn nothing_to_do(done: String) -> Self {
        Self {
            done,
            ..Self::default()
        }
    }

    pub(super) fn operation(begin: Proposal) -> Self {
        Self {
            change: Some(begin),
            then: Then::Operation,
            ..Self::default()
        }
    }
}

pub fn member<'a>(situation: &'a Situation, name: &NodeName) -> Result<&'a Member, Objection> {
    let (state, config) = (&situation.state, &situation.config);
    let members = match state.member(name) {
        Some(member) => return Ok(member),
        None if state.founded() => list_names(state.members.iter().map(|it| &it.name)),
        None if config.member(name).is_some() => return Err(not_started()),
        None => list_names(config.members.iter().map(|it| &it.name)),
    };
    let message = format!(
        "{name} is not a member of '{}'; the members are {members}",
        config.service
    );
    Err(Objection::Final(FailureKind::UnknownHost.because(message)))
}

pub fn current_primary(situation: &Situation) -> Result<&Member, Objection> {
    situation.state.primary().ok_or_else(not_started)
}

fn not_started() -> Objection {
    Objection::ForNow(
        FailureKind::Refused
            .because("the service has not started yet; `ls` says what it waits for"),
    )
}

pub fn idle(situation: &Situation) -> Result<(), Objection> {
    let Some(running) = &situation.state.operation else {
        return Ok(());
    };
    let message = format!(
        "operation {} ({}) is running; watch it with `wait operation`",
        running.id, running.task
    );
    Err(Objection::ForNow(FailureKind::Busy.because(message)))
}

/// The nodes of a promotion are not to be changed under it.
pub fn not_in_promotion(situation: &Situation, member: &Member) -> Result<(), Objection> {
    match situation.state.promotion() {
        Some(promotion) if [&promotion.from, &promotion.to].contains(&&member.name) => {
            idle(situation)
        }
        _ => Ok(()),
    }
}

pub fn replicator(situation: &Situation, node: &NodeName, action: ReplicatorAction) -> Planned {
    let member = member(situation, node)?;
    let faulted = situation
        .report(member)
        .is_some_and(|report| report.fault().is_some());
    let (online, restart, verb) = match action {
        ReplicatorAction::Online => (true, faulted, "put online"),
        ReplicatorAction::Offline => (false, false, "taken offline"),
        ReplicatorAction::Restart => (true, true, "restarted"),
    };
    if !online {
        not_in_promotion(situation, member)?;
    }
    let change = Action::SetReplicator {
        node: node.clone(),
        online,
        restart,
    };
    let done = format!(
        "Replicator '{node}' is now {}",
        if online { "ONLINE" } else { "OFFLINE" }
    );
    Ok(Plan {
        question: (!online && protection::would_stall(situation, member)).then(|| format!(
            "With durability=strict, no commit will complete until the replicator of {node} is online again."
        )),
        change: (restart || member.replicator_online != online)
            .then(|| change.saying(format!("the replicator of {node} is {verb}"))),
        then: if online {
            Then::ReplicatorOnline(node.clone())
        } else {
            Then::ReplicatorOffline(node.clone())
        },
        done: done
            + if online {
                ""
            } else {
                undone_by_policy(situation, member)
            },
        notes: Vec::new(),
    })
}

fn undone_by_policy(situation: &Situation, member: &Member) -> &'static str {
    if situation.state.policy == Policy::Automatic && !member.shunned() {
        "\nThe policy is AUTOMATIC, which puts it online again; `set policy maintenance` first to keep it so"
    } else {
        ""
    }
}

pub fn datasource(situation: &Situation, node: &NodeName, action: DatasourceAction) -> Planned {
    use Availability::{Failed, Offline, Online, Shunned};
    let member = member(situation, node)?;
    let (state, current) = (&situation.state, &member.availability);
    let wanted = match (action, current) {
        (DatasourceAction::Recover, _) => return recover(situation, Some(member)),
        (DatasourceAction::Welcome, _) if state.must_rejoin(member) => {
            return recover(situation, Some(member));
        }
        (DatasourceAction::Online, Failed { .. } | Shunned(_)) => {
            let command = if member.shunned_manually() {
                "welcome"
            } else {
                "recover"
            };
            return Err(refuse(format!(
                "{node} is {}; run `datasource {node} {command}`",
                current.state()
            )));
        }
        (DatasourceAction::Offline | DatasourceAction::Fail, Shunned(Shun::Draining { .. })) => {
            Shunned(Shun::Manually)
        }
        // It serves no clients already, and its state says more than the new one would.
        (DatasourceAction::Offline, Failed { .. } | Shunned(_))
        | (DatasourceAction::Fail, Shunned(_)) => current.clone(),
        (DatasourceAction::Online | DatasourceAction::Welcome, _) => Online,
        (DatasourceAction::Offline, _) => Offline,
        (DatasourceAction::Shun, _) => Shunned(Shun::Manually),
        (DatasourceAction::Fail, _) => Failed {
            cause: "MANUALLY-FAILED".into(),
            by_operator: true,
        },
    };
    let ends_drain = matches!(current, Shunned(Shun::Draining { .. }))
        && matches!(action, DatasourceAction::Offline | DatasourceAction::Fail);
    let done = match &wanted {
        _ if ends_drain => format!("DataSource '{node}' stays SHUNNED, and its drain is ended"),
        Offline => format!(
            "DataSource '{node}' is now OFFLINE{}",
            undone_by_policy(situation, member)
        ),
        Online => match health::replicator_willing(situation, member) {
            Ok(()) => format!("DataSource '{node}' is now ONLINE"),
            Err(why) => format!("DataSource '{node}' is now ONLINE\nBut {why}"),
        },
        Failed { .. } if action == DatasourceAction::Fail && !state.is_primary(member) => {
            format!(
                "DataSource '{node}' set to FAILED{}",
                undone_by_policy(situation, member)
            )
        }
        _ if wanted == *current && action != DatasourceAction::Shun => format!(
            "DataSource '{node}' stays {}, and serves no clients",
            wanted.state()
        ),
        _ => format!("DataSource '{node}' set to {}", wanted.state()),
    };
    if wanted == *current && wanted == Online && health::closed_by_hand(situation, member) {
        return Err(refuse(format!(
            "read_only was set on {node} by hand; `datasource {node} recover` opens it"
        )));
    }
    if wanted == *current {
        return Ok(Plan::nothing_to_do(done));
    }
    not_in_promotion(situation, member)?;
    if wanted == Online {
        let not_yet = |why| {
            Objection::ForNow(
                FailureKind::Refused.because(format!("{node} cannot serve clients: {why}")),
            )
        };
        health::reachable(situation, member).map_err(not_yet)?;
    }
    let is_primary = state.is_primary(member);
    let fails_over =
        is_primary && action == DatasourceAction::Fail && state.policy == Policy::Automatic;
    let question = match &wanted {
        _ if fails_over => Some(format!(
            "{node} is the primary. Failing it starts a failover."
        )),
        Failed { .. } if is_primary => Some(format!(
            "{node} is the primary. Failing it stops writes until a failover or `recover`."
        )),
        Failed { .. } => Some(format!(
            "This marks {node} as FAILED, and it will serve no clients."
        )),
        Offline | Shunned(_) if is_primary => Some(format!(
            "{node} is the primary. This makes it read-only, and no node will take writes."
        )),
        _ => None,
    };
    let text = match ends_drain {
        true => format!("the datasource {node} stays SHUNNED, and its drain is ended"),
        false => format!("the datasource {node} is set to {}", wanted.state()),
    };
    Ok(Plan {
        question,
        then: match is_primary {
            true if fails_over => Then::Failover,
            true => Then::PrimaryWritable(wanted == Online),
            false => Then::Nothing,
        },
        change: Some(
            Action::SetAvailability {
                node: node.clone(),
                availability: wanted,
            }
            .saying(text),
        ),
        done,
        notes: Vec::new(),
    })
}

/// Of one node, or of every node that is out of service.
pub fn recover(situation: &Situation, only: Option<&Member>) -> Planned {
    current_primary(situation)?;
    idle(situation)?;
    let state = &situation.state;
    let ailing = |member: &&Member| {
        member.availability != Availability::Online
            || health::closed_by_hand(situation, member)
            || health::reachable(situation, member)
                .and(health::replicator_willing(situation, member))
                .is_err()
    };
    let mut members: Vec<_> = only.map_or_else(
        || {
            let wanted = |member: &&Member| !super::orders::is_set_aside(member);
            state.members.iter().filter(ailing).filter(wanted).collect()
        },
        |member| vec![member],
    );
    // The others need the primary's log.
    members.sort_by_key(|member| !state.is_primary(member));
    let nodes: Vec<_> = members
        .into_iter()
        .map(|member| member.name.clone())
        .collect();
    let plan = if nodes.is_empty() {
        Plan::nothing_to_do(recovered_all(situation, 0))
    } else {
        let text = format!("recovering {}", list_names(&nodes));
        let recovery = Task::Recovery {
            nodes,
            whole_service: only.is_none(),
            automatic: false,
        };
        Plan::operation(Action::Begin(recovery).saying(text))
    };
    let notes = errant::notes(situation, only.map(|member| &member.name));
    Ok(Plan { notes, ..plan })
}

pub fn recovered_all(situation: &Situation, count: usize) -> String {
    format!(
        "RECOVERED {count} DATA SOURCES IN SERVICE '{}'",
        situation.config.service
    )
}

pub fn switch(situation: &Situation, target: Option<&NodeName>) -> Planned {
    let wanted = target.map(|node| member(situation, node)).transpose()?;
    let primary = current_primary(situation)?;
    idle(situation)?;
    if target == Some(&primary.name) {
        return already_primary(situation, primary);
    }
    let promotion = candidate::plan_switch(situation, primary, wanted)
        .map_err(|why| hindered("switch", &why))?;
    let text = format!("SELECTED SLAVE: {}", situation.qualified(&promotion.to));
    Ok(Plan::operation(
        Action::Begin(Task::Promotion(promotion)).saying(text),
    ))
}

pub fn failover(situation: &Situation, target: Option<&NodeName>, force: bool) -> Planned {
    let wanted = target.map(|node| member(situation, node)).transpose()?;
    let (primary, state) = (current_primary(situation)?, &situation.state);
    let name = &primary.name;
    // A candidate that is slow to apply the log can be passed over by naming another.
    let applying = state
        .promotion()
        .is_some_and(|promotion| promotion.step == Step::Apply);
    if state.appointing() && !(applying && target.is_some_and(|target| target != name)) {
        idle(situation)?;
    }
    if target == Some(name) && force && state.reign().is_none() {
        return reinstate_by_force(situation, primary);
    }
    if target == Some(name) {
        return already_primary(situation, primary);
    }
    let down =
        primary.failed() || state.reign().is_none() || primary::fault(situation, primary).is_some();
    if !down && !force {
        let message = format!("the primary {name} has not failed; `switch` replaces a healthy one");
        return Err(Objection::ForNow(FailureKind::Refused.because(message)));
    }
    let promotion = candidate::plan_failover(situation, primary, wanted, force)
        .map_err(|why| hindered("fail over", &why))?;
    let question = if force && state.unprotected.is_some() {
        Some(format!(
            "The service is UNPROTECTED, so nothing fences {name}. Commits that it acknowledged may be lost, \
             and if its server is still running there may be two writers."
        ))
    } else {
        (!down).then(|| {
            format!("The primary {name} has not failed. Its clients will be disconnected.")
        })
    };
    let text = format!(
        "SELECTED SLAVE: {}{}",
        situation.qualified(&promotion.to),
        if force { " (forced)" } else { "" }
    );
    Ok(Plan {
        question,
        ..Plan::operation(Action::Begin(Task::Promotion(promotion)).alarming(text))
    })
}

/// For a primary whose log cannot be copied to the others, because it begins after theirs end.
fn reinstate_by_force(situation: &Situation, primary: &Member) -> Planned {
    let name = &primary.name;
    let unfit = |why| Hindrance::Unfit(name.clone(), why);
    (health::reachable(situation, primary).map_err(unfit))
        .and(candidate::enough_logs(situation))
        .map_err(|why| hindered("fail over", &why))?;
    let promotion = Promotion {
        force: true,
        ..Promotion::new(Purpose::Reinstate, name, name)
    };
    let text = format!("appointing {name} again (forced)");
    Ok(Plan::operation(
        Action::Begin(Task::Promotion(promotion)).alarming(text),
    ))
}

fn already_primary(situation: &Situation, primary: &Member) -> Planned {
    let name = &primary.name;
    if primary.failed() || health::death(situation, primary).is_some() {
        return Err(refuse(format!(
            "{name} is the primary already, and has failed; repair it and run `recover`, or name another node"
        )));
    }
    Ok(Plan::nothing_to_do(format!(
        "'{}' is already the master",
        situation.qualified(name)
    )))
}

fn hindered(verb: &str, why: &Hindrance) -> Objection {
    Objection::ForNow(FailureKind::Refused.because(format!("cannot {verb}: {why}")))
}
