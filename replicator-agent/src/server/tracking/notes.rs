//! The notes by which an agent learns, after a crash, what it had done.

use super::Tracking;
use crate::trouble::{Result, Trouble};
use mysql_async::{Conn, prelude::Queryable};
use scheelite_proto::{BinlogPosition, Generation, Seqno};

/// The note that was made before work that commits apart from the position.
pub struct Intent {
    pub binlog_end: BinlogPosition,
    /// If the attempt is known to have failed. It is passing if its session was killed or lost.
    pub failure: Option<Trouble>,
}

impl Tracking {
    /// None if `seqno` has not been tried.
    pub async fn ddl_intent(&self, conn: &mut Conn, seqno: Seqno) -> Result<Option<Intent>> {
        let query = format!(
            "SELECT binlog_position, failure, cut_off FROM {}.trep_ddl_intent WHERE seqno = ?",
            self.schema
        );
        let row: Option<(String, Option<String>, bool)> =
            conn.exec_first(query, (seqno.0,)).await?;
        let intent = |(text, failure, cut_off): (String, Option<String>, bool)| {
            Ok(Intent {
                binlog_end: text.parse().map_err(Trouble::lasting)?,
                failure: failure.map(match cut_off {
                    true => Trouble::Passing,
                    false => Trouble::Lasting,
                }),
            })
        };
        row.map(intent).transpose()
    }

    pub async fn fail_ddl_intent(&self, conn: &mut Conn, failure: &Trouble) -> Result<()> {
        let statement = format!(
            "UPDATE {}.trep_ddl_intent SET failure = ?, cut_off = ?",
            self.schema
        );
        let values = (failure.to_string(), matches!(failure, Trouble::Passing(_)));
        Ok(conn.exec_drop(statement, values).await?)
    }

    pub async fn set_ddl_intent(
        &self,
        conn: &mut Conn,
        seqno: Seqno,
        at: &BinlogPosition,
    ) -> Result<()> {
        let statement = format!(
            "REPLACE INTO {}.trep_ddl_intent VALUES (0, ?, ?, NULL, FALSE)",
            self.schema
        );
        Ok(conn.exec_drop(statement, (seqno.0, at.to_string())).await?)
    }

    /// How many orphans of this reign have been undone here, if any have.
    pub async fn undone(&self, conn: &mut Conn, reign: Generation) -> Result<Option<u64>> {
        let query = format!(
            "SELECT transactions FROM {}.trep_undone WHERE generation = {reign}",
            self.schema
        );
        Ok(conn.query_first(query).await?)
    }

    pub fn note_undone(&self, reign: Generation, transactions: u64) -> String {
        format!(
            "INSERT INTO {}.trep_undone VALUES ({reign}, {transactions})",
            self.schema
        )
    }
}
