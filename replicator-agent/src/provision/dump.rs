//! A logical copy: the source's dump tool, piped into the target's client.

use super::Job;
use super::installation::Installation;
use super::program::Program;
use super::source::{self, Import, Outbox};
use crate::agent::Agent;
use crate::errant::Footprint;
use crate::server::dialect::{Dialect, mysql};
use crate::server::quoting::{quote_name, quoted};
use crate::server::{self, Server, binlog_files, depose, words::Words};
use crate::trouble::{Result, Trouble};
use mysql_async::{Conn, prelude::Queryable};
use scheelite_binlog::{Error, Event, EventKind, QueryKind};
use scheelite_proto::BinlogPosition;
use scheelite_proto::grpc::{FromWire, pb::parcel::Kind};
use std::convert::Infallible;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

const EVERYTHING: [&str; 9] = [
    "--all-databases",
    "--single-transaction",
    "--routines",
    "--events",
    "--triggers",
    "--hex-blob",
    "--flush-privileges",
    "--default-character-set=utf8mb4",
    "--max-allowed-packet=1G",
];
const LOADING: [&str; 5] = [
    "--binary-mode",
    "--comments",
    "--skip-reconnect",
    "--default-character-set=utf8mb4",
    "--max-allowed-packet=1G",
];
/// The coordinates follow only a few settings and the GTIDs.
const HEAD_BYTES: usize = 1 << 20;
const LOCK_CHECK_INTERVAL: Duration = Duration::from_millis(200);
const USER_SCHEMAS: &str = "SELECT schema_name FROM information_schema.schemata \
    WHERE schema_name NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')";
const WAITING_LOCK: &str = "SELECT id FROM information_schema.processlist \
    WHERE user = ? AND info LIKE 'FLUSH%TABLES%' AND time >= 2";

fn dumper(installation: &Installation) -> Result<PathBuf> {
    installation.program(match installation.dialect() {
        Dialect::MariaDb => &["mariadb-dump"],
        Dialect::MySql => &["mysqldump"],
    })
}

pub fn loader(installation: &Installation) -> Result<PathBuf> {
    installation.program(match installation.dialect() {
        Dialect::MariaDb => &["mariadb"],
        Dialect::MySql => &["mysql"],
    })
}

/// The tools escape a schema's name once too often when they turn to its stored code, and fail.
pub async fn ensure_can_give(installation: &Installation, conn: &mut Conn) -> Result<()> {
    dumper(installation)?;
    let schemas = match installation.dialect() {
        Dialect::MariaDb => "SELECT DISTINCT event_schema FROM information_schema.events",
        Dialect::MySql => USER_SCHEMAS,
    };
    let schemas: Vec<String> = conn.query(schemas).await?;
    let escaped = ['\'', '"', '\\', '\n', '\r'];
    match schemas.iter().find(|name| name.contains(escaped)) {
        None => Ok(()),
        Some(name) => Err(Trouble::Lasting(format!(
            "its dump tool fails on the name of the schema {}; use a physical method",
            quoted(name)
        ))),
    }
}

/// On the source. Gives the dump's coordinates.
pub async fn send(
    agent: &Agent,
    installation: &Installation,
    outbox: &Outbox,
) -> Result<BinlogPosition> {
    let own: &[&str] = match installation.dialect() {
        Dialect::MariaDb => &["--master-data=2", "--dump-history"],
        Dialect::MySql => &["--source-data=2"],
    };
    let arguments: Vec<_> = EVERYTHING.iter().chain(own).map(OsString::from).collect();
    let mut program = Program::logged_in(agent, &dumper(installation)?, &arguments)?;
    let (mut output, mut head) = (program.output()?, Vec::new());
    let begin = async {
        while let Some(data) = source::read(&mut output).await? {
            head.extend_from_slice(&data);
            if coordinates(&head).is_some() || head.len() > HEAD_BYTES {
                break;
            }
        }
        Ok::<_, Trouble>(coordinates(&head))
    };
    let at = tokio::select! {
        at = begin => at?,
        Err(trouble) = end_long_lock_wait(agent.server()?) => return Err(trouble),
    };
    let Some(at) = at else {
        drop(output);
        program.finish().await?;
        return Err(Trouble::lasting("the dump has no binlog coordinates"));
    };
    source::send(outbox, Kind::Data(head.into())).await?;
    while let Some(data) = source::read(&mut output).await? {
        source::send(outbox, Kind::Data(data)).await?;
    }
    program.finish().await?;
    let (dir, from) = (agent.server_files().await?.binlog_dir, at.clone());
    let schema = agent.server()?.tracking.schema.clone();
    let search = move || outside_snapshot(&dir, from, &schema);
    match tokio::task::spawn_blocking(search).await?? {
        None => Ok(at),
        Some(place) => Err(Trouble::Lasting(format!(
            "DDL or a change to a table without transactions ran during the dump, which may hold any \
             part of it (`{}` shows it); try again, or use a physical method",
            installation.dialect().show_events(&place)
        ))),
    }
}

