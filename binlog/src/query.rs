//! Query events: a statement's text, as bytes in the character set of the client that sent it.

use crate::event::flag;
use crate::{Context, Error, Event, EventKind, Fault};
use bytes::Bytes;
use mysql_common::io::ParseBuf;
use std::fmt;

/// The event's type code.
pub(crate) const QUERY: u8 = 2;

#[derive(Clone, PartialEq, Eq)]
pub struct Query {
    pub thread: u32,
    /// The error that the statement ended with on its source, or 0.
    pub error_code: u16,
    /// The default schema, in UTF-8. None if there was none, or if it must not be selected (it
    /// may be the one that the statement creates).
    pub schema: Option<Bytes>,
    pub text: Bytes,
    pub context: Context,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum QueryKind {
    Begin,
    Commit,
    Rollback,
    /// `SAVEPOINT x` or `ROLLBACK TO x`.
    Savepoint,
    Xa,
    Other,
}

impl QueryKind {
    /// The server spells these statements itself, whatever the client typed.
    fn of(text: &[u8]) -> Self {
        match text {
            b"BEGIN" => Self::Begin,
            b"COMMIT" => Self::Commit,
            b"ROLLBACK" => Self::Rollback,
            _ if text.starts_with(b"SAVEPOINT ") => Self::Savepoint,
            _ if text.starts_with(b"ROLLBACK TO ") => Self::Savepoint,
            _ if text.starts_with(b"XA ") => Self::Xa,
            _ => Self::Other,
        }
    }
}

impl Query {
    pub fn kind(&self) -> QueryKind {
        QueryKind::of(&self.text)
    }
}

/// Leaves out the text, which can hold passwords.
impl fmt::Debug for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Query")
            .field("kind", &self.kind())
            .field("thread", &self.thread)
            .field("error_code", &self.error_code)
            .field("schema", &self.schema)
            .finish_non_exhaustive()
    }
}

impl Event {
    pub fn query(&self) -> Result<Query, Error> {
        let raw = RawQuery::parse(self)?;
        let has_schema = !raw.schema.is_empty() && self.header().flags & flag::SUPPRESS_USE == 0;
        Ok(Query {
            thread: raw.thread,
            error_code: raw.error_code,
            schema: has_schema.then(|| self.bytes().slice_ref(raw.schema)),
            text: self.bytes().slice_ref(raw.text),
            context: Context::parse(self.family(), self.timestamp(), raw.thread, raw.status)?,
        })
    }
}

/// A query event with its status variables unread, so that an unknown one cannot stop framing.
pub(crate) struct RawQuery<'a> {
    pub thread: u32,
    error_code: u16,
    status: &'a [u8],
    schema: &'a [u8],
    pub text: &'a [u8],
}

impl<'a> RawQuery<'a> {
    pub fn parse(event: &'a Event) -> Result<Self, Fault> {
        event.parse(EventKind::Query, "query event", Self::read)
    }

    pub fn read(body: &'a [u8]) -> Option<Self> {
        let mut body = ParseBuf(body);
        let thread = body.checked_eat_u32_le()?;
        let _duration = body.checked_eat_u32_le()?;
        let schema_len = body.checked_eat_u8()?;
        let error_code = body.checked_eat_u16_le()?;
        let status_len = body.checked_eat_u16_le()?;
        Some(Self {
            thread,
            error_code,
            status: body.checked_eat(status_len.into())?,
            schema: body.checked_eat(schema_len.into())?,
            text: body.0.strip_prefix(b"\0")?,
        })
    }

    pub fn kind(&self) -> QueryKind {
        QueryKind::of(self.text)
    }

    pub fn opens_transaction(&self) -> bool {
        self.kind() == QueryKind::Begin || self.text.starts_with(b"XA START ")
    }
}
