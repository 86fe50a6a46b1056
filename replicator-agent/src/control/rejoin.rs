//! Turns a former primary into a replica, once its database holds nothing that the history lacks.

use crate::agent::Agent;
use crate::orphans::{self, Orphans};
use crate::protocol::stance::ServerDuty;
use crate::reign_notes::Note;
use crate::restore::Cause;
use crate::server::tracking::{Ahead, Position};
use crate::server::{binlog_end, dialect::Dialect};
use crate::stage::Phase;
use crate::trouble::{Result, Trouble};
use crate::{apply, errant, escapes, restore};
use mysql_async::{Conn, prelude::Queryable};
use scheelite_proto::{BinlogPosition, Generation, Link, RejoinAnswer, Seqno};
use tokio::task::block_in_place;

const STRAY: &str = "its recorded position is not in this service's history";
const WAY_OUT: &str = "provision it, or restore its database from a backup and run `recover`";

/// `unprotected` tells that the service was so when this node's reign ended.
pub async fn rejoin(agent: &Agent, unprotected: bool) -> Result<RejoinAnswer> {
    join(agent, unprotected, None).await
}

/// The same, for any node that an operator has restored. `at` is the backup's coordinates.
pub async fn place(
    agent: &Agent,
    unprotected: bool,
    at: Option<&BinlogPosition>,
) -> Result<RejoinAnswer> {
    if agent.fence().led(&agent.name).is_some() {
        return join(agent, unprotected, at).await;
    }
    let server = agent.server()?;
    // An applier that runs has an exact position, and keeps the session.
    if agent.apply_stage.state.borrow().phase == Phase::Running {
        return Err(Trouble::Lasting(format!(
            "its replicator is applying, so it has its position; run `replicator {} offline` before a restore",
            agent.name
        )));
    }
    restore::settle(
        agent,
        &mut server.position_session().await?,
        at,
        Cause::Backup,
    )
    .await?;
    Ok(RejoinAnswer::default())
}

async fn join(
    agent: &Agent,
    unprotected: bool,
    at: Option<&BinlogPosition>,
) -> Result<RejoinAnswer> {
    let released = agent.fence().released.is_some();
    let answer = become_replica(agent, unprotected || released, at).await?;
    if answer.obstacle.is_none() && !agent.stance().server.is_primary() {
        leave_torn_binlog(agent).await?;
        agent.store.run(|vault| vault.set_released(None)).await?;
    }
    Ok(answer)
}

/// A session that is killed while it waits for room on the binlog's disk leaves half a transaction
/// there, and MariaDB then counts bytes that the file lacks. Nothing written after them could be read.
async fn leave_torn_binlog(agent: &Agent) -> Result<()> {
    let mut conn = agent.server()?.connect().await?;
    let end = binlog_end(&mut conn).await?;
    let file = agent
        .server_files()
        .await?
        .binlog_dir
        .join(end.file.to_string());
    if tokio::fs::metadata(file)
        .await
        .is_ok_and(|file| file.len() < end.offset)
    {
        tracing::warn!(%end, "the binlog ends in a write that failed; beginning a new file");
        conn.query_drop("FLUSH LOCAL BINARY LOGS").await?;
        errant::watch_from(agent, binlog_end(&mut conn).await?).await?;
    }
    Ok(())
}

