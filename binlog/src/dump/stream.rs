//! Turns a dump's packets into located events. No I/O.

use super::packets::{self, EOF, ERR, OK};
use crate::event::{FIRST_OFFSET, flag, start_of};
use crate::format::Decoder;
use crate::located::{PIECE_LEN, Remainder};
use crate::{Error, Event, EventKind, Fault, Located};
use bytes::Bytes;
use mysql_common::io::ParseBuf;
use scheelite_proto::BinlogPosition;

const SEMI_SYNC_MAGIC: u8 = 0xef;
/// What precedes the event in a packet.
const PREFIX_LEN: usize = 1;
const SEMI_SYNC_PREFIX_LEN: usize = 3;

pub struct Stream {
    decoder: Decoder,
    semi_sync: bool,
    /// Where the caller wants to start.
    from: BinlogPosition,
    /// Where the server's next event starts.
    at: BinlogPosition,
    /// Whether the server has named its first file.
    started: bool,
    remainder: Remainder,
}

impl Stream {
    pub fn new(from: &BinlogPosition, semi_sync: bool) -> Self {
        Self {
            decoder: Decoder::without_checksums(),
            semi_sync,
            from: from.clone(),
            at: BinlogPosition {
                file: from.file.clone(),
                offset: Self::request_offset(from).into(),
            },
            started: false,
            remainder: Remainder::default(),
        }
    }

    /// A request cannot name an offset past 4 GiB, so such a dump reads the file from its start
    /// and drops what comes before `from`.
    pub fn request_offset(from: &BinlogPosition) -> u32 {
        u32::try_from(from.offset).unwrap_or(FIRST_OFFSET as u32)
    }

    pub fn is_skipping(&self) -> bool {
        self.at < self.from
    }

    /// How much of a packet to take next, so that its event is cut as a file's reader would cut it.
    pub fn wanted(&self) -> usize {
        match (self.remainder.wanted(), self.semi_sync) {
            (0, true) => SEMI_SYNC_PREFIX_LEN + PIECE_LEN,
            (0, false) => PREFIX_LEN + PIECE_LEN,
            _ => PIECE_LEN,
        }
    }

    /// Takes a packet, or the wanted part of one. None for what is not for the caller.
    pub fn accept(&mut self, packet: Bytes) -> Result<Option<Located>, Error> {
        if self.remainder.wanted() > 0 {
            let located = self.remainder.accept(packet)?;
            return Ok((located.end > self.from).then_some(located));
        }
        let event = self.decoder.decode_beginning(self.unwrap_packet(packet)?);
        let event = event.map_err(|fault| fault.at(&self.at))?;
        match event.kind() {
            EventKind::Rotate if event.header().flags & flag::ARTIFICIAL != 0 => {
                self.enter_file(&event).map(|()| None)
            }
            _ if !self.started => Err(Error::Protocol("an event before naming its file")),
            EventKind::Heartbeat => self.require_start_reached().map(|()| None),
            _ => self.locate(event),
        }
    }

    fn unwrap_packet(&self, packet: Bytes) -> Result<Bytes, Error> {
        match (&packet[..], self.semi_sync) {
            // The third byte asks for an acknowledgement, but unasked ones count as well.
            ([OK, SEMI_SYNC_MAGIC, _, ..], true) => Ok(packet.slice(SEMI_SYNC_PREFIX_LEN..)),
            ([OK, ..], true) => Err(Error::Protocol("an event without a semi-sync header")),
            ([OK, ..], false) => Ok(packet.slice(PREFIX_LEN..)),
            ([ERR, ..], _) => Err(packets::server_error(&packet, &self.at)),
            ([EOF, ..], _) => Err(packets::closed()),
            _ => Err(Error::Protocol("an unexpected packet in a dump")),
        }
    }

    /// The server announces every file, also one that follows a crash and so no real rotate event.
    fn enter_file(&mut self, rotate: &Event) -> Result<(), Error> {
        let target = rotate_target(rotate).map_err(|fault| fault.at(&self.at))?;
        if self.started {
            self.require_start_reached()?;
            self.at = start_of(self.at.file.next());
        }
        self.started = true;
        if target.file != self.at.file {
            return Err(Error::Gap {
                missing: self.at.file.clone(),
                found: target.file,
            });
        }
        if target.offset != self.at.offset {
            return Err(Error::Protocol("a binlog file from the wrong offset"));
        }
        Ok(())
    }

    fn locate(&mut self, event: Event) -> Result<Option<Located>, Error> {
        let header = event.header();
        let heads_file = matches!(
            event.kind(),
            EventKind::FormatDescription | EventKind::StartEncryption
        );
        let skipped = self.is_skipping();
        // A dump that starts mid-file repeats the file's head, marked with log_pos 0.
        if !(heads_file && header.log_pos == 0) {
            self.at = (self.decoder.end(header, &self.at)).map_err(|fault| fault.at(&self.at))?;
        }
        if skipped && self.at > self.from {
            return Err(self.bad_position());
        }
        let located = Located::new(event, (&self.at).max(&self.from).clone());
        self.remainder = Remainder::after(&located);
        Ok((heads_file || !skipped).then_some(located))
    }

    /// For when the server has sent all that the file holds.
    fn require_start_reached(&self) -> Result<(), Error> {
        if self.is_skipping() {
            return Err(self.bad_position());
        }
        Ok(())
    }

    fn bad_position(&self) -> Error {
        let at = self.from.clone();
        Error::BadPosition { at }
    }
}

fn rotate_target(rotate: &Event) -> Result<BinlogPosition, Fault> {
    rotate.parse(EventKind::Rotate, "rotate event", |body| {
        let mut body = ParseBuf(body);
        let offset = body.checked_eat_u64_le()?;
        let file = str::from_utf8(body.0).ok()?.parse().ok()?;
        Some(BinlogPosition { file, offset })
    })
}
