//! The replica's side: committed records into the database, together with their position.

mod channels;
mod intent;
mod invoker;
mod parallel;
mod plan;
mod rows;
mod session;
mod shape;
mod trace;
mod undo;
mod wire;

pub use undo::undo;

use crate::agent::{Agent, Applied};
use crate::meters::{Load, Station};
use crate::protocol::chain;
use crate::server::Server;
use crate::stops::Gate;
use crate::store::Cursor;
use crate::trouble::{Result, Trouble};
use channels::Channels;
use scheelite_proto::{Incarnation, Orders, Seqno};
use std::time::{Duration, Instant};
use tokio_util::sync::CancellationToken;

/// About this much of the log goes into one local transaction.
const BATCH_BYTES: usize = 512 << 10;
/// However many channels there are.
const MOST_BYTES_READ: usize = 4 << 20;
/// The least time from one batch to the next, once there is no backlog. Each costs a commit, and
/// under steady load they would otherwise hold a transaction or two.
const PACE: Duration = Duration::from_millis(20);

pub async fn run(agent: &Agent, stop: CancellationToken) -> Result<()> {
    // The directive that ends a run may also withdraw its stop, so a run keeps the orders it began with.
    let stance = agent.stance();
    if !stance.applies {
        return Err(Trouble::passing("the replicator is going offline"));
    }
    // Closing the connections is no worse than a crash, after which the position is exact.
    let abandoned = agent.until(|stance| !stance.online && stance.orders.immediate);
    tokio::select! {
        outcome = apply_under(agent, &stance.orders, &stop) => outcome,
        outcome = abandoned => outcome.map(drop),
    }
}

async fn apply_under(agent: &Agent, orders: &Orders, stop: &CancellationToken) -> Result<()> {
    let (server, mut singly_through) = (agent.server()?, None);
    loop {
        match apply(agent, server, orders, stop, singly_through).await {
            Ok(()) => return Ok(()),
            // It was rolled back. Going through it singly applies all before the culprit, and names it.
            Err(Setback::InBatch(Trouble::Lasting(cause), end)) => {
                tracing::warn!(cause, "applying singly through seqno {end}");
                singly_through = Some(end);
            }
            Err(Setback::InTransaction(trouble)) => return Err(blame(agent, trouble)),
            Err(Setback::InBatch(trouble, _) | Setback::Idle(trouble)) => return Err(trouble),
        }
    }
}

fn blame(agent: &Agent, trouble: Trouble) -> Trouble {
    let Trouble::Lasting(cause) = trouble else {
        return trouble;
    };
    let seqno = Seqno::after(agent.applied.borrow().seqno());
    // A record that is only missing here must not be skipped.
    if agent.store.unreadable() >= Some(seqno) {
        return Trouble::Lasting(format!("seqno {seqno} did not apply: {cause}"));
    }
    Trouble::Lasting(format!(
        "seqno {seqno} did not apply: {cause}. Remove the cause or restore this database, then run `replicator {} online`; \
         or pass over it with `trepctl online -skip-seqno {seqno}`",
        agent.name
    ))
}

pub fn foreign_position(server: &Server) -> Trouble {
    Trouble::Lasting(format!(
        "the position in {}.trep_commit_seqno is not in this service's history; \
         provision the database, or restore it from a backup and run `recover`",
        server.tracking.schema
    ))
}

enum Setback {
    Idle(Trouble),
    /// With the last seqno that may have been part of the work.
    InBatch(Trouble, Seqno),
    InTransaction(Trouble),
}

impl From<Trouble> for Setback {
    fn from(trouble: Trouble) -> Self {
        Self::Idle(trouble)
    }
}

