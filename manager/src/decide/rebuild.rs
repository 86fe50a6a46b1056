//! When a log is rebuilt, and whose.

use super::command::{self, Objection, Plan, Planned, refuse_for_now};
use super::sources::{self, Holdings, Stock, Want};
use super::{Situation, Verdict, disks, health};
use crate::state::{Action, Member, Task};
use scheelite_proto::{NodeName, Policy, Seqno, Shortage, list_names};

pub fn shortage(situation: &Situation, member: &Member) -> Option<Shortage> {
    situation.fresh_report(member)?.shortage
}

/// AUTOMATIC tries once, and again when an agent answers that did not then.
pub fn mind(situation: &Situation, verdict: &mut Verdict) {
    let (state, free) = (&situation.state, situation.free_to_repair());
    if state.policy != Policy::Automatic || !free || !health::log_is_served(situation) {
        return;
    }
    let is_due = |member: &&Member| {
        let hopeless = member.stranded.as_ref().is_some_and(|stranded| {
            let mut heard = (state.members.iter()).filter(|it| situation.report(it).is_some());
            heard.all(|it| stranded.asked.contains(&it.name))
        });
        shortage(situation, member).is_some()
            && member.replicator_online
            && !hopeless
            && health::reachable(situation, member).is_ok()
            && disks::failure(situation, member).is_none()
    };
    let due = state.members.iter().filter(is_due);
    let nodes: Vec<_> = due.map(|member| member.name.clone()).collect();
    if !nodes.is_empty() {
        let text = format!(
            "records that {} must have are gone from a log; looking for them elsewhere",
            list_names(&nodes)
        );
        let task = Task::Rebuild {
            nodes,
            dir: None,
            automatic: true,
        };
        verdict.changes.push(Action::Begin(task).alarming(text));
    }
}

/// What to tell the operator about a replicator that has stopped for want of records.
pub fn reason(situation: &Situation, member: &Member) -> Option<String> {
    situation.report(member)?.shortage?;
    Some(match &member.stranded {
        Some(stranded) => stranded.why.clone(),
        None => "`rebuild thl` looks for the missing records in other logs and in binlogs".into(),
    })
}

pub fn want(situation: &Situation, holdings: &Holdings, node: &NodeName) -> Option<Want> {
    let (state, own) = (&situation.state, holdings.get(node)?);
    let report = situation.seen.reports.get(node)?;
    let refused = report.shortage == Some(Shortage::Upstream);
    sources::want(holdings.get(&state.primary()?.name)?, own, refused)
}

pub fn stock<'a>(
    situation: &'a Situation,
    holdings: &Holdings,
    node: &NodeName,
    dir: Option<&'a str>,
) -> Stock<'a> {
    let (state, mut logs) = (&situation.state, holdings.clone());
    logs.remove(node);
    if let Some(primary) = state.primary() {
        logs.remove(&primary.name);
    }
    let heard = (state.members.iter()).filter(|it| situation.report(it).is_some());
    Stock {
        history: &state.history,
        logs,
        hosts: heard.map(|member| member.name.clone()).collect(),
        dir,
    }
}

/// Why a repair must not put its replicator online: that could take it past a point in time.
pub fn held(member: &Member) -> Option<&'static str> {
    match member.replicator_online {
        false if member.orders.reached => Some("is at the stop that it was given"),
        false if member.shunned() => Some("is shunned and offline"),
        _ => None,
    }
}

/// The nodes that `rebuild thl` would serve, the furthest behind first, and a line on each other that
/// it cannot.
pub fn needy(situation: &Situation, holdings: &Holdings) -> (Vec<(NodeName, Want)>, Vec<String>) {
    let (state, mut needy, mut notes) = (&situation.state, Vec::new(), Vec::new());
    for member in state.members.iter().filter(|it| !state.is_primary(it)) {
        let name = &member.name;
        match (want(situation, holdings, name), held(member)) {
            (Some(_), Some(why)) => notes.push(format!(
                "{name} lacks records, but {why}; it is served once its replicator is online"
            )),
            (Some(want), None) => needy.push((name.clone(), want)),
            (None, _) if holdings.contains_key(name) => {}
            (None, _) => notes.push(format!("{name} does not tell its position; see `ls`")),
        }
    }
    needy.sort_by_key(|(_, want)| want.first());
    (needy, notes)
}

pub fn ensure_possible(situation: &Situation, dir: Option<&str>) -> Result<(), Objection> {
    if let Some(dir) = dir.filter(|dir| !dir.starts_with('/')) {
        return Err(command::refuse(format!(
            "{dir} is not an absolute path; name the folder as the host that has it does"
        )));
    }
    let primary = command::current_primary(situation)?;
    health::replicating(situation, primary).map_err(|why| {
        let message = format!("the primary {} serves no log: {why}", primary.name);
        refuse_for_now(message)
    })
}

pub fn lowest_position(needy: &[(NodeName, Want)]) -> String {
    match needy.first() {
        None => "No replica lacks records that the primary's log cannot give it".into(),
        Some((node, want)) => format!(
            "The lowest position is seqno {}, on {node}",
            Seqno::signed(want.first().previous())
        ),
    }
}

pub fn begin(situation: &Situation, holdings: &Holdings, dir: Option<&str>) -> Planned {
    ensure_possible(situation, dir)?;
    command::idle(situation)?;
    let (needy, notes) = needy(situation, holdings);
    let text = lowest_position(&needy);
    let plan = if needy.is_empty() {
        Plan::nothing_to_do(text)
    } else {
        let task = Task::Rebuild {
            nodes: needy.into_iter().map(|(node, _)| node).collect(),
            dir: dir.map(str::to_owned),
            automatic: false,
        };
        Plan::operation(Action::Begin(task).saying(text))
    };
    Ok(Plan { notes, ..plan })
}

/// How far the nodes of a running rebuild have come.
pub fn progress(situation: &Situation) -> Option<String> {
    let Task::Rebuild { nodes, .. } = &situation.state.operation.as_ref()?.task else {
        return None;
    };
    let end = situation.report(situation.state.primary()?)?.stored_seqno();
    let line = |node| {
        let report = situation.seen.reports.get(node)?;
        let [stored, applied, end] =
            [report.stored_seqno(), report.applied_seqno(), end].map(Seqno::signed);
        Some(format!(
            "{node} has stored seqno {stored} and applied {applied}, of {end}"
        ))
    };
    let lines = nodes.iter().filter_map(line);
    lines.reduce(|all, next| format!("{all}; {next}"))
}
