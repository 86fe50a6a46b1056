//! Where the servers differ: their statements, variable names and error codes.

pub mod mariadb;
pub mod mysql;

use scheelite_proto::BinlogPosition;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    MariaDb,
    MySql,
}

impl Dialect {
    pub fn of(conn: &mysql_async::Conn) -> Self {
        Self::of_version(conn.server_version())
    }

    /// No supported MySQL has a major version of 10 or more, and no supported MariaDB has less.
    pub fn of_version((major, ..): (u16, u16, u16)) -> Self {
        if major >= 10 {
            Self::MariaDb
        } else {
            Self::MySql
        }
    }

    pub fn words(self) -> &'static Vocabulary {
        match self {
            Self::MariaDb => &mariadb::VOCABULARY,
            Self::MySql => &mysql::VOCABULARY,
        }
    }

    /// Unlogged, and independent of the server's defaults.
    pub fn own_session(self) -> String {
        format!(
            "SET NAMES utf8mb4, SESSION sql_mode = 'STRICT_ALL_TABLES', time_zone = '+00:00', \
             timestamp = DEFAULT, sql_auto_is_null = 0, sql_log_bin = 0, autocommit = 1, \
             completion_type = 'NO_CHAIN', sql_safe_updates = 0, {}",
            self.words().own_session
        )
    }

    /// Variables that a primary must have, with their values. The server must never fall back to
    /// asynchronous commits by itself, nor write what the replicator cannot read.
    pub fn required(self) -> Vec<(&'static str, &'static str)> {
        let common = [
            ("log_bin", "ON"),
            ("binlog_format", "ROW"),
            ("sync_binlog", "1"),
            ("innodb_flush_log_at_trx_commit", "1"),
        ];
        [&common, self.words().required].concat()
    }

    /// What a server must boot with. From then on the agent sets them.
    pub fn at_boot(self) -> [(&'static str, &'static str); 3] {
        [
            ("read_only", "ON"),
            (self.words().semi_sync, "ON"),
            ("event_scheduler", "OFF"),
        ]
    }

    pub fn set_semi_sync(self, on: bool) -> String {
        format!("SET GLOBAL {} = {}", self.words().semi_sync, u8::from(on))
    }

    /// The command that shows an operator what lies after a position.
    pub fn show_events(self, from: &BinlogPosition) -> String {
        let reader = self.words().binlog_reader;
        format!("{reader} -v --start-position={} {}", from.offset, from.file)
    }
}

/// What each family has, under a name of its own.
pub struct Vocabulary {
    pub name: &'static str,
    /// The oldest version whose behaviour the agent's guarantees were measured on.
    pub oldest_version: (u16, u16, u16),
    own_session: &'static str,
    /// The variable that makes commits wait.
    pub semi_sync: &'static str,
    pub semi_sync_status: &'static str,
    required: &'static [(&'static str, &'static str)],
    binlog_reader: &'static str,
    /// For `WEIGHT_STRING`, so that the weights of trailing spaces come last.
    pub first_weight_level: &'static str,
}

pub fn binlog_status(conn: &mysql_async::Conn) -> &'static str {
    match Dialect::of(conn) {
        Dialect::MySql if conn.server_version() >= mysql::NEW_BINLOG_STATUS => {
            "SHOW BINARY LOG STATUS"
        }
        _ => "SHOW MASTER STATUS",
    }
}

/// While `SET GLOBAL read_only` waits it holds up every new write, so it must give up soon.
pub const ADMIN_SESSION: &str = "SET SESSION lock_wait_timeout = 2";

pub const HEARTBEAT_SESSION: &str = "SET SESSION sql_log_bin = 1, binlog_format = 'ROW', \
    binlog_row_image = 'FULL', innodb_lock_wait_timeout = 10, lock_wait_timeout = 10";

/// MySQL otherwise tells the sizes that tables had up to a day ago. MariaDB passes over the comment.
pub const FRESH_STATISTICS: &str =
    "SET SESSION sql_log_bin = 0 /*!80000 , information_schema_stats_expiry = 0 */";

pub const FILES: &str = "SELECT @@log_bin_basename, @@log_bin_index, @@pid_file, @@datadir";

/// Semi-sync compares file names as text, and stops waiting when the number gets a seventh digit.
pub const LAST_SAFE_BINLOG: u64 = 999_900;

