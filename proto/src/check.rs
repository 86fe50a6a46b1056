//! What `cluster check` asks of the agents, and what they answer.

use crate::Seqno;
use std::fmt;

/// The tables to compare. With no schema, those of every application schema.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Scope {
    pub schema: Option<String>,
    pub table: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct TableName {
    pub schema: String,
    pub table: String,
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spelled = |name: &str| {
            if name.chars().all(|c| c.is_alphanumeric() || c == '_') {
                name.to_owned()
            } else {
                format!("`{}`", name.replace('`', "``"))
            }
        };
        write!(f, "{}.{}", spelled(&self.schema), spelled(&self.table))
    }
}

/// The primary's answer about the next chunk of a table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Marking {
    Marked(Mark),
    /// Why tables like this one are not compared.
    Skipped(String),
}

/// A chunk that the primary has summed, and written a marker for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mark {
    pub id: u64,
    /// At or after the marker.
    pub seqno: Option<Seqno>,
    pub rows: u64,
    /// The chunk's bounds in words, such as `id > 7` and `id <= 9`. None at the ends of the table.
    pub after: Option<String>,
    pub through: Option<String>,
    /// To be given back for the next chunk. None after the last.
    pub bookmark: Option<String>,
}

/// What a replica found at a marker.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Comparison {
    Same,
    /// The rows differ, and the replica has this many.
    OtherRows(u64),
    OtherColumns,
    NoTable,
    /// The server's reason for not summing the chunk.
    Unreadable(String),
}
