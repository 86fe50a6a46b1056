//! Turns a former primary into a replica, if its binlog holds nothing that the history lacks.

use crate::agent::Agent;
use crate::protocol::stance::ServerDuty;
use crate::server::{binlog_end, binlog_files, dialect, tracking::Position};
use crate::trouble::{Result, Trouble};
use crate::{check, errant, errant::Footprint};
use scheelite_proto::{BinlogPosition, RejoinAnswer};
use std::path::Path;

pub async fn rejoin(agent: &Agent) -> Result<RejoinAnswer> {
    let server = agent.server()?;
    server.refresh().await?;
    server
        .wait_for(|facts| facts.online() && !facts.report.writable && !facts.commits_waiting)
        .await?;
    // With this session held no applier runs, so the fence read next stays true of the database.
    let mut conn = server.position_session().await?;
    let fence = agent.fence();
    let history = &fence.directive.history;
    let Some(led) = fence.directive.duty(&agent.name).and_then(|duty| duty.led) else {
        return Ok(RejoinAnswer { obstacle: None });
    };
    let end = history.reign(led).and_then(|reign| reign.end.clone());
    let (Some(end), Some(limit), ServerDuty::Deposed) =
        (end, history.limit(led), agent.stance().server)
    else {
        return Err(Trouble::lasting("this node is still the primary"));
    };

    // What comes before this is searched for orphans, and what comes after it for errant writes.
    errant::watch_from(agent, binlog_end(&mut conn).await?).await?;

    // Only a restore from a replica's backup can have put another primary's position here.
    let held = server
        .tracking
        .position(&mut conn)
        .await?
        .and_then(|position| position.link(history));
    if held.is_some_and(|link| link.generation > led) {
        server.tracking.ensure_exact(&mut conn).await?;
        return Ok(RejoinAnswer { obstacle: None });
    }

    let (dir, schema) = (
        agent.server_files().await?.binlog_dir,
        server.tracking.schema.clone(),
    );
    let from = end.clone();
    let found = tokio::task::spawn_blocking(move || count_orphans(&dir, &from, &schema)).await?;
    let way_out = "restore its database from a recent backup of a replica, then run `recover`";
    let obstacle = match found {
        Ok(0) => None,
        Ok(orphans) => Some(format!(
            "it holds {orphans} orphaned transaction(s) that the service does not have; `{}` shows them; {way_out}",
            dialect::Dialect::of(&conn).show_events(&end)
        )),
        Err(cause) => Some(format!(
            "its binlog cannot be searched for orphans ({cause}); {way_out}"
        )),
    };
    if obstacle.is_none() {
        check::forget_marker(&mut conn, &server.tracking).await?;
        server
            .tracking
            .set_position(&mut conn, Position::before(limit, history).as_ref())
            .await?;
        server.tracking.set_trailing(&mut conn, false).await?;
    }
    Ok(RejoinAnswer { obstacle })
}

fn count_orphans(dir: &Path, from: &BinlogPosition, tracking_schema: &str) -> Result<u64> {
    let mut orphans = 0;
    let fold = |footprint: &mut Footprint, event: &_| Ok(footprint.add(event, tracking_schema)?);
    binlog_files::each_transaction(dir, from, fold, |footprint| {
        orphans += u64::from(footprint.changes_data)
    })?;
    Ok(orphans)
}
