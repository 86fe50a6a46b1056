//! Turns binlog events into log records, with no I/O. The records depend only on the binlog and the
//! history, so extracting again gives the same ones.

use crate::protocol::chain::continuation;
use crate::trouble::{Result, Trouble};
use scheelite_binlog::{Assembler, Located, Place};
use scheelite_proto::{
    BinlogPosition, EventId, Generation, History, Link, Reign, Seqno, Timestamp,
};
use scheelite_thl::{FRAGMENT_SIZE, Header, Record};

pub struct Recorder {
    assembler: Assembler,
    reign: Reign,
    reign_start: BinlogPosition,
    seqno: Seqno,
    /// The end of the last record.
    from: BinlogPosition,
    /// The last transaction boundary seen, or the place of resumption if that is later.
    reached: BinlogPosition,
    open: Option<Open>,
}

struct Open {
    /// Starts with the format description, so that a record can be applied on its own.
    pending: Vec<u8>,
    fragno: u64,
    commit_time: Timestamp,
}

impl Recorder {
    /// Goes on after `tail`. Events from before that point may be pushed again, and are passed over.
    pub fn resume(tail: Option<&Link>, history: &History, generation: Generation) -> Result<Self> {
        let next = continuation(tail, history)?;
        let own_start = next
            .reign
            .start
            .clone()
            .filter(|_| next.reign.generation == generation);
        let reign_start = own_start.ok_or_else(|| {
            Trouble::Lasting(format!(
                "the log lacks seqno {}, from before this node was primary; \
                 fail over, or stop the agent and empty its THL directory",
                next.seqno
            ))
        })?;
        Ok(Self {
            assembler: Assembler::default(),
            reign: next.reign.clone(),
            reign_start,
            seqno: next.seqno,
            from: next.from.clone(),
            reached: next.from.clone(),
            open: None,
        })
    }

    /// The binlog holds no whole transaction between the log's end and `position`.
    pub fn pass_over(&mut self, position: &BinlogPosition) {
        self.reached = position.max(&self.reached).clone();
    }

    pub fn reached(&self) -> &BinlogPosition {
        &self.reached
    }

    pub fn reign_start(&self) -> &BinlogPosition {
        &self.reign_start
    }

    pub fn push(&mut self, located: &Located, out: &mut Vec<Record>) -> Result<()> {
        let place = self.assembler.place(located)?;
        if located.end <= self.reached {
            return Ok(());
        }
        let (ends, thread) = match place {
            Place::Between => {
                if located.completes_event() {
                    self.reached = located.end.clone();
                }
                return Ok(());
            }
            Place::First { format } => {
                let commit_time = Timestamp::from_seconds(located.event.timestamp());
                self.open = Some(Open {
                    pending: format.bytes().to_vec(),
                    fragno: 0,
                    commit_time,
                });
                (false, None)
            }
            Place::Middle => (false, None),
            Place::Last { thread } => (true, thread),
        };
        let mut open = self.open.take().ok_or_else(|| {
            Trouble::Lasting(format!(
                "{} is not a transaction boundary; was the binlog reset?",
                self.reached
            ))
        })?;
        // Only the last fragment names the thread, so that none depends on how a long event was cut.
        let event_id = |thread| EventId {
            position: located.end.clone(),
            thread,
        };
        let mut rest = &located.piece()[..];
        while let Some((fill, more)) = rest.split_at_checked(FRAGMENT_SIZE - open.pending.len())
            && !more.is_empty()
        {
            open.pending.extend_from_slice(fill);
            out.push(self.fragment(&mut open, event_id(None), false)?);
            rest = more;
        }
        open.pending.extend_from_slice(rest);
        if ends {
            out.push(self.fragment(&mut open, event_id(thread), true)?);
            self.seqno = self.seqno.next();
            (self.from, self.reached) = (located.end.clone(), located.end.clone());
        } else {
            self.open = Some(open);
        }
        Ok(())
    }

    fn fragment(&self, open: &mut Open, event_id: EventId, last_fragment: bool) -> Result<Record> {
        let header = Header {
            seqno: self.seqno,
            fragno: open.fragno,
            last_fragment,
            generation: self.reign.generation,
            epoch: self.reign.epoch,
            source: self.reign.primary.clone(),
            commit_time: open.commit_time,
            event_id,
            continues_from: self.from.clone(),
        };
        let record = Record::new(header, &open.pending)?;
        open.pending.clear();
        open.fragno += 1;
        Ok(record)
    }
}

#[cfg(test)]
#[path = "recorder_tests.rs"]
mod tests;