/// Put in front of `init_connect`, this turns away all but administrators.
pub const LOGIN_BLOCK: &str =
    "SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'Scheelite is deposing this primary';";

/// Id, whether it is the agent's own, and whether it waits for an acknowledgement, of each session
/// that could commit.
pub const CLIENTS: &str = "SELECT id, user = ?, COALESCE(state, '') LIKE 'Waiting for semi-sync ACK%' \
    FROM information_schema.processlist \
    WHERE id <> CONNECTION_ID() AND command NOT IN ('Binlog Dump', 'Binlog Dump GTID', 'Daemon') AND user <> 'system user'";

/// Unlike the table of the same name, this needs no temporary file.
pub const SESSIONS: &str = "SHOW PROCESSLIST";
pub const WAITING_FOR_ACK: &str = "Waiting for semi-sync ACK";

/// Whether a session in this state is writing a commit, and not waiting for a lock.
pub fn is_committing(state: &str, statement: Option<&str>) -> bool {
    const STATES: [&str; 4] = [
        "Commit",
        "Commit implicit",
        "Writing to binlog",
        "waiting for handler commit",
    ];
    let explicit = statement.is_some_and(|it| it.trim().eq_ignore_ascii_case("COMMIT"));
    STATES.contains(&state) || (explicit && state == "starting")
}

/// Of the server, or of the account.
pub const TOO_MANY_CONNECTIONS: [u16; 2] = [1040, 1203];
pub const ACCESS_DENIED: [u16; 3] = [1045, 1130, 1698];
/// For want of a privilege on a schema, on everything, on a table, a column, a routine or an account.
pub const CANNOT_GRANT: [u16; 7] = [1044, 1045, 1142, 1143, 1227, 1370, 1698];
pub const UNKNOWN_DATABASE: u16 = 1049;
pub const UNKNOWN_THREAD: u16 = 1094;
/// Also while the session that is ending it still has it.
pub const UNKNOWN_XID: u16 = 1397;
pub const NO_SUCH_TABLE: u16 = 1146;
/// A prepared transaction had nothing in a table with transactions.
pub const XA_WITHOUT_CHANGES: u16 = 1402;
/// `local_infile` is off.
pub const NO_LOCAL_FILES: [u16; 3] = [1148, 3948, 4166];
/// A DROP of a missing table, sequence or view.
pub const ALREADY_DROPPED: [u16; 3] = [1051, 4091, 4092];

/// Errors that say nothing about the statement itself.
pub fn is_passing(code: u16) -> bool {
    const SHUTDOWN_OR_KILLED: [u16; 7] = [1053, 1152, 1184, 1317, 1927, 3032, 3169];
    const LOCK_WAIT_OR_DEADLOCK: [u16; 3] = [1205, 1213, 3058];
    const NETWORK: [u16; 4] = [1158, 1159, 1160, 1161];
    [
        &TOO_MANY_CONNECTIONS[..],
        &SHUTDOWN_OR_KILLED,
        &LOCK_WAIT_OR_DEADLOCK,
        &NETWORK,
    ]
    .iter()
    .any(|codes| codes.contains(&code))
}

pub fn server_code(error: &mysql_async::Error) -> Option<u16> {
    match error {
        mysql_async::Error::Server(error) => Some(error.code),
        _ => None,
    }
}

/// Where its whole schema is missing, MySQL says that and MariaDB does not.
pub fn lacks_table(error: &mysql_async::Error) -> bool {
    matches!(server_code(error), Some(NO_SUCH_TABLE | UNKNOWN_DATABASE))
}

/// Treats the given errors as success.
pub fn tolerate(outcome: mysql_async::Result<()>, codes: &[u16]) -> mysql_async::Result<()> {
    match outcome {
        Err(error) if server_code(&error).is_some_and(|code| codes.contains(&code)) => Ok(()),
        outcome => outcome,
    }
}

/// Selects the variables as text, with the spellings that `SHOW VARIABLES` has.
pub fn select_variables<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let columns: Vec<_> = names
        .map(|name| format!("CONCAT(@@global.{name}) AS {name}"))
        .collect();
    format!("SELECT {}", columns.join(", "))
}

pub fn set_read_only(on: bool) -> String {
    format!("SET GLOBAL read_only = {}", u8::from(on))
}

pub fn set_scheduler(on: bool) -> String {
    format!("SET GLOBAL event_scheduler = {}", u8::from(on))
}
