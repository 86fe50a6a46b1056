//! `LOAD DATA` logged as a statement: the file's contents in blocks, and then the statement.

use crate::event::{HEADER_LEN, Header};
use crate::query::QUERY;
use crate::{Error, Event, EventKind, Fault, Query};
use bytes::Bytes;
use mysql_common::io::ParseBuf;

const APPEND_BLOCK: u8 = 9;
const DELETE_FILE: u8 = 11;
const BEGIN_LOAD: u8 = 17;
const EXECUTE_LOAD: u8 = 18;
const FILE_ID_LEN: usize = 4;
/// The statement's event is a query event with more fields after this many bytes.
const QUERY_FIELDS_LEN: usize = 13;
const LOAD_FIELDS_LEN: usize = 13;

/// A session loads one file at a time, so its id says nothing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Load {
    FirstBlock(Bytes),
    NextBlock(Bytes),
    /// The statement, changed to read its file from the client.
    Execute(Box<Query>),
    /// The statement failed before it changed anything.
    Discard,
}

impl Event {
    /// None if the event is not part of a `LOAD DATA`.
    pub fn load(&self) -> Result<Option<Load>, Error> {
        let block = || {
            self.parse(EventKind::StatementContext, "block of a file", |body| {
                Some(self.bytes().slice_ref(body.get(FILE_ID_LEN..)?))
            })
        };
        Ok(Some(match self.header().code {
            BEGIN_LOAD => Load::FirstBlock(block()?),
            APPEND_BLOCK => Load::NextBlock(block()?),
            EXECUTE_LOAD => Load::Execute(Box::new(self.load_statement()?)),
            DELETE_FILE => Load::Discard,
            _ => return Ok(None),
        }))
    }

    fn load_statement(&self) -> Result<Query, Error> {
        let malformed = || Fault::Malformed("LOAD DATA event");
        let clause = self.body().get(QUERY_FIELDS_LEN..);
        let clause = clause.and_then(|fields| file_clause(&mut ParseBuf(fields)));
        let (start, end, clause) = clause.ok_or_else(malformed)?;
        let (fields, rest) = self.bytes().split_at(HEADER_LEN + QUERY_FIELDS_LEN);
        let header = Header {
            code: QUERY,
            size: self.header().size - LOAD_FIELDS_LEN as u32,
            ..self.header()
        };
        let bytes = [fields, &rest[LOAD_FIELDS_LEN..]].concat();
        let mut query = self.with_bytes(header, bytes.into()).query()?;
        let (before, after) = (query.text.get(..start).zip(query.text.get(end..)))
            .filter(|_| start <= end)
            .ok_or_else(malformed)?;
        query.text = [before, clause, after].concat().into();
        Ok(query)
    }
}

/// Where the text names the file and what to do about duplicates, and what to put there.
fn file_clause(fields: &mut ParseBuf) -> Option<(usize, usize, &'static [u8])> {
    let _file_id = fields.checked_eat_u32_le()?;
    let (start, end) = (fields.checked_eat_u32_le()?, fields.checked_eat_u32_le()?);
    let clause: &[u8] = match fields.checked_eat_u8()? {
        0 => b" LOCAL INFILE 'log' INTO",
        1 => b" LOCAL INFILE 'log' IGNORE INTO",
        2 => b" LOCAL INFILE 'log' REPLACE INTO",
        _ => return None,
    };
    Some((start as usize, end as usize, clause))
}
