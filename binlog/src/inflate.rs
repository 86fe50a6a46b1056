//! Turns compressed events into the plain ones that the server would otherwise have written. Both
//! go by in pieces, since either can be of any size.

mod layout;
mod plain;

use crate::event::{CHECKSUM_LEN, HEADER_LEN, Header, MAX_EVENT_LEN};
use crate::located::PIECE_LEN;
use crate::{Error, Event, EventKind, Fault, Located};
use bytes::Bytes;
use crc32fast::Hasher;
use layout::{Layout, Single};
use plain::Plain;
use std::io::{self, BufRead, ErrorKind};
use std::mem;

pub(crate) const DAMAGED: Fault = Fault::Malformed("compressed event");

/// Every event that comes out has the `end` and the checksum setting of the one that held it.
#[derive(Default)]
pub(crate) struct Inflater {
    container: Option<Container>,
    /// The newest piece. It may be the container's last, which must wait for the checksum.
    held: Option<Located>,
}

impl Inflater {
    /// Gives back what is not compressed. What is, comes out of [`Self::next_event`].
    pub fn accept(&mut self, located: Located) -> Result<Option<Located>, Error> {
        match &mut self.container {
            Some(container) => {
                (container.plain.feed()).push(located.piece, located.completes_event)
            }
            None if located.event.kind() == EventKind::Compressed => {
                let start = located.start();
                self.container = Some(Container::open(located).map_err(|fault| fault.at(&start))?);
            }
            None => return Ok(Some(located)),
        }
        Ok(None)
    }

    /// None once all that was accepted is used up. Only then may more be accepted.
    pub fn next_event(&mut self) -> Result<Option<Located>, Error> {
        while let Some(container) = &mut self.container {
            let next = match container.next_piece() {
                Ok(next) => next,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(_) => return Err(DAMAGED.at(&container.head.start())),
            };
            let verified = container.plain.feed().is_complete();
            self.container.take_if(|_| next.is_none());
            if let Some(held) = mem::replace(&mut self.held, next) {
                return Ok(Some(Located { verified, ..held }));
            }
        }
        Ok(None)
    }
}

/// A compressed event that is being read.
struct Container {
    head: Located,
    plain: Plain,
    holds_events: bool,
    /// The next piece so far or, between events, the next header.
    bytes: Vec<u8>,
    growing: Option<Growing>,
}

/// A plain event that is being made.
struct Growing {
    header: Header,
    /// The bytes that no piece has had yet, without the checksum.
    left: usize,
    sum: Hasher,
    first_piece: Option<Event>,
}

impl Container {
    fn open(head: Located) -> Result<Self, Fault> {
        let Layout {
            mut plain,
            packed_at,
            single,
        } = Layout::of(&head.event)?;
        (plain.feed()).push(head.piece.slice(packed_at..), head.completes_event);
        let mut container = Self {
            head,
            plain,
            holds_events: single.is_none(),
            bytes: Vec::new(),
            growing: None,
        };
        if let Some(Single { header, kept }) = single {
            container.bytes = container.head.piece[..kept].to_vec();
            container.growing = Some(container.begin(header).ok_or(DAMAGED)?);
        }
        Ok(container)
    }

    /// None at the end. After `WouldBlock` it can be called again; other errors mean damage.
    fn next_piece(&mut self) -> io::Result<Option<Located>> {
        if self.growing.is_none() {
            self.growing = self.next_header()?;
        }
        let Some(growing) = &mut self.growing else {
            return Ok(None);
        };
        let len = growing.left.min(PIECE_LEN);
        (self.bytes).reserve_exact((len + CHECKSUM_LEN).saturating_sub(self.bytes.len()));
        self.plain.fill(&mut self.bytes, len)?;
        if self.bytes.len() != len {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let located = growing.piece(mem::take(&mut self.bytes), &self.head);
        self.growing.take_if(|_| located.completes_event);
        Ok(Some(located))
    }

    fn next_header(&mut self) -> io::Result<Option<Growing>> {
        self.plain.fill(&mut self.bytes, HEADER_LEN)?;
        if self.bytes.is_empty() && self.plain.feed().fill_buf()?.is_empty() {
            return Ok(None);
        }
        let belongs = |header: &Header| match header.kind() {
            EventKind::Xid | EventKind::XaPrepare => header.size as usize <= PIECE_LEN,
            EventKind::Compressed => false,
            _ => header.may_be_cached(),
        };
        let header = Header::parse(&self.bytes).ok();
        let header = header.filter(|header| self.holds_events && belongs(header));
        let growing = header.and_then(|header| self.begin(header));
        growing.map(Some).ok_or(ErrorKind::InvalidData.into())
    }

    /// Starts the event that `bytes` begin with. The size in `inner` leaves out the checksum.
    fn begin(&mut self, inner: Header) -> Option<Growing> {
        if inner.size > MAX_EVENT_LEN {
            return None;
        }
        let header = Header {
            size: inner.size + self.head.event.checksum_len() as u32,
            log_pos: self.head.event.header().log_pos,
            ..inner
        };
        self.bytes[..HEADER_LEN].copy_from_slice(&header.encode());
        Some(Growing {
            header,
            left: inner.size as usize,
            sum: Hasher::new(),
            first_piece: None,
        })
    }
}

impl Growing {
    fn piece(&mut self, mut bytes: Vec<u8>, container: &Located) -> Located {
        self.left -= bytes.len();
        if container.event.checksum_len() > 0 {
            self.sum.update(&bytes);
            if self.left == 0 {
                bytes.extend(self.sum.clone().finalize().to_le_bytes());
            }
        }
        let piece = Bytes::from(bytes);
        let first = || container.event.with_bytes(self.header, piece.clone());
        Located {
            event: self.first_piece.get_or_insert_with(first).clone(),
            end: container.end.clone(),
            piece,
            completes_event: self.left == 0,
            verified: false,
        }
    }
}
