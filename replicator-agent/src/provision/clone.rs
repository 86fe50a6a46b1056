//! A physical copy of MySQL, by its clone plugin.
//!
//! The target's server connects to its own agent, and the source's agent to its own server. So the
//! agent's account needs no login from other hosts, and no further port is open between them.

use super::{Job, dump, lifecycle, source};
use crate::server::{dialect, quoting::literal};
use crate::trouble::{Result, Trouble, within};
use futures::stream::{FuturesUnordered, StreamExt};
use mysql_async::{Conn, prelude::Queryable};
use scheelite_proto::BinlogPosition;
use scheelite_proto::grpc::pb::{Parcel, parcel::Kind};
use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

/// The clone is complete, and the server shuts down because no supervisor would start it again.
const NOT_SUPERVISED: u16 = 3707;
/// How long a supervisor is given to start the server, before the agent does.
const SUPERVISOR_GRACE: Duration = Duration::from_secs(10);
/// What `performance_schema.clone_status` shows. That is empty where the performance schema is off.
const STATUS_FILE: &str = "#clone/#view_status";
/// Written by the start that completes a clone, and merged into the status when someone first reads that.
const RECOVERY_FILE: &str = "#clone/#status_recovery";
const PLUGIN: &str = "SELECT 1 FROM information_schema.plugins WHERE plugin_name = 'clone'";
const NOT_INNODB: &str = "SELECT CONCAT(table_schema, '.', table_name) FROM information_schema.tables \
    WHERE engine NOT IN ('InnoDB', 'BLACKHOLE', 'FEDERATED') \
    AND table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema') LIMIT 1";
/// The plugin drops the target's schemas and tables with statements in which it does not escape their names.
const WITH_BACKTICKS: &str = "SELECT schema_name FROM information_schema.schemata WHERE schema_name LIKE '%`%' \
    UNION SELECT table_schema FROM information_schema.tables WHERE table_name LIKE '%`%'";

pub async fn install_plugin(conn: &mut Conn) -> Result<()> {
    if conn.query_first::<u8, _>(PLUGIN).await?.is_some() {
        return Ok(());
    }
    let installed = conn
        .query_drop("INSTALL PLUGIN clone SONAME 'mysql_clone.so'")
        .await;
    installed.map_err(|error| Trouble::from(error).during("installing the clone plugin"))
}

pub async fn ensure_can_give(conn: &mut Conn) -> Result<()> {
    match conn.query_first::<String, _>(NOT_INNODB).await? {
        Some(table) => Err(Trouble::Lasting(format!(
            "{table} is not an InnoDB table, and a clone would leave it empty; use mysqldump"
        ))),
        None => install_plugin(conn).await,
    }
}

/// On the target. Gives the copy's place in its source's binlog.
pub async fn receive(job: &Job<'_>) -> Result<BinlogPosition> {
    let mut conn = job.clear_the_way().await?;
    dump::drop_schemas(&mut conn, WITH_BACKTICKS).await?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let door = listener.local_addr()?;
    let process = lifecycle::process_id(job.agent).await?;
    job.enter("copying");
    let grace = tokio::select! {
        cloned = clone(job, &mut conn, door) => cloned?,
        Err(trouble) = relay(job, listener) => return Err(trouble),
    };
    drop(conn);
    job.enter("restarting the server");
    let restart = await_restart(job, process, grace);
    within(
        lifecycle::LIMIT,
        "waiting for its server to restart",
        restart,
    )
    .await?;
    let [recovery, path] =
        [RECOVERY_FILE, STATUS_FILE].map(|it| job.installation.data_dir.join(it));
    // In this order, a merge between the two readings loses nothing.
    let recovery = tokio::fs::read(recovery).await.unwrap_or_default();
    let status = tokio::fs::read(&path).await?;
    let [status, recovery] = [&status, &recovery].map(|it| String::from_utf8_lossy(it));
    coordinates(&status, &recovery, door).ok_or_else(|| {
        let path = path.display();
        Trouble::Lasting(format!(
            "{path} does not show this clone as complete; its error log says why"
        ))
    })
}

/// Gives how long a supervisor may take to start the server again.
async fn clone(job: &Job<'_>, conn: &mut Conn, door: SocketAddr) -> Result<Duration> {
    let database = &job.agent.server()?.database;
    conn.query_drop(job.take_copy_lock()?).await?;
    conn.query_drop(format!("SET GLOBAL clone_valid_donor_list = '{door}'"))
        .await?;
    if job.order.threads > 0 {
        let threads = job.order.threads;
        conn.query_drop(format!("SET GLOBAL clone_max_concurrency = {threads}"))
            .await?;
    }

    let statement = format!(
        "CLONE INSTANCE FROM {}@'{}':{} IDENTIFIED BY {}",
        literal(&database.user),
        door.ip(),
        door.port(),
        literal(database.password.expose())
    );
    match conn.query_drop(statement).await {
        Err(error) if dialect::server_code(&error) == Some(NOT_SUPERVISED) => Ok(Duration::ZERO),
        Err(error @ mysql_async::Error::Server(_)) => Err(Trouble::from(error).during("cloning")),
        // The restart can cut the answer off. The status tells whether that was the reason.
        _ => Ok(SUPERVISOR_GRACE),
    }
}

