//! The schema `tungsten_<service>`: the applied position, the heartbeat row, the DDL intent and
//! the markers of `cluster check`.

mod notes;
mod origin;

pub use notes::Intent;
pub use origin::Origin;

use super::{Server, dialect};
use crate::trouble::{Result, Trouble};
use mysql_async::{Conn, Value, prelude::Queryable};
use scheelite_proto::{
    BinlogPosition, EventId, History, Link, NodeName, Seqno, ServiceName, Timestamp,
};
use scheelite_thl::Header;
use std::collections::BTreeSet;

const FORMAT: u32 = 1;
const UNMATCHED: &str = "unmatched";
pub const POSITION_TABLE: &str = "trep_commit_seqno";
/// Where the primary writes the markers of `cluster check`.
pub const CONSISTENCY_TABLE: &str = "consistency";

/// Transactions beyond the position that the database holds already.
pub type Ahead = BTreeSet<Seqno>;

/// The lowest row of `trep_commit_seqno`: the database holds this transaction and all before it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Position {
    pub seqno: Seqno,
    pub fragno: u64,
    pub epoch: Seqno,
    pub source: NodeName,
    pub event_id: EventId,
    pub commit_time: Timestamp,
}

impl From<&Header> for Position {
    fn from(header: &Header) -> Self {
        Self {
            seqno: header.seqno,
            fragno: header.fragno,
            epoch: header.epoch,
            source: header.source.clone(),
            event_id: header.event_id.clone(),
            commit_time: header.commit_time,
        }
    }
}

impl Position {
    /// The position at the end of a reign, which the history alone describes.
    pub fn before(epoch: Seqno, history: &History) -> Option<Self> {
        let link = history.link_before(epoch)?;
        Some(Self {
            seqno: link.seqno,
            fragno: 0,
            epoch: history.reign(link.generation)?.epoch,
            source: link.source,
            event_id: EventId {
                position: link.position,
                thread: None,
            },
            commit_time: Timestamp::now(),
        })
    }

    /// None if the history gives this seqno to another reign.
    pub fn link(&self, history: &History) -> Option<Link> {
        let reign = history.owner(self.seqno)?;
        (reign.epoch == self.epoch && reign.primary == self.source).then(|| Link {
            seqno: self.seqno,
            generation: reign.generation,
            source: self.source.clone(),
            position: self.event_id.position.clone(),
        })
    }
}

pub struct Tracking {
    /// Safe in SQL as it is, because a service name is.
    pub schema: String,
}

impl Tracking {
    pub fn new(service: &ServiceName) -> Self {
        Self {
            schema: service.tracking_schema(),
        }
    }

    pub async fn exists(&self, conn: &mut Conn) -> Result<bool> {
        let query = "SELECT 1 FROM information_schema.schemata WHERE schema_name = ?";
        Ok(conn
            .exec_first::<u8, _, _>(query, (&self.schema,))
            .await?
            .is_some())
    }

    /// Creates the schema, with a position before seqno 0. What exists already is kept.
    pub async fn create(&self, conn: &mut Conn) -> Result<()> {
        let schema = &self.schema;
        conn.query_drop(format!(
            "CREATE DATABASE IF NOT EXISTS {schema} CHARACTER SET utf8mb4"
        ))
        .await?;
        conn.query_drop(format!("USE {schema}")).await?;
        Ok(conn.query_drop(include_str!("tracking.sql")).await?)
    }

