//! The managers' commands. Each runs under the generation that it was sent with, and can be repeated.

pub mod lost_outcomes;
pub mod primary;
pub mod promotion;
pub mod rejoin;

use crate::agent::Agent;
use crate::server::{binlog_end, contents, tracking::Ahead};
use crate::trouble::{Result, Trouble};
use crate::{errant, native};
use scheelite_proto::{Generation, Seqno, grpc::pb::Contents};

/// Before generation 1. All but the first primary are given the contents of that.
pub async fn enrol(agent: &Agent, primary: Option<Contents>) -> Result<Contents> {
    let Some(server) = &agent.server else {
        return Ok(Contents::default());
    };
    if agent.fence().sealed() > Generation(0) {
        return Err(Trouble::lasting("this agent is already part of a service"));
    }
    let mut conn = server.position_session().await?;
    native::ensure_unused(agent, &mut conn).await?;
    server.tracking.create(&mut conn).await?;
    match server.tracking.position(&mut conn).await? {
        None => {
            let (channels, ahead) = (agent.config.channels, Ahead::new());
            (server.tracking.fit_rows(&mut conn, channels, None, &ahead)).await?;
            errant::watch_from(agent, binlog_end(&mut conn).await?).await?;
            let digest = contents::digest(server, &mut conn).await?;
            let unmatched = primary.is_some_and(|it| digest.is_none() || it.digest != digest);
            server.tracking.set_unmatched(&mut conn, unmatched).await?;
            Ok(Contents { digest })
        }
        Some(position) => Err(Trouble::Lasting(format!(
            "{0} holds seqno {1} of an earlier service; if all members hold the same data, drop {0} on each with sql_log_bin=0",
            server.tracking.schema, position.seqno
        ))),
    }
}

/// Fails as soon as the applier cannot get there by itself.
pub async fn await_applied(agent: &Agent, seqno: Option<Seqno>) -> Result<()> {
    let mut applied = agent.applied.subscribe();
    tokio::select! {
        biased;
        reached = async { applied.wait_for(|applied| applied.seqno() >= seqno).await.map(drop) } => Ok(reached?),
        trouble = agent.apply_stage.failure() => Err(trouble),
    }
}
