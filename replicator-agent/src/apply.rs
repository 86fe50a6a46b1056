//! The replica's side: committed records into the database, together with their position.

mod invoker;
mod plan;
mod rows;
mod session;
mod shape;
mod trace;
mod words;

use crate::agent::{Agent, Applied};
use crate::server::Server;
use crate::store::Cursor;
use crate::trouble::{Result, Trouble};
use plan::{Planner, Step};
use scheelite_proto::{Incarnation, Seqno};
use session::Session;
use tokio_util::sync::CancellationToken;

/// About this much of the log goes into one local transaction.
const BATCH_BYTES: usize = 512 << 10;

pub async fn run(agent: &Agent, stop: CancellationToken) -> Result<()> {
    let server = agent.server()?;
    let Err(Setback { trouble, batch_end }) = apply(agent, server, &stop, None).await else {
        return Ok(());
    };
    // The batch was rolled back. Going through it singly applies all before the culprit, and names it.
    let trouble = match (trouble, batch_end) {
        (Trouble::Lasting(_), Some(end)) => match apply(agent, server, &stop, Some(end)).await {
            Ok(()) => return Ok(()),
            Err(setback) if setback.batch_end.is_none() => setback.trouble,
            Err(setback) => blame(agent, setback.trouble),
        },
        (trouble, _) => trouble,
    };
    Err(trouble)
}

fn blame(agent: &Agent, trouble: Trouble) -> Trouble {
    let Trouble::Lasting(cause) = trouble else {
        return trouble;
    };
    let seqno = Seqno::after(agent.applied.borrow().seqno());
    Trouble::Lasting(format!(
        "seqno {seqno} did not apply: {cause}. Remove the cause or restore this database, then run `replicator {} online`",
        agent.name
    ))
}

pub fn foreign_position(server: &Server) -> Trouble {
    Trouble::Lasting(format!(
        "the position in {}.trep_commit_seqno is not in this service's history; \
         restore the database from a backup of a replica, then run `recover`",
        server.tracking.schema
    ))
}

struct Setback {
    trouble: Trouble,
    /// The last seqno that may have been part of the work, if it had begun.
    batch_end: Option<Seqno>,
}

impl From<Trouble> for Setback {
    fn from(trouble: Trouble) -> Self {
        Self {
            trouble,
            batch_end: None,
        }
    }
}

/// Applies until told to stop, one transaction at a time up to `singly_through`.
async fn apply(
    agent: &Agent,
    server: &Server,
    stop: &CancellationToken,
    singly_through: Option<Seqno>,
) -> Result<(), Setback> {
    let Some(opened) = stop.run_until_cancelled(open(agent, server)).await else {
        return Ok(());
    };
    let (mut session, mut cursor, incarnation) = opened?;
    let mut planner = Planner::new(
        &server.tracking.schema,
        session.target.max_packet,
        session.keeps_gtids,
    );
    agent.apply_stage.running();
    loop {
        let next = cursor.next();
        let limit = tokio::select! {
            biased;
            () = stop.cancelled() => return Ok(()),
            _ = server.wait_for(|facts| facts.report.incarnation != incarnation) => {
                return Err(Trouble::passing("contact with the server was lost").into());
            }
            limit = until_committed(agent, next) => limit?,
        };
        let end = if Some(next) <= singly_through {
            next
        } else {
            limit
        };
        let outcome = apply_batch(agent, &mut session, &mut planner, &mut cursor, end).await;
        outcome.map_err(|trouble| Setback {
            trouble,
            batch_end: Some(end),
        })?;
    }
}

async fn open<'a>(
    agent: &'a Agent,
    server: &'a Server,
) -> Result<(Session<'a>, Cursor, Incarnation)> {
    // DDL is logged, and would wait for ever with semi-sync on.
    let facts = server
        .wait_for(|facts| facts.online() && !facts.report.semi_sync)
        .await?;
    let mut session = Session::open(agent, server).await?;
    let position = session.position().await?;
    // A crash may have come between a commit and the comparison that it asked for.
    session.execute(&Step::Compare).await?;
    let link = |position: &crate::server::tracking::Position| {
        position
            .link(&agent.fence().directive.history)
            .ok_or_else(|| foreign_position(server))
    };
    let link = position.as_ref().map(link).transpose()?;
    let next = Seqno::after(link.as_ref().map(|link| link.seqno));
    agent.applied.send_modify(|applied| {
        if applied.link != link {
            *applied = Applied {
                link,
                ..Applied::default()
            };
        }
    });
    Ok((session, agent.store.cursor(next), facts.report.incarnation))
}

/// Waits until `next` is both committed and stored, and gives the last seqno that is.
async fn until_committed(agent: &Agent, next: Seqno) -> Result<Seqno> {
    let (mut fence, mut tip) = (agent.store.fence.clone(), agent.store.tip.clone());
    let mut told = agent.committed.subscribe();
    loop {
        // In this order: a history is published only after the log has been cut to it.
        let by_history = fence.borrow_and_update().directive.history.committed();
        let committed = by_history.max(*told.borrow_and_update());
        let limit = committed.min(tip.borrow_and_update().synced_seqno());
        if let Some(limit) = limit.filter(|limit| *limit >= next) {
            return Ok(limit);
        }
        tokio::select! {
            changed = fence.changed() => changed?,
            changed = told.changed() => changed?,
            changed = tip.changed() => changed?,
        }
    }
}

/// Applies whole transactions, going no further than `end`.
async fn apply_batch(
    agent: &Agent,
    session: &mut Session<'_>,
    planner: &mut Planner,
    cursor: &mut Cursor,
    mut end: Seqno,
) -> Result<()> {
    loop {
        let records = cursor.read(Some(end), BATCH_BYTES).await?;
        let oldest_after = |done: Option<Seqno>| {
            let first = records.partition_point(|record| Some(record.header().seqno) <= done);
            records.get(first).map(|record| record.header().commit_time)
        };
        agent
            .applied
            .send_modify(|applied| applied.working_on = oldest_after(None));
        for step in planner.plan(&records)? {
            session.execute(&step).await.map_err(|trouble| match step {
                Step::Rows(_) => trouble.during(format_args!("changing {}", planner.tables())),
                _ => trouble,
            })?;
            if let Step::Commit(last) = step {
                agent.applied.send_replace(Applied {
                    working_on: oldest_after(Some(last.seqno)),
                    ..Applied::just_now(last.link(), last.commit_time)
                });
            }
        }
        match records.last().map(|record| record.header()) {
            Some(unfinished) if !unfinished.last_fragment => end = unfinished.seqno,
            _ => return Ok(()),
        }
    }
}
