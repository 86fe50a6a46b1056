//! Following the log while it is written, truncated and expired.

use crate::{
    Error, Record,
    catalog::{Shared, Span},
    frames::Frames,
    record::Place,
    segment,
};
use scheelite_proto::Seqno;
use std::sync::Arc;

/// Makes readers of one log, on any thread.
#[derive(Clone)]
pub struct Readers(Arc<Shared>);

impl Readers {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self(shared)
    }

    /// Does no I/O, and `from` need not be stored yet.
    pub fn starting_at(&self, from: Seqno) -> Reader {
        let progress = Progress {
            next: Place::start_of(from),
            previous_checksum: 0,
        };
        Reader {
            shared: self.0.clone(),
            progress,
            cursor: None,
            cuts: 0,
        }
    }
}

/// Returns each record once, in order, as the log holds it at the time of the call.
pub struct Reader {
    shared: Arc<Shared>,
    progress: Progress,
    /// Stands at `progress.next`, or at the end of the file before.
    cursor: Option<Cursor>,
    /// The catalog's count of cuts when the cursor was placed.
    cuts: u64,
}

#[derive(Clone, Copy)]
struct Progress {
    next: Place,
    /// Of the record last returned. It matters only within a transaction.
    previous_checksum: u32,
}

struct Cursor {
    number: u64,
    frames: Frames,
}

struct Batch {
    records: Vec<Record>,
    room: usize,
}

impl Batch {
    fn is_full(&self) -> bool {
        self.room == 0 && !self.records.is_empty()
    }
}

impl Reader {
    /// The next records with seqno <= `through`, of flushed whole transactions only: at least one
    /// if there is one, stopping once their frames reach `max_bytes`, possibly in the middle of a
    /// transaction. Empty when there is none yet. Checksums are verified, and the sound records
    /// before any damage are returned before the error is.
    pub fn read(&mut self, through: Seqno, max_bytes: usize) -> Result<Vec<Record>, Error> {
        let start = self.progress;
        loop {
            let mut batch = Batch {
                records: Vec::new(),
                room: max_bytes,
            };
            self.notice_cuts();
            let outcome = self.fill(&mut batch, through);
            if self.notice_cuts() {
                self.progress = start;
                continue;
            }
            return match outcome {
                Err(error) if batch.records.is_empty() => {
                    // The file may have expired between the look-up and the read.
                    self.locate()?;
                    Err(error)
                }
                _ => Ok(batch.records),
            };
        }
    }

    /// Forgets the open file and what was read ahead, if the log was cut since the last look.
    fn notice_cuts(&mut self) -> bool {
        let cuts = self.shared.catalog().cuts();
        let changed = cuts != self.cuts;
        if changed {
            self.cuts = cuts;
            self.cursor = None;
        }
        changed
    }

    fn locate(&self) -> Result<Option<Span>, Error> {
        self.shared.catalog().locate(self.progress.next.seqno)
    }

    fn fill(&mut self, batch: &mut Batch, through: Seqno) -> Result<(), Error> {
        while !batch.is_full()
            && let Some(span) = self.locate()?
            && self.progress.next.seqno <= through
        {
            // An error drops the cursor, so that the next call reads the disk again.
            let mut cursor = match self.cursor.take() {
                Some(cursor) if cursor.number == span.number => cursor,
                _ => self.seek(&span)?,
            };
            while !batch.is_full() && self.progress.next.seqno <= through.min(span.last) {
                let record = cursor.frames.next(self.progress.next, span.len)?;
                self.progress = Progress {
                    next: record.header().next_place(),
                    previous_checksum: record.checksum(),
                };
                batch.room = batch.room.saturating_sub(record.frame().len());
                batch.records.push(record);
            }
            self.cursor = Some(cursor);
        }
        Ok(())
    }

    fn seek(&self, span: &Span) -> Result<Cursor, Error> {
        let Progress {
            next,
            previous_checksum,
        } = self.progress;
        let path = segment::path(&self.shared.dir, span.number);
        let mut frames = Frames::open(&path, span.start.offset)?;
        let mut place = Place::start_of(span.start.seqno);
        let mut checksum = None;
        while place < next {
            let record = frames.next(place, span.len)?;
            place = record.header().next_place();
            checksum = Some(record.checksum());
        }
        // Going on would join the fragments of two different transactions.
        if next.fragno > 0 && (place != next || checksum != Some(previous_checksum)) {
            return Err(Error::Replaced { seqno: next.seqno });
        }
        Ok(Cursor {
            number: span.number,
            frames,
        })
    }
}
