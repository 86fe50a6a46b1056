//! Where an operator wants extracting or applying to end.

use crate::agent::Agent;
use crate::heartbeats;
use crate::notebook;
use crate::trouble::Result;
use scheelite_binlog::{Cell, EventKind, Part, Splitter};
use scheelite_proto::{Link, Orders, Revision, Seqno, Stop};
use scheelite_thl::Record;
use std::path::PathBuf;

/// Of `name` in the table `heartbeat`.
const NAME_COLUMN: usize = 7;

/// Lets records through as far as the first stop.
pub struct Gate {
    stops: Vec<Stop>,
    given: Revision,
    schema: String,
    /// The first transaction that is known not to pass.
    bar: Option<Seqno>,
    /// Keeps the bar across a restart, when nothing else would show that a heartbeat has gone by.
    note: PathBuf,
}

impl Gate {
    pub fn open(agent: &Agent, orders: &Orders) -> Result<Self> {
        let note = agent.data_dir.join("stop.json");
        let mut gate = Self::new(orders, &agent.server()?.tracking.schema, note.clone());
        if !orders.stops.is_empty()
            && let Some((given, bar)) = notebook::read::<(Revision, Seqno)>(note)?
            && given == orders.given
        {
            gate.lower(bar);
        }
        Ok(gate)
    }

    fn new(orders: &Orders, schema: &str, note: PathBuf) -> Self {
        let bars = orders.stops.iter().filter_map(|stop| match stop {
            Stop::Seqno(last) => Some(last.next()),
            _ => None,
        });
        Self {
            stops: orders.stops.clone(),
            given: orders.given,
            schema: schema.to_owned(),
            bar: bars.min(),
            note,
        }
    }

    /// Whether nothing may follow `last`.
    pub fn is_shut(&self, last: Option<&Link>) -> bool {
        let next = Seqno::after(last.map(|link| link.seqno));
        let at_event = |stop: &Stop| match (stop, last) {
            (Stop::Event(reign, position), Some(last)) => {
                (last.generation, &last.position) >= (*reign, position)
            }
            _ => false,
        };
        self.bar.is_some_and(|bar| next >= bar) || self.stops.iter().any(at_event)
    }

    /// Removes the transactions that lie beyond a stop. What is left may be applied or stored.
    pub async fn admit(&mut self, records: &mut Vec<Record>) -> Result<()> {
        let before = self.bar;
        self.sift(records)?;
        match self.bar.filter(|bar| Some(*bar) != before) {
            Some(bar) => notebook::write(self.note.clone(), &(self.given, bar)).await,
            None => Ok(()),
        }
    }

    fn sift(&mut self, records: &mut Vec<Record>) -> Result<()> {
        for record in records.iter() {
            let bars = self.stops.iter().map(|it| bar(it, record, &self.schema));
            let bars: Vec<_> = bars.collect::<Result<_>>()?;
            bars.into_iter().flatten().for_each(|bar| self.lower(bar));
        }
        records.retain(|record| self.bar.is_none_or(|bar| record.header().seqno < bar));
        Ok(())
    }

    fn lower(&mut self, bar: Seqno) {
        self.bar = Some(self.bar.map_or(bar, |known| known.min(bar)));
    }
}

/// The first transaction that `stop` keeps out, if this record tells. Only a first fragment can keep
/// out its own transaction, because one that has been begun is finished.
fn bar(stop: &Stop, record: &Record, schema: &str) -> Result<Option<Seqno>> {
    let header = record.header();
    let (keeps_out, ends) = match stop {
        Stop::Seqno(_) => (false, false),
        Stop::Time(time) => (header.commit_time.0 >= time.0, false),
        Stop::Event(reign, position) => {
            let here = (header.generation, &header.event_id.position);
            (here > (*reign, position), here >= (*reign, position))
        }
        Stop::Heartbeat(wanted) => {
            let is_wanted = |name: Vec<u8>| match wanted {
                Some(wanted) => name == wanted.as_bytes(),
                None => !heartbeats::is_own(&name),
            };
            (false, heartbeat(record, schema)?.is_some_and(is_wanted))
        }
    };
    Ok(match keeps_out && header.fragno == 0 {
        true => Some(header.seqno),
        false => (ends && header.last_fragment).then(|| header.seqno.next()),
    })
}

