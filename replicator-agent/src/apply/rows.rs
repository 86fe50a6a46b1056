//! Packs row events into `BINLOG` statements of a bounded size.
//!
//! The server silently drops rows whose table map came in another `BINLOG` statement. So where a
//! source statement must be cut, each piece repeats all its maps and ends as a statement does.

use super::plan::Step;
use crate::trouble::{Result, Trouble};
use bytes::Bytes;
use scheelite_binlog::Event;
use std::collections::BTreeMap;

const PREFERRED_BYTES: usize = 1 << 20;
/// Beyond this, round trips cost little beside the rows.
const BRIEF_BYTES: usize = 256 << 10;
/// Room for `BINLOG '...'` around the base64.
const OVERHEAD: usize = 64;

pub struct RowBuffer {
    /// The most raw bytes to gather for one statement. A longer event gets one to itself.
    pub capacity: usize,
    bytes: Vec<u8>,
    /// By table id.
    maps: BTreeMap<u64, Event>,
    /// The current statement's newest rows, held back because they may have to end it.
    held: Option<Event>,
}

impl RowBuffer {
    pub fn new(max_packet: usize) -> Self {
        let capacity = max_packet.saturating_sub(OVERHEAD) / 4 * 3;
        Self {
            capacity: capacity.min(PREFERRED_BYTES),
            bytes: Vec::new(),
            maps: BTreeMap::new(),
            held: None,
        }
    }

    pub fn map_table(&mut self, id: u64, event: Event) {
        if self.held.is_some() {
            self.bytes.extend_from_slice(event.bytes());
        }
        self.maps.insert(id, event);
    }

    /// Sends the buffer first if `event` does not fit into it. An abridged event leaves a statement
    /// open, for the rest of its bytes.
    pub fn add(&mut self, event: Event, steps: &mut Vec<Step>) -> Result<()> {
        if !self.maps.contains_key(&event.rows()?.table_id) {
            return Err(Trouble::lasting("rows come without their table"));
        }
        let alone = event.size() + self.maps.values().map(Event::size).sum::<usize>();
        let buffered = self.bytes.len() + self.held.as_ref().map_or(0, Event::size);
        let added = if self.held.is_some() {
            event.size()
        } else {
            alone
        };
        if buffered + added > self.capacity || event.is_abridged() {
            self.close_piece()?;
            self.flush(steps);
        }
        if event.is_abridged() {
            let events = self
                .maps
                .values()
                .cloned()
                .chain([event.ending_statement()?]);
            steps.push(Step::StartRows(alone));
            steps.extend(events.map(|event| Step::Rows(event.bytes().clone())));
            return Ok(());
        }
        match self.held.replace(event) {
            Some(earlier) => self.bytes.extend_from_slice(earlier.bytes()),
            None => self
                .maps
                .values()
                .for_each(|map| self.bytes.extend_from_slice(map.bytes())),
        }
        Ok(())
    }

    pub fn end_statement(&mut self) -> Result<()> {
        self.maps.clear();
        self.close_piece()
    }

    /// Only between statements.
    pub fn flush(&mut self, steps: &mut Vec<Step>) {
        if !self.bytes.is_empty() {
            steps.push(Step::StartRows(self.bytes.len()));
            steps.push(Step::Rows(self.take()));
        }
    }

    /// Whether it has rows, and they leave room in a packet for the statements around them.
    pub fn is_brief(&self) -> bool {
        self.capacity >= 2 * BRIEF_BYTES && (1..=BRIEF_BYTES).contains(&self.bytes.len())
    }

    /// Only between statements.
    pub fn take(&mut self) -> Bytes {
        std::mem::take(&mut self.bytes).into()
    }

    pub fn close_piece(&mut self) -> Result<()> {
        if let Some(last) = self.held.take() {
            (self.bytes).extend_from_slice(last.ending_statement()?.bytes());
        }
        Ok(())
    }
}
