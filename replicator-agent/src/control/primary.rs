//! Commands for the reigning primary.

use crate::agent::Agent;
use crate::escapes;
use crate::extract::Lead;
use crate::heartbeats;
use crate::protocol::stance::ServerDuty;
use crate::server::{self, dialect};
use crate::store::Vault;
use crate::trouble::{Result, Trouble};
use mysql_async::prelude::Queryable;
use scheelite_proto::{Generation, Grant, Incarnation, Seqno};
use std::time::{Duration, Instant};

/// Commits are made to wait again only once a heartbeat reaches a majority of logs this quickly.
const NEARLY_CAUGHT_UP: Duration = Duration::from_secs(1);

/// Lets the run of the server that the leader saw take writes, once a commit is known to get through.
pub async fn open(agent: &Agent, generation: Generation, incarnation: Incarnation) -> Result<()> {
    let server = agent.server()?;
    may_open(agent)?;
    super::lost_outcomes::redo_for_reign(agent, &mut server.connect().await?).await?;
    let granted = agent.until(|stance| {
        matches!(
            stance.server,
            ServerDuty::Primary {
                commits_wait: false,
                ..
            }
        )
    });
    let heartbeat = async {
        server.wait_for(|facts| facts.report.semi_sync).await?;
        commit_heartbeat(agent, generation, heartbeats::MASTER_ONLINE).await
    };
    tokio::select! {
        biased;
        granted = granted => drop(granted?),
        committed = heartbeat => committed?,
    }

    agent.lease.until_held(agent).await?;
    let mut admin = server.admin().await?;
    // This session is with the server that the probe sees, or it has been cut off.
    let facts = server.refresh().await?;
    if facts.report.incarnation != incarnation {
        return Err(Trouble::passing(
            "the server has restarted since the leader saw it",
        ));
    }
    escapes::settle(agent, server, generation, &facts).await;
    server.tracking.set_trailing(&mut admin.conn, true).await?;
    let commits_wait = may_open(agent)?;
    admin.set_semi_sync(commits_wait).await?;
    if agent.config.event_scheduler
        && let Err(error) = admin.conn.query_drop(dialect::set_scheduler(true)).await
    {
        tracing::warn!(%error, "cannot start the event scheduler");
    }
    admin.conn.query_drop(dialect::set_read_only(false)).await?;
    server.opened.send_replace(Some(incarnation));
    tracing::info!(%generation, "taking writes");
    server.refresh().await.map(drop)
}

/// Gives whether commits are to wait.
fn may_open(agent: &Agent) -> Result<bool> {
    match agent.stance().server {
        ServerDuty::Primary {
            commits_wait,
            writes_allowed: true,
        } => Ok(commits_wait),
        _ => Err(Trouble::lasting("this node is not to take writes")),
    }
}

/// The directive that came with the command forbids writes, and the steward sees to that.
pub async fn freeze(agent: &Agent, generation: Generation) -> Result<Option<Seqno>> {
    let server = agent.server()?;
    // An earlier command to open, if it has begun to act, ends before the facts are read.
    drop(server.admin().await?);
    server.refresh().await?;
    server
        .wait_for(|facts| facts.online() && !facts.report.writable)
        .await?;
    let end = server::last_commit(&mut server.connect().await?).await?;
    let lead = lead(agent, generation).await?;
    lead.during(async {
        let last = lead.until_extracted(agent, end).await?;
        lead.until_committed(last).await?;
        Ok(last)
    })
    .await
}

pub async fn heartbeat(agent: &Agent, generation: Generation) -> Result<Option<Seqno>> {
    let lead = lead(agent, generation).await?;
    lead.during(lead.heartbeat(agent, "DEFAULT")).await
}

/// When this returns, every commit that a client saw succeed is on a majority of logs.
pub async fn protect(agent: &Agent, generation: Generation, grant: Grant) -> Result<()> {
    let server = agent.server()?;
    while agent.fence().lets_commits_go() {
        let began = Instant::now();
        commit_heartbeat(agent, generation, heartbeats::PROTECT).await?;
        if began.elapsed() < NEARLY_CAUGHT_UP {
            break;
        }
    }
    agent.store.run(move |vault| vault.give_up(grant)).await?;
    let mut admin = server.admin().await?;
    if !matches!(
        agent.stance().server,
        ServerDuty::Primary {
            commits_wait: true,
            ..
        }
    ) {
        return Err(Trouble::lasting("a later grant is in force"));
    }
    admin.set_semi_sync(true).await?;
    drop(admin);
    commit_heartbeat(agent, generation, heartbeats::PROTECT).await?;
    escapes::settle(agent, server, generation, &server.refresh().await?).await;
    Ok(())
}

/// When this returns, all that is committed is on both the old and the new majority.
pub async fn confirm_members(agent: &Agent, generation: Generation) -> Result<()> {
    lead(agent, generation).await?.follow_members(agent);
    commit_heartbeat(agent, generation, heartbeats::MEMBERS).await
}

/// For an operator who cannot reach a majority. It lasts until the managers end it, or the next seal.
pub async fn release(agent: &Agent, generation: Generation) -> Result<()> {
    let server = agent.server()?;
    may_open(agent)?;
    let report = server.refresh().await?.report;
    if !report.writable && !agent.lease.has_closed(report.incarnation) {
        return Err(Trouble::lasting(
            "its server is read-only, and only a majority of managers opens one; \
             bring them back, or see `help recover master using`",
        ));
    }
    let note = move |vault: &mut Vault| vault.set_released(Some(generation));
    agent.store.run(note).await?;
    agent.raise(format!(
        "an operator released the commits of {} while the managers had no majority",
        agent.name
    ));
    if !report.writable {
        open(agent, generation, report.incarnation).await?;
    }
    server
        .wait_for(|facts| !facts.report.semi_sync)
        .await
        .map(drop)
}

/// For when the service stays UNPROTECTED for another reason, so that `protect` does not come.
pub async fn end_release(agent: &Agent, generation: Generation) -> Result<()> {
    commit_heartbeat(agent, generation, heartbeats::PROTECT).await?;
    let mut admin = agent.server()?.admin().await?;
    agent.store.run(|vault| vault.set_released(None)).await?;
    admin.set_semi_sync(!agent.fence().lets_commits_go()).await
}

async fn commit_heartbeat(agent: &Agent, generation: Generation, name: &str) -> Result<()> {
    let lead = lead(agent, generation).await?;
    lead.commit_heartbeat(agent, name).await
}

async fn lead(agent: &Agent, generation: Generation) -> Result<std::sync::Arc<Lead>> {
    tokio::select! {
        biased;
        lead = Lead::of(agent, generation) => lead,
        trouble = agent.log_stage.failure() => Err(trouble),
    }
}