/// Its name, if the transaction is a heartbeat.
fn heartbeat(record: &Record, schema: &str) -> Result<Option<Vec<u8>>> {
    let header = record.header();
    if header.fragno != 0 || !header.last_fragment {
        return Ok(None);
    }
    let (mut splitter, mut table) = (Splitter::default(), None);
    splitter.push(record.payload());
    while let Some(Part::Event(event)) = splitter.next_part()? {
        match (event.kind(), &table) {
            (EventKind::TableMap, _) => {
                let map = event.table_map()?;
                if map.schema != schema || map.table != "heartbeat" {
                    return Ok(None);
                }
                table = event.layout()?;
            }
            (EventKind::Rows, Some(layout)) => {
                let after = event.changes(layout)?.pop().and_then(|change| change.after);
                return Ok(match after.as_ref().and_then(|row| row.get(NAME_COLUMN)) {
                    Some(Cell::Value(name)) => Some(name.to_vec()),
                    _ => None,
                });
            }
            _ => {}
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::fixtures::*;
    use scheelite_proto::{Generation, Timestamp};
    use scheelite_thl::Header;

    fn gate(stops: &[Stop]) -> Gate {
        let orders = Orders {
            stops: stops.to_vec(),
            ..Orders::default()
        };
        Gate::new(&orders, "tungsten_alpha", PathBuf::new())
    }

    /// The last of seqnos 5 to 14 that passes. Each was committed at the second of its number.
    fn last_through(stops: &[Stop]) -> Option<u64> {
        let record = |seqno| {
            let header = Header {
                commit_time: Timestamp(seqno * 1000),
                ..header(if seqno < 10 { 1 } else { 3 }, seqno)
            };
            Record::new(header, b"events").unwrap()
        };
        let (mut gate, mut records) = (gate(stops), (5..15).map(record).collect());
        gate.sift(&mut records).unwrap();
        let last = records.last().map(|record| record.header().link());
        assert_eq!(
            gate.is_shut(Some(&last.clone().unwrap_or(link(1, 4)))),
            records.len() < 10
        );
        last.map(|link| link.seqno.0)
    }

    #[test]
    fn nothing_passes_the_first_stop() {
        let event = |generation, offset| Stop::Event(Generation(generation), at(offset));
        assert_eq!(last_through(&[]), Some(14));
        assert_eq!(last_through(&[Stop::Seqno(Seqno(7))]), Some(7));
        assert_eq!(last_through(&[Stop::Seqno(Seqno(2))]), None);
        assert_eq!(last_through(&[Stop::Time(Timestamp(8000))]), Some(7));
        assert_eq!(last_through(&[event(1, 8000)]), Some(7));
        assert_eq!(last_through(&[event(1, 8500)]), Some(7));
        assert_eq!(last_through(&[event(1, 99_000)]), Some(9));
        assert_eq!(last_through(&[event(3, 12_000)]), Some(11));
        let both = [Stop::Seqno(Seqno(12)), Stop::Time(Timestamp(7000))];
        assert_eq!(last_through(&both), Some(6));
    }

    #[test]
    fn a_transaction_that_was_begun_is_finished() {
        let fragment = |fragno, offset| {
            let mut header = header(1, 5);
            (header.fragno, header.last_fragment) = (fragno, fragno == 2);
            header.event_id.position = at(offset);
            Record::new(header, b"events").unwrap()
        };
        let mut gate = gate(&[Stop::Event(Generation(1), at(5400))]);
        let mut records = vec![fragment(0, 5300), fragment(1, 5600), fragment(2, 6000)];
        gate.sift(&mut records).unwrap();
        assert_eq!((records.len(), gate.bar), (3, Some(Seqno(6))));
    }
}
