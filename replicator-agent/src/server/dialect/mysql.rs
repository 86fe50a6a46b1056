//! MySQL's names and statements.

use super::Vocabulary;

pub const VOCABULARY: Vocabulary = Vocabulary {
    name: "MySQL",
    oldest_version: (8, 0, 33),
    // The error for an idle session has a code that means something else on MariaDB.
    own_session: "max_execution_time = 0, binlog_rows_query_log_events = 0, wait_timeout = 31536000",
    semi_sync: "rpl_semi_sync_source_enabled",
    semi_sync_status: "SHOW GLOBAL STATUS WHERE Variable_name IN \
        ('Rpl_semi_sync_source_clients', 'Rpl_semi_sync_source_wait_sessions')",
    required: &[
        ("rpl_semi_sync_source_timeout", "18446744073709551615"),
        ("rpl_semi_sync_source_wait_point", "AFTER_SYNC"),
        ("rpl_semi_sync_source_wait_no_replica", "ON"),
        ("rpl_semi_sync_source_wait_for_replica_count", "1"),
        // It holds back the agent too, which then can apply nothing.
        ("super_read_only", "OFF"),
        // IGNORE_ERROR goes on committing with no binlog, and so with no acknowledgements.
        ("binlog_error_action", "ABORT_SERVER"),
        ("binlog_encryption", "OFF"),
        // IDEMPOTENT would hide a replica that differs.
        ("replica_exec_mode", "STRICT"),
    ],
    binlog_reader: "mysqlbinlog",
    // Its collations of several levels count trailing spaces.
    first_weight_level: "",
};

/// The first version with `SHOW BINARY LOG STATUS`. 8.4 has nothing else.
pub const NEW_BINLOG_STATUS: (u16, u16, u16) = (8, 2, 0);

/// Gives a row if the server has the semi-sync variables.
pub const SEMI_SYNC_PLUGIN: &str = "SELECT 1 FROM information_schema.plugins \
    WHERE plugin_name = 'rpl_semi_sync_source' AND plugin_status = 'ACTIVE'";

pub const NO_SEMI_SYNC_PLUGIN: &str = "the plugin rpl_semi_sync_source is not loaded, and must be \
    (plugin_load_add = semisync_source.so, in place of any semisync_master.so)";
