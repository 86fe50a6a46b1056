//! What the agent notes about its reign outside the database, for when the node comes to rejoin.

use crate::agent::Agent;
use crate::server::{Admin, Facts, Server, depose::depose};
use crate::trouble::Result;
use atomic_write_file::AtomicWriteFile;
use scheelite_proto::{Generation, Seqno};
use std::io::Write;
use std::sync::atomic::Ordering;

const CHECKPOINT: &str = "checkpoint";
const ESCAPES: &str = "escapes";

/// Once the tracking table has this seqno. It is not synced: losing it only loses the safeguard.
pub async fn note_checkpoint(agent: &Agent, reign: Generation, seqno: Seqno) {
    let note = format!("{reign} {seqno}\n");
    if let Err(error) = tokio::fs::write(agent.data_dir.join(CHECKPOINT), note).await {
        tracing::warn!(%error, "cannot note the checkpoint");
    }
}

/// A tracking table that is behind this has been restored from a backup.
pub async fn checkpoint(agent: &Agent, reign: Generation) -> Option<Seqno> {
    let note = tokio::fs::read_to_string(agent.data_dir.join(CHECKPOINT)).await;
    let seqno = note
        .ok()?
        .strip_prefix(&format!("{reign} "))?
        .trim()
        .parse();
    seqno.ok().map(Seqno)
}

/// For a primary whose log has just been shown to hold all that its server has committed.
pub fn settle_escapes(server: &Server, facts: &Facts) {
    server.half_deposed.store(false, Ordering::Relaxed);
    server
        .escapes_settled
        .store(facts.escapes, Ordering::Relaxed);
}

/// Deposing wipes out the signs that commits may not have waited, so they are noted first. An attempt
/// that was cut short leaves the same signs, and the next does not count them.
pub async fn note_and_depose(agent: &Agent, server: &Server, admin: &mut Admin<'_>) -> Result<()> {
    let facts = server.refresh().await?;
    if facts.online() && !server.half_deposed.load(Ordering::Relaxed) {
        note_escapes(agent, server, &facts).await;
    }
    server.half_deposed.store(true, Ordering::Relaxed);
    depose(server, admin).await?;
    server.half_deposed.store(false, Ordering::Relaxed);
    Ok(())
}

async fn note_escapes(agent: &Agent, server: &Server, facts: &Facts) {
    let report = &facts.report;
    let counted = ![0, server.escapes_settled.load(Ordering::Relaxed)].contains(&facts.escapes);
    let escaped = report.writable && (!report.semi_sync || !report.findings.is_empty() || counted);
    let led = agent
        .fence()
        .directive
        .duty(&agent.name)
        .and_then(|duty| duty.led);
    let (Some(reign), path) = (led.filter(|_| escaped), agent.data_dir.join(ESCAPES)) else {
        return;
    };
    let write = move || {
        let mut file = AtomicWriteFile::open(path)?;
        writeln!(file, "{reign}")?;
        file.commit()
    };
    // Stopping the server's writes matters more.
    if let Ok(Err(error)) = tokio::task::spawn_blocking(write).await {
        tracing::error!(%error, "cannot note that commits may have escaped");
    }
}

pub async fn had_escapes(agent: &Agent, reign: Generation) -> Result<bool> {
    let path = agent.data_dir.join(ESCAPES);
    Ok(path.try_exists()? && tokio::fs::read_to_string(path).await? == format!("{reign}\n"))
}
