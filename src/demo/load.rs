//! A client that keeps writing through the connector, and remembers what was acknowledged.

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
    pub async fn start(sandbox: &Sandbox) -> Result<Self> {
        let login = login(sandbox, sandbox.connector().settings()?.port);
        let mut primary = Conn::new(login.clone()).await?;
        let table = "CREATE TABLE demo (id BIGINT UNSIGNED PRIMARY KEY, written DATETIME(3))";
        primary.query_drop(table).await?;
        primary.disconnect().await?;

        let acknowledged = watch::Sender::default();
        let writer = tokio::spawn(keep_writing(login, acknowledged.clone()));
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
    let database = node.member()?.database;
    let database = database.with_context(|| format!("{} has no database", node.name))?;
    let mut connection = Conn::new(login(sandbox, database.port)).await?;
    let ids: Vec<u64> = connection.query("SELECT id FROM demo").await?;
    connection.disconnect().await?;
    Ok(ids.into_iter().collect())
}

fn login(sandbox: &Sandbox, port: u16) -> Opts {
    let options = OptsBuilder::default()
        .ip_or_hostname("127.0.0.1")
        .tcp_port(port)
        .prefer_socket(false)
        .user(Some(APP))
        .pass(Some(sandbox.password()))
        .db_name(Some(APP));
    options.into()
}

/// Connects again when a write fails. An id is never tried twice, since a write that ended in an
/// error may still have been committed.
async fn keep_writing(login: Opts, acknowledged: watch::Sender<Vec<Commit>>) {
    let mut connection = None;
    for id in 1.. {
        sleep(PACE).await;
        connection = write(connection, &login, id).await.ok();
        if let Some((_, node)) = &connection {
            let (node, at) = (node.clone(), Instant::now());
            acknowledged.send_modify(|all| all.push(Commit { id, node, at }));
        }
    }
}

async fn write(open: Option<(Conn, NodeName)>, login: &Opts, id: u64) -> Result<(Conn, NodeName)> {
    let (mut connection, node) = match open {
        Some(open) => open,
        None => connect(login).await?,
    };
    let insert = format!("INSERT INTO demo VALUES ({id}, NOW(3))");
    connection.query_drop(insert).await?;
    Ok((connection, node))
}

/// With the node that the connector chose.
async fn connect(login: &Opts) -> Result<(Conn, NodeName)> {
    let mut connection = Conn::new(login.clone()).await?;
    let number: Option<u16> = connection.query_first("SELECT @@server_id").await?;
    let node = format!("db{}", number.context("the server has no id")?).parse()?;
    Ok((connection, node))
}
