//! A client that keeps writing to whichever server lets it, and remembers what was acknowledged.

use crate::sandbox::{APP, Node, Sandbox};
use anyhow::{Context, Result};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Opts, OptsBuilder};
use scheelite_proto::NodeName;
use std::collections::HashSet;
use std::time::{Duration, Instant};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

const PACE: Duration = Duration::from_millis(10);
/// After this long with no answer, the client tries the next server.
const WRITE_TIMEOUT: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Commit {
    pub id: u64,
    pub node: NodeName,
    pub at: Instant,
}

pub struct Load {
    acknowledged: watch::Sender<Vec<Commit>>,
    writer: AbortOnDropHandle<()>,
}

impl Load {
    /// For a new sandbox, where db1 is the primary.
    pub async fn start(sandbox: &Sandbox) -> Result<Self> {
        let mut primary = Conn::new(login(sandbox, sandbox.node("db1")?)?).await?;
        let table = "CREATE TABLE demo (id BIGINT UNSIGNED PRIMARY KEY, written DATETIME(3))";
        primary.query_drop(table).await?;
        primary.disconnect().await?;

        let server = |node: &Node| Ok((node.name.clone(), login(sandbox, node)?));
        let servers = sandbox.nodes().iter().map(server).collect::<Result<_>>()?;
        let acknowledged = watch::Sender::default();
        let writer = tokio::spawn(keep_writing(servers, acknowledged.clone()));
        Ok(Self {
            acknowledged,
            writer: AbortOnDropHandle::new(writer),
        })
    }

    /// Waits for some more commits, and tells which server took the last.
    pub async fn await_writes(&self) -> Result<NodeName> {
        let mut acknowledged = self.acknowledged.subscribe();
        let wanted = acknowledged.borrow().len() + 50;
        let more = timeout(PATIENCE, acknowledged.wait_for(|all| all.len() >= wanted)).await;
        let last = more
            .ok()
            .and_then(|all| Some(all.ok()?.last()?.node.clone()));
        last.with_context(|| format!("the client has not been able to write for {PATIENCE:?}"))
    }

    /// From the last commit on the previous primary to the first on this one.
    pub fn last_pause(&self) -> Duration {
        let commits = self.acknowledged.borrow();
        let pause = |pair: &[Commit]| match pair {
            [old, new] if old.node != new.node => Some(new.at - old.at),
            _ => None,
        };
        commits.windows(2).rev().find_map(pause).unwrap_or_default()
    }

    pub fn finish(self) -> Vec<Commit> {
        self.writer.abort();
        self.acknowledged.send_replace(Vec::new())
    }
}

/// The ids of the commits that `node` holds.
pub async fn stored_on(sandbox: &Sandbox, node: &Node) -> Result<HashSet<u64>> {
    let mut connection = Conn::new(login(sandbox, node)?).await?;
    let ids: Vec<u64> = connection.query("SELECT id FROM demo").await?;
    connection.disconnect().await?;
    Ok(ids.into_iter().collect())
}

fn login(sandbox: &Sandbox, node: &Node) -> Result<Opts> {
    let database = node.member()?.database;
    let database = database.with_context(|| format!("{} has no database", node.name))?;
    let options = OptsBuilder::default()
        .ip_or_hostname(database.host)
        .tcp_port(database.port)
        .prefer_socket(false)
        .user(Some(APP))
        .pass(Some(sandbox.password()))
        .db_name(Some(APP));
    Ok(options.into())
}

/// Stays with a server until a write fails there. An id is never tried twice, since a write that
/// ended in an error may still have been committed.
async fn keep_writing(servers: Vec<(NodeName, Opts)>, acknowledged: watch::Sender<Vec<Commit>>) {
    let mut id = 0;
    for (node, login) in servers.iter().cycle() {
        let mut connection = None;
        loop {
            sleep(PACE).await;
            id += 1;
            let written = timeout(WRITE_TIMEOUT, write(connection, login, id)).await;
            let Ok(Ok(still_open)) = written else { break };
            connection = Some(still_open);
            let (node, at) = (node.clone(), Instant::now());
            acknowledged.send_modify(|all| all.push(Commit { id, node, at }));
        }
    }
}

async fn write(connection: Option<Conn>, login: &Opts, id: u64) -> mysql_async::Result<Conn> {
    let mut connection = match connection {
        Some(open) => open,
        None => Conn::new(login.clone()).await?,
    };
    let insert = format!("INSERT INTO demo VALUES ({id}, NOW(3))");
    connection.query_drop(insert).await?;
    Ok(connection)
}
