//! The event that opens each transaction, and the global identifier in it.

use crate::{Error, Event, EventKind, Fault, xa};
use mysql_common::io::ParseBuf;
use mysql_common::misc::read_varlen_uint;
use mysql_common::packets::Tag;

const MARIADB_GTID: u8 = 162;
const MYSQL_GTID: u8 = 33;
const MYSQL_ANONYMOUS: u8 = 34;
const MYSQL_TAGGED: u8 = 42;
/// In the immediate commit time: a different original one follows.
const ORIGINAL_FOLLOWS: u64 = 1 << 55;

/// MariaDB's flags.
mod flag {
    pub const OFFSET: usize = 12;
    pub const STANDALONE: u8 = 0x01;
    pub const COMMIT_ID: u8 = 0x02;
    pub const DDL: u8 = 0x20;
    pub const PREPARED_XA: u8 = 0x40;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Gtid {
    pub id: GtidId,
    /// On MariaDB, the xid of an `XA PREPARE` group, which has no `XA START` query.
    pub xa: Option<String>,
    /// On MySQL, when the transaction committed on the server where it first ran.
    pub original_commit_micros: Option<u64>,
    /// On MySQL, whether that differs from when it committed on the server that logged it.
    pub replicated: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum GtidId {
    MariaDb {
        domain: u32,
        server: u32,
        sequence: u64,
    },
    /// `uuid[:tag]:number`, safe between quotes.
    MySql(String),
    /// MySQL without `gtid_mode`.
    Anonymous,
}

impl Event {
    pub fn gtid(&self) -> Result<Gtid, Error> {
        let gtid = self.parse(EventKind::Gtid, "GTID event", |body| {
            match self.header().code {
                MYSQL_GTID => untagged(ParseBuf(body), false),
                MYSQL_ANONYMOUS => untagged(ParseBuf(body), true),
                MYSQL_TAGGED => tagged(ParseBuf(body)),
                _ => mariadb(ParseBuf(body), self.server_id()),
            }
        });
        Ok(gtid?)
    }

    /// Whether this is a MariaDB Gtid event whose group is a standalone statement or holds DDL, as
    /// that of `CREATE TABLE .. SELECT` does. MySQL's do not tell.
    pub fn is_ddl_group(&self) -> bool {
        matches!(self.gtid_flags(), Ok(Some(flags)) if flags & (flag::STANDALONE | flag::DDL) != 0)
    }

    /// Whether this is a MariaDB Gtid event whose group is one statement, with no COMMIT after it.
    pub fn is_lone_statement(&self) -> bool {
        self.is_standalone_group() == Ok(Some(true))
    }

    /// Whether this Gtid event's group is one statement, with no COMMIT after it. None on MySQL,
    /// where only the group's first query tells.
    pub(crate) fn is_standalone_group(&self) -> Result<Option<bool>, Fault> {
        let flags = self.gtid_flags()?;
        Ok(flags.map(|flags| flags & flag::STANDALONE != 0))
    }

    fn gtid_flags(&self) -> Result<Option<u8>, Fault> {
        self.parse(EventKind::Gtid, "GTID event", |body| {
            match self.header().code {
                MARIADB_GTID => body.get(flag::OFFSET).copied().map(Some),
                _ => Some(None),
            }
        })
    }
}

fn mariadb(mut body: ParseBuf, server: u32) -> Option<Gtid> {
    let sequence = body.checked_eat_u64_le()?;
    let domain = body.checked_eat_u32_le()?;
    let flags = body.checked_eat_u8()?;
    if flags & flag::COMMIT_ID != 0 {
        body.checked_eat_u64_le()?;
    }
    let mut xa = None;
    if flags & flag::PREPARED_XA != 0 {
        let format = body.checked_eat_u32_le()?;
        let lengths = [body.checked_eat_u8()?, body.checked_eat_u8()?];
        xa = Some(xa::read_xid(&mut body, format, lengths.map(u32::from))?);
    }
    Some(Gtid {
        id: GtidId::MariaDb {
            domain,
            server,
            sequence,
        },
        xa,
        original_commit_micros: None,
        replicated: false,
    })
}

fn untagged(mut body: ParseBuf, anonymous: bool) -> Option<Gtid> {
    let _flags = body.checked_eat_u8()?;
    let uuid = body.checked_eat(16)?.try_into().ok()?;
    let number = body.checked_eat_u64_le()?;
    let _logical_clock = body.checked_eat(17)?;
    let immediate = body.checked_eat_u56_le()?;
    let original = match immediate & ORIGINAL_FOLLOWS {
        0 => immediate,
        _ => body.checked_eat_u56_le()?,
    };
    let id = match anonymous {
        true => GtidId::Anonymous,
        false => mysql_id(uuid, "", number)?,
    };
    Some(mysql(id, immediate & !ORIGINAL_FOLLOWS, original))
}

/// Numbered fields in rising order, made of variable-length integers. Signed ones are doubled.
fn tagged(mut body: ParseBuf) -> Option<Gtid> {
    let integer = |body: &mut ParseBuf| read_varlen_uint(body).ok();
    let field = |body: &mut ParseBuf, id| (integer(body)? == id).then_some(());
    let _version_size_and_last_needed_field = [(); 3].map(|()| integer(&mut body));
    field(&mut body, 0)?;
    let _flags = integer(&mut body)?;
    field(&mut body, 1)?;
    let mut uuid = [0; 16];
    for byte in &mut uuid {
        *byte = integer(&mut body)?.try_into().ok()?;
    }
    field(&mut body, 2)?;
    let number = integer(&mut body).filter(|doubled| doubled % 2 == 0)? / 2;
    field(&mut body, 3)?;
    let tag_len = integer(&mut body)?.try_into().ok()?;
    let tag = str::from_utf8(body.checked_eat(tag_len)?).ok()?;
    for logical_clock in [4, 5] {
        field(&mut body, logical_clock)?;
        integer(&mut body)?;
    }
    field(&mut body, 6)?;
    let immediate = integer(&mut body)?;
    let original = match field(&mut body, 7) {
        Some(()) => integer(&mut body)?,
        None => immediate,
    };
    Some(mysql(mysql_id(uuid, tag, number)?, immediate, original))
}

fn mysql(id: GtidId, immediate: u64, original: u64) -> Gtid {
    Gtid {
        id,
        xa: None,
        original_commit_micros: Some(original),
        replicated: original != immediate,
    }
}

fn mysql_id(uuid: [u8; 16], tag: &str, number: u64) -> Option<GtidId> {
    let uuid = uuid::Uuid::from_bytes(uuid);
    let number = i64::try_from(number).ok().filter(|&number| number > 0)?;
    Some(GtidId::MySql(match tag {
        "" => format!("{uuid}:{number}"),
        _ => format!("{uuid}:{}:{number}", Tag::new(tag).ok()?.as_str()),
    }))
}
