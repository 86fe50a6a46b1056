//! Packs row events into `BINLOG` statements of a bounded size.
//!
//! The server silently drops rows whose table map came in another `BINLOG` statement. So where a
//! source statement must be cut, each piece repeats all its maps and ends as a statement does.

use crate::trouble::{Result, Trouble};
use scheelite_binlog::Event;

const PREFERRED_BYTES: usize = 1 << 20;
/// Room for `BINLOG '...'` around the base64.
const OVERHEAD: usize = 64;

pub struct RowBuffer {
    /// The most raw bytes that one statement can carry.
    capacity: usize,
    bytes: Vec<u8>,
    maps: Vec<Event>,
    /// The current statement's newest rows, held back because they may have to end it.
    held: Option<Event>,
}

impl RowBuffer {
    pub fn new(max_packet: usize) -> Self {
        let capacity = max_packet.saturating_sub(OVERHEAD) / 4 * 3;
        Self {
            capacity,
            bytes: Vec::new(),
            maps: Vec::new(),
            held: None,
        }
    }

    pub fn in_statement(&self) -> bool {
        !self.maps.is_empty()
    }

    pub fn map_table(&mut self, event: Event) {
        if self.held.is_some() {
            self.bytes.extend_from_slice(event.bytes());
        }
        self.maps.push(event);
    }

    /// Gives back a full buffer if `event` did not fit into it.
    pub fn add(&mut self, event: Event) -> Result<Option<Vec<u8>>> {
        let alone =
            event.bytes().len() + self.maps.iter().map(|map| map.bytes().len()).sum::<usize>();
        if alone > self.capacity {
            let needed = (alone.div_ceil(3) * 4 + OVERHEAD).next_multiple_of(1024);
            return Err(Trouble::Lasting(format!(
                "a row change of {alone} bytes needs max_allowed_packet to be at least {needed} on this server"
            )));
        }
        let buffered = self.bytes.len() + self.held.as_ref().map_or(0, |held| held.bytes().len());
        let mut full = None;
        if buffered + alone > self.capacity.min(PREFERRED_BYTES) {
            self.close_piece()?;
            full = self.take();
        }
        match self.held.replace(event) {
            Some(earlier) => self.bytes.extend_from_slice(earlier.bytes()),
            None => self
                .maps
                .iter()
                .for_each(|map| self.bytes.extend_from_slice(map.bytes())),
        }
        Ok(full)
    }

    pub fn end_statement(&mut self) -> Result<()> {
        self.maps.clear();
        self.close_piece()
    }

    /// Only between statements.
    pub fn take(&mut self) -> Option<Vec<u8>> {
        Some(std::mem::take(&mut self.bytes)).filter(|bytes| !bytes.is_empty())
    }

    fn close_piece(&mut self) -> Result<()> {
        if let Some(last) = self.held.take() {
            let last = if last.rows()?.ends_statement {
                last
            } else {
                last.ending_statement()?
            };
            self.bytes.extend_from_slice(last.bytes());
        }
        Ok(())
    }
}
