//! The schema `tungsten_<service>`: the applied position, the heartbeat row, the DDL intent and
//! the markers of `cluster check`.

use super::{Server, dialect};
use crate::trouble::{Result, Trouble};
use mysql_async::{Conn, prelude::Queryable};
use scheelite_proto::{
    BinlogPosition, EventId, History, Link, NodeName, Seqno, ServiceName, Timestamp,
};
use scheelite_thl::Header;

const FORMAT: u32 = 1;
pub const POSITION_TABLE: &str = "trep_commit_seqno";
/// Where the primary writes the markers of `cluster check`.
pub const CONSISTENCY_TABLE: &str = "consistency";

/// A row of `trep_commit_seqno`: the last transaction that the database holds.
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
            schema: format!("tungsten_{service}"),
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

    /// None before seqno 0.
    pub async fn position(&self, conn: &mut Conn) -> Result<Option<Position>> {
        let schema = &self.schema;
        let query = format!(
            "SELECT (SELECT MAX(version) FROM {schema}.trep_format), seqno, fragno, epoch_number, source_id, eventid, \
             CAST(UNIX_TIMESTAMP(extract_timestamp) AS UNSIGNED) FROM {schema}.{POSITION_TABLE} WHERE task_id = 0"
        );
        let row = match conn.query_first::<mysql_async::Row, _>(query).await {
            Err(error) if dialect::server_code(&error) == Some(dialect::NO_SUCH_TABLE) => None,
            row => row?,
        };
        let row = row.ok_or_else(|| {
            Trouble::Lasting(format!(
                "{schema}.{POSITION_TABLE} has no position, so this database's contents are unknown; \
                 restore it from a backup of a replica, then run `recover`"
            ))
        })?;
        parse_position(row)
            .map_err(|trouble| trouble.during(format_args!("{schema}.{POSITION_TABLE}")))
    }

    /// Part of the session's transaction, if it has one.
    pub async fn set_position(&self, conn: &mut Conn, position: Option<&Position>) -> Result<()> {
        let statement = format!(
            "UPDATE {}.{POSITION_TABLE} SET seqno = ?, fragno = ?, epoch_number = ?, source_id = ?, eventid = ?, \
             applied_latency = ?, extract_timestamp = FROM_UNIXTIME(?), update_timestamp = FROM_UNIXTIME(?) \
             WHERE task_id = 0",
            self.schema
        );
        let now = Timestamp::now();
        let values = (
            Seqno::signed(position.map(|position| position.seqno)),
            position.map_or(0, |position| position.fragno),
            Seqno::signed(position.map(|position| position.epoch)),
            position.map(|position| position.source.to_string()),
            position.map(|position| position.event_id.to_string()),
            position.map_or(0, |position| now.millis_since(position.commit_time) / 1000),
            position.map(|position| (position.commit_time.0 / 1000).max(1)),
            now.0 / 1000,
        );
        conn.exec_drop(statement, values).await?;
        if conn.affected_rows() == 0 {
            return Err(Trouble::passing("the position row has gone"));
        }
        Ok(())
    }

    /// On a primary the position is behind the data, and so it is in any backup taken there.
    pub async fn set_trailing(&self, conn: &mut Conn, trailing: bool) -> Result<()> {
        let statement = format!(
            "UPDATE {}.{POSITION_TABLE} SET trails_data = {trailing}",
            self.schema
        );
        Ok(conn.query_drop(statement).await?)
    }

    /// Applying from a position that is behind the data would apply changes twice.
    pub async fn ensure_exact(&self, conn: &mut Conn) -> Result<()> {
        let query = format!(
            "SELECT 1 FROM {}.{POSITION_TABLE} WHERE trails_data",
            self.schema
        );
        match conn.query_first::<u8, _>(query).await? {
            None => Ok(()),
            Some(_) => Err(Trouble::lasting(
                "this database was restored from a backup of a primary, whose recorded position is behind \
                 its data; restore a backup of a replica instead",
            )),
        }
    }

    /// Where the local binlog ended before the DDL of `seqno` was first tried, if it has been.
    pub async fn ddl_intent(
        &self,
        conn: &mut Conn,
        seqno: Seqno,
    ) -> Result<Option<BinlogPosition>> {
        let query = format!(
            "SELECT binlog_position FROM {}.trep_ddl_intent WHERE seqno = ?",
            self.schema
        );
        let text: Option<String> = conn.exec_first(query, (seqno.0,)).await?;
        text.map(|text| text.parse().map_err(Trouble::lasting))
            .transpose()
    }

    pub async fn set_ddl_intent(
        &self,
        conn: &mut Conn,
        seqno: Seqno,
        at: &BinlogPosition,
    ) -> Result<()> {
        let statement = format!(
            "REPLACE INTO {}.trep_ddl_intent VALUES (0, ?, ?)",
            self.schema
        );
        Ok(conn.exec_drop(statement, (seqno.0, at.to_string())).await?)
    }

    /// Commits a real, logged transaction, and gives a binlog position at or after its end.
    pub async fn heartbeat(&self, server: &Server, name: &str) -> Result<BinlogPosition> {
        let mut conn = server.connect().await?;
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
        super::last_commit(&mut conn).await
    }
}

fn parse_position(row: mysql_async::Row) -> Result<Option<Position>> {
    type Columns = (
        u32,
        i64,
        u64,
        i64,
        Option<String>,
        Option<String>,
        Option<u64>,
    );
    let (format, seqno, fragno, epoch, source, event_id, seconds): Columns =
        mysql_async::from_row_opt(row)
            .map_err(|_| Trouble::lasting("a column holds an impossible value"))?;
    if format > FORMAT {
        return Err(Trouble::Lasting(format!(
            "it has format {format}, and this version reads {FORMAT}; run the newer agent"
        )));
    }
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