/// The server would wait minutes for a source that has gone, so a broken stream ends the copy.
async fn relay(job: &Job<'_>, listener: TcpListener) -> Result<Infallible> {
    let mut connections = FuturesUnordered::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => connections.push(forward(job, accepted?.0)),
            Some(ended) = connections.next() => if let Err(Trouble::Passing(cause)) = ended {
                return Err(Trouble::Passing(format!("receiving from {}: {cause}", job.order.source)));
            },
        }
    }
}

async fn forward(job: &Job<'_>, connection: TcpStream) -> Result<()> {
    let (outbox, outgoing) = mpsc::channel(4);
    let send = async |kind| {
        // If the stream has ended, its other half says how.
        let _ = outbox.send(Parcel { kind: Some(kind) }).await;
        Ok(())
    };
    send(Kind::Claim(job.claim())).await?;
    let inbox = job.source()?.tunnel(ReceiverStream::new(outgoing)).await?;
    let (pass_on, count) = (|data| send(Kind::Data(data)), |bytes| job.count(bytes));
    source::splice(connection, inbox.into_inner(), pass_on, count).await
}

async fn await_restart(job: &Job<'_>, process: Option<u32>, grace: Duration) -> Result<()> {
    let (server, cloned) = (job.agent.server()?, Instant::now());
    let mut last_seen = cloned;
    loop {
        if !lifecycle::is_gone(job.agent, process).await? {
            last_seen = Instant::now();
        } else if last_seen.elapsed() >= grace {
            return lifecycle::start(job.agent).await;
        }
        let uptime = async {
            let mut conn = server.connect().await.ok()?;
            let row = conn.query_first::<(String, u64), _>("SHOW GLOBAL STATUS LIKE 'Uptime'");
            Some(row.await.ok()??.1)
        };
        if uptime
            .await
            .is_some_and(|seconds| seconds < cloned.elapsed().as_secs())
        {
            return Ok(());
        }
        tokio::time::sleep(lifecycle::LOOK_AGAIN).await;
    }
}

/// The status has the state and an id, the times, the source, an error's number and text, and the
/// coordinates. The recovery has when it began, when it ended, and the coordinates.
fn coordinates(status: &str, recovery: &str, door: SocketAddr) -> Option<BinlogPosition> {
    const STARTED: &str = "1";
    const COMPLETED: &str = "2";
    let [status, recovery] = [status, recovery].map(|it| it.lines().collect::<Vec<_>>());
    let [state, times, source, "0", _, file, offset, ..] = status[..] else {
        return None;
    };
    let copied: u64 = times.split_once(' ')?.1.parse().ok()?;
    let follows_copy = |began: &str| copied > 0 && began.parse().is_ok_and(|it: u64| it >= copied);
    let (file, offset) = match (state.split_once(' ')?.0, &recovery[..]) {
        (COMPLETED, _) => (file, offset),
        (STARTED, &[began, _, file, offset, ..]) if follows_copy(began) => (file, offset),
        _ => return None,
    };
    let file = file
        .rsplit('/')
        .next()
        .filter(|_| source == door.to_string())?;
    format!("{file}:{offset}").parse().ok()
}

#[test]
fn only_this_clone_and_only_a_complete_one_gives_coordinates() {
    let at =
        |status: &str, recovery| coordinates(status, recovery, "127.0.0.1:34871".parse().unwrap());
    let merged = "2 1\n17 18\n127.0.0.1:34871\n0\n\n./bin.000002\n198\naa:1-3\n";
    assert_eq!(at(merged, ""), "bin.000002:198".parse().ok());
    assert_eq!(at(&merged.replace("34871", "1"), ""), None);
    assert_eq!(at(&merged.replace("2 1\n", "3 1\n"), ""), None);

    let unread = "1 1\n17 18\n127.0.0.1:34871\n0\n\n\n0\n\n";
    assert_eq!(
        at(unread, "19\n20\n/b/bin.000002\n198\n\n"),
        "bin.000002:198".parse().ok()
    );
    assert_eq!(at(unread, "11\n12\n/b/bin.000001\n158\n\n"), None);
    assert_eq!(at(unread, ""), None);
}
