//! Turns the bytes of stored transactions back into events.

use crate::event::{HEADER_LEN, Header};
use crate::format::{Decoder, Family};
use crate::image::TABLE_ID_AND_FLAGS_LEN;
use crate::{Error, Event, EventKind};
use bytes::{Buf, Bytes};
use std::collections::VecDeque;

/// A longer rows event comes in parts.
const LONGEST_WHOLE_ROWS: usize = 1 << 20;
const ROWS_BEGINNING: usize = HEADER_LEN + TABLE_ID_AND_FLAGS_LEN;

/// Splits stored transactions (each a format description and then raw events, cut into pieces at
/// any offsets) into checked events. Only an event that spans pieces is copied.
#[derive(Default)]
pub struct Splitter {
    decoder: Decoder,
    /// None of them is empty.
    pieces: VecDeque<Bytes>,
    buffered: usize,
    /// How much of an abridged event has yet to come out.
    rest: usize,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Part {
    /// If it is abridged, it is a rows event, whose checksum is not verified.
    Event(Event),
    /// More of the abridged event.
    Rest(Bytes),
}

impl Splitter {
    pub fn push(&mut self, piece: Bytes) {
        if !piece.is_empty() {
            self.buffered += piece.len();
            self.pieces.push_back(piece);
        }
    }

    /// The next event, format descriptions included, or None until all of it has been pushed.
    /// A bad event stays in place, so nothing after it comes out.
    pub fn next_event(&mut self) -> Result<Option<Event>, Error> {
        let Some(header) = self.peek(HEADER_LEN) else {
            return Ok(None);
        };
        let size = Header::parse(&header)?.size as usize;
        let Some(bytes) = self.peek(size) else {
            return Ok(None);
        };
        let event = self.decoder.decode(bytes)?;
        self.consume(size);
        Ok(Some(event))
    }

    /// For use in place of [`Self::next_event`], when a row may be too long to hold.
    pub fn next_part(&mut self) -> Result<Option<Part>, Error> {
        self.next_part_over(LONGEST_WHOLE_ROWS)
    }

    /// As [`Self::next_part`], with the length beyond which a rows event comes in parts.
    pub fn next_part_over(&mut self, longest: usize) -> Result<Option<Part>, Error> {
        if self.rest > 0 {
            let piece = self.pieces.front();
            let part = piece.map(|piece| piece.slice(..piece.len().min(self.rest)));
            let len = part.as_ref().map_or(0, Bytes::len);
            self.consume(len);
            self.rest -= len;
            return Ok(part.map(Part::Rest));
        }
        if let Some(beginning) = self.peek(ROWS_BEGINNING) {
            let header = Header::parse(&beginning)?;
            if header.kind() == EventKind::Rows && header.size as usize > longest {
                self.consume(ROWS_BEGINNING);
                self.rest = header.size as usize - ROWS_BEGINNING;
                let event = Event::beginning(beginning, false, Family::default())?;
                return Ok(Some(Part::Event(event)));
            }
        }
        Ok(self.next_event()?.map(Part::Event))
    }

    /// Whether every byte pushed has come out. If not at a transaction's end, it was cut short.
    pub fn is_empty(&self) -> bool {
        self.buffered == 0 && self.rest == 0
    }

    /// Joins pieces as needed, freeing each as it goes.
    fn peek(&mut self, len: usize) -> Option<Bytes> {
        if self.pieces.front().filter(|_| self.buffered >= len)?.len() < len {
            let mut joined = Vec::with_capacity(len);
            while joined.len() < len {
                let piece = self.pieces.front()?;
                let taken = piece.len().min(len - joined.len());
                joined.extend_from_slice(&piece[..taken]);
                self.consume(taken);
            }
            self.buffered += len;
            self.pieces.push_front(joined.into());
        }
        Some(self.pieces.front()?.slice(..len))
    }

    fn consume(&mut self, mut len: usize) {
        self.buffered -= len;
        while let Some(piece) = self.pieces.pop_front_if(|piece| piece.len() <= len) {
            len -= piece.len();
        }
        if let Some(piece) = self.pieces.front_mut() {
            piece.advance(len);
        }
    }
}
