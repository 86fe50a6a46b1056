//! The applier's statements, on each family of servers.

use super::dialect::{self, Dialect};
use crate::trouble::{Result, Trouble};
use mysql_async::{Conn, prelude::Queryable};
use scheelite_binlog::{Gtid, GtidId};

/// What the applier needs to know of its server.
#[derive(Debug, Clone, Copy)]
pub struct Target {
    pub dialect: Dialect,
    pub server_id: u32,
    /// `log_replica_updates`, which other readers of the binlog rely on.
    pub logs_updates: bool,
    pub uses_gtids: bool,
    /// The server logs what it applies, and each transaction keeps its source's GTID.
    pub keeps_gtids: bool,
    pub max_packet: usize,
}

/// Undoes what a replayed statement's context changed, and that the agent's own statements rely on.
pub const PLAIN_CONTEXT: &str = "SET NAMES utf8mb4, SESSION sql_mode = 'STRICT_ALL_TABLES', \
    time_zone = DEFAULT, timestamp = DEFAULT, sql_auto_is_null = 0";

/// Follows an update. If that found no row, it fails with a message that has [`NONE_FOUND`].
pub const FAIL_UNLESS_FOUND: &str =
    "SET SESSION sql_auto_is_null = IF(ROW_COUNT() > 0, 'OFF', 'no row was found')";
pub const NONE_FOUND: &str = "'no row was found'";

/// The roles that the session's account could not grant.
pub const FOREIGN_ROLES: &str = "SELECT user FROM mysql.user WHERE is_role = 'Y' AND user <> 'PUBLIC' \
    AND user NOT IN (SELECT role FROM mysql.roles_mapping WHERE CONCAT(user, '@', host) = CURRENT_USER())";
pub const BORROW_ROLE: &str = "INSERT INTO mysql.roles_mapping \
    SELECT host, user, ?, 'Y' FROM mysql.global_priv WHERE CONCAT(user, '@', host) = CURRENT_USER()";
pub const RETURN_ROLE: &str =
    "DELETE FROM mysql.roles_mapping WHERE role = ? AND CONCAT(user, '@', host) = CURRENT_USER()";
pub const RELOAD_ROLES: &str = "FLUSH LOCAL PRIVILEGES";

fn describe_target(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::MariaDb => {
            "SELECT @@global.server_id, @@log_slave_updates, TRUE, @@max_allowed_packet"
        }
        Dialect::MySql => {
            "SELECT @@server_id, @@log_replica_updates, @@gtid_mode LIKE 'ON%', @@max_allowed_packet"
        }
    }
}

impl Target {
    pub async fn of(conn: &mut Conn, preserve_gtid: bool) -> Result<Self> {
        let dialect = Dialect::of(conn);
        let settings = conn.query_first(describe_target(dialect)).await?;
        let (server_id, logs_updates, uses_gtids, max_packet) =
            settings.ok_or_else(|| Trouble::passing("the server did not tell its settings"))?;
        Ok(Self {
            dialect,
            server_id,
            logs_updates,
            uses_gtids,
            keeps_gtids: logs_updates && uses_gtids && preserve_gtid,
            max_packet,
        })
    }

    /// A MariaDB GTID stands for all before it, so readers would miss what was logged out of order.
    pub fn needs_source_order(&self) -> bool {
        self.keeps_gtids && self.dialect == Dialect::MariaDb
    }

    /// A prepared XA transaction must leave the session, and must hold no gap locks meanwhile. What
    /// a source session had to allow is allowed, since events do not record that. Row events record no
    /// time zone either, and generated columns are computed again, so the server's is the best guess.
    pub fn prepare_session(&self) -> String {
        let own = match self.dialect {
            Dialect::MariaDb => {
                "pseudo_slave_mode = 1, binlog_alter_two_phase = 0, system_versioning_alter_history = 'KEEP'"
            }
            Dialect::MySql => "xa_detach_on_prepare = 1, sql_generate_invisible_primary_key = 0",
        };
        format!(
            "SET SESSION {own}, innodb_strict_mode = 0, time_zone = DEFAULT, \
             binlog_format = 'ROW', binlog_row_image = 'FULL'; \
             SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"
        )
    }

