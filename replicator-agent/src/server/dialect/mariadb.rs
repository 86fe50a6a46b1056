//! MariaDB's names and statements.

use super::Vocabulary;

pub const VOCABULARY: Vocabulary = Vocabulary {
    name: "MariaDB",
    oldest_version: (10, 11, 0),
    own_session: "max_statement_time = 0, binlog_annotate_row_events = 0, idle_transaction_timeout = 0, \
        idle_write_transaction_timeout = 0, idle_readonly_transaction_timeout = 0",
    semi_sync: "rpl_semi_sync_master_enabled",
    semi_sync_status: "SHOW GLOBAL STATUS WHERE Variable_name IN \
        ('Rpl_semi_sync_master_clients', 'Rpl_semi_sync_master_wait_sessions', \
         'Rpl_semi_sync_master_no_tx', 'Binlog_snapshot_file')",
    required: &[
        ("rpl_semi_sync_master_timeout", "18446744073709551615"),
        ("rpl_semi_sync_master_wait_point", "AFTER_SYNC"),
        ("rpl_semi_sync_master_wait_no_slave", "ON"),
        // With this on, crash recovery may remove acknowledged transactions from the binlog.
        ("rpl_semi_sync_slave_enabled", "OFF"),
        ("encrypt_binlog", "OFF"),
        ("binlog_alter_two_phase", "OFF"),
        // IDEMPOTENT would hide a replica that differs.
        ("slave_exec_mode", "STRICT"),
    ],
    binlog_reader: "mariadb-binlog",
    first_weight_level: " LEVEL 1",
};

pub const LAST_COMMIT: &str = "SHOW STATUS LIKE 'binlog\\_snapshot\\_%'";

/// Gives a row if semi-sync was on during crash recovery too, which then hangs if it has DDL to log.
pub const SEMI_SYNC_TOO_EARLY: &str = "SELECT 1 FROM information_schema.system_variables \
    WHERE variable_name = 'RPL_SEMI_SYNC_MASTER_ENABLED' AND global_value = 'ON' AND global_value_origin <> 'SQL'";
