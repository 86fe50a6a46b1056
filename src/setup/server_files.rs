//! The texts that make a server fit for the service.

use crate::family::Family;
use mysql_async::Value;
use scheelite_config::Database;
use scheelite_replicator_agent::setup::Dialect;
use std::path::Path;

/// With semi-sync on from the very start, MariaDB's recovery from a crash during DDL would wait for
/// ever for an acknowledgement. This runs after recovery, and before any client gets in.
pub const MARIADB_BOOT_SQL: &str = "SET GLOBAL rpl_semi_sync_master_enabled = ON;\n";

/// Lines for `[mysqld]`. On MariaDB, `boot_file` must hold [`MARIADB_BOOT_SQL`].
pub fn required_options(family: Family, server_id: u32, binlog: &Path, boot_file: &Path) -> String {
    let semi_sync = match family {
        Family::MariaDb => format!(
            r#"init_file = "{}"
rpl_semi_sync_master_timeout = 18446744073709551615
rpl_semi_sync_master_wait_point = AFTER_SYNC
rpl_semi_sync_master_wait_no_slave = ON
# Since 11.4 a server keeps its binlog for native replicas, and this one has none.
loose_slave_connections_needed_for_purge = 0"#,
            boot_file.display()
        ),
        Family::MySql => "plugin_load_add = semisync_source.so
rpl_semi_sync_source_enabled = ON
rpl_semi_sync_source_timeout = 18446744073709551615"
            .into(),
    };
    format!(
        r#"# The binlog that the agent reads.
server_id = {server_id}
log_bin = "{}"
binlog_format = ROW
sync_binlog = 1
innodb_flush_log_at_trx_commit = 1

# A server starts closed, and with its commits waiting for the agent. The managers open it.
read_only = ON
event_scheduler = OFF
{semi_sync}

"#,
        binlog.display()
    )
}

/// It can be run again, and then sets the password anew.
pub fn grants(family: Family, database: &Database, all_privileges: bool) -> String {
    let text = |text: &str| Value::from(text).as_sql(false);
    let from = match &*database.host {
        "localhost" => "127.0.0.1",
        own_address => own_address,
    };
    let account = format!("{}@{}", text(&database.user), text(from));
    let identified = format!(
        "{account} IDENTIFIED BY {}",
        text(database.password.expose())
    );
    let privileges = match family {
        _ if all_privileges => "ALL PRIVILEGES".into(),
        Family::MariaDb => Dialect::MariaDb.privileges(),
        Family::MySql => Dialect::MySql.privileges(),
    };
    format!(
        "-- Run this as root on this host's server. It is not logged, since a logged statement would wait for the agent.
SET NAMES utf8mb4, SESSION sql_log_bin = 0, sql_mode = '';
CREATE USER IF NOT EXISTS {identified};
ALTER USER {identified};
-- A replica replays a GRANT only of privileges that the agent holds itself.
GRANT {privileges} ON *.* TO {account} WITH GRANT OPTION;
"
    )
}
