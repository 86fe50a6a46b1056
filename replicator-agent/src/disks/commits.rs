//! Finds a primary that answers queries and completes no commit, as when its disk hangs.
//!
//! A client's slow commit is only a hint. The proof is that a heartbeat of our own stays in its
//! commit too, while nobody waits for an acknowledgement and the binlog does not grow. A lock or an
//! overload breaks one of these, and a large transaction is given the time to sync.

use super::{INTERVAL, note};
use crate::agent::Agent;
use crate::heartbeats;
use crate::protocol::stance::Stance;
use crate::server::{Server, dialect};
use crate::trouble::{Result, within};
use mysql_async::{Conn, Row, prelude::Queryable};
use scheelite_proto::BinlogPosition;
use std::convert::Infallible;
use std::time::Duration;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

const LOOK_LIMIT: Duration = Duration::from_secs(3);

/// A disk that syncs this many bytes in a second is slow, and not stuck.
const SLOWEST_SYNC: u64 = 10 << 20;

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
    loop {
        agent.until(leads).await?;
        if let Err(error) = examine(agent, server).await {
            tracing::debug!(%error, "cannot look for stuck commits");
        }
        note(&agent.disks, |disks| disks.commits_stuck = false);
        sleep(INTERVAL).await;
    }
}

fn leads(stance: &Stance) -> bool {
    stance.server.is_primary()
}

/// It keeps its two connections, because stuck clients soon take all the others.
async fn examine(agent: &Agent, server: &Server) -> Result<()> {
    server.wait_for(|facts| facts.online()).await?;
    let (mut watcher, writer) = (server.connect().await?, server.connect().await?);
    let suspicion = Notify::new();
    tokio::select! {
        Err(trouble) = beat(server, writer, &suspicion) => return Err(trouble),
        deposed = time_our_commit(agent, server, &mut watcher, &suspicion) => deposed?,
    }
    // Being deposed does not mend a disk.
    let stuck = agent.disks.borrow().commits_stuck;
    while stuck && sessions(server, &mut watcher).await?.one_commits_slowly {
        sleep(INTERVAL).await;
    }
    Ok(())
}

/// An earlier heartbeat may be the one that is stuck. It serves as well, and makes this one fail.
async fn beat(server: &Server, mut conn: Conn, suspicion: &Notify) -> Result<Infallible> {
    loop {
        if timeout(LOOK_LIMIT, suspicion.notified()).await.is_err() {
            conn.ping().await?;
        } else if let Err(error) = server
            .tracking
            .heartbeat_on(&mut conn, heartbeats::DISK)
            .await
        {
            tracing::debug!(%error, "cannot commit a heartbeat to test the disk");
            conn.ping().await?;
        }
    }
}

/// Until the node is deposed.
async fn time_our_commit(
    agent: &Agent,
    server: &Server,
    conn: &mut Conn,
    suspicion: &Notify,
) -> Result<()> {
    let logged = || (agent.store.tip.borrow().written.clone()).map(|link| link.position);
    let (mut waited, mut end) = (Duration::ZERO, None);
    loop {
        let before = logged();
        sleep(INTERVAL).await;
        if !leads(&agent.stance()) {
            return Ok(());
        }
        let found = match logged() == before && server.facts.borrow().report.writable {
            true => sessions(server, conn).await?,
            false => Sessions::default(),
        };
        if found.one_commits_slowly && !found.one_waits_for_ack {
            suspicion.notify_waiters();
        }
        let ended_before = std::mem::replace(&mut end, binlog_end(server).await);
        waited = match found.ours_commits && !found.one_waits_for_ack && end == ended_before {
            true => waited + INTERVAL,
            false => Duration::ZERO,
        };
        let stuck = waited >= agent.config.disk_timeout + time_to_sync(&before, &end);
        note(&agent.disks, |disks| disks.commits_stuck = stuck);
    }
}

/// For what the binlog holds beyond the log.
fn time_to_sync(logged: &Option<BinlogPosition>, end: &Option<BinlogPosition>) -> Duration {
    let bytes = end.as_ref().map_or(0, |end| {
        let logged = logged.as_ref().filter(|logged| logged.file == end.file);
        end.offset.saturating_sub(logged.map_or(0, |it| it.offset))
    });
    Duration::from_secs(bytes / SLOWEST_SYNC)
}

/// None also where the disk does not even tell that.
async fn binlog_end(server: &Server) -> Option<BinlogPosition> {
    let path = server.newest_binlog.borrow().clone()?;
    let file = path.file_name()?.to_str()?.parse().ok()?;
    let metadata = timeout(INTERVAL, tokio::fs::metadata(path)).await;
    let offset = metadata.ok()?.ok()?.len();
    Some(BinlogPosition { file, offset })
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

#[test]
fn a_large_commit_is_given_time_to_sync() {
    let seconds =
        |logged: &str, end: &str| time_to_sync(&logged.parse().ok(), &end.parse().ok()).as_secs();
    assert_eq!(seconds("bin.000007:900000000", "bin.000007:900000500"), 0);
    assert_eq!(
        seconds("bin.000007:900000000", "bin.000007:3047483648"),
        204
    );
    assert_eq!(seconds("bin.000006:900000000", "bin.000007:104857600"), 10);
    assert_eq!(seconds("bin.000007:900000000", "unknown"), 0);
}
