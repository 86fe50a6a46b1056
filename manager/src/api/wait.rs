//! Waiting on behalf of a script: for a node, for protection, or for the running operation.

use super::execute::Listener;
use super::heartbeat;
use crate::decide::{Situation, command, health, progress};
use crate::manager::Manager;
use crate::raft::Leadership;
use crate::state::Availability;
use scheelite_proto::{Condition, Failure, FailureKind, NodeName, OperationId, Progress, Seqno};
use std::time::Duration;
use tokio::time::{sleep, timeout};

const BACKLOG_INTERVAL: Duration = Duration::from_secs(3);
/// An election takes far less.
const LEADERLESS_LIMIT: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(200);

pub async fn until(
    manager: &Manager,
    condition: &Condition,
    limit: Duration,
    listener: &Listener,
) -> Result<String, Failure> {
    manager.raft.read().await?;
    if let Condition::Online(node) | Condition::CaughtUp(node) = condition
        && let Err(command::Objection::Final(unknown)) = command::member(&manager.situation(), node)
    {
        return Err(unknown);
    }
    let met = async {
        match condition {
            Condition::Online(node) => Ok(manager.until(|now| online(now, node).ok()).await),
            Condition::Protected => Ok(manager.until(|now| protected(now).ok()).await),
            Condition::CaughtUp(node) => caught_up(manager, node).await,
            Condition::Operation => match &manager.situation().state.operation {
                Some(running) => operation(manager, running.id, listener).await,
                None => {
                    if let Some(last) = manager.situation().state.finished.back() {
                        let _ = listener.send(Progress::Step(format!(
                            "operation {} has ended: {}",
                            last.id, last.summary
                        )));
                    }
                    Ok(scheelite_proto::NO_OPERATION.into())
                }
            },
        }
    };
    timeout(limit, met).await.unwrap_or_else(|_| {
        let why = why_not(&manager.situation(), condition);
        Err(FailureKind::TimedOut.because(format!("Wait timed out after {limit:?}: {why}")))
    })
}

fn why_not(now: &Situation, condition: &Condition) -> String {
    let why = match condition {
        Condition::Online(node) => online(now, node).err(),
        Condition::Protected => protected(now).err(),
        Condition::CaughtUp(_) if !health::log_is_served(now) => {
            Some("the primary cannot log the heartbeat that marks the place; see `ls`".into())
        }
        Condition::CaughtUp(node) => {
            now.state
                .member(node)
                .map(|member| match health::replicating(now, member) {
                    Err(why) => format!("{node} has not caught up: {why}"),
                    Ok(()) if now.state.must_rejoin(member) => {
                        format!("{node} is a former primary that has not rejoined")
                    }
                    Ok(()) => format!("{node} is at seqno {}", Seqno::signed(now.applied(node))),
                })
        }
        Condition::Operation => now
            .state
            .operation
            .as_ref()
            .map(|running| format!("the {} is {}", running.task, running.task.activity())),
    };
    why.unwrap_or_else(|| "see `ls`".into())
}

fn online(now: &Situation, node: &NodeName) -> Result<String, String> {
    let member = now
        .state
        .member(node)
        .ok_or("the service has not started yet")?;
    let check = || {
        if member.availability != Availability::Online {
            return Err(format!("it is {}", member.availability.state()));
        }
        health::replicating(now, member)?;
        match now.fresh_report(member) {
            Some(report) if report.server.writable || !now.state.is_primary(member) => Ok(()),
            _ => Err("it does not take writes yet".into()),
        }
    };
    check()
        .map(|()| format!("{node} is ONLINE"))
        .map_err(|why| format!("{node} is not online: {why}"))
}

fn protected(now: &Situation) -> Result<String, String> {
    match &now.state.unprotected {
        Some(unprotected) => Err(format!(
            "the service is UNPROTECTED: {}",
            unprotected.reason
        )),
        None if now.state.reign().is_none() => Err("the service has no primary".into()),
        None if !health::log_is_served(now) => {
            Err("the primary completes no commits; see `ls`".into())
        }
        None => Ok("the service is PROTECTED".into()),
    }
}

/// A heartbeat marks the place, since the log may itself be behind the primary's binlog.
async fn caught_up(manager: &Manager, node: &NodeName) -> Result<String, Failure> {
    let mark = loop {
        match heartbeat::commit(manager).await {
            Ok(seqno) => break seqno,
            Err(_) => sleep(RETRY_PAUSE).await,
        }
    };
    let holds_mark = |now: &Situation| {
        let member = now.state.member(node)?;
        let report = now
            .report(member)
            .filter(|_| !now.state.must_rejoin(member))?;
        let reached = if member.witness {
            report.stored_seqno()
        } else {
            report.applied_seqno()
        };
        (reached >= mark).then_some(())
    };
    manager.until(holds_mark).await;
    Ok(format!(
        "{node} has caught up, at seqno {}",
        Seqno::signed(mark)
    ))
}

/// Relays an operation's steps from the replicated audit log, and gives its result.
pub async fn operation(
    manager: &Manager,
    id: OperationId,
    listener: &Listener,
) -> Result<String, Failure> {
    let _ = listener.send(Progress::Started(id));
    let mut told = 0;
    let result = manager.until(|now| {
        let finished = now.state.finished.iter().find(|finished| finished.id == id);
        let news = now
            .state
            .events
            .iter()
            .rev()
            .take_while(|event| event.number > told);
        let steps: Vec<_> = news.filter(|event| event.operation == Some(id)).collect();
        for step in steps
            .into_iter()
            .rev()
            .filter(|step| finished.is_none_or(|it| it.summary != step.text))
        {
            let _ = listener.send(Progress::Step(step.text.clone()));
        }
        told = now.state.revision.0;
        finished.cloned()
    });
    tokio::select! {
        finished = result => match finished.success {
            true => Ok(finished.summary),
            false => Err(FailureKind::Unsuccessful.because(finished.summary)),
        },
        never = tell_backlog(manager, listener) => match never {},
        () = leaderless(manager) => Err(FailureKind::NoMajority.because(format!(
            "the managers have lost their majority; operation {id} goes on when it is back, and `wait operation` watches it"
        ))),
    }
}

async fn tell_backlog(manager: &Manager, listener: &Listener) -> std::convert::Infallible {
    loop {
        sleep(BACKLOG_INTERVAL).await;
        if let Some(backlog) = progress::backlog(&manager.situation()) {
            let _ = listener.send(Progress::Step(backlog));
        }
    }
}

async fn leaderless(manager: &Manager) {
    let mut leadership = manager.raft.leadership();
    while leadership
        .wait_for(|it| *it == Leadership::Unknown)
        .await
        .is_ok()
    {
        let elected = async {
            leadership
                .wait_for(|it| *it != Leadership::Unknown)
                .await
                .is_ok()
        };
        if timeout(LEADERLESS_LIMIT, elected).await != Ok(true) {
            return;
        }
    }
}
