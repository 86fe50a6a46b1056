//! Commits that the server lets go without an acknowledgement, although the service is protected.
//!
//! Each raises an alarm. Until a later heartbeat is committed it is also noted on disk, because the
//! orphans of such a reign may have been seen to succeed, and must not be undone.

use crate::agent::Agent;
use crate::extract::Lead;
use crate::heartbeats;
use crate::reign_notes::Note;
use crate::server::{Admin, Facts, Server, depose};
use crate::trouble::Result;
use scheelite_proto::Generation;
use std::convert::Infallible;
use std::sync::atomic::Ordering;
use std::time::Duration;
use tokio::time::{sleep, timeout};

const LOOK_AGAIN: Duration = Duration::from_millis(250);
/// Stopping the server's writes matters more than a note on a disk that hangs.
const NOTE_LIMIT: Duration = Duration::from_secs(2);

/// Follows MariaDB's count of them, and settles whatever has been noted.
pub async fn watch(agent: &Agent, server: &Server) -> Result<Infallible> {
    loop {
        sleep(LOOK_AGAIN).await;
        let Some(reign) = promised_reign(agent) else {
            continue;
        };
        if let Err(error) = agent.during(reign, look(agent, server, reign)).await {
            tracing::debug!(%error, "cannot settle the commits that were let go");
        }
    }
}

async fn look(agent: &Agent, server: &Server, reign: Generation) -> Result<()> {
    // In this order, the facts are no older than the note.
    let pending = Note::EscapesPending.read(agent, reign).await? == Some(1);
    let facts = server.facts.borrow().clone();
    if (facts.escapes == 0 && !pending) || !facts.report.writable || !facts.report.semi_sync {
        return Ok(());
    }
    if !pending {
        let new = unsettled(agent, reign, &facts).await?;
        if new == 0 {
            return Ok(());
        }
        Note::EscapesPending.write(agent, reign, 1).await;
        agent.raise(format!(
            "the server of {} let {new} waiting commit(s) go, as KILL makes it do; a client may have \
             seen one succeed before a majority of logs had it",
            agent.name
        ));
    }
    let lead = Lead::of(agent, reign).await?;
    lead.commit_heartbeat(agent, heartbeats::SETTLE).await?;
    settle(agent, server, reign, &facts).await;
    Ok(())
}

/// This node's reign, while its commits are promised to wait.
fn promised_reign(agent: &Agent) -> Option<Generation> {
    let fence = agent.fence();
    let leads = agent.stance().server.is_primary();
    (leads && fence.directive.grant.is_none() && !fence.is_released()).then(|| fence.sealed())
}

async fn unsettled(agent: &Agent, reign: Generation, facts: &Facts) -> Result<u64> {
    let settled = Note::EscapesSettled.read(agent, reign).await?.unwrap_or(0);
    // A count that has gone down has begun again.
    Ok((facts.escapes.checked_sub(settled)).unwrap_or(facts.escapes))
}

/// For a primary whose log has just been shown to hold all that its server had committed at `facts`.
pub async fn settle(agent: &Agent, server: &Server, reign: Generation, facts: &Facts) {
    server.half_deposed.store(false, Ordering::Relaxed);
    for (note, value) in [
        (Note::EscapesSettled, facts.escapes),
        (Note::EscapesPending, 0),
    ] {
        let written = note.read(agent, reign).await;
        if !written.is_ok_and(|written| written.unwrap_or(0) == value) {
            note.write(agent, reign, value).await;
        }
    }
}

/// For when semi-sync is about to be turned on.
pub async fn note_switch_off(agent: &Agent, facts: &Facts) {
    if let Some(reign) = promised_reign(agent).filter(|_| facts.report.writable) {
        let _ = timeout(NOTE_LIMIT, Note::EscapesPending.write(agent, reign, 1)).await;
        agent.raise(format!(
            "semi-sync was off on the primary {}, so commits did not wait for the logs; \
             its agent turns it on again",
            agent.name
        ));
    }
}

/// Deposing wipes out the signs that commits may not have waited, so they are noted first. An attempt
/// that was cut short leaves the same signs, and the next does not count them.
pub async fn note_and_depose(agent: &Agent, server: &Server, admin: &mut Admin<'_>) -> Result<()> {
    look_for_signs(agent, server).await?;
    if depose::bar(server, admin).await? {
        // Commits that hang on a full disk invite a KILL.
        look_for_signs(agent, server).await?;
    }
    server.half_deposed.store(true, Ordering::Relaxed);
    depose::clear(server, admin).await?;
    server.half_deposed.store(false, Ordering::Relaxed);
    Ok(())
}

async fn look_for_signs(agent: &Agent, server: &Server) -> Result<()> {
    let facts = server.refresh().await?;
    if facts.online() && !server.half_deposed.load(Ordering::Relaxed) {
        let _ = timeout(NOTE_LIMIT, note_signs(agent, &facts)).await;
    }
    Ok(())
}

async fn note_signs(agent: &Agent, facts: &Facts) {
    let (fence, report) = (agent.fence(), &facts.report);
    let led = fence.led(&agent.name);
    let Some(reign) = led.filter(|_| report.writable) else {
        return;
    };
    if !report.semi_sync
        || !report.findings.is_empty()
        || unsettled(agent, reign, facts).await != Ok(0)
    {
        Note::EscapesAtEnd.write(agent, reign, 1).await;
    }
}

/// Whether a client may have seen a commit of this reign succeed that no majority had.
pub async fn occurred(agent: &Agent, reign: Generation) -> Result<bool> {
    Ok(Note::EscapesAtEnd.read(agent, reign).await? == Some(1)
        || Note::EscapesPending.read(agent, reign).await? == Some(1))
}
