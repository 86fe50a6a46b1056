//! All that a plan needs to know of one server. Nothing here changes it.

use super::journal::Journal;
use super::{channels, events, locate, settings, tables_in, tungsten, value};
use crate::agent::Agent;
use crate::server::dialect::Dialect;
use crate::server::{self, preflight};
use crate::trouble::{Result, Trouble};
use mysql_async::{Conn, prelude::Queryable};
use scheelite_proto::grpc::pb::adopt::Survey;

const SEMI_SYNC_STATUS: &str = "SHOW GLOBAL STATUS WHERE Variable_name IN ( \
    'Rpl_semi_sync_master_clients', 'Rpl_semi_sync_source_clients', \
    'Rpl_semi_sync_slave_status', 'Rpl_semi_sync_replica_status')";
const READERS: &str =
    "SELECT COUNT(*) FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'";

pub async fn survey(agent: &Agent, conn: &mut Conn) -> Result<Survey> {
    let (dialect, schema) = (Dialect::of(conn), &agent.server()?.tracking.schema);
    let version: String = value(conn, "SELECT @@version").await?;
    if let Some(why) = preflight::unsupported(&version, conn.server_version()) {
        return Err(Trouble::Lasting(why));
    }
    let found = settings::read(conn).await?;
    let mut obstacles = settings::obstacles(dialect, &found);
    let binlog_end = examine_binlog(conn, &mut obstacles).await?;
    let semi_sync: Vec<(String, String)> = conn.query(SEMI_SYNC_STATUS).await?;
    let tables = tables_in(conn, schema).await?;
    let events = events::enabled(conn).await?;
    Ok(Survey {
        mariadb: dialect == Dialect::MariaDb,
        version,
        server_id: value(conn, "SELECT @@global.server_id").await?,
        uuid: match dialect {
            Dialect::MariaDb => String::new(),
            Dialect::MySql => value(conn, "SELECT @@server_uuid").await?,
        },
        hostname: value(conn, "SELECT @@hostname").await?,
        port: value(conn, "SELECT @@port").await?,
        writable: found.is("read_only", "OFF"),
        semi_sync: found.is(dialect.words().semi_sync, "ON"),
        acknowledges: semi_sync.iter().any(|(_, value)| value == "ON"),
        readers: value(conn, READERS).await?,
        semi_sync_readers: (semi_sync.iter().find_map(|(_, it)| it.parse().ok())).unwrap_or(0),
        binlog_end,
        // After the binlog's end, so that they cover whatever lies before it.
        gtids: channels::gtids(conn).await?,
        settings: settings::changes(dialect, &found),
        lacks_plugin: settings::lacks_plugin(dialect, &found),
        obstacles,
        channels: channels::read(conn).await?,
        tungsten: match tungsten::is_tungstens(&tables) {
            true => Some(tungsten::read(conn, schema).await?),
            false => None,
        },
        tracked: tungsten::is_ours(&tables),
        scheduler: found.is("event_scheduler", "ON"),
        unalterable_events: (events.iter().filter_map(|event| event.enable().err()))
            .map(|why| why.to_string())
            .collect(),
        enabled_events: events.into_iter().map(|event| event.name).collect(),
        unfinished: Journal::open(agent).await?.is_begun(),
    })
}

/// Gives where it ends, if there is one.
async fn examine_binlog(conn: &mut Conn, obstacles: &mut Vec<String>) -> Result<Option<String>> {
    let Some((file, _, do_db, ignore_db)) = server::binlog_status(conn).await? else {
        return Ok(None);
    };
    obstacles.extend(preflight::binlog_filters(&do_db, &ignore_db));
    obstacles.extend(preflight::binlog_number(&file));
    let newest = locate::binlog_dir(conn).await?.join(file);
    if let Err(error) = tokio::fs::File::open(&newest).await {
        let newest = newest.display();
        obstacles.push(format!("the agent must be able to read {newest}: {error}"));
    }
    Ok(Some(server::last_commit(conn).await?.to_string()))
}
