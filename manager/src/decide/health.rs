//! What the observations say about one node.

use super::Situation;
use crate::state::{Member, State};
use scheelite_proto::{AgentReport, Policy, ReplicatorState, ServerState, Standing};

/// Proof that a node is out of action. An error reply or a slow one is none.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Death {
    ServerStopped,
    ServerHung,
    HostSilent,
}

impl Death {
    /// What `ls` shows after FAILED.
    pub fn cause(self, situation: &Situation, member: &Member) -> String {
        let name = situation.qualified(&member.name);
        match self {
            Self::ServerStopped => format!("DATASERVER '{name}' STOPPED"),
            Self::ServerHung => format!("DATASERVER '{name}' HUNG"),
            Self::HostSilent => format!("AGENT '{name}' SILENT"),
        }
    }

    pub fn sentence(self, member: &Member) -> String {
        match self {
            Self::ServerStopped => format!("the server of {} has stopped", member.name),
            Self::ServerHung => format!("the server of {} hangs", member.name),
            Self::HostSilent => format!(
                "a majority of managers no longer hear the agent of {}",
                member.name
            ),
        }
    }
}

pub fn death(situation: &Situation, member: &Member) -> Option<Death> {
    match situation.report(member) {
        Some(report) => match report.server.state {
            ServerState::Stopped => Some(Death::ServerStopped),
            ServerState::Hung => Some(Death::ServerHung),
            _ => None,
        },
        None => situation
            .seen
            .silent
            .contains(&member.name)
            .then_some(Death::HostSilent),
    }
}

/// Its agent is heard and admitted, and its server, if it has one, answers and holds a whole database.
pub fn reachable(situation: &Situation, member: &Member) -> Result<(), String> {
    super::provision::incomplete(situation, member)?;
    let report = situation
        .report(member)
        .ok_or("its agent does not answer")?;
    if report.standing == Standing::Unadmitted {
        return Err("its agent has not been admitted yet".into());
    }
    match (&report.server.state, &report.server.error) {
        (ServerState::Online, _) => Ok(()),
        _ if member.witness => Ok(()),
        (state, Some(error)) => Err(format!("its server is {state} ({error})")),
        (state, None) => Err(format!("its server is {state}")),
    }
}

/// Its replicator is meant to run and has met no error. It may be waiting for a primary.
pub fn replicator_willing(situation: &Situation, member: &Member) -> Result<(), String> {
    if !member.replicator_online {
        return Err(format!(
            "its replicator is offline; run `replicator {} online`",
            member.name
        ));
    }
    match situation.report(member).and_then(|report| report.fault()) {
        Some(fault) => Err(format!("its replicator has stopped: {}", fault.message)),
        None => Ok(()),
    }
}

/// It is reachable, and its replicator is willing.
pub fn able(situation: &Situation, member: &Member) -> Result<(), String> {
    reachable(situation, member)?;
    replicator_willing(situation, member)
}

/// It is reachable, and its replicator is at work.
pub fn replicating(situation: &Situation, member: &Member) -> Result<(), String> {
    able(situation, member)?;
    match situation.report(member).map(|report| report.replicator) {
        Some(ReplicatorState::Online) => Ok(()),
        _ => Err("its replicator is still connecting".into()),
    }
}

pub fn rejoined(situation: &Situation, member: &Member) -> Result<(), String> {
    match situation.state.must_rejoin(member) {
        true => Err("it is a former primary that has not rejoined".into()),
        false => Ok(()),
    }
}

pub fn has_whole_log(situation: &Situation, member: &Member) -> bool {
    (situation.report(member)).is_some_and(|report| report.standing == Standing::Whole)
}

/// An operator has set `read_only` on this primary, which the managers had opened.
pub fn closed_by_hand(situation: &Situation, member: &Member) -> bool {
    let closed = |report: &AgentReport| report.server.opened && !report.server.writable;
    situation.state.is_primary(member)
        && situation.state.policy == Policy::Maintenance
        && situation.report(member).is_some_and(closed)
}

/// There is a primary whose log can be followed.
pub fn log_is_served(situation: &Situation) -> bool {
    let state = &situation.state;
    let serves = |primary| able(situation, primary).is_ok();
    state.reign().is_some() && state.primary().is_some_and(serves)
}

/// The primary that sent this report is extracting, and a majority of logs receive it.
pub fn commits_can_flow(state: &State, report: &AgentReport) -> bool {
    let followers = report.followers.iter().filter(|node| state.votes(node));
    report.replicator == ReplicatorState::Online && followers.count() + 1 >= state.majority()
}
