//! Whether a node's database may be replaced with a copy, and of whose.

use super::command::{self, Plan, Planned, refuse, refuse_for_now};
use super::{Situation, Verdict, candidate, errant, health};
use crate::state::{Action, Availability, CopyEntry, Member, Proposal, Provisioning, Stage, Task};
use scheelite_proto::{DatasourceAction, NodeName, Policy, Provision, Standing};

const MOST_THREADS: u64 = 128;

pub fn provision(situation: &Situation, order: &Provision) -> Planned {
    let (target, node) = (command::member(situation, &order.node)?, &order.node);
    let named = order
        .source
        .as_ref()
        .map(|it| command::member(situation, it));
    let named = named.transpose()?;
    if target.witness {
        return Err(refuse(format!("{node} is a witness and has no database")));
    }
    if situation.state.is_primary(target) {
        return Err(refuse(format!(
            "{node} is the primary, whose data is never replaced; `switch` or `failover` first"
        )));
    }
    if order.source.as_ref() == Some(node) {
        return Err(refuse(format!(
            "{node} cannot be copied from itself; name another source"
        )));
    }
    if order.threads > MOST_THREADS {
        return Err(refuse(format!(
            "a copy takes at most {MOST_THREADS} threads"
        )));
    }
    command::idle(situation)?;
    let source = choose_source(situation, target, named)
        .map_err(|why| refuse_for_now(format!("cannot provision {node}: {why}")))?;
    let text = format!("provisioning {node} from {}", source.name);
    Ok(Plan {
        question: Some(warning(situation, target, source)),
        ..Plan::operation(begin(order, source, false).saying(text))
    })
}

fn begin(order: &Provision, source: &Member, automatic: bool) -> Action {
    Action::Begin(Task::Provision(Provisioning {
        node: order.node.clone(),
        source: source.name.clone(),
        method: order.method,
        threads: order.threads,
        automatic,
        stage: Stage::Check,
    }))
}

fn warning(situation: &Situation, target: &Member, source: &Member) -> String {
    let (node, source) = (&target.name, &source.name);
    let mut warning = format!(
        "This erases the database of {node}, accounts included, and replaces it with a copy of {source}. \
         {node} is shunned until the copy is complete."
    );
    if target.led.is_some() {
        warning += " As a former primary it may hold transactions that no other node has; they are saved if its binlog can be read.";
    }
    if errant::reason(situation, target).is_some() {
        warning += " The writes that were made directly on it are lost.";
    }
    let mut others = situation.state.replicas().filter(|it| it.name != *node);
    if !others.any(|other| candidate::fit(situation, other).is_ok()) {
        warning += " Meanwhile no replica can be promoted.";
    }
    warning
}

/// A replica if one is fit, so that the primary is spared the reading.
fn choose_source<'a>(
    situation: &'a Situation,
    target: &Member,
    named: Option<&'a Member>,
) -> Result<&'a Member, String> {
    let report = situation
        .report(target)
        .ok_or("its agent does not answer")?;
    if report.standing == Standing::Unadmitted {
        return Err("its agent has not been admitted yet".into());
    }
    let primary = situation
        .state
        .primary()
        .filter(|_| situation.state.reign().is_some());
    let primary = primary.ok_or("the service has no primary")?;
    let in_step = |member: &&Member| {
        member.name != target.name
            && member.availability == Availability::Online
            && fit_source(situation, member)
                .and(health::replicating(situation, member))
                .is_ok()
    };
    let applied = |member: &&Member| situation.applied(&member.name);
    let replica = || {
        situation
            .state
            .replicas()
            .filter(in_step)
            .max_by_key(applied)
    };
    let source = named.or_else(replica).unwrap_or(primary);
    let unfit = |why| format!("{} cannot be its source: {why}", source.name);
    fit_source(situation, source)
        .map(|()| source)
        .map_err(unfit)
}

fn fit_source(situation: &Situation, member: &Member) -> Result<(), String> {
    if member.witness {
        return Err("it is a witness".into());
    }
    health::rejoined(situation, member)?;
    if errant::reason(situation, member).is_some() && !situation.state.is_primary(member) {
        return Err("it holds writes that were made directly on it".into());
    }
    if member.shunned() && !member.replicator_online {
        return Err("it is shunned and offline, as while a backup is loaded into it".into());
    }
    health::reachable(situation, member)?;
    if situation.report(member).is_some_and(|it| it.unmatched) {
        return Err(scheelite_proto::Unfit::Unmatched.to_string());
    }
    match situation
        .report(member)
        .and_then(|it| it.apply_fault.as_ref())
    {
        Some(fault) => Err(format!("its applier has stopped: {}", fault.message)),
        None => Ok(()),
    }
}

