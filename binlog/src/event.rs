//! One raw event: its header and its kind.

use crate::Fault;
use crate::format::Family;
use bytes::{Buf, Bytes};
use scheelite_proto::{BinlogFile, BinlogPosition};
use std::fmt;

pub(crate) const HEADER_LEN: usize = 19;
pub(crate) const CHECKSUM_LEN: usize = 4;
/// A file's first event follows its four magic bytes.
pub(crate) const FIRST_OFFSET: u64 = 4;
/// The servers' limit of 1 GiB, and room for the headers that they allow on top.
pub(crate) const MAX_EVENT_LEN: u32 = (1 << 30) + (1 << 20);
pub(crate) const WRONG_SIZE: Fault = Fault::Malformed("event of the size in its header");

/// Where a file's first event starts.
pub(crate) fn start_of(file: BinlogFile) -> BinlogPosition {
    let offset = FIRST_OFFSET;
    BinlogPosition { file, offset }
}

/// Bits of [`Header::flags`].
pub(crate) mod flag {
    /// On the format description of a file that the server has not closed.
    pub const IN_USE: u16 = 0x01;
    pub const SUPPRESS_USE: u16 = 0x08;
    /// Made up for a dump, and in no file.
    pub const ARTIFICIAL: u16 = 0x20;
    pub const IGNORABLE: u16 = 0x80;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EventKind {
    FormatDescription,
    Gtid,
    Query,
    TableMap,
    Rows,
    Xid,
    XaPrepare,
    /// The text of the statement that caused the rows that follow.
    Annotation,
    /// What a statement needs beside its text: intvar, rand, user var and LOAD DATA events.
    StatementContext,
    Rotate,
    Stop,
    /// The GTIDs of earlier files.
    GtidList,
    Checkpoint,
    StartEncryption,
    Heartbeat,
    Incident,
    /// Dumps and files never give these: they give the events inside.
    Compressed,
    /// Of an unknown type, but marked by the server as safe to skip.
    Ignorable,
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Header {
    pub timestamp: u32,
    pub code: u8,
    pub server_id: u32,
    /// Of the whole event, with its header and checksum.
    pub size: u32,
    /// The low 32 bits of the offset at which the event ends, or 0 if the server left it out.
    pub log_pos: u32,
    pub flags: u16,
}

impl Header {
    pub fn parse(bytes: &[u8]) -> Result<Self, Fault> {
        let malformed = || Fault::Malformed("event header");
        let mut bytes = bytes.get(..HEADER_LEN).ok_or_else(malformed)?;
        let header = Self {
            timestamp: bytes.get_u32_le(),
            code: bytes.get_u8(),
            server_id: bytes.get_u32_le(),
            size: bytes.get_u32_le(),
            log_pos: bytes.get_u32_le(),
            flags: bytes.get_u16_le(),
        };
        let plausible = header.size as usize >= HEADER_LEN;
        plausible.then_some(header).ok_or_else(malformed)
    }

    pub fn encode(&self) -> Vec<u8> {
        [
            &self.timestamp.to_le_bytes()[..],
            &[self.code],
            &self.server_id.to_le_bytes(),
            &self.size.to_le_bytes(),
            &self.log_pos.to_le_bytes(),
            &self.flags.to_le_bytes(),
        ]
        .concat()
    }

    pub fn kind(&self) -> EventKind {
        match self.code {
            2 => EventKind::Query,
            3 => EventKind::Stop,
            4 => EventKind::Rotate,
            5 | 9 | 11 | 13 | 14 | 17 | 18 => EventKind::StatementContext,
            15 => EventKind::FormatDescription,
            16 => EventKind::Xid,
            19 => EventKind::TableMap,
            23..=25 | 30..=32 | 39 => EventKind::Rows,
            26 => EventKind::Incident,
            27 | 41 => EventKind::Heartbeat,
            38 => EventKind::XaPrepare,
            29 | 160 => EventKind::Annotation,
            161 => EventKind::Checkpoint,
            33 | 34 | 42 | 162 => EventKind::Gtid,
            35 | 163 => EventKind::GtidList,
            164 => EventKind::StartEncryption,
            40 | 165..=171 => EventKind::Compressed,
            _ if self.flags & flag::IGNORABLE != 0 => EventKind::Ignorable,
            _ => EventKind::Unknown,
        }
    }

    /// Whether the server's count agrees that the event starts at this offset.
    pub fn starts_at(&self, offset: u64) -> bool {
        self.log_pos == (offset as u32).wrapping_add(self.size)
    }

    /// Whether the event may have waited in its session's cache for the transaction to commit.
    pub fn may_be_cached(&self) -> bool {
        use EventKind::*;
        matches!(
            self.kind(),
            Query
                | TableMap
                | Rows
                | Compressed
                | Annotation
                | StatementContext
                | Ignorable
                | Unknown
        )
    }
}

/// One raw event (header, body, checksum), length-checked. Cheap to clone.
#[derive(Clone)]
pub struct Event {
    header: Header,
    /// Always long enough for the header and the checksum. Only the beginning if it is abridged.
    bytes: Bytes,
    checksum_len: usize,
    family: Family,
    /// How much of the binlog it takes up, or the compressed event that held it does.
    filed_size: u32,
}

impl Event {
    pub(crate) fn new(bytes: Bytes, has_checksum: bool, family: Family) -> Result<Self, Fault> {
        let event = Self::beginning(bytes, has_checksum, family)?;
        if event.is_abridged() {
            return Err(WRONG_SIZE);
        }
        Ok(event)
    }

    /// An event from all of its bytes, or from the first of them.
    pub(crate) fn beginning(
        bytes: Bytes,
        has_checksum: bool,
        family: Family,
    ) -> Result<Self, Fault> {
        let header = Header::parse(&bytes)?;
        let checksum_len = if has_checksum { CHECKSUM_LEN } else { 0 };
        if (header.size as usize) < bytes.len() || bytes.len() < HEADER_LEN + checksum_len {
            return Err(WRONG_SIZE);
        }
        Ok(Self {
            header,
            bytes,
            checksum_len,
            family,
            filed_size: header.size,
        })
    }

    pub fn kind(&self) -> EventKind {
        self.header.kind()
    }

    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// Of the whole event, even if it is abridged.
    pub fn size(&self) -> usize {
        self.header.size as usize
    }

    /// Whether this is only the beginning of a long event, so that a query's text is cut short.
    pub fn is_abridged(&self) -> bool {
        self.bytes.len() < self.header.size as usize
    }

    /// When the event's statement began, in seconds since the Unix epoch.
    pub fn timestamp(&self) -> u32 {
        self.header.timestamp
    }

    pub fn server_id(&self) -> u32 {
        self.header.server_id
    }

    pub(crate) fn family(&self) -> Family {
        self.family
    }

    pub(crate) fn header(&self) -> Header {
        self.header
    }

    pub(crate) fn body(&self) -> &[u8] {
        let end = self.header.size as usize - self.checksum_len;
        &self.bytes[HEADER_LEN..end.min(self.bytes.len())]
    }

    pub(crate) fn checksum_len(&self) -> usize {
        self.checksum_len
    }

    pub(crate) fn filed_size(&self) -> u32 {
        self.filed_size
    }

    /// Reads the body of an event that must be of the given kind.
    pub(crate) fn parse<'a, T>(
        &'a self,
        kind: EventKind,
        name: &'static str,
        parse: impl FnOnce(&'a [u8]) -> Option<T>,
    ) -> Result<T, Fault> {
        let body = (self.kind() == kind).then(|| self.body());
        body.and_then(parse).ok_or(Fault::Malformed(name))
    }

    /// A copy with another header, an edited body and the checksum redone.
    pub(crate) fn rewritten(&self, header: Header, edit: impl FnOnce(&mut [u8])) -> Self {
        let mut bytes = header.encode();
        bytes.reserve_exact(self.bytes.len() - HEADER_LEN);
        bytes.extend_from_slice(self.body());
        edit(&mut bytes[HEADER_LEN..]);
        self.sealed(header, bytes)
    }

    /// Another event from the same place in the binlog.
    pub(crate) fn with_bytes(&self, header: Header, bytes: Bytes) -> Self {
        Self {
            header,
            bytes,
            ..*self
        }
    }

    fn sealed(&self, header: Header, mut bytes: Vec<u8>) -> Self {
        if self.checksum_len > 0 {
            bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        }
        self.with_bytes(header, bytes.into())
    }
}

impl PartialEq for Event {
    fn eq(&self, other: &Self) -> bool {
        self.bytes == other.bytes
    }
}

impl Eq for Event {}

/// Leaves out the body, which holds users' data.
impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event")
            .field("kind", &self.kind())
            .field("header", &self.header)
            .finish_non_exhaustive()
    }
}
