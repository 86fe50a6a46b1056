//! The newest records, kept in memory so that shipping them takes no read and no other thread.

use scheelite_proto::Seqno;
use scheelite_thl::Record;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const CAPACITY: usize = 512 << 10;

/// Consecutive transactions of one fragment each, which end where the log does.
#[derive(Clone, Default)]
pub struct Fresh(Arc<Mutex<Ring>>);

#[derive(Default)]
struct Ring {
    records: VecDeque<Record>,
    bytes: usize,
}

impl Fresh {
    /// For every record that the log takes, unless [`Self::clear`] is called in its place.
    pub fn push(&self, record: &Record) {
        let header = record.header();
        if header.fragno > 0 || !header.last_fragment {
            return self.clear();
        }
        let mut ring = self.ring();
        ring.bytes += record.frame().len();
        ring.records.push_back(record.clone());
        while ring.bytes > CAPACITY
            && let Some(oldest) = ring.records.pop_front()
        {
            ring.bytes -= oldest.frame().len();
        }
    }

    pub fn clear(&self) {
        *self.ring() = Ring::default();
    }

    /// Empty unless `from` is among them.
    pub fn between(&self, from: Seqno, through: Seqno) -> Vec<Record> {
        let seqno = |record: &Record| record.header().seqno;
        let ring = self.ring();
        let Ok(start) = ring.records.binary_search_by_key(&from, seqno) else {
            return Vec::new();
        };
        let wanted = ring.records.range(start..);
        (wanted.take_while(|it| seqno(it) <= through).cloned()).collect()
    }

    fn ring(&self) -> MutexGuard<'_, Ring> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
