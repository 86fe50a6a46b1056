//! Events as readers give them: with their place in the binlog, and in pieces if they are long.

use crate::event::WRONG_SIZE;
use crate::{Error, Event, Fault};
use bytes::Bytes;
use crc32fast::Hasher;
use scheelite_proto::BinlogPosition;
use std::fmt;

/// The most that a reader holds of one event. It has room for all that precedes an event's text
/// or rows.
pub(crate) const PIECE_LEN: usize = 1 << 20;
/// The CRC-32 of any bytes followed by their own CRC-32.
const RESIDUE: u32 = 0x2144_df1c;

/// An event and where it ends in the binlog, by our own 64-bit count (`log_pos` wraps at 4 GiB).
/// The events of a compressed MySQL transaction all have the same `end`, but for its GTID event.
///
/// An event of over 1 MiB comes as several of these, which differ in [`Self::piece`]. Their `event`
/// is abridged to its first piece.
#[derive(Clone, PartialEq, Eq)]
pub struct Located {
    pub event: Event,
    pub end: BinlogPosition,
    pub(crate) piece: Bytes,
    pub(crate) completes_event: bool,
    /// False while the checksum that covers this piece is still to come.
    pub(crate) verified: bool,
}

impl Located {
    /// A whole event, or the first piece of an abridged one.
    pub(crate) fn new(event: Event, end: BinlogPosition) -> Self {
        Self {
            piece: event.bytes().clone(),
            completes_event: !event.is_abridged(),
            verified: !event.is_abridged(),
            event,
            end,
        }
    }

    /// The next of the event's bytes: all of them, unless it is abridged.
    pub fn piece(&self) -> &Bytes {
        &self.piece
    }

    pub fn completes_event(&self) -> bool {
        self.completes_event
    }

    pub(crate) fn start(&self) -> BinlogPosition {
        BinlogPosition {
            file: self.end.file.clone(),
            offset: (self.end.offset).saturating_sub(self.event.filed_size().into()),
        }
    }
}

/// Leaves out the piece, which holds users' data.
impl fmt::Debug for Located {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Located")
            .field("event", &self.event)
            .field("end", &self.end)
            .field("completes_event", &self.completes_event)
            .finish_non_exhaustive()
    }
}

/// Counts and sums the pieces that follow an abridged event.
#[derive(Default)]
pub(crate) struct Remainder {
    head: Option<Located>,
    left: usize,
    sum: Option<Hasher>,
}

impl Remainder {
    pub fn after(head: &Located) -> Self {
        if head.completes_event {
            return Self::default();
        }
        let mut sum = (head.event.checksum_len() > 0).then(Hasher::new);
        sum.iter_mut().for_each(|sum| sum.update(&head.piece));
        Self {
            head: Some(head.clone()),
            left: head.event.header().size as usize - head.piece.len(),
            sum,
        }
    }

    /// The length of the next piece, or 0 between events.
    pub fn wanted(&self) -> usize {
        self.left.min(PIECE_LEN)
    }

    /// The last piece comes out only if the checksum holds.
    pub fn accept(&mut self, piece: Bytes) -> Result<Located, Error> {
        let head = self.head.clone().ok_or(WRONG_SIZE)?;
        if piece.len() != self.wanted() {
            return Err(WRONG_SIZE.at(&head.start()));
        }
        self.left -= piece.len();
        self.sum.iter_mut().for_each(|sum| sum.update(&piece));
        let last = self.left == 0;
        if last && (std::mem::take(self).sum).is_some_and(|sum| sum.finalize() != RESIDUE) {
            return Err(Fault::Checksum.at(&head.start()));
        }
        Ok(Located {
            piece,
            completes_event: last,
            verified: last,
            ..head
        })
    }
}
