//! The primary's side: binlog to log, and acknowledgements back to the server.

pub mod boundaries;
mod drain;
mod dump;
mod lead;
pub mod numbering;
mod recorder;
mod resume;
mod waits;

pub use drain::drain;
pub use lead::Lead;
pub use recorder::Recorder;

use crate::agent::Agent;
use crate::heartbeats;
use crate::operator::table;
use crate::protocol::stance::LogJob;
use crate::reign_notes::Note;
use crate::server::Server;
use crate::server::tracking::{Ahead, Position};
use crate::stops::Gate;
use crate::trouble::{Result, Trouble, within};
use mysql_async::Conn;
use scheelite_proto::{Generation, Standing};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(1);
const FINAL_CHECKPOINT_LIMIT: Duration = Duration::from_secs(2);
const RETRY_PAUSE: Duration = Duration::from_millis(200);

pub async fn run(agent: &Agent, generation: Generation, stop: CancellationToken) -> Result<()> {
    let server = agent.server()?;
    match stop
        .run_until_cancelled(reign(agent, server, generation))
        .await
    {
        Some(Err(trouble)) => Err(trouble.during("Event extraction failed")),
        None => {
            checkpoint_last(agent, generation).await;
            Ok(())
        }
    }
}

async fn reign(agent: &Agent, server: &Server, generation: Generation) -> Result<Infallible> {
    let stance = agent.stance();
    if stance.log != Some(LogJob::Lead(generation)) {
        return Err(Trouble::passing("the replicator is going offline"));
    }
    let gate = Gate::open(agent, &stance.orders)?;
    let _turn = agent.log_turn.lock().await;
    agent.store.run(|vault| vault.settle()).await?;
    anchor_empty_log(agent, server, generation).await?;
    let (misnumbered, detour) = numbering::establish(agent, generation).await?;
    let quorum = agent.fence().directive.quorum();
    let waits = waits::Waits::new(agent.meters.commit_wait.clone());
    let lead = Arc::new(Lead::new(generation, quorum, misnumbered, waits));
    let _published = lead.publish(agent);
    tokio::select! {
        outcome = dump::extract(agent, server, &lead, detour, gate) => outcome,
        outcome = count_own_log(agent, &lead) => outcome,
        outcome = follow_members(agent, &lead) => outcome,
        outcome = keep_checkpoint(agent, &lead) => outcome,
        outcome = refill(agent, &lead) => outcome,
    }
}

/// With no record of its own reign to go on from, extraction resumes at the tracking table's position.
async fn anchor_empty_log(agent: &Agent, server: &Server, generation: Generation) -> Result<()> {
    let fence = agent.fence();
    let history = &fence.directive.history;
    let tip = agent.store.tip.borrow().clone();
    if tip.first.is_some() {
        return Ok(());
    }
    server.wait_for(|facts| facts.online()).await?;
    let (position, _) = table::read(server, &mut server.connect().await?).await?;
    let own = position
        .and_then(|position| position.link(history))
        .filter(|link| link.generation == generation);
    let anchor = own.or_else(|| history.link_before(history.reign(generation)?.epoch));
    agent.store.anchor(anchor).await
}

async fn count_own_log(agent: &Agent, lead: &Lead) -> Result<Infallible> {
    let mut tip = agent.store.tip.clone();
    loop {
        let synced = tip.borrow_and_update().synced.clone();
        lead.stored(&agent.name, synced);
        tip.changed().await?;
    }
}

async fn follow_members(agent: &Agent, lead: &Lead) -> Result<Infallible> {
    let mut fence = agent.store.fence.clone();
    loop {
        lead.follow_members(agent);
        fence.changed().await?;
    }
}

/// A heartbeat lies after everything that the binlog held when the loss was noticed.
async fn refill(agent: &Agent, lead: &Lead) -> Result<Infallible> {
    if agent.store.tip.borrow().standing == Standing::Refilling && lead.misnumbered.is_none() {
        lead.insist_on_heartbeat(agent, heartbeats::REFILL).await?;
        let generation = lead.generation;
        agent
            .store
            .run(move |vault| vault.refilled(generation))
            .await?;
    }
    std::future::pending().await
}

/// The tracking table trails what is committed, so that a log extracted again from there leaves no
/// majority without a source. Under a grant nothing may be committed for long, and it trails the log.
async fn keep_checkpoint(agent: &Agent, lead: &Lead) -> Result<Infallible> {
    let (mut session, mut written) = (None, None);
    loop {
        let Some(position) =
            own_position(agent, lead.generation).filter(|new| Some(new) != written.as_ref())
        else {
            sleep(CHECKPOINT_INTERVAL).await;
            continue;
        };
        sleep(CHECKPOINT_INTERVAL).await;
        if lead.committed() < Some(position.seqno) && !agent.fence().lets_commits_go() {
            continue;
        }
        match checkpoint(agent, lead.generation, &mut session, &position).await {
            Ok(()) => written = Some(position),
            Err(error) => tracing::debug!(%error, "cannot record the extracted position"),
        }
    }
}

/// For an agent that ends. An offline replicator has done this, and an operator may have set another
/// position since.
pub async fn checkpoint_exactly(agent: &Agent, generation: Generation) {
    if agent.stance().online {
        checkpoint_last(agent, generation).await;
    }
}

/// After a clean stop within the reign, the tracking table names the log's last record.
async fn checkpoint_last(agent: &Agent, generation: Generation) {
    let work = async {
        let last = agent
            .store
            .run(|_| Ok(()))
            .await
            .map(|()| own_position(agent, generation))?;
        match last {
            Some(position) => checkpoint(agent, generation, &mut None, &position).await,
            None => Ok(()),
        }
    };
    let work = within(FINAL_CHECKPOINT_LIMIT, "recording the position", work);
    if let Err(Trouble::Passing(cause)) = agent.during(generation, work).await {
        tracing::warn!(cause, "the tracking table trails the log");
    }
}

/// None of a misnumbered log, so that backups and the next extraction do not inherit its numbers.
fn own_position(agent: &Agent, generation: Generation) -> Option<Position> {
    if numbering::misnumbered(agent).is_some() {
        return None;
    }
    let tip = agent.store.tip.borrow();
    let (header, _) = tip.last.as_ref()?;
    (header.generation == generation && header.source == agent.name).then(|| header.into())
}

async fn checkpoint(
    agent: &Agent,
    reign: Generation,
    session: &mut Option<Conn>,
    position: &Position,
) -> Result<()> {
    let server = agent.server()?;
    let mut conn = match session.take() {
        Some(conn) => conn,
        None => {
            let mut conn = server.position_session().await?;
            crate::control::lost_outcomes::redo_for_reign(agent, &mut conn).await?;
            if table::is_empty(server, &mut conn).await? {
                let contents = table::Contents {
                    channels: agent.config.channels,
                    position,
                    ahead: &Ahead::new(),
                    trailing: true,
                };
                table::replace(server, &mut conn, contents).await?;
            }
            conn
        }
    };
    server
        .tracking
        .set_position(&mut conn, Some(position))
        .await?;
    *session = Some(conn);
    Note::Checkpoint.write(agent, reign, position.seqno.0).await;
    if let Some(link) = position.link(&agent.fence().directive.history) {
        numbering::leave_landmark(agent, &link).await;
    }
    Ok(())
}
