//! Reads the primary's binlog from the lowest replica's place to its end.

use super::trace::{self, Trace, Transaction};
use super::{release, value};
use crate::server::dialect::Dialect;
use crate::server::gtids::Gtids;
use crate::server::quoting::literal;
use crate::server::{self, Server, binlog_files, monitor};
use crate::trouble::{Result, Trouble};
use mysql_async::{Conn, Row, prelude::Queryable};
use scheelite_binlog::{Event, EventKind, GtidId, Place, QueryKind};
use scheelite_proto::grpc::pb::adopt::{Mark, Placement};
use scheelite_proto::{BinlogPosition, EventId, Timestamp};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const WAY_OUT: &str = "copy its data afresh, or leave it out and provision it later";

/// Whether what changes only the tracking schema counts as held.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bookkeeping {
    PassOver,
    Count,
}

pub async fn locate(
    server: &Server,
    marks: impl IntoIterator<Item = (String, Mark)>,
    bookkeeping: Bookkeeping,
) -> Result<Placement> {
    let mut conn = server.connect().await?;
    let (files, mut traces) = (server::file_ends(&mut conn).await?, BTreeMap::new());
    for (name, mark) in marks {
        let trace = begin(&mut conn, &files, mark).await;
        traces.insert(name.clone(), trace.map_err(|why| why.during(name))?);
    }
    let committed = server::last_commit(&mut conn).await?;
    let lowest = traces.iter().min_by_key(|(_, trace)| &trace.floor);
    let Some((lowest, mut reached)) = lowest.map(|(name, it)| (name.clone(), it.floor.clone()))
    else {
        return trace::place(&traces, &committed).map_err(Trouble::Lasting);
    };
    let dir = binlog_dir(&mut conn).await?;
    let schema = (bookkeeping == Bookkeeping::PassOver).then(|| server.tracking.schema.clone());
    tokio::task::spawn_blocking(move || {
        let unreadable = format!("{lowest}: the binlog cannot be read on from {reached}");
        let see = |it: &Transaction| traces.values_mut().for_each(|trace| trace.see(it));
        match each_transaction(&dir, &mut reached, schema.as_deref(), see) {
            Err(cause) => Err(cause.during(unreadable)),
            Ok(()) if reached < committed => Err(Trouble::Lasting(unreadable)),
            Ok(()) => trace::place(&traces, &reached).map_err(Trouble::Lasting),
        }
    })
    .await?
}

async fn begin(conn: &mut Conn, files: &[BinlogPosition], mark: Mark) -> Result<Trace> {
    let dialect = Dialect::of(conn);
    let held = mark.gtids.map(|text| Gtids::parse(dialect, &text));
    let (held, floor) = match (held.transpose()?, mark.executed) {
        (held, Some(floor)) => (held, floor.parse().map_err(Trouble::lasting)?),
        (Some(held), None) => return begin_by_gtid(conn, files, held).await,
        (None, None) => return Err(Trouble::lasting("it does not tell how far it has come")),
    };
    let floor: BinlogPosition = floor;
    if !(files.iter()).any(|end| end.file == floor.file && end.offset >= floor.offset) {
        return Err(Trouble::Lasting(format!(
            "its position {floor} is not in the binlog, which may have been purged; {WAY_OUT}"
        )));
    }
    Ok(match (held, dialect) {
        (None, _) => Trace::by_position(floor),
        (Some(held), Dialect::MariaDb) => {
            let at_floor = Gtids::parse(dialect, &gtid_position(conn, &floor).await?)?;
            Trace::by_both(floor, held, &at_floor)
        }
        (Some(held), Dialect::MySql) => Trace::by_both(floor, held.clone(), &held),
    })
}

/// From the newest file before which the replica lacks nothing.
async fn begin_by_gtid(conn: &mut Conn, files: &[BinlogPosition], held: Gtids) -> Result<Trace> {
    let dialect = Dialect::of(conn);
    for end in files.iter().rev() {
        let start = binlog_files::start_of(&end.file);
        let before = match dialect {
            Dialect::MariaDb => gtid_position(conn, &start).await?,
            Dialect::MySql => previous_gtids(conn, &start).await?,
        };
        let before = Gtids::parse(dialect, &before)?;
        if held.has_reached(&before) {
            return Ok(Trace::by_gtid(start, held, &before));
        }
    }
    Err(Trouble::Lasting(format!(
        "it lacks transactions that have been purged from the binlog; {WAY_OUT}"
    )))
}

/// MariaDB's.
pub async fn gtid_position(conn: &mut Conn, at: &BinlogPosition) -> Result<String> {
    let (file, offset) = (literal(&at.file.to_string()), at.offset);
    let found: Option<String> =
        value(conn, &format!("SELECT BINLOG_GTID_POS({file}, {offset})")).await?;
    found.ok_or_else(|| Trouble::Lasting(format!("no event of the binlog begins at {at}")))
}

/// MySQL's second event in each file.
async fn previous_gtids(conn: &mut Conn, start: &BinlogPosition) -> Result<String> {
    let file = literal(&start.file.to_string());
    let query = format!("SHOW BINLOG EVENTS IN {file} LIMIT 1, 1");
    let row: Option<Row> = conn.query_first(query).await?;
    let text = |column: &str| row.as_ref()?.get_opt::<String, _>(column)?.ok();
    let found = text("Info").filter(|_| text("Event_type").as_deref() == Some("Previous_gtids"));
    found.ok_or_else(|| Trouble::Lasting(format!("{file} does not begin with a list of GTIDs")))
}

/// The monitor does not learn it from a server that it cannot use yet.
pub async fn binlog_dir(conn: &mut Conn) -> Result<PathBuf> {
    let dir = monitor::binlog_dir(conn).await?;
    dir.ok_or_else(|| Trouble::lasting("log_bin is OFF; it must be ON"))
}

fn each_transaction(
    dir: &Path,
    from: &mut BinlogPosition,
    tracking_schema: Option<&str>,
    mut see: impl FnMut(&Transaction),
) -> Result<()> {
    let (mut gtid, mut commit_time) = (GtidId::Anonymous, Timestamp(0));
    let mut bookkeeping = None;
    binlog_files::each_piece(dir, from, |located, place, start| {
        let event = &located.event;
        if matches!(place, Place::First { .. }) {
            (gtid, bookkeeping) = (event.gtid()?.id, None);
            commit_time = Timestamp::from_seconds(event.timestamp());
        }
        if let Some(schema) = tracking_schema.filter(|_| located.completes_event())
            && let Some(only) = changes_only(event, schema)?
        {
            bookkeeping = Some(only && bookkeeping != Some(false));
        }
        if let Place::Last { thread } = *place {
            let position = located.end.clone();
            see(&Transaction {
                start: start.clone(),
                end: EventId { position, thread },
                gtid: gtid.clone(),
                commit_time,
                bookkeeping: bookkeeping == Some(true),
            });
        }
        Ok(())
    })
}

/// None for an event that changes nothing by itself.
fn changes_only(event: &Event, schema: &str) -> Result<Option<bool>> {
    Ok(match event.kind() {
        EventKind::TableMap => Some(event.table_map()?.schema == schema),
        EventKind::Query => {
            let query = event.query()?;
            let frames = matches!(query.kind(), QueryKind::Begin | QueryKind::Commit);
            (!frames).then(|| query.text == release::drop_statement(schema))
        }
        EventKind::StatementContext | EventKind::XaPrepare => Some(false),
        _ => None,
    })
}