async fn become_replica(
    agent: &Agent,
    unprotected: bool,
    at: Option<&BinlogPosition>,
) -> Result<RejoinAnswer> {
    let server = agent.server()?;
    server.refresh().await?;
    server
        .wait_for(|facts| facts.online() && !facts.report.writable && !facts.commits_waiting)
        .await?;
    // With this session held no applier runs, so the fence read next stays true of the database.
    let mut conn = server.position_session().await?;
    let fence = agent.fence();
    let history = &fence.directive.history;
    let Some(led) = fence.led(&agent.name) else {
        return Ok(RejoinAnswer::default());
    };
    let (Some(limit), ServerDuty::Deposed) = (history.limit(led), agent.stance().server) else {
        return Err(Trouble::lasting("this node is still the primary"));
    };

    // What comes before this is searched for orphans, and what comes after it for errant writes.
    errant::watch_from(agent, binlog_end(&mut conn).await?).await?;

    let recorded = server.tracking.position(&mut conn).await?;
    let held = recorded
        .as_ref()
        .and_then(|position| position.link(history));
    let in_history = held.is_some() || recorded.is_none();
    let restored = is_restored(agent, &mut conn, led, held.as_ref()).await?;
    if at.is_some()
        && !restored
        && server.tracking.is_trailing(&mut conn).await?
        && ensure_orphans_saved(agent, led).await == Ok(true)
    {
        return refuse(
            "it shows no sign of having been restored, so it may still hold its orphans".into(),
        );
    }
    if in_history && (restored || at.is_some()) {
        return take_up_backup(agent, &mut conn, led, at).await;
    }
    if at.is_some() {
        return refuse(STRAY.into());
    }

    // A position past its own reign's end names an orphan. Any other stray one is from a reign that a
    // forced restart dropped, whose changes its binlog does not show.
    let own = |it: &Position| {
        (history.reign(led))
            .is_some_and(|reign| (&reign.primary, reign.epoch) == (&it.source, it.epoch))
    };
    if !in_history && !recorded.as_ref().is_some_and(own) {
        return refuse(STRAY.into());
    }
    let position = Position::before(limit, history);
    let mut undone = server.tracking.undone(&mut conn, led).await?;
    let trailing = server.tracking.is_trailing(&mut conn).await?;
    if undone.is_none() {
        let start = history.reign(led).and_then(|reign| reign.start.as_ref());
        if let Some(start) = start.filter(|_| trailing) {
            super::lost_outcomes::redo(agent, &mut conn, start).await?;
        }
        match remove_orphans(agent, &mut conn, (led, position.as_ref()), unprotected).await? {
            Ok(count) => undone = Some(count),
            Err(why) => return refuse(why),
        }
    }
    // Otherwise the position is exact: it never took writes, or this is a second try.
    if trailing {
        restore::make_exact(&mut conn, &server.tracking, position.as_ref()).await?;
    } else if !in_history {
        return refuse(STRAY.into());
    }
    Ok(RejoinAnswer {
        obstacle: None,
        undone: undone.filter(|count| *count > 0),
    })
}

/// Saves and undoes them. Gives how many there were, or why they stay.
async fn remove_orphans(
    agent: &Agent,
    conn: &mut Conn,
    (led, end): (Generation, Option<&Position>),
    unprotected: bool,
) -> Result<Result<u64, String>> {
    let found = match save_orphans(agent, led).await {
        Ok(found) if found.count == 0 => return Ok(Ok(0)),
        Ok(found) => found,
        Err(cause) => {
            let why = format!("its binlog cannot be searched for orphans ({cause})");
            return Ok(Err(why));
        }
    };
    match undo(agent, conn, &found, (led, end), unprotected).await {
        Err(Trouble::Lasting(why)) => Ok(Err(format!(
            "it holds {} orphaned transaction(s) that cannot be undone: {why}; \
             `datasource {} orphans` lists them",
            found.count, agent.name
        ))),
        outcome => outcome.map(|()| Ok(found.count)),
    }
}

/// Whether the database is another than the one that took the writes of `led`.
async fn is_restored(
    agent: &Agent,
    conn: &mut Conn,
    led: Generation,
    held: Option<&Link>,
) -> Result<bool> {
    let (tracking, seqno) = (&agent.server()?.tracking, held.map(|link| link.seqno));
    let origin = tracking.origin(conn).await?;
    if (origin.as_ref()).is_some_and(|origin| origin.node != agent.name.as_str())
        || held.is_some_and(|link| link.generation > led)
    {
        return Ok(true);
    }
    if !tracking.is_trailing(conn).await? {
        let fence = agent.fence();
        let epoch = fence.directive.history.reign(led).map(|reign| reign.epoch);
        return Ok(Some(Seqno::after(seqno)) < epoch);
    }
    // Loading a dump makes the tables anew.
    if let Some(origin) = origin.filter(|it| it.reign == led && !it.table_ids.is_empty())
        && origin.table_ids != tracking.table_ids(conn).await?
    {
        return Ok(true);
    }
    let checkpoint = Note::Checkpoint.read(agent, led).await?.map(Seqno);
    Ok(seqno < checkpoint || restore::has_backup_note(conn).await?)
}

