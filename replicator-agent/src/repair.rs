//! Makes up for records that a log lacks, at the managers' command, and lets go of those that nobody needs.

mod api;
pub mod binlog;
mod retention;
mod trim;

pub use retention::run as keep_house;

use crate::agent::Agent;
use crate::protocol::chain;
use crate::ship::follower::{self, Goal};
use crate::stage::{Phase, Stage};
use crate::trouble::Result;
use scheelite_proto::grpc::pb;
use scheelite_proto::{Generation, Holding, Link, NodeName, Seqno, Shortage};
use std::sync::atomic::Ordering;
use std::time::SystemTime;

pub fn shortage(agent: &Agent) -> Option<Shortage> {
    let failed = |stage: &Stage| matches!(stage.state.borrow().phase, Phase::Failed(_));
    let next = Seqno::after(agent.applied.borrow().seqno());
    if failed(&agent.apply_stage) && agent.store.unreadable() >= Some(next) {
        return Some(Shortage::Own);
    }
    let refused = failed(&agent.log_stage) && agent.refused_for_want.load(Ordering::Relaxed);
    refused.then_some(Shortage::Upstream)
}

async fn describe(agent: &Agent) -> Result<Holding> {
    retention::notice_deletions(agent).await?;
    let tip = agent.store.tip.borrow().clone();
    let applied = match &agent.server {
        None => tip.synced.clone(),
        Some(server) => match follower::database_position(agent, server).await {
            Ok(position) => position,
            // A server that is down comes back with all that it had committed.
            Err(trouble) => Some(agent.applied.borrow().link.clone().ok_or(trouble)?),
        },
    };
    let next = Link::next_after(applied.as_ref());
    let applies = agent.server.is_some() && agent.stance().server.is_replica();
    let in_reach = tip.first <= Some(next) && agent.store.unreadable() < Some(next);
    Ok(Holding {
        first: tip.first,
        begins_after: before_first(agent, tip.first).await,
        last: tip.synced.or(applied.clone()),
        feeds_applier: in_reach || !applies,
        applied,
    })
}

async fn before_first(agent: &Agent, first: Option<Seqno>) -> Option<Link> {
    let records = agent.store.cursor(first?).read(first, 1).await.ok()?;
    chain::predecessor(records.first()?.header(), &agent.fence().directive.history)
}

/// The follower has stopped, so the log's turn is free. If it is put online meanwhile and gets there
/// itself, that does as well.
async fn refill(
    agent: &Agent,
    generation: Generation,
    source: &NodeName,
    through: Seqno,
    binlog: Option<pb::BinlogStretch>,
) -> Result<()> {
    // Files are restored elsewhere because a data disk is too small for them. A log has no gaps, so
    // it can give up the new records only along with the old.
    let paced = binlog.as_ref().is_some_and(|it| it.dir.is_some())
        && !retention::holds_what_others_need(agent).await;
    let goal = Goal::Stretch {
        through,
        binlog,
        portion: paced.then_some(agent.config.thl_file_size),
    };
    let arrived = |tip: &crate::store::Tip| tip.synced_seqno() >= Some(through);
    let fetch = async {
        loop {
            let before = agent.store.tip.borrow().synced_seqno();
            follower::receive(agent, generation, source, goal.clone()).await?;
            if paced {
                make_room(agent, before).await?;
            }
        }
    };
    let mut tip = agent.store.tip.clone();
    tokio::select! {
        biased;
        reached = async { tip.wait_for(arrived).await.map(drop) } => Ok(reached?),
        failed = fetch => failed,
    }
}

/// Waits for the applier as far as it can go by itself, and removes what it has finished with.
async fn make_room(agent: &Agent, through: Option<Seqno>) -> Result<()> {
    if agent.server.is_none() || !agent.stance().applies {
        return Ok(());
    }
    let through = through.min(agent.known_committed());
    crate::control::await_applied(agent, through).await?;
    let keep_from = Seqno::after(through);
    let expire = move |vault: &mut crate::store::Vault| vault.expire(keep_from, SystemTime::now());
    agent.store.run(expire).await
}
