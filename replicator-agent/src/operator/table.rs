//! `trep_commit_seqno` as operators read and replace it.

use crate::server::tracking::{Ahead, POSITION_TABLE, Position};
use crate::server::{Server, dialect};
use crate::trouble::{Result, Trouble};
use mysql_async::{Conn, Row, prelude::FromValue, prelude::Queryable};
use scheelite_proto::{Bookmark, EventId, History, Link, Timestamp};
use serde::Serialize;

/// The earliest that a TIMESTAMP column holds.
const UNKNOWN_TIME: Timestamp = Timestamp(1000);

/// One row, under its columns' names. An operator may have put anything into it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct ChannelPosition {
    pub task_id: i64,
    pub seqno: i64,
    pub fragno: u64,
    pub last_frag: bool,
    pub source_id: Option<String>,
    pub epoch_number: i64,
    pub eventid: Option<String>,
    pub applied_latency: Option<i64>,
    pub update_timestamp: Option<String>,
    pub shard_id: Option<String>,
    pub extract_timestamp: Option<String>,
    pub trails_data: bool,
    pub applied_ahead: Option<String>,
}

fn name(server: &Server) -> String {
    format!("{}.{POSITION_TABLE}", server.tracking.schema)
}

/// None if the table is missing.
async fn select(server: &Server, conn: &mut Conn) -> Result<Option<Vec<Row>>> {
    let query = format!("SELECT * FROM {} ORDER BY task_id", name(server));
    match conn.query(query).await {
        Err(error) if dialect::lacks_table(&error) => Ok(None),
        rows => Ok(Some(rows?)),
    }
}

pub async fn rows(server: &Server, conn: &mut Conn) -> Result<Vec<ChannelPosition>> {
    server.tracking.ensure_known_format(conn).await?;
    let rows = select(server, conn).await?.unwrap_or_default();
    let rows: Result<_> = rows.iter().map(parse).collect();
    rows.map_err(|trouble| trouble.during(name(server)))
}

fn parse(row: &Row) -> Result<ChannelPosition> {
    fn column<T: FromValue>(row: &Row, name: &str) -> Result<T> {
        let value = row.get_opt(name).and_then(Result::ok);
        value.ok_or_else(|| Trouble::Lasting(format!("{name} is missing or impossible")))
    }
    Ok(ChannelPosition {
        task_id: column(row, "task_id")?,
        seqno: column(row, "seqno")?,
        fragno: column(row, "fragno")?,
        last_frag: column(row, "last_frag")?,
        source_id: column(row, "source_id")?,
        epoch_number: column(row, "epoch_number")?,
        eventid: column(row, "eventid")?,
        applied_latency: column(row, "applied_latency")?,
        update_timestamp: column(row, "update_timestamp")?,
        shard_id: column(row, "shard_id")?,
        extract_timestamp: column(row, "extract_timestamp")?,
        trails_data: column(row, "trails_data")?,
        applied_ahead: column(row, "applied_ahead")?,
    })
}

/// As after `dsctl reset`.
pub async fn is_empty(server: &Server, conn: &mut Conn) -> Result<bool> {
    Ok((select(server, conn).await?).is_none_or(|rows| rows.is_empty()))
}

/// The position, if there is one, and what has been applied beyond it.
pub async fn read(server: &Server, conn: &mut Conn) -> Result<(Option<Position>, Ahead)> {
    if is_empty(server, conn).await? {
        return Ok(Default::default());
    }
    let position = server.tracking.position(conn).await?;
    let ahead = server.tracking.ahead(conn, position.as_ref()).await?;
    Ok((position, ahead))
}

/// What the table is to say.
pub struct Contents<'a> {
    pub channels: usize,
    pub position: &'a Position,
    pub ahead: &'a Ahead,
    /// The database is a primary's.
    pub trailing: bool,
}

/// At one stroke, whatever it held. `conn` is a position session.
pub async fn replace(server: &Server, conn: &mut Conn, new: Contents<'_>) -> Result<()> {
    let (tracking, table) = (&server.tracking, name(server));
    if select(server, conn).await?.is_none() {
        tracking.create(conn).await?;
    }
    let rows = (0..new.channels).map(|id| format!("({id}, -1, -1, {})", new.trailing));
    let rows = rows.collect::<Vec<_>>().join(", ");
    conn.query_drop("BEGIN").await?;
    if !new.trailing && tracking.is_trailing(conn).await? {
        crate::check::forget_marker(conn, tracking).await?;
    }
    for statement in [
        format!("DELETE FROM {table}"),
        format!("INSERT INTO {table} (task_id, seqno, epoch_number, trails_data) VALUES {rows}"),
        tracking.move_to(Some(new.position), new.ahead),
        "COMMIT".into(),
    ] {
        conn.query_drop(statement).await?;
    }
    Ok(())
}

/// `conn` is a position session.
pub async fn clear(server: &Server, conn: &mut Conn) -> Result<()> {
    Ok((conn.query_drop(format!("DELETE FROM {}", name(server)))).await?)
}

pub fn bookmark(position: Position) -> Bookmark {
    Bookmark {
        seqno: position.seqno,
        epoch: position.epoch,
        source: position.source,
        event_id: position.event_id,
        commit_time: Some(position.commit_time).filter(|time| *time != UNKNOWN_TIME),
    }
}

/// With no thread and no time, which a link does not have.
pub fn bookmark_of_link(link: Link, history: &History) -> Option<Bookmark> {
    Some(Bookmark {
        seqno: link.seqno,
        epoch: history.reign(link.generation)?.epoch,
        source: link.source,
        event_id: EventId {
            position: link.position,
            thread: None,
        },
        commit_time: None,
    })
}

pub fn position(bookmark: Bookmark) -> Position {
    Position {
        seqno: bookmark.seqno,
        fragno: 0,
        epoch: bookmark.epoch,
        source: bookmark.source,
        event_id: bookmark.event_id,
        commit_time: bookmark.commit_time.unwrap_or(UNKNOWN_TIME),
    }
}