/// Applies until it is told to stop or comes to a stop, one transaction at a time up to `singly_through`.
async fn apply(
    agent: &Agent,
    server: &Server,
    orders: &Orders,
    stop: &CancellationToken,
    singly_through: Option<Seqno>,
) -> Result<(), Setback> {
    let Some(opened) = stop.run_until_cancelled(open(agent, server, orders)).await else {
        return Ok(());
    };
    let (mut channels, mut cursor, incarnation) = opened?;
    let (gate, mut resume_at) = (&mut Gate::open(agent, orders)?, Instant::now());
    loop {
        if gate.is_shut(agent.applied.borrow().link.as_ref()) {
            return Ok(halt(agent, &channels)?);
        }
        agent.apply_stage.running();
        let next = cursor.next();
        let limit = tokio::select! {
            biased;
            () = stop.cancelled() => return Ok(()),
            _ = server.wait_for(|facts| facts.report.incarnation != incarnation) => {
                return Err(Trouble::passing("contact with the server was lost").into());
            }
            limit = async { rest(agent, resume_at).await; until_committed(agent, next).await } => limit?,
        };
        let began = Instant::now();
        if Some(next) <= singly_through {
            let outcome = apply_batch(agent, &mut channels, &mut cursor, gate, next).await;
            outcome.map_err(Setback::InTransaction)?;
        } else if let Err(trouble) =
            apply_batch(agent, &mut channels, &mut cursor, gate, limit).await
        {
            return Err(Setback::InBatch(trouble, cursor.next().min(limit)));
        }
        if channels.gain_from_batches() && cursor.next() > limit {
            resume_at = began + PACE;
        }
    }
}

/// Never while writes are held up, since they may be waiting for this replica.
async fn rest(agent: &Agent, until: Instant) {
    if Instant::now() < until {
        let mut fence = agent.store.fence.clone();
        let held_up =
            fence.wait_for(|it| !it.directive.writes_allowed || it.directive.reign().is_none());
        let _ = tokio::time::timeout_at(until.into(), held_up).await;
    }
}

fn halt(agent: &Agent, channels: &Channels<'_>) -> Result<()> {
    if let Some(seqno) = channels.furthest_ahead() {
        return Err(Trouble::Lasting(format!(
            "this database already holds seqno {seqno}, which lies beyond the stop: it was copied or \
             stopped while its channels were at work. Choose a later stop, or restore an earlier backup"
        )));
    }
    agent.apply_stage.halt();
    Ok(())
}

async fn open<'a>(
    agent: &'a Agent,
    server: &'a Server,
    orders: &'a Orders,
) -> Result<(Channels<'a>, Cursor, Incarnation)> {
    // DDL is logged, and would wait for ever with semi-sync on.
    let facts = server
        .wait_for(|facts| facts.online() && !facts.report.semi_sync)
        .await?;
    let (channels, position) = Channels::open(agent, server, orders).await?;
    // A server can die and be back, with semi-sync on, between two probes.
    if server.refresh().await?.report.incarnation != facts.report.incarnation {
        return Err(Trouble::passing("the server has restarted"));
    }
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
    Ok((channels, agent.store.cursor(next), facts.report.incarnation))
}

/// Waits until `next` is both committed and stored, and gives the last seqno that is.
async fn until_committed(agent: &Agent, next: Seqno) -> Result<Seqno> {
    let (mut fence, mut tip) = (agent.store.fence.clone(), agent.store.tip.clone());
    let mut told = agent.committed.subscribe();
    loop {
        // In this order: a history is published only after the log has been cut to it.
        fence.mark_unchanged();
        told.mark_unchanged();
        let committed = agent.known_committed();
        ensure_in_history(agent)?;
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

/// A forced restart can end a reign before what this database has applied.
fn ensure_in_history(agent: &Agent) -> Result<()> {
    let (link, fence) = (agent.applied.borrow().link.clone(), agent.fence());
    match link.is_none_or(|link| chain::includes(&fence.directive.history, &link)) {
        true => Ok(()),
        false => Err(foreign_position(agent.server()?)),
    }
}

/// Applies whole transactions, going no further than `end` or the gate.
async fn apply_batch(
    agent: &Agent,
    channels: &mut Channels<'_>,
    cursor: &mut Cursor,
    gate: &mut Gate,
    mut end: Seqno,
) -> Result<()> {
    let bytes = MOST_BYTES_READ.min(BATCH_BYTES * channels.count());
    loop {
        let (meters, began) = (&agent.meters, Instant::now());
        let mut records = cursor.read(Some(end), bytes).await?;
        meters.extracted(Station::LogToQueue, began);
        // Only now: these may be records that took the place of others.
        ensure_in_history(agent)?;
        gate.admit(&mut records).await?;
        let (began, load) = (Instant::now(), Load::of(&records));
        meters.count(Station::LogToQueue, load);
        channels.apply(&records).await?;
        meters.applied(Station::QueueToDatabase, began);
        meters.count(Station::QueueToDatabase, load);
        match records.last().map(|record| record.header()) {
            Some(unfinished) if !unfinished.last_fragment => end = unfinished.seqno,
            _ => return Ok(()),
        }
    }
}
