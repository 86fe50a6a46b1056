//! Turns the bytes of stored transactions back into events.

use crate::event::{HEADER_LEN, Header};
use crate::format::Decoder;
use crate::{Error, Event};
use bytes::{Buf, Bytes};
use std::collections::VecDeque;

/// Splits stored transactions (each a format description and then raw events, cut into pieces at
/// any offsets) into checked events. Only an event that spans pieces is copied.
#[derive(Default)]
pub struct Splitter {
    decoder: Decoder,
    /// None of them is empty.
    pieces: VecDeque<Bytes>,
    buffered: usize,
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

    /// Whether every byte pushed has come out. If not at a transaction's end, it was cut short.
    pub fn is_empty(&self) -> bool {
        self.buffered == 0
    }

    fn peek(&self, len: usize) -> Option<Bytes> {
        let first = self.pieces.front().filter(|_| self.buffered >= len)?;
        if first.len() >= len {
            return Some(first.slice(..len));
        }
        let mut joined = Vec::with_capacity(len);
        let mut pieces = self.pieces.iter();
        while joined.len() < len {
            let piece = pieces.next()?;
            joined.extend_from_slice(&piece[..piece.len().min(len - joined.len())]);
        }
        Some(joined.into())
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
