//! All that `trepctl status` shows.

use super::{locate, table};
use crate::agent::Agent;
use crate::extract::numbering;
use crate::meters::Station;
use crate::report;
use crate::server::{Server, tracking::Position};
use crate::stage::Phase;
use crate::trouble::{Result, within};
use scheelite_proto::{Inspection, Seqno};
use std::time::Duration;

/// A server that hangs must not take the status with it.
const QUERY_LIMIT: Duration = Duration::from_secs(2);

pub async fn inspect(agent: &Agent) -> Inspection {
    let (fence, duty) = (agent.fence(), agent.stance().server);
    let (report, leads) = (report::snapshot(agent), duty.is_primary());
    let logged = (agent.store.tip.borrow().last.as_ref()).map(|(header, _)| header.into());
    let found = match &agent.server {
        None => Some((logged, None)),
        Some(_) if leads && logged.is_some() => Some((logged, None)),
        Some(server) => (within(QUERY_LIMIT, "reading the position", recorded(server)).await).ok(),
    };
    let remembered = || table::bookmark_of_link(report.applied.clone()?, &fence.directive.history);
    let (position, ahead) = match found {
        Some((position, ahead)) => (position.map(table::bookmark), ahead),
        None => (remembered(), None),
    };
    let stations: &[_] = match (&agent.server, leads) {
        (None, _) => &[Station::RemoteToLog],
        (_, true) => &[Station::BinlogToQueue, Station::QueueToLog],
        (_, false) => &[
            Station::RemoteToLog,
            Station::LogToQueue,
            Station::QueueToDatabase,
        ],
    };
    let failed = match report.fault().and_then(|fault| fault.seqno) {
        Some(seqno) => locate::in_own_log(agent, seqno).await.unwrap_or_default(),
        None => None,
    };
    Inspection {
        furthest: ahead.max(position.as_ref().map(|it| it.seqno)),
        position,
        state_millis: u64::try_from(time_in_state(agent).as_millis()).unwrap_or(u64::MAX),
        channels: agent.config.channels as u64,
        meters: stations.iter().map(|it| agent.meters.read(*it)).collect(),
        misnumbered: numbering::misnumbered(agent),
        witness: agent.server.is_none(),
        failed_event: failed.map(|it| it.event_id),
        directive: fence.directive.clone(),
        report,
    }
}

/// The position, and the last transaction that has been applied beyond it.
async fn recorded(server: &Server) -> Result<(Option<Position>, Option<Seqno>)> {
    let mut conn = server.connect().await?;
    let (position, ahead) = table::read(server, &mut conn).await?;
    Ok((position, ahead.last().copied()))
}

/// An error dates from the first stage to fail, and any other state from the last to get there.
fn time_in_state(agent: &Agent) -> Duration {
    let stages = [&agent.log_stage, &agent.apply_stage].map(|it| it.state.borrow().clone());
    let failed = (stages.iter()).filter(|state| matches!(state.phase, Phase::Failed(_)));
    let since = (failed.filter_map(|state| state.since).min())
        .or(stages.iter().filter_map(|state| state.since).max());
    since.unwrap_or(agent.started).elapsed()
}
