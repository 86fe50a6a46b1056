//! What table map and rows events say about tables and statements. Row images stay opaque.

use crate::format::Family;
use crate::image::{DELETE, FLAGS, NO_FOREIGN_KEY_CHECKS, RELAXED_UNIQUE_CHECKS, WRITE};
use crate::{Error, Event, EventKind};
use bytes::Bytes;
use mysql_common::io::ParseBuf;

/// In the low byte of the flags, which follow the table id.
const STATEMENT_END: u8 = 0x01;

/// Names the table behind an id until the end of the statement.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableMap {
    pub table_id: u64,
    pub schema: Bytes,
    pub table: Bytes,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rows {
    pub table_id: u64,
    pub ends_statement: bool,
}

impl Event {
    pub fn table_map(&self) -> Result<TableMap, Error> {
        let map = self.parse(EventKind::TableMap, "table map", |body| {
            let mut body = ParseBuf(body);
            let table_id = body.checked_eat_u48_le()?;
            let _flags = body.checked_eat_u16_le()?;
            let mut name = || {
                let name = body.checked_eat_u8_str()?;
                (body.checked_eat_u8()? == 0).then(|| self.bytes().slice_ref(name))
            };
            Some(TableMap {
                table_id,
                schema: name()?,
                table: name()?,
            })
        });
        Ok(map?)
    }

    pub fn rows(&self) -> Result<Rows, Error> {
        let rows = self.parse(EventKind::Rows, "rows event", |body| {
            let mut body = ParseBuf(body);
            Some(Rows {
                table_id: body.checked_eat_u48_le()?,
                ends_statement: body.checked_eat_u16_le()? & u16::from(STATEMENT_END) != 0,
            })
        });
        Ok(rows?)
    }

    /// Of a rows event: INSERT, UPDATE or DELETE.
    pub fn row_action(&self) -> &'static str {
        match self.header().code {
            code if WRITE.contains(&code) => "INSERT",
            code if DELETE.contains(&code) => "DELETE",
            _ => "UPDATE",
        }
    }

    /// The text of an annotation.
    pub fn annotation(&self) -> Result<Bytes, Error> {
        // MySQL's starts with a length, which is wrong for any long text.
        let start = usize::from(self.family() == Family::MySql);
        let text = self.parse(EventKind::Annotation, "annotation", |body| {
            body.get(start..)
        })?;
        Ok(self.bytes().slice_ref(text))
    }

    /// The checks of the session that wrote a rows event, by the names of their variables.
    pub fn row_options(&self) -> Result<Vec<(&'static str, bool)>, Error> {
        let flags = self.parse(EventKind::Rows, "rows event", |body| body.get(FLAGS))?;
        Ok(vec![
            ("foreign_key_checks", flags & NO_FOREIGN_KEY_CHECKS == 0),
            ("unique_checks", flags & RELAXED_UNIQUE_CHECKS == 0),
        ])
    }

    /// This rows event, marked as the last of its statement.
    pub fn ending_statement(&self) -> Result<Event, Error> {
        if self.rows()?.ends_statement {
            return Ok(self.clone());
        }
        Ok(self.rewritten(self.header(), |body| body[FLAGS] |= STATEMENT_END))
    }
}
