//! The format description, and checking the events that follow it.

use crate::event::{CHECKSUM_LEN, HEADER_LEN, Header, flag};
use crate::located::PIECE_LEN;
use crate::{Event, EventKind, Fault};
use bytes::Bytes;
use mysql_common::io::ParseBuf;
use scheelite_proto::BinlogPosition;
use std::ops::Range;

const BINLOG_VERSION: u16 = 4;
const SERVER_VERSION_LEN: usize = 50;
/// Where the body holds the creation time.
const CREATED: Range<usize> = 52..56;
const OLDEST_MYSQL: (u16, u16) = (8, 0);
/// From this MariaDB version on, cached events are copied to the file without positions.
const OMITS_POSITIONS: (u16, u16) = (11, 4);

/// The kind of server that wrote an event.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Family {
    #[default]
    MariaDb,
    MySql,
}

/// Turns bytes into checked events, learning from each format description how to check the rest.
#[derive(Debug, Default)]
pub(crate) struct Decoder {
    checksums: Option<bool>,
    family: Family,
    omits_positions: bool,
}

impl Decoder {
    /// For a dump, which sends a rotate event before any format description.
    pub fn without_checksums() -> Self {
        Self {
            checksums: Some(false),
            ..Self::default()
        }
    }

    /// Where an event ends if it starts at `start`. Comparing our count with the server's exposes
    /// a left-out event, a damaged size and a start inside an event, even without checksums. Where
    /// the server omits its count, they show at the latest in the event that commits.
    pub fn end(&self, header: Header, start: &BinlogPosition) -> Result<BinlogPosition, Fault> {
        let end = BinlogPosition {
            file: start.file.clone(),
            offset: start.offset.saturating_add(header.size.into()),
        };
        match header.log_pos {
            _ if header.starts_at(start.offset) => Ok(end),
            0 if self.omits_positions && header.may_be_cached() => Ok(end),
            0 => Err(Fault::NoPosition),
            log_pos => Err(Fault::Misplaced(log_pos)),
        }
    }

    pub fn decode(&mut self, bytes: Bytes) -> Result<Event, Fault> {
        if Header::parse(&bytes)?.kind() == EventKind::FormatDescription {
            return self.adopt(bytes);
        }
        let checksums = self.checksums.ok_or(Fault::NoFormat)?;
        let event = Event::new(bytes, checksums, self.family)?;
        if checksums {
            verify(&event, event.header())?;
        }
        Ok(event)
    }

    /// Like [`Self::decode`], but the first piece of a long event gives an abridged one, unchecked.
    pub fn decode_beginning(&mut self, bytes: Bytes) -> Result<Event, Fault> {
        let header = Header::parse(&bytes)?;
        if header.may_be_cached() && bytes.len() == PIECE_LEN && header.size as usize > PIECE_LEN {
            return Event::beginning(bytes, self.checksums.ok_or(Fault::NoFormat)?, self.family);
        }
        self.decode(bytes)
    }

    fn adopt(&mut self, bytes: Bytes) -> Result<Event, Fault> {
        // A format description ends in a checksum even when the events after it do not.
        let event = Event::new(bytes, true, self.family)?;
        let format = Format::parse(&event)?;
        // The server sums it without the in-use flag, which it later clears in place.
        let mut header = event.header();
        header.flags &= !flag::IN_USE;
        // A dump that starts mid-file zeroes log_pos, and then redoes the sum only under CRC32.
        if format.checksum_algorithm != 0 || header.log_pos != 0 {
            verify(&event, header)?;
        }
        (self.family, self.checksums) = (format.family()?, Some(format.has_checksums()?));
        self.omits_positions =
            self.family == Family::MariaDb && format.release() >= Some(OMITS_POSITIONS);
        Event::new(
            event.rewritten(header, |_| ()).bytes().clone(),
            true,
            self.family,
        )
    }
}

fn verify(event: &Event, header: Header) -> Result<(), Fault> {
    let (summed, stored) = event.bytes().split_at(event.bytes().len() - CHECKSUM_LEN);
    let sum = if header == event.header() {
        crc32fast::hash(summed)
    } else {
        crc32fast::hash(&[&header.encode(), event.body()].concat())
    };
    (stored == sum.to_le_bytes())
        .then_some(())
        .ok_or(Fault::Checksum)
}

/// A format description's body.
pub(crate) struct Format<'a> {
    event: &'a Event,
    server_version: &'a [u8],
    created: u32,
    checksum_algorithm: u8,
}

impl<'a> Format<'a> {
    pub fn parse(event: &'a Event) -> Result<Self, Fault> {
        event.parse(EventKind::FormatDescription, "format description", |body| {
            let mut body = ParseBuf(body);
            let binlog_version = body.checked_eat_u16_le()?;
            let server_version = body.checked_eat(SERVER_VERSION_LEN)?;
            let created = body.checked_eat_u32_le()?;
            let header_len = usize::from(body.checked_eat_u8()?);
            let checksum_algorithm = *body.0.last()?;
            (binlog_version == BINLOG_VERSION && header_len == HEADER_LEN).then_some(Self {
                event,
                server_version,
                created,
                checksum_algorithm,
            })
        })
    }

    /// The major and minor version of the server that wrote the file.
    fn release(&self) -> Option<(u16, u16)> {
        let mut numbers = str::from_utf8(self.server_version).ok()?.split('.');
        Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
    }

    fn family(&self) -> Result<Family, Fault> {
        let version = String::from_utf8_lossy(self.server_version);
        if version.contains("MariaDB") {
            Ok(Family::MariaDb)
        } else if self.release() >= Some(OLDEST_MYSQL) {
            Ok(Family::MySql)
        } else {
            let version = version.trim_end_matches('\0').to_owned();
            Err(Fault::UnsupportedServer(version))
        }
    }

    fn has_checksums(&self) -> Result<bool, Fault> {
        match self.checksum_algorithm {
            0 => Ok(false),
            1 => Ok(true),
            other => Err(Fault::UnknownChecksum(other)),
        }
    }

    /// Only the file that a server opens as it starts has a creation time.
    pub fn follows_restart(&self) -> bool {
        self.created != 0
    }

    /// The event without what depends on how and when it was read. A creation time would also make
    /// a server that applies it roll back its transaction and drop its temporary tables.
    pub fn normalised(&self) -> Event {
        let header = Header {
            timestamp: 0,
            log_pos: 0,
            flags: 0,
            ..self.event.header()
        };
        self.event.rewritten(header, |body| body[CREATED].fill(0))
    }
}
