//! Waits until a command that is committed has had its effect.

use super::execute::{EFFECT_LIMIT, Listener, PATIENCE};
use super::{drain, wait};
use crate::decide::Situation;
use crate::decide::command::Then;
use crate::manager::Manager;
use crate::operation::recovery;
use crate::state::Availability;
use scheelite_config::Durability;
use scheelite_proto::{Failure, FailureKind, NodeName, Progress, ReplicatorState, ServerState};
use std::time::Duration;
use tokio::time::timeout;

const SETTLE_LIMIT: Duration = Duration::from_secs(1);

/// `basis` is what the command was planned on. Gives the answer, of which `done` may be a part.
pub async fn see_through(
    manager: &Manager,
    basis: &Situation,
    then: Then,
    done: String,
    listener: &Listener,
) -> Result<String, Failure> {
    let done = match then {
        Then::Nothing => done,
        Then::Operation => {
            let id = basis.state.last_operation.next();
            let summary = wait::operation(manager, id, listener).await?;
            if basis
                .state
                .primary()
                .is_some_and(|primary| primary.availability != Availability::Online)
            {
                primary_writable(manager, true).await?;
            }
            summary
        }
        Then::ReplicatorOnline(node) => match recovery::await_replicator(manager, &node).await {
            Ok(ReplicatorState::Online) => done,
            Ok(_) => format!(
                "Replicator '{node}' is now SYNCHRONIZING: it waits for its server or for the primary's log"
            ),
            Err(why) => {
                return Err(
                    FailureKind::Unsuccessful.because(format!("{node} did not go online: {why}"))
                );
            }
        },
        Then::ReplicatorOffline(node) => {
            replicator_offline(manager, &node).await?;
            match &manager.situation().state.unprotected {
                Some(unprotected) => {
                    format!("{done}\nThe service is UNPROTECTED: {}", unprotected.reason)
                }
                None => done,
            }
        }
        Then::Failover => {
            let id = basis.state.last_operation.next();
            let begun = manager.until(|now| (now.state.last_operation >= id).then_some(()));
            if timeout(PATIENCE, begun).await.is_err() {
                return Ok(format!(
                    "{done}\nNo failover is possible yet, and `ls` says why"
                ));
            }
            let _ = listener.send(Progress::Step(done));
            wait::operation(manager, id, listener).await?
        }
        Then::Drained(node, limit) => {
            let left = drain::see_through(manager, &node, limit).await?;
            format!("{done}\n{left}")
        }
        Then::PrimaryWritable(writable) => {
            primary_writable(manager, writable).await.map(|()| done)?
        }
    };
    settle(manager).await;
    Ok(done)
}

/// So that an `ls` straight afterwards shows the effect, and a new client meets it.
async fn settle(manager: &Manager) {
    let revision = manager.situation().state.revision;
    let heard = |now: &Situation| {
        let agents = now.seen.reports.values().map(|report| report.revision);
        let connectors = now.seen.connectors.iter().map(|report| report.revision);
        (agents.chain(connectors).all(|heard| heard >= revision)).then_some(())
    };
    let _ = timeout(SETTLE_LIMIT, manager.until(heard)).await;
}

/// On the primary this includes letting its commits go.
async fn replicator_offline(manager: &Manager, node: &NodeName) -> Result<(), Failure> {
    let settled = |now: &Situation| {
        let member = now.state.member(node)?;
        let Some(report) = now.report(member).filter(|_| !member.replicator_online) else {
            return Some(true);
        };
        let holds_commits = now.config.durability == Durability::Quorum
            && now.state.reign().is_some()
            && now.state.is_primary(member)
            && report.server.semi_sync;
        Some(report.replicator == ReplicatorState::Offline && !holds_commits)
    };
    let late = format!(
        "the replicator of {node} is still finishing a transaction, and goes offline after it"
    );
    take_effect(manager, settled, late).await?;
    let now = manager.situation();
    if now
        .state
        .primary()
        .is_some_and(|primary| primary.name == *node)
    {
        primary_heard(&now)
    } else {
        Ok(())
    }
}

/// Without its agent, nothing changes on the primary's server.
fn primary_heard(now: &Situation) -> Result<(), Failure> {
    match now.state.primary().filter(|primary| now.report(primary).is_none()) {
        None => Ok(()),
        Some(primary) => Err(FailureKind::Unsuccessful.because(format!(
            "the change is recorded, but the agent of {} does not answer; it takes effect when that agent is back",
            primary.name
        ))),
    }
}

/// Does not wait where the primary's server is down, or the state has been changed again.
async fn primary_writable(manager: &Manager, writable: bool) -> Result<(), Failure> {
    let settled = |now: &Situation| {
        let server = now
            .report(now.state.primary()?)
            .map(|report| &report.server);
        let pending = server.is_some_and(|server| {
            server.state == ServerState::Online && server.writable != writable
        });
        Some(!pending || now.state.writes_allowed() != writable)
    };
    let state = if writable { "read-only" } else { "writable" };
    take_effect(
        manager,
        settled,
        format!("the change is recorded, but the primary is still {state}; see `ls`"),
    )
    .await?;
    primary_heard(&manager.situation())
}

async fn take_effect(
    manager: &Manager,
    settled: impl Fn(&Situation) -> Option<bool>,
    late: String,
) -> Result<(), Failure> {
    let effect = manager.until(|now| settled(now)?.then_some(()));
    timeout(EFFECT_LIMIT, effect)
        .await
        .map_err(|_| FailureKind::TimedOut.because(late))
}