    /// Keeps what follows out of the binlog. Only outside a transaction.
    pub fn unlogged(&self) -> &'static str {
        match self.dialect {
            Dialect::MariaDb => "SET SESSION sql_log_bin = 0",
            // A format description, and a GTID that has been used, both leave gtid_next unusable.
            Dialect::MySql => "SET gtid_next = 'AUTOMATIC'; SET SESSION sql_log_bin = 0",
        }
    }

    /// One statement. It logs the next transaction so that it shows as replicated, as the server's own replication
    /// would, and under its source's GTID if `keep_gtid`. Only after [`Self::unlogged`], or the commit
    /// of a transaction that was logged in the same way.
    pub fn logged(&self, source: &Gtid, keep_gtid: bool) -> String {
        let mut sql = "SET SESSION sql_log_bin = 1".to_owned();
        match (self.dialect, &source.id) {
            (
                Dialect::MariaDb,
                GtidId::MariaDb {
                    domain,
                    server,
                    sequence,
                },
            ) => {
                let foreign = if *server == self.server_id {
                    !server
                } else {
                    *server
                };
                sql += &format!(", server_id = {foreign}");
                if keep_gtid {
                    sql += &format!(", gtid_domain_id = {domain}, gtid_seq_no = {sequence}");
                }
            }
            (_, id) => {
                let committed = source.original_commit_micros.unwrap_or(1);
                sql += &format!(", original_commit_timestamp = {committed}");
                // After a restore the server may know a GTID whose changes it lacks, and would skip them.
                if let (GtidId::MySql(id), true) = (id, keep_gtid && self.uses_gtids) {
                    sql += &format!(
                        ", gtid_next = IF(GTID_SUBSET('{id}', @@global.gtid_executed), 'AUTOMATIC', '{id}')"
                    );
                }
            }
        }
        sql
    }

    /// Whether a transaction in this server's binlog was logged through [`Self::logged`].
    pub fn replayed(&self, gtid: &Gtid) -> bool {
        match gtid.id {
            GtidId::MariaDb { server, .. } => server != self.server_id,
            _ => gtid.replicated,
        }
    }

    /// The prepared XA transactions, as the binlog spells them but for letter case.
    pub async fn prepared_xids(&self, conn: &mut Conn) -> Result<Vec<String>> {
        let query = match self.dialect {
            Dialect::MariaDb => "XA RECOVER",
            Dialect::MySql => "XA RECOVER CONVERT XID",
        };
        let rows = conn.query(query).await?.into_iter();
        Ok(rows.filter_map(|row| self.spell_xid(row)).collect())
    }

    /// The row has the format id, the two lengths, and the bytes.
    fn spell_xid(&self, (format, first, _, data): (i64, usize, usize, Vec<u8>)) -> Option<String> {
        let digits = match self.dialect {
            Dialect::MariaDb => hex::encode(data),
            Dialect::MySql => String::from_utf8(data)
                .ok()?
                .trim_start_matches("0x")
                .to_owned(),
        };
        digits
            .bytes()
            .all(|it| it.is_ascii_hexdigit())
            .then_some(())?;
        let (global, branch) = digits.split_at_checked(first.checked_mul(2)?)?;
        Some(format!("X'{global}',X'{branch}',{format}"))
    }
}

/// `verb` is COMMIT or ROLLBACK. One that has ended already, or changed nothing, is no error.
pub async fn end_prepared(conn: &mut Conn, verb: &str, xid: &str) -> Result<()> {
    let ended = conn.query_drop(format!("XA {verb} {xid}")).await;
    let harmless = [dialect::UNKNOWN_XID, dialect::XA_WITHOUT_CHANGES];
    Ok(dialect::tolerate(ended, &harmless)?)
}

#[test]
fn an_xid_is_spelt_only_in_hexadecimal() {
    let spell = |dialect, data: &[u8]| {
        let target = Target {
            dialect,
            server_id: 1,
            logs_updates: false,
            uses_gtids: false,
            keeps_gtids: false,
            max_packet: 0,
        };
        target.spell_xid((7, 1, 1, data.to_vec()))
    };
    assert_eq!(spell(Dialect::MariaDb, b"'a").unwrap(), "X'27',X'61',7");
    assert_eq!(spell(Dialect::MySql, b"0x2761").unwrap(), "X'27',X'61',7");
    assert_eq!(spell(Dialect::MySql, b"0x27'a"), None);
}