/// The orphans went with the old database. They are still saved, if its binlog is there.
async fn take_up_backup(
    agent: &Agent,
    conn: &mut Conn,
    led: Generation,
    at: Option<&BinlogPosition>,
) -> Result<RejoinAnswer> {
    if let Err(cause) = ensure_orphans_saved(agent, led).await {
        tracing::warn!(%cause, "the binlog cannot be searched for orphans");
    }
    match restore::settle(agent, conn, at, Cause::Backup).await {
        Err(Trouble::Lasting(why)) => {
            return Ok(RejoinAnswer {
                obstacle: Some(why),
                undone: None,
            });
        }
        outcome => outcome?,
    }
    // The database now passes for this node's own, and a second try must not undo anything in it.
    let tracking = &agent.server()?.tracking;
    if tracking.undone(conn, led).await?.is_none() {
        conn.query_drop(tracking.note_undone(led, 0)).await?;
    }
    Ok(RejoinAnswer::default())
}

/// Gives whether there are any. What was saved earlier is kept, as the binlog may be another by now.
pub async fn ensure_orphans_saved(agent: &Agent, led: Generation) -> Result<bool> {
    Ok(block_in_place(|| orphans::are_saved(&agent.data_dir, led))
        || save_orphans(agent, led).await?.count > 0)
}

async fn save_orphans(agent: &Agent, led: Generation) -> Result<Orphans> {
    let fence = agent.fence();
    let end = (fence.directive.history.reign(led)).and_then(|reign| reign.end.clone());
    let end = end.ok_or_else(|| Trouble::lasting("this node is still the primary"))?;
    let (dir, own) = (
        agent.server_files().await?.binlog_dir,
        agent.data_dir.clone(),
    );
    let schema = agent.server()?.tracking.schema.clone();
    tokio::task::spawn_blocking(move || orphans::save(&dir, &end, &schema, &own, led)).await?
}

fn refuse(why: String) -> Result<RejoinAnswer> {
    Ok(RejoinAnswer {
        obstacle: Some(format!("{why}; {WAY_OUT}")),
        undone: None,
    })
}

async fn undo(
    agent: &Agent,
    conn: &mut Conn,
    found: &Orphans,
    (reign, end): (Generation, Option<&Position>),
    unprotected: bool,
) -> Result<()> {
    let server = agent.server()?;
    let tracking = &server.tracking;
    let doubts = [
        (
            unprotected,
            "the service was UNPROTECTED, so clients saw them succeed",
        ),
        (
            found.before_shutdown && Dialect::of(conn) == Dialect::MySql,
            "MySQL answers OK to waiting commits when it is shut down, so clients may have seen them succeed",
        ),
        (
            escapes::occurred(agent, reign).await?,
            "its server had let commits go without waiting, so clients may have seen them succeed",
        ),
        (
            !tracking.is_trailing(conn).await?,
            "its database is no longer the one that wrote them",
        ),
    ];
    if let Some((_, why)) = doubts.iter().find(|(holds, _)| *holds) {
        return Err(Trouble::lasting(why));
    }
    let transactions = found.transactions.as_ref().ok_or_else(|| {
        let limit = orphans::MOST_BYTES_HELD >> 20;
        Trouble::Lasting(format!(
            "they take {limit} MiB or more, or have a row of over 1 MiB"
        ))
    })?;
    let record = [
        tracking.move_to(end, &Ahead::new()),
        tracking.note_undone(reign, found.count),
    ];
    apply::undo(server, conn, transactions, &record).await?;
    tracing::warn!(found.count, file = %found.file.display(), "orphans were saved and undone");
    Ok(())
}
