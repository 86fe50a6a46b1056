//! What the agent tells the managers.

use crate::agent::Agent;
use crate::extract::numbering;
use crate::protocol::stance::{LogJob, ServerDuty, Stance};
use crate::stage::Phase;
use crate::trouble::Result;
use scheelite_proto::{AgentReport, Fault, ReplicatorState, Seqno, Standing, Timestamp};
use std::convert::Infallible;
use std::time::Duration;

/// Progress changes all the time under load, so it is sent only this often. It is also the sign of life.
const INTERVAL: Duration = Duration::from_millis(200);

/// Reports regularly, and at once when anything but progress changes.
pub async fn stream<Sent: Future<Output = Result<()>>>(
    agent: &Agent,
    send: impl Fn(AgentReport) -> Sent,
) -> Result<Infallible> {
    let no_server = tokio::sync::watch::Sender::default();
    let mut facts = agent
        .server
        .as_ref()
        .map_or(&no_server, |server| &server.facts)
        .subscribe();
    let (mut log, mut apply) = (
        agent.log_stage.state.subscribe(),
        agent.apply_stage.state.subscribe(),
    );
    let mut stopping = agent.stopping.subscribe();
    loop {
        send(snapshot(agent)).await?;
        tokio::select! {
            changed = facts.changed() => changed?,
            changed = log.changed() => changed?,
            changed = apply.changed() => changed?,
            changed = stopping.changed() => changed?,
            () = tokio::time::sleep(INTERVAL) => {}
        }
    }
}

pub fn snapshot(agent: &Agent) -> AgentReport {
    let (log, apply) = (
        agent.log_stage.state.borrow().clone(),
        agent.apply_stage.state.borrow().clone(),
    );
    let (fence, stance, tip) = (
        agent.fence(),
        agent.stance(),
        agent.store.tip.borrow().clone(),
    );
    let (applied, lead) = (agent.applied.borrow().clone(), agent.lead.borrow().clone());
    let fault = |phase: &Phase, seqno| match phase {
        Phase::Failed(message) => Some(Fault {
            seqno,
            message: message.clone(),
        }),
        _ => None,
    };
    let (lag, backlog) = (applied.lag_millis(), applied.backlog_millis());
    let flowing = log.phase == Phase::Running;
    let tallied = lead.as_ref().and_then(|lead| lead.committed());
    AgentReport {
        agent: fence.agent,
        revision: log.revision.min(apply.revision),
        sealed: fence.sealed(),
        given_up: fence.given_up,
        standing: match numbering::misnumbered(agent) {
            Some(_) if tip.standing == Standing::Whole => Standing::Refilling,
            _ => tip.standing,
        },
        halted: [&log.phase, &apply.phase].contains(&&Phase::Halted),
        replicator: replicator_state(&stance, tip.standing, [&log.phase, &apply.phase]),
        log_fault: fault(&log.phase, None),
        apply_fault: fault(&apply.phase, Some(Seqno::after(applied.seqno()))),
        first_stored: tip.first,
        committed: tallied.max(agent.known_committed()),
        applied: match stance.server {
            ServerDuty::Primary { .. } => tip.synced.clone(),
            _ => applied.link,
        },
        last_stored: tip.synced,
        latency_millis: lag.filter(|_| flowing),
        upstream: match stance.log {
            Some(LogJob::Follow(_, primary)) if flowing => Some(primary),
            _ => None,
        },
        followers: lead.map(|lead| lead.followers()).unwrap_or_default(),
        server: agent
            .server
            .as_ref()
            .map(|server| server.facts.borrow().report.clone())
            .unwrap_or_default(),
        copy: agent.copies.progress.borrow().clone(),
        errant: agent.lookout.found.borrow().clone(),
        warnings: (agent.server.as_ref())
            .map(|server| server.warnings.borrow().clone())
            .unwrap_or_default(),
        backlog_millis: backlog.unwrap_or(0),
        notices: agent.notices.borrow().clone(),
        disk: agent.disks.borrow().worst(agent.config.disk_timeout),
        released: fence.released.is_some() && stance.server.is_primary(),
        clock: Timestamp::now(),
        shortage: crate::repair::shortage(agent),
        unmatched: agent.unmatched.load(std::sync::atomic::Ordering::Relaxed),
        stopping: *agent.stopping.borrow(),
        uptime_millis: u64::try_from(agent.started.elapsed().as_millis()).unwrap_or(u64::MAX),
    }
}

fn replicator_state(
    stance: &Stance,
    standing: Standing,
    phases @ [log, apply]: [&Phase; 2],
) -> ReplicatorState {
    if phases.iter().any(|phase| matches!(phase, Phase::Failed(_))) {
        ReplicatorState::Error
    } else if standing == Standing::Unadmitted {
        ReplicatorState::Start
    } else if !stance.online && phases == [&Phase::Idle; 2] {
        ReplicatorState::Offline
    } else if !stance.online || phases.contains(&&Phase::Halted) {
        ReplicatorState::GoingOffline
    } else if *log == Phase::Running && matches!(apply, Phase::Running | Phase::Idle) {
        ReplicatorState::Online
    } else {
        ReplicatorState::Synchronizing
    }
}