/// What keeps a node whose copy is not complete out of every use.
pub fn incomplete(situation: &Situation, member: &Member) -> Result<(), String> {
    let node = &member.name;
    match situation.state.copying(member).map(|it| it.operation) {
        None => Ok(()),
        Some(Some(_)) => Err("its database is being replaced with a copy".into()),
        Some(None) => Err(format!(
            "its database is a copy that was cut short; run `datasource {node} provision` again, or \
             restore a backup and run `set force true; datasource {node} recover`"
        )),
    }
}

pub fn cancel(situation: &Situation) -> Plan {
    let Some(running) = situation.state.provisioning() else {
        return Plan::nothing_to_do("no node is being provisioned".into());
    };
    let text = format!(
        "the provisioning of {} was cancelled{}",
        running.node,
        aftermath(running)
    );
    Plan {
        change: Some(Action::Finish { success: false }.alarming(&text)),
        ..Plan::nothing_to_do(text)
    }
}

/// What an operation that ends now leaves behind.
pub fn aftermath(running: &Provisioning) -> String {
    let node = &running.node;
    match running.stage {
        Stage::Check => "; nothing was changed".into(),
        Stage::Copy => format!("; {node} stays shunned until it is provisioned again"),
        Stage::Rejoin => {
            format!("; the copy is complete, so `datasource {node} recover` can finish")
        }
    }
}

/// With force, the operator vouches for a database that was last known as an incomplete copy.
pub fn recover(situation: &Situation, node: &NodeName, force: bool) -> Planned {
    if !force || !command::member(situation, node)?.incomplete {
        return command::datasource(situation, node, DatasourceAction::Recover);
    }
    command::idle(situation)?;
    let text = format!("recovering {node} by force, after a copy that was cut short");
    Ok(Plan {
        question: Some(format!(
            "A copy to {node} was cut short. Go on only if you have since restored its whole database from a backup."
        )),
        ..Plan::operation(Action::Copy(CopyEntry::Replaced(node.clone())).alarming(text))
    })
}

/// `auto-provision`. After a failure it leaves the node to the operator.
pub fn mind(situation: &Situation, verdict: &mut Verdict) {
    let state = &situation.state;
    if !situation.config.auto_provision || state.policy != Policy::Automatic {
        return;
    }
    let left_to_us = |member: &&Member| !is_claimed(member);
    for member in situation.state.replicas().filter(left_to_us) {
        let (node, Some(why)) = (&member.name, member.beyond_repair()) else {
            continue;
        };
        if member.provision_failed {
            verdict.alarms.push(format!(
                "{node} {why}, and is not provisioned unasked after a failure; `events` says why it failed"
            ));
        } else if state.operation.is_none() && health::log_is_served(situation) {
            verdict.changes.extend(unasked(situation, member, why));
        }
    }
}

fn is_claimed(member: &Member) -> bool {
    member.shunned_manually() || member.orders.held
}

/// Checking can take minutes, in which an operator may have heard the alarm and stepped in.
pub fn may_still_erase(situation: &Situation, running: &Provisioning) -> Result<(), String> {
    let node = &running.node;
    match situation.state.member(node).filter(|_| running.automatic) {
        Some(member) if is_claimed(member) => Err(format!("an operator has taken {node} in hand")),
        Some(member) => errant::reason(situation, member).map_or(Ok(()), Err),
        None => Ok(()),
    }
}

fn unasked(situation: &Situation, member: &Member, why: &str) -> Option<Proposal> {
    // Such writes are saved nowhere.
    if errant::reason(situation, member).is_some() || health::reachable(situation, member).is_err()
    {
        return None;
    }
    let (node, source) = (
        member.name.clone(),
        choose_source(situation, member, None).ok()?,
    );
    let text = format!("{node} {why}; provisioning it from {}", source.name);
    let order = Provision {
        node,
        source: None,
        method: None,
        threads: 0,
    };
    Some(begin(&order, source, true).alarming(text))
}

/// How far the running copy has come.
pub fn progress(situation: &Situation) -> Option<String> {
    let node = &situation.state.provisioning()?.node;
    let progress = situation.seen.reports.get(node)?.copy.as_ref()?;
    Some(format!("{node} is {progress}"))
}
