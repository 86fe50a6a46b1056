//! Finds a primary that answers queries and completes no commit, as when its disk hangs.
//!
//! A client's slow commit is only a hint. The proof is that a heartbeat of our own stays in its
//! commit too, while nobody waits for an acknowledgement and the binlog does not grow. A lock, an
//! overload or a large transaction breaks one of these.

use super::{INTERVAL, note};
use crate::agent::Agent;
use crate::protocol::stance::{ServerDuty, Stance};
use crate::server::{Server, dialect};
use crate::trouble::{Result, within};
use mysql_async::{Conn, Row, prelude::Queryable};
use std::convert::Infallible;
use std::time::Duration;
use tokio::time::sleep;

const LOOK_LIMIT: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct Sessions {
    one_commits_slowly: bool,
    ours_commits: bool,
    one_waits_for_ack: bool,
}

pub async fn watch(agent: &Agent) -> Result<Infallible> {
    let Some(server) = &agent.server else {
        return std::future::pending().await;
    };
    let leads = |stance: &Stance| matches!(stance.server, ServerDuty::Primary { .. });
    loop {
        agent.until(leads).await?;
        tokio::select! {
            biased;
            deposed = agent.until(|stance| !leads(stance)) => drop(deposed?),
            Err(error) = examine(agent, server) => {
                tracing::debug!(%error, "cannot look for stuck commits");
            }
        }
        note(&agent.disks, |disks| disks.commits_stuck = false);
        sleep(INTERVAL).await;
    }
}

async fn examine(agent: &Agent, server: &Server) -> Result<Infallible> {
    server.wait_for(|facts| facts.online()).await?;
    let mut conn = server.connect().await?;
    let logged = || agent.store.tip.borrow().written_seqno();
    loop {
        let before = logged();
        sleep(INTERVAL).await;
        if logged() != before || !server.facts.borrow().report.writable {
            continue;
        }
        let found = sessions(server, &mut conn).await?;
        if found.one_commits_slowly && !found.one_waits_for_ack {
            tokio::select! {
                beat = server.tracking.heartbeat(server, "DISK") => drop(beat?),
                Err(trouble) = time_our_commit(agent, server) => return Err(trouble),
            }
            note(&agent.disks, |disks| disks.commits_stuck = false);
        }
    }
}

async fn time_our_commit(agent: &Agent, server: &Server) -> Result<Infallible> {
    let mut conn = server.connect().await?;
    let (mut waited, mut length) = (Duration::ZERO, None);
    loop {
        sleep(INTERVAL).await;
        let found = sessions(server, &mut conn).await?;
        let before = std::mem::replace(&mut length, binlog_length(server).await);
        waited = match found.ours_commits && !found.one_waits_for_ack && length == before {
            true => waited + INTERVAL,
            false => Duration::ZERO,
        };
        let stuck = waited >= agent.config.disk_timeout;
        note(&agent.disks, |disks| disks.commits_stuck = stuck);
    }
}

/// None also where the disk does not even tell that.
async fn binlog_length(server: &Server) -> Option<u64> {
    let file = server.newest_binlog.borrow().clone()?;
    let metadata = tokio::time::timeout(INTERVAL, tokio::fs::metadata(file)).await;
    Some(metadata.ok()?.ok()?.len())
}

async fn sessions(server: &Server, conn: &mut Conn) -> Result<Sessions> {
    let list = async { Ok(conn.query::<Row, _>(dialect::SESSIONS).await?) };
    let mut found = Sessions::default();
    for row in within(LOOK_LIMIT, "listing the sessions", list).await? {
        let text = |name: &str| row.get_opt::<String, _>(name)?.ok();
        let (state, seconds) = (text("State").unwrap_or_default(), text("Time"));
        let commits = dialect::is_committing(&state, text("Info").as_deref());
        found.one_commits_slowly |= commits && seconds.is_some_and(|it| it != "0");
        found.ours_commits |= commits && text("User").as_ref() == Some(&server.database.user);
        found.one_waits_for_ack |= state.starts_with(dialect::WAITING_FOR_ACK);
    }
    Ok(found)
}