    /// A schema that is missing passes.
    pub async fn ensure_known_format(&self, conn: &mut Conn) -> Result<()> {
        let schema = &self.schema;
        let query = format!("SELECT version FROM {schema}.trep_format WHERE version > {FORMAT}");
        match conn.query_first::<u32, _>(query).await {
            Ok(Some(format)) => Err(Trouble::Lasting(format!(
                "{schema} has format {format}, and this version reads {FORMAT}; run the newer agent"
            ))),
            Err(error) if !dialect::lacks_table(&error) => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// None before seqno 0.
    pub async fn position(&self, conn: &mut Conn) -> Result<Option<Position>> {
        self.ensure_known_format(conn).await?;
        let schema = &self.schema;
        let query = format!(
            "SELECT seqno, fragno, epoch_number, source_id, eventid, \
             CAST(UNIX_TIMESTAMP(extract_timestamp) AS UNSIGNED) FROM {schema}.{POSITION_TABLE} \
             ORDER BY seqno, task_id LIMIT 1"
        );
        let row = match conn.query_first::<mysql_async::Row, _>(query).await {
            Err(error) if dialect::lacks_table(&error) => None,
            row => row?,
        };
        let row = row.ok_or_else(|| {
            Trouble::Lasting(format!(
                "{schema}.{POSITION_TABLE} has no position, so this database's contents are unknown; \
                 provision it, or restore it from a backup and run `recover`"
            ))
        })?;
        parse_position(row)
            .map_err(|trouble| trouble.during(format_args!("{schema}.{POSITION_TABLE}")))
    }

    pub async fn ahead(&self, conn: &mut Conn, position: Option<&Position>) -> Result<Ahead> {
        let table = format!("{}.{POSITION_TABLE}", self.schema);
        let query = format!("SELECT applied_ahead FROM {table} WHERE applied_ahead <> ''");
        let lists: Vec<String> = conn.query(query).await?;
        let seqnos = lists.iter().flat_map(|list| list.split(','));
        let ahead = seqnos.map(|seqno| seqno.parse().map(Seqno));
        let mut ahead: Ahead = ahead.collect::<Result<_, _>>().map_err(|_| {
            Trouble::Lasting(format!(
                "{table}.applied_ahead is not a list of seqnos; \
                 provision this database, or restore it from a backup and run `recover`"
            ))
        })?;
        ahead.retain(|seqno| Some(*seqno) > position.map(|position| position.seqno));
        Ok(ahead)
    }

    /// Gives the table a row for each channel and no other, without changing what it says.
    pub async fn fit_rows(
        &self,
        conn: &mut Conn,
        channels: usize,
        position: Option<&Position>,
        ahead: &Ahead,
    ) -> Result<()> {
        let table = format!("{}.{POSITION_TABLE}", self.schema);
        let query = format!("SELECT task_id FROM {table} ORDER BY task_id");
        let rows: Vec<i64> = conn.query(query).await?;
        if rows.into_iter().eq(0..channels as i64) {
            return Ok(());
        }
        let rows: Vec<_> = (0..channels).map(|id| format!("({id}, -1, -1)")).collect();
        for statement in [
            "BEGIN".into(),
            format!("DELETE FROM {table}"),
            format!(
                "INSERT INTO {table} (task_id, seqno, epoch_number) VALUES {}",
                rows.join(", ")
            ),
            self.move_to(position, ahead),
            "COMMIT".into(),
        ] {
            conn.query_drop(statement).await?;
        }
        Ok(())
    }

    pub async fn set_position(&self, conn: &mut Conn, position: Option<&Position>) -> Result<()> {
        conn.query_drop(self.move_to(position, &Ahead::new()))
            .await?;
        ensure_found(conn.affected_rows())
    }

    /// The statement that gives every channel this position.
    pub fn move_to(&self, position: Option<&Position>, ahead: &Ahead) -> String {
        let now = Timestamp::now();
        let text = |text: Option<String>| Value::from(text).as_sql(false);
        let extracted = position.map(|position| (position.commit_time.0 / 1000).max(1));
        format!(
            "{}, seqno = {}, fragno = {}, epoch_number = {}, source_id = {}, eventid = {}, \
             applied_latency = {}, extract_timestamp = FROM_UNIXTIME({}), update_timestamp = FROM_UNIXTIME({})",
            self.set_ahead(ahead),
            Seqno::signed(position.map(|position| position.seqno)),
            position.map_or(0, |position| position.fragno),
            Seqno::signed(position.map(|position| position.epoch)),
            text(position.map(|position| position.source.to_string())),
            text(position.map(|position| position.event_id.to_string())),
            position.map_or(0, |position| now.millis_since(position.commit_time) / 1000),
            Value::from(extracted).as_sql(false),
            now.0 / 1000,
        )
    }

    /// The statement for channels that have nothing left to apply up to `position`.
    pub fn move_rows_to(&self, channels: &[usize], position: &Position, ahead: &Ahead) -> String {
        let update = self.move_to(Some(position), ahead);
        format!("{update} WHERE task_id IN ({})", listed(channels))
    }

    /// The statement for a channel that has applied these, and has more to apply.
    pub fn note_ahead(&self, channel: usize, ahead: &Ahead) -> String {
        format!("{} WHERE task_id = {channel}", self.set_ahead(ahead))
    }

    fn set_ahead(&self, ahead: &Ahead) -> String {
        let (schema, list) = (&self.schema, listed(ahead));
        format!("UPDATE {schema}.{POSITION_TABLE} SET applied_ahead = '{list}'")
    }

    /// On a primary the position is behind the data, and so it is in any backup taken there.
    pub async fn set_trailing(&self, conn: &mut Conn, trailing: bool) -> Result<()> {
        let statement = format!(
            "UPDATE {}.{POSITION_TABLE} SET trails_data = {trailing}",
            self.schema
        );
        Ok(conn.query_drop(statement).await?)
    }

    pub async fn is_trailing(&self, conn: &mut Conn) -> Result<bool> {
        let query = format!(
            "SELECT 1 FROM {}.{POSITION_TABLE} WHERE trails_data",
            self.schema
        );
        Ok(conn.query_first::<u8, _>(query).await?.is_some())
    }

    /// At the first start: whether the data cannot be known to match the primary's. A copy of another
    /// member replaces the mark, and any position makes it void.
    pub async fn set_unmatched(&self, conn: &mut Conn, unmatched: bool) -> Result<()> {
        let statement = format!("UPDATE {}.{POSITION_TABLE} SET shard_id = ?", self.schema);
        Ok((conn.exec_drop(statement, (unmatched.then_some(UNMATCHED),))).await?)
    }

    pub async fn is_unmatched(&self, conn: &mut Conn) -> Result<bool> {
        let query = format!(
            "SELECT 1 FROM {}.{POSITION_TABLE} WHERE seqno < 0 AND shard_id = '{UNMATCHED}'",
            self.schema
        );
        Ok(conn.query_first::<u8, _>(query).await?.is_some())
    }

    /// Commits a real, logged transaction, and gives a binlog position at or after its end.
    pub async fn heartbeat(&self, server: &Server, name: &str) -> Result<BinlogPosition> {
        self.heartbeat_on(&mut server.connect().await?, name).await
    }

    pub async fn heartbeat_on(&self, conn: &mut Conn, name: &str) -> Result<BinlogPosition> {
        conn.query_drop(dialect::HEARTBEAT_SESSION).await?;
        let statement = format!(
            "UPDATE {}.heartbeat SET source_tstamp = NOW(), salt = salt + 1, name = ? WHERE id = 1",
            self.schema
        );
        conn.exec_drop(statement, (name,)).await?;
        if conn.affected_rows() == 0 {
            let schema = &self.schema;
            return Err(Trouble::Lasting(format!(
                "{schema}.heartbeat has lost its row; insert one with id 1"
            )));
        }
        super::last_commit(conn).await
    }
}

/// For the number of rows that an update of the position found.
pub fn ensure_found(rows: u64) -> Result<()> {
    match rows {
        0 => Err(Trouble::passing("the position row has gone")),
        _ => Ok(()),
    }
}

fn listed(numbers: impl IntoIterator<Item = impl ToString>) -> String {
    let numbers: Vec<_> = numbers.into_iter().map(|it| it.to_string()).collect();
    numbers.join(",")
}

fn parse_position(row: mysql_async::Row) -> Result<Option<Position>> {
    type Columns = (i64, u64, i64, Option<String>, Option<String>, Option<u64>);
    let (seqno, fragno, epoch, source, event_id, seconds): Columns = mysql_async::from_row_opt(row)
        .map_err(|_| Trouble::lasting("a column holds an impossible value"))?;
    let Ok(seqno) = u64::try_from(seqno) else {
        return Ok(None);
    };
    Ok(Some(Position {
        seqno: Seqno(seqno),
        fragno,
        epoch: Seqno(
            u64::try_from(epoch).map_err(|_| Trouble::lasting("epoch_number is negative"))?,
        ),
        source: source
            .unwrap_or_default()
            .parse()
            .map_err(Trouble::lasting)?,
        event_id: event_id
            .unwrap_or_default()
            .parse()
            .map_err(Trouble::lasting)?,
        commit_time: Timestamp(seconds.unwrap_or(0).saturating_mul(1000)),
    }))
}
