//! What can go wrong, and whether reconnecting can help.

use scheelite_proto::{BinlogFile, BinlogPosition};
use std::{io, path::PathBuf, sync::Arc};

const SUPPORTED: &str = "use MariaDB 10.11 to 11.8, or MySQL 8.0 to 9";

/// Why reading stopped. No message holds a password, a statement or row data.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("the binlog connection failed: {0}; check that the server is running and reachable")]
    Connection(Arc<io::Error>),
    #[error(
        "the server refused to send its binlog from {at}: error {code}: {message}; {}",
        advice(*code)
    )]
    Server {
        at: BinlogPosition,
        code: u16,
        message: String,
    },
    /// Of a [`crate::Client`]'s login or statement. The server's message may quote the statement.
    #[error("ERROR {code}: {message}")]
    Refused { code: u16, message: String },
    #[error("the server sent {0}; check that the host and port are those of the database")]
    Protocol(&'static str),
    #[error(
        "cannot log in with {plugin}: {cause}; give the account caching_sha2_password on MySQL, \
         or mysql_native_password on MariaDB"
    )]
    Authentication { plugin: String, cause: String },
    #[error("cannot read the binlog: {0}; check the directory, its permissions and the disk")]
    File(Arc<io::Error>),
    #[error(
        "binlog file {file} is not in {}; check the directory, and restore the file if it was purged",
        dir.display()
    )]
    MissingFile { dir: PathBuf, file: BinlogFile },
    #[error("binlog file {missing} is missing although {found} exists; restore the missing file")]
    Gap {
        missing: BinlogFile,
        found: BinlogFile,
    },
    #[error(
        "no event starts at {at}; check that the position is this server's, and that its binlog \
         was not reset or cut short"
    )]
    BadPosition { at: BinlogPosition },
    /// A file ends inside an event, and the next is from a restart. MariaDB leaves this if it is
    /// killed while it writes a transaction, and rolls the transaction back when it starts again.
    /// It cannot dump past such a place (error 1236): only a [`crate::FileReader`] tells why.
    #[error(
        "the server restarted without finishing the event at {at}, so its transaction never \
         committed; drop that transaction's events and continue from {next}"
    )]
    Torn {
        at: BinlogPosition,
        next: BinlogPosition,
    },
    /// Like [`Error::Torn`], but the file ends between two events of the transaction.
    #[error(
        "the server restarted without finishing the transaction at {at}, so it never committed; \
         drop its events and continue from {next}"
    )]
    Abandoned {
        at: BinlogPosition,
        next: BinlogPosition,
    },
    /// `at` is where the event starts, if that is known.
    #[error(
        "the binlog event{} {fault}",
        at.as_ref().map(|at| format!(" at {at}")).unwrap_or_default()
    )]
    Event {
        at: Option<BinlogPosition>,
        fault: Fault,
    },
}

/// What is wrong with one event.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    #[error("is not a well-formed {0}; check the position, then the file with mysqlbinlog")]
    Malformed(&'static str),
    #[error("fails its checksum; check the disk, and restore the damaged file")]
    Checksum,
    #[error("is cut short by the end of a file that has a successor; restore the damaged file")]
    CutShort,
    #[error(
        "claims to end at offset {0}, which does not fit its place and size; check the position, \
         then the file with mysqlbinlog"
    )]
    Misplaced(u32),
    #[error("does not record where it ends; check the position, then the file with mysqlbinlog")]
    NoPosition,
    #[error(
        "claims a size that runs over later events; check the position, then the file with \
         mysqlbinlog"
    )]
    Oversized,
    #[error("has the unknown type {0}; {SUPPORTED}")]
    UnknownType(u8),
    #[error("has the unknown status variable {0}; {SUPPORTED}")]
    UnknownStatusVariable(u8),
    #[error("names the unknown checksum algorithm {0}; set binlog_checksum=CRC32")]
    UnknownChecksum(u8),
    #[error("comes from server version {0:?}, which is not supported; {SUPPORTED}")]
    UnsupportedServer(String),
    #[error("names the unknown compression algorithm {0}; {SUPPORTED}")]
    UnknownCompression(u64),
    #[error(
        "is in an encrypted file, which cannot be read; turn off encrypt_binlog on MariaDB, or \
         binlog_encryption on MySQL"
    )]
    Encrypted,
    #[error(
        "reports an incident: the server made changes that it could not log; see its error log, \
         and copy its data to the replicas afresh"
    )]
    Incident,
    #[error("has no format description before it; start from a transaction's first byte")]
    NoFormat,
    #[error("is in the middle of a transaction; start from a position where a transaction ends")]
    OutsideTransaction,
    #[error("interrupts the unfinished transaction at {0}; check the file with mysqlbinlog")]
    InsideTransaction(BinlogPosition),
}

impl Error {
    /// Whether connecting again can help.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Connection(_) => true,
            Self::Server { code, .. } => is_transient(*code),
            _ => false,
        }
    }

    pub(crate) fn connection(cause: impl Into<io::Error>) -> Self {
        Self::Connection(Arc::new(cause.into()))
    }

    pub(crate) fn file(cause: io::Error) -> Self {
        Self::File(Arc::new(cause))
    }
}

impl Fault {
    pub(crate) fn at(self, at: &BinlogPosition) -> Error {
        Error::Event {
            at: Some(at.clone()),
            fault: self,
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Event { at: None, fault }
    }
}

fn is_transient(code: u16) -> bool {
    let saturated = matches!(code, 1040 | 1135 | 1203 | 1226);
    let shut_down_or_killed = matches!(code, 1053 | 1317 | 1927 | 3169);
    let offline_mode = code == 3032;
    let network = matches!(code, 1152 | 1158..=1161 | 1184);
    let same_server_id = code == 4052;
    saturated || shut_down_or_killed || offline_mode || network || same_server_id
}

fn advice(code: u16) -> &'static str {
    match code {
        1045 | 1130 | 1698 => "check the account's name, host and password",
        1227 => "grant the account REPLICATION SLAVE",
        1236 => "check with SHOW BINARY LOGS that the position was not purged, reset or cut off",
        code if is_transient(code) => "connect again",
        _ => "see the server's error log",
    }
}
