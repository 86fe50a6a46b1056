//! Makes a primary read-only so that none of its waiting commits ends in success.
//!
//! In MariaDB one session waits for the acknowledgement on behalf of its whole commit group. Killing
//! it, or turning semi-sync off, tells the others OK. So the order matters: nobody new gets in, a
//! waiter is in place to hold the queue, everyone else is disconnected, and the waiter goes last.
//!
//! In MySQL a killed session goes on waiting, so any order will do, and only turning semi-sync off
//! ends the wait. Its `offline_mode` is left to the operator: it would also cut off the binlog's readers.

use super::dialect::{self, Dialect};
use super::{Admin, Server};
use crate::disks::binlog_disk_is_full;
use crate::heartbeats;
use crate::trouble::Result;
use mysql_async::{Conn, prelude::Queryable};
use std::convert::Infallible;
use std::time::Duration;
use tokio::time::sleep;

/// If our own commit has not begun to wait by then, a lock or a stalled disk holds it up.
const WAITER_LIMIT: Duration = Duration::from_secs(2);
/// The server offers no way to be told that a session has begun to wait.
const LOOK_AGAIN: Duration = Duration::from_millis(1);
/// A write that found the disk full is tried again once a minute.
const NEXT_WRITE_LIMIT: Duration = Duration::from_secs(70);
const LOOK_FOR_ROOM: Duration = Duration::from_millis(250);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Client {
    id: u64,
    ours: bool,
    waiting: bool,
}

/// Leaves the server read-only with semi-sync on, so that not even an administrator's commit completes.
pub async fn depose(server: &Server, admin: &mut Admin<'_>) -> Result<()> {
    bar(server, admin).await?;
    clear(server, admin).await
}

/// The first half, which ends no commit. True if it had to wait for a disk.
pub async fn bar(server: &Server, admin: &mut Admin<'_>) -> Result<bool> {
    server.opened.send_replace(None);
    block_logins(&mut admin.conn, true).await?;
    admin.set_semi_sync(true).await?;
    let conn = &mut admin.conn;
    conn.query_drop(dialect::set_scheduler(false)).await?;
    outwait_full_disk(server, conn).await
}

/// The second half.
pub async fn clear(server: &Server, admin: &mut Admin<'_>) -> Result<()> {
    let conn = &mut admin.conn;
    let settled = match Dialect::of(conn) {
        Dialect::MariaDb => with_own_commit(server, disconnect_clients(server, conn))
            .await
            .map(|()| false)?,
        Dialect::MySql => disconnect_at_once(server, conn).await?,
    };
    if !settled {
        admin.set_semi_sync(false).await?;
        let frozen = admin.conn.query_drop(dialect::set_read_only(true)).await;
        admin.set_semi_sync(true).await?;
        frozen?;
    }
    block_logins(&mut admin.conn, false).await
}

/// True if the server is read-only and no commit waits, as in a switch. Semi-sync can then stay on,
/// which matters because MySQL takes up to a second to turn it off.
async fn disconnect_at_once(server: &Server, conn: &mut Conn) -> Result<bool> {
    let read_only = conn.query_first("SELECT @@global.read_only").await?;
    let found = clients(server, conn).await?;
    for id in kill_order(&found) {
        kill(conn, id).await?;
    }
    Ok(read_only == Some(true) && !found.iter().any(|client| client.waiting))
}

/// Killing a session that waits for room tears MariaDB's binlog and makes MySQL abort, and nothing
/// shows which one that is. So nobody is killed until a further commit has got past the write.
async fn outwait_full_disk(server: &Server, conn: &mut Conn) -> Result<bool> {
    while binlog_disk_is_full(server).await? {
        sleep(LOOK_FOR_ROOM).await;
    }
    let recent =
        || (server.last_without_room.borrow()).is_some_and(|at| at.elapsed() < NEXT_WRITE_LIMIT);
    if !recent() {
        return Ok(false);
    }
    let before = clients(server, conn).await?;
    let written = async {
        while recent() && !has_new_waiter(&before, &clients(server, conn).await?) {
            sleep(LOOK_FOR_ROOM).await;
        }
        Ok(())
    };
    with_own_commit(server, written).await.map(|()| true)
}

/// One that was waiting already may have been written before the disk filled.
fn has_new_waiter(before: &[Client], now: &[Client]) -> bool {
    now.iter().any(|it| it.waiting && !before.contains(it))
}

async fn with_own_commit(server: &Server, work: impl Future<Output = Result<()>>) -> Result<()> {
    let hold_the_queue = async {
        if let Err(error) = server.tracking.heartbeat(server, heartbeats::DEPOSE).await {
            tracing::debug!(%error, "the commit that holds the queue has ended");
        }
        std::future::pending::<Infallible>().await
    };
    tokio::select! {
        outcome = work => outcome,
        never = hold_the_queue => match never {},
    }
}

async fn disconnect_clients(server: &Server, conn: &mut Conn) -> Result<()> {
    let began = tokio::time::Instant::now();
    let mut found = clients(server, conn).await?;
    while !found.iter().any(|client| client.waiting) && began.elapsed() < WAITER_LIMIT {
        sleep(LOOK_AGAIN).await;
        found = clients(server, conn).await?;
    }
    for id in kill_order(&found) {
        kill(conn, id).await?;
    }
    Ok(())
}

fn kill_order(clients: &[Client]) -> Vec<u64> {
    let others = clients
        .iter()
        .filter(|client| !client.waiting && !client.ours);
    let waiters = clients.iter().filter(|client| client.waiting);
    others.chain(waiters).map(|client| client.id).collect()
}

async fn clients(server: &Server, conn: &mut Conn) -> Result<Vec<Client>> {
    let client = |(id, ours, waiting)| Client { id, ours, waiting };
    Ok(conn
        .exec_map(dialect::CLIENTS, (&server.database.user,), client)
        .await?)
}

pub async fn kill(conn: &mut Conn, id: u64) -> Result<()> {
    let outcome = conn.query_drop(format!("KILL CONNECTION {id}")).await;
    Ok(dialect::tolerate(outcome, &[dialect::UNKNOWN_THREAD])?)
}

/// The operator's own `init_connect` stays behind the block, so an agent that dies here loses nothing.
pub async fn block_logins(conn: &mut Conn, block: bool) -> Result<()> {
    let current: Option<Option<String>> = conn.query_first("SELECT @@global.init_connect").await?;
    let current = current.flatten().unwrap_or_default();
    let own = current
        .strip_prefix(dialect::LOGIN_BLOCK)
        .unwrap_or(&current);
    let wanted = if block {
        format!("{}{own}", dialect::LOGIN_BLOCK)
    } else {
        own.to_owned()
    };
    Ok(conn
        .exec_drop("SET GLOBAL init_connect = ?", (wanted,))
        .await?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_waiter_goes_last_and_the_agents_other_sessions_stay() {
        let client = |id, ours, waiting| Client { id, ours, waiting };
        let found = [
            client(1, false, true),
            client(2, true, false),
            client(3, false, false),
            client(4, true, true),
        ];
        assert_eq!(kill_order(&found), [3, 1, 4]);
    }

    #[test]
    fn only_a_commit_that_begins_to_wait_shows_that_the_binlog_is_written_again() {
        let client = |id, waiting| Client {
            id,
            ours: false,
            waiting,
        };
        let before = [client(1, true), client(2, false)];
        assert!(!has_new_waiter(&before, &before));
        assert!(has_new_waiter(&before, &[client(1, true), client(2, true)]));
    }
}
