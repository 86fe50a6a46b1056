//! This agent's part in a promotion: the seal, the tail, and taking over.

use super::await_applied;
use crate::agent::Agent;
use crate::escapes::note_and_depose;
use crate::extract::drain;
use crate::server::{self, process};
use crate::ship::follower::{self, Goal};
use crate::trouble::{Result, Trouble, within};
use scheelite_proto::{BinlogPosition, Generation, NodeName, SealAnswer, Seqno, ServerState};
use std::time::Duration;
use tokio::time::{sleep, timeout};

const LONGEST_STOP: Duration = Duration::from_secs(60);
/// A process that is not our child cannot be waited for.
const LOOK_AGAIN: Duration = Duration::from_millis(2);

/// The directive that came with the command has already sealed the store and cut the log.
pub async fn seal(
    agent: &Agent,
    generation: Generation,
    drain_limit: Duration,
) -> Result<SealAnswer> {
    between_reigns(agent, generation, async {
        let _turn = agent.log_turn.lock().await;
        let mut answered = agent.seal_answer.lock().await;
        if let Some((_, answer)) = answered
            .as_ref()
            .filter(|(sealed, _)| *sealed == generation)
        {
            return Ok(answer.clone());
        }
        agent.store.run(|vault| vault.settle()).await?;
        let drained = match open_reign(agent) {
            Some(reign) => close_reign(agent, reign, generation, drain_limit).await?,
            None => false,
        };
        let tip = agent.store.tip.borrow().clone();
        let answer = SealAnswer {
            // A misnumbered log must not even be taken for the longest.
            standing: match crate::extract::numbering::misnumbered(agent) {
                Some(_) => scheelite_proto::Standing::Unadmitted,
                None => tip.standing,
            },
            last: tip.last_link(),
            drained,
        };
        *answered = Some((generation, answer.clone()));
        Ok(answer)
    })
    .await
}

pub async fn fetch(
    agent: &Agent,
    generation: Generation,
    source: &NodeName,
    through: Seqno,
) -> Result<()> {
    between_reigns(
        agent,
        generation,
        follower::receive(agent, generation, source, Goal::Through(through)),
    )
    .await
}

/// Gives the binlog position at which this node's reign will start.
pub async fn take_over(agent: &Agent, generation: Generation) -> Result<BinlogPosition> {
    let (server, fence) = (agent.server()?, agent.fence());
    let history = &fence.directive.history;
    if history
        .reign(generation)
        .is_none_or(|reign| reign.primary != agent.name)
    {
        return Err(Trouble::Lasting(format!(
            "generation {generation} is not this node's"
        )));
    }
    if !agent.stance().applies {
        return Err(Trouble::lasting("the replicator is offline"));
    }
    await_applied(agent, history.committed()).await?;
    let mut conn = server.connect().await?;
    // The server may have restarted since the applier last saw it, and lost an unsynced commit.
    let held = server
        .tracking
        .position(&mut conn)
        .await?
        .map(|position| position.seqno);
    if held != history.committed() {
        return Err(Trouble::Passing(format!(
            "the database is at seqno {}",
            Seqno::signed(held)
        )));
    }
    server::binlog_end(&mut conn).await
}

/// The reign that this node was primary of, if the history has not ended it yet.
fn open_reign(agent: &Agent) -> Option<Generation> {
    let fence = agent.fence();
    let reign = fence.directive.history.current()?;
    (reign.primary == agent.name && reign.start.is_some()).then_some(reign.generation)
}

/// True if the server can write no more and its whole binlog is in the log.
async fn close_reign(
    agent: &Agent,
    reign: Generation,
    sealed: Generation,
    limit: Duration,
) -> Result<bool> {
    let work = async {
        // Most of the time goes to stopping the writes; what is there is worth draining either way.
        let stopped = within(
            LONGEST_STOP.min(limit * 3 / 4),
            "stopping the server's writes",
            stop_writes(agent),
        )
        .await;
        drain(agent, reign, sealed).await.and(stopped)
    };
    let outcome = timeout(limit, work)
        .await
        .unwrap_or_else(|_| Err(Trouble::passing("timed out")));
    if let Err(cause) = &outcome {
        tracing::warn!(%cause, "the binlog may hold more than the log does");
    }
    agent.store.run(|vault| vault.settle()).await?;
    Ok(outcome.is_ok())
}

async fn stop_writes(agent: &Agent) -> Result<()> {
    let (server, files) = (agent.server()?, agent.server_files().await?);
    loop {
        if server.refresh().await?.report.state != ServerState::Stopped {
            let deposing =
                async { note_and_depose(agent, server, &mut server.admin().await?).await };
            match deposing.await {
                Err(Trouble::Passing(_)) => {}
                outcome => return outcome,
            }
        } else {
            let unseen = || {
                Trouble::lasting("the server's process cannot be seen, so it may still be running")
            };
            if !process::is_running(files.pid_file.as_ref().ok_or_else(unseen)?) {
                return Ok(());
            }
        }
        sleep(LOOK_AGAIN).await;
    }
}

/// Once a reign is in force, the log belongs to it.
async fn between_reigns<T>(
    agent: &Agent,
    generation: Generation,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let why = || format!("generation {generation} already has its primary");
    agent
        .unless(|fence| fence.directive.reign().map(|_| why()), work)
        .await
}