/// mysqldump locks all tables for a moment. While it waits for a long statement, so does every write.
async fn end_long_lock_wait(server: &Server) -> Result<Infallible> {
    let mut conn = server.connect().await?;
    loop {
        tokio::time::sleep(LOCK_CHECK_INTERVAL).await;
        if let Some(id) = conn
            .exec_first(WAITING_LOCK, (&server.database.user,))
            .await?
        {
            depose::kill(&mut conn, id).await?;
            return Err(Trouble::lasting(
                "a long statement keeps the dump from its snapshot, and writes would wait with it; \
                 try again when that has ended, or use a physical method",
            ));
        }
    }
}

/// From `-- CHANGE MASTER TO MASTER_LOG_FILE='mysql-bin.000007', MASTER_LOG_POS=1234;`, or its newer spelling.
fn coordinates(head: &[u8]) -> Option<BinlogPosition> {
    let head = String::from_utf8_lossy(head);
    let line = head.lines().find(|line| line.starts_with("-- CHANGE "))?;
    let (file, rest) = line.split_once("_LOG_FILE='")?.1.split_once('\'')?;
    let (offset, _) = rest.split_once("_LOG_POS=")?.1.split_once(';')?;
    format!("{file}:{offset}").parse().ok()
}

/// Where the first change after `from` begins that a snapshot does not hide. It blocks.
fn outside_snapshot(
    dir: &Path,
    mut from: BinlogPosition,
    tracking_schema: &str,
) -> Result<Option<BinlogPosition>, Error> {
    let fold = |(footprint, shows): &mut (Footprint, bool), event: &Event| {
        if event.kind() == EventKind::Query {
            let query = event.query()?;
            let changes_rows = [
                "INSERT", "UPDATE", "DELETE", "REPLACE", "WITH", "SELECT", "DO",
            ];
            // A transaction that only InnoDB took part in ends with an event of its own.
            *shows |= match query.kind() {
                QueryKind::Commit | QueryKind::Rollback => true,
                QueryKind::Other => !Words::of(&query.text).is(0, &changes_rows),
                QueryKind::Begin | QueryKind::Savepoint | QueryKind::Xa => false,
            };
        }
        footprint.add(event, tracking_schema)
    };
    let mut first = None;
    binlog_files::walk(dir, &mut from, fold, |(footprint, shows), start| {
        if shows && footprint.changes_data {
            first.get_or_insert_with(|| start.clone());
        }
    })?;
    Ok(first)
}

/// On the target. Gives the copy's place in its source's binlog.
pub async fn receive(job: &Job<'_>) -> Result<BinlogPosition> {
    let mut conn = job.clear_the_way().await?;
    // The source gives up on a reader that pauses for long, so this cannot follow the dump's start.
    job.enter("erasing the old data");
    erase(&mut conn).await?;
    drop(conn);
    let import = Import::begin(job).await?;
    let arguments = LOADING.map(OsString::from);
    let client = Program::logged_in(job.agent, &loader(&job.installation)?, &arguments)?;
    let preamble = format!("SET sql_log_bin = 0;\n{};\n", job.take_copy_lock()?);
    let end = import.feed(client, &preamble).await?;
    Ok(FromWire::from_wire(end.coordinates.unwrap_or_default())?)
}

/// Those that `query` names.
pub async fn drop_schemas(conn: &mut Conn, query: &str) -> Result<()> {
    conn.query_drop("SET SESSION foreign_key_checks = 0")
        .await?;
    for schema in conn.query::<Vec<u8>, _>(query).await? {
        let statement = [&b"DROP DATABASE "[..], &quote_name(&schema)].concat();
        conn.query_drop(statement).await?;
    }
    Ok(())
}

async fn erase(conn: &mut Conn) -> Result<()> {
    drop_schemas(conn, USER_SCHEMAS).await?;
    let uses_gtids = server::replay::Target::of(conn, false).await?.uses_gtids;
    if Dialect::of(conn) == Dialect::MySql && uses_gtids {
        // The dump brings its source's GTIDs. No file name comes round again, as the history names some.
        let next = server::binlog_end(conn).await?.file.next().to_string();
        let number = next.rsplit('.').next().unwrap_or_default();
        conn.query_drop(match conn.server_version() >= mysql::NEW_BINLOG_STATUS {
            true => format!("RESET BINARY LOGS AND GTIDS TO {number}"),
            false => format!("RESET MASTER TO {number}"),
        })
        .await?;
    }
    Ok(())
}

#[test]
fn coordinates_are_read_in_both_spellings_and_only_when_whole() {
    let old = b"--\n-- CHANGE MASTER TO MASTER_LOG_FILE='b.000007', MASTER_LOG_POS=1234;\n";
    let new = b"-- CHANGE REPLICATION SOURCE TO SOURCE_LOG_FILE='b.000007', SOURCE_LOG_POS=1234;";
    let expected = "b.000007:1234".parse().ok();
    assert_eq!(
        [coordinates(old), coordinates(new)],
        [expected.clone(), expected]
    );
    assert_eq!(coordinates(&new[..new.len() - 2]), None);
}
